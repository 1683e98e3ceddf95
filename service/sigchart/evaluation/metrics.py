"""How well a chart keeps neighbours and distances, and how far fixes are from the truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from sigchart.arrays import Array
from sigchart.errors import InvalidInput

NEIGHBOUR_SHARE = 0.05
AFFINE_LABELS = 100
AFFINE_DRAWS = 1000
# Ranking is quadratic, so a larger chart is scored on a random sample of this many rows.
MAX_CHART_ROWS = 6000
_BLOCK = 256


@dataclass(frozen=True)
class ErrorSummary:
    """Of the distances between fixes and true positions."""

    mean_m: float
    median_m: float
    p90_m: float
    covered: float  # the share within their 90% radius

    @classmethod
    def of(cls, error_m: Array, radius90_m: Array) -> Self:
        median, p90 = np.quantile(error_m, [0.5, 0.9]).tolist()
        return cls(float(error_m.mean()), median, p90, float(np.mean(error_m <= radius90_m)))


@dataclass(frozen=True)
class ChartQuality:
    """The charting paper's metrics. Errors are means and deviations over the affine draws."""

    continuity: float
    trustworthiness: float
    mae_m: float
    mae_deviation_m: float
    ce90_m: float
    ce90_deviation_m: float

    @classmethod
    def of(
        cls, chart: Array, position: Array, rng: np.random.Generator, draws: int = AFFINE_DRAWS
    ) -> Self:
        """`chart` is (sample, dimension) and `position` is (sample, 2) metres, without NaN."""
        if len(chart) < rows_to_judge(chart):
            raise InvalidInput(
                f"judging this chart takes {rows_to_judge(chart)} labelled measurements, "
                f"and there are {len(chart)}"
            )
        rows = rng.permutation(len(chart))[:MAX_CHART_ROWS]
        chart, position = chart[rows], position[rows]
        neighbours = max(round(NEIGHBOUR_SHARE * len(rows)), 1)
        mae, ce90 = affine_errors(chart, position, min(AFFINE_LABELS, len(rows) // 2), draws, rng)
        return cls(
            continuity(position, chart, neighbours),
            trustworthiness(position, chart, neighbours),
            *(float(each) for each in (mae.mean(), mae.std(), ce90.mean(), ce90.std())),
        )


def rows_to_judge(chart: Array) -> int:
    """Half of this many rows fix the affine map with some to spare, and the rest score it."""
    return 4 * (chart.shape[1] + 1)


def errors_m(estimate: Array, truth: Array) -> Array:
    """(sample,) distances between (sample, 2) positions."""
    return np.hypot(*(estimate - truth).T)


def trustworthiness(position: Array, chart: Array, neighbours: int) -> float:
    """1 if every point's `neighbours` in the chart are its neighbours on the floor too."""
    count, excess = len(position), 0
    for at in range(0, count, _BLOCK):
        true, charted = (cdist(x[at : at + _BLOCK], x, "sqeuclidean") for x in (position, chart))
        np.fill_diagonal(true[:, at:], np.inf)
        np.fill_diagonal(charted[:, at:], np.inf)
        nearest = np.argpartition(charted, neighbours - 1)[:, :neighbours]
        ranks = np.empty(true.shape, int)
        np.put_along_axis(ranks, np.argsort(true), np.arange(1, count + 1), axis=1)
        excess += np.maximum(np.take_along_axis(ranks, nearest, axis=1) - neighbours, 0).sum()
    return float(1 - 2 * excess / (count * neighbours * (2 * count - 3 * neighbours - 1)))


def continuity(position: Array, chart: Array, neighbours: int) -> float:
    """1 if every point's `neighbours` on the floor are its neighbours in the chart too."""
    return trustworthiness(chart, position, neighbours)


def affine_positions(chart: Array, position: Array, rows: Array | slice = slice(None)) -> Array:
    """The whole chart in metres, by the affine map that fits `rows` best."""
    design = np.column_stack([chart - chart.mean(axis=0), np.ones(len(chart))])
    return design @ np.linalg.lstsq(design[rows], position[rows])[0]


def affine_errors(
    chart: Array, position: Array, labels: int, draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """(draw,) the mean and the 90th-percentile error, after an affine fit on `labels` rows.

    The rows that a draw is fitted on are not scored.
    """
    mae, ce90 = np.empty((2, draws))
    for draw in range(draws):
        fitted = rng.choice(len(chart), labels, replace=False)
        error = np.delete(errors_m(affine_positions(chart, position, fitted), position), fitted)
        mae[draw], ce90[draw] = error.mean(), np.quantile(error, 0.9)
    return mae, ce90
