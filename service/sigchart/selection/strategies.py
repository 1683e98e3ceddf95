"""The table of strategies, and the entry point that checks a request and runs one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sigchart.arrays import Array, Columns
from sigchart.errors import InvalidInput, TooLarge
from sigchart.features.floor_points import NO_POINTS, FloorPoints
from sigchart.features.geometry import extent_m
from sigchart.inference.model import LABELS, ROUND_TRIP, Model
from sigchart.radio_map.covariance import Covariance
from sigchart.radio_map.kriging import Kernel
from sigchart.selection import baselines
from sigchart.selection.candidates import MAX_CANDIDATES, checked_positions, clear_of
from sigchart.selection.query import Query, Strategy
from sigchart.selection.variance import variance

STRATEGIES: dict[str, Strategy] = {
    "variance": variance,
    "round-trip": baselines.round_trip,
    "coverage": baselines.coverage,
    "random": baselines.random,
}
DEFAULT_STRATEGY = "variance"
MAX_COUNT = 5000
# A candidate this close to an open task is that task.
SAME_PLACE_M = 1e-3
# What blocks one spot most likely blocks the next.
UNREACHABLE_RADIUS_M = 1.0
ROUND_TRIP_ROWS = 4096
# More candidates are thinned at random, which bounds the cost. It leaves 8 a pick at the least.
MAX_COMPARED = 40_000


@dataclass(frozen=True)
class Suggestions(Columns):
    """Places to label, in the order picked."""

    index: Array  # (pick,) rows of the candidates
    position: Array  # (pick, 2) metres
    score: Array  # (pick,) higher is better; the unit is the strategy's
    round_trip_error_m: Array  # (pick,) NaN without a model that answers in metres
    floor: Array  # (pick,)


def require_count(count: int) -> None:
    if not 1 <= count <= MAX_COUNT:
        raise InvalidInput(f"count must be between 1 and {MAX_COUNT}, not {count}")


def suggest(
    candidates: ArrayLike,
    count: int,
    *,
    model: Model | None = None,
    labelled: ArrayLike | None = None,
    pending: ArrayLike | None = None,
    unreachable: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    strategy: str = DEFAULT_STRATEGY,
    floor: int = 0,
    rng: np.random.Generator,
) -> Suggestions:
    """Pick `count` of the candidates to label next, or all that are left if they are fewer.

    Places are (row, 2) metres on one `floor`. `labelled` defaults to the model's labels there.
    `pending` are open tasks, which count as labels. Nothing is picked near `unreachable` places.
    `weights` says how much accuracy matters at each candidate; one of weight 0 is never picked.
    """
    if strategy not in STRATEGIES:
        raise InvalidInput(f"unknown strategy {strategy[:40]!r}; choose {', '.join(STRATEGIES)}")
    require_count(count)
    candidates = checked_positions("candidates", candidates)
    if len(candidates) > MAX_CANDIDATES:
        raise TooLarge(f"{len(candidates)} candidates are over the limit of {MAX_CANDIDATES}")
    weights = checked_weights(weights, len(candidates))
    pending = checked_positions("pending", pending)
    labelled = trained_points(model).of_floor(floor) if labelled is None else labelled
    known = np.concatenate([checked_positions("labelled", labelled), pending])
    rows = eligible(candidates, weights, pending, checked_positions("unreachable", unreachable))
    if not len(rows):
        return Suggestions(rows, candidates[rows], np.empty(0), np.empty(0), rows)
    if len(rows) > MAX_COMPARED:
        # The second draw keeps a few candidates that outweigh all others.
        heavy = rng.choice(rows, count, p=weights[rows] / weights[rows].sum())
        rows = np.union1d(rng.choice(rows, MAX_COMPARED, replace=False), heavy)

    place = candidates[rows]
    covariance, error_m = _guessed(extent_m(place)), None
    if model is not None and model.locates:
        covariance = model.radio_maps.leading.covariance
        error_m = round_trip_error_m(model, place, floor)
    query = Query(place, min(count, len(rows)), known, weights[rows], covariance, error_m)
    picked, score = STRATEGIES[strategy](query, rng)
    picked_error_m = np.full(len(picked), np.nan) if error_m is None else error_m[picked]
    return Suggestions(
        rows[picked], place[picked], score, picked_error_m, np.full(len(picked), floor)
    )


def trained_points(model: Model | None) -> FloorPoints:
    """The labels that a model was trained on."""
    if model is None or LABELS not in model.files:
        return NO_POINTS
    labels = model.arrays(LABELS)
    return FloorPoints(labels["position"], labels["floor"])


def eligible(candidates: Array, weights: Array, pending: Array, unreachable: Array) -> Array:
    """The rows of the candidates that may be picked."""
    free = (weights > 0) & clear_of(candidates, pending, SAME_PLACE_M)
    return np.flatnonzero(free & clear_of(candidates, unreachable, UNREACHABLE_RADIUS_M))


def round_trip_error_m(model: Model, position: Array, floor: int = 0) -> Array:
    """(sample,) how far from each position the model puts the signals that it expects there."""
    network, errors_m = model.graph(ROUND_TRIP), []
    for block in np.split(position, range(ROUND_TRIP_ROWS, len(position), ROUND_TRIP_ROWS)):
        located = model.plane.folded(network(**model.expected_signals(block, floor))["position"])
        errors_m.append(np.linalg.norm(located - block, axis=1))
    return np.concatenate(errors_m)


def _guessed(across_m: float) -> Covariance:
    """About what the gain maps of the simulated halls have."""
    return Covariance(Kernel(False, across_m / 12, across_m / 3), np.array([0.1]))


def checked_weights(values: ArrayLike | None, candidates: int) -> Array:
    if not candidates:
        raise InvalidInput("there are no candidates")
    weights = np.ones(candidates) if values is None else np.asarray(values, np.float64)
    if weights.shape != (candidates,):
        raise InvalidInput(f"{candidates} candidates need as many weights, not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InvalidInput("weights must be finite and not negative, and one must be above 0")
    return weights / weights.max()
