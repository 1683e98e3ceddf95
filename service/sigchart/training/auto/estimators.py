"""Estimators as they are served: tables that turn a measurement into a score for each cell.

A score is a log likelihood, up to a constant. Each estimator has its tables twice. The coarse ones
hold one entry for each tile, and are shaped as a single tile; the fine ones hold every cell.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from sigchart.arrays import Array
from sigchart.features.operators import Tensor, matmul, namespace
from sigchart.features.search import leaky, rows_of
from sigchart.training.auto.grid import Grid
from sigchart.training.auto.residuals import Shape

# An offset beyond this many deviations is a new transmit power, which may be anything.
NEW_POWER = 3.2

# `heard` (sample, station) as 0 or 1, and fingerprints (sample, station, component) by name.
Evidence = Mapping[str, Tensor]
# Means (tile, station, component, cell) and variances (tile, station, cell): coarse, then fine.
MapTables = Sequence[tuple[Array, Array]]
# From (sample, tile) indices to scores (sample, tile, 1, cell); from None to (sample, 1, 1, tile).
Scorer = Callable[[Tensor | None], Tensor]


class Estimator(Protocol):
    def scorer(self, evidence: Evidence, weight: float) -> Scorer:
        """Do the work that both levels share. The scores come multiplied by `weight`."""


@dataclass(frozen=True)
class Table:
    """One quantity at both levels."""

    coarse: Array  # (1, ..., tile)
    fine: Array  # (tile, ..., cell)

    @classmethod
    def of(cls, grid: Grid, values: Array) -> Self:
        """From (cell, ...) values. A tile gets the mean of its cells."""
        fine = grid.tiled(values)
        return cls(np.ascontiguousarray(grid.tile_means(fine).swapaxes(0, -1)), fine)

    def at(self, tiles: Tensor | None) -> Tensor:
        return self.coarse if tiles is None else rows_of(self.fine, tiles)


def _table(levels: Sequence[Array]) -> Table:
    return Table(*(np.ascontiguousarray(level, np.float32) for level in levels))


def _link_weights(evidence: Evidence) -> Tensor:
    heard = evidence["heard"]
    return namespace(heard).reshape(heard, (-1, 1, 1, heard.shape[1]))


@dataclass(frozen=True)
class ScalarMap:
    """A `Shape` for one number a link, after taking out any offset that the links share."""

    name: str
    shape: Shape
    offset_variance: float | None  # None: there is no offset; infinite: it may be anything
    mean: Table
    # The density is a power of `base + (residual * slope)**2`, with its normaliser folded in.
    base: Table
    slope: Table
    unit: float  # a residual of one width, times its slope: nearly the same everywhere

    @classmethod
    def of(
        cls, name: str, tables: MapTables, scale: Array, shape: Shape, offset: float | None
    ) -> Self:
        means, variances = [mean[:, :, 0] for mean, _ in tables], [each for _, each in tables]
        bases = [variance ** (1 / (shape.freedom + 1)) for variance in variances]
        slopes = [
            np.sqrt(b / v / shape.freedom) / scale for b, v in zip(bases, variances, strict=True)
        ]
        unit = float(np.sqrt(bases[1].mean() / shape.freedom))
        return cls(name, shape, offset, _table(means), _table(bases), _table(slopes), unit)

    def scorer(self, evidence: Evidence, weight: float) -> Scorer:
        xp, heard, shape = namespace(evidence["heard"]), _link_weights(evidence), self.shape
        values = xp.reshape(evidence[self.name], (-1, 1, heard.shape[-1], 1))
        powers = heard * (-weight * (shape.freedom + 1) / 2)

        def score(tiles: Tensor | None) -> Tensor:
            slope = self.slope.at(tiles)
            miss = (values - self.mean.at(tiles)) * slope
            cost = None
            if self.offset_variance is not None:
                total = matmul(heard, slope * slope) + 1e-30
                offset = matmul(heard, miss * slope) / total
                if np.isfinite(self.offset_variance):
                    offset, cost = self._likely(offset, total, self.offset_variance)
                miss = miss - offset * slope
            miss = leaky(miss - shape.mode / shape.width * self.unit, shape.steepening)
            scores = matmul(powers, xp.log(self.base.at(tiles) + miss * miss))
            return scores if cost is None else scores + cost * (-weight / 2)

        return score

    def _likely(self, offset: Tensor, total: Tensor, usual: float) -> tuple[Tensor, Tensor]:
        """How much of a fitted offset is real and not fading, and its squared deviations."""
        xp, shape = namespace(offset), self.shape
        fading = self.unit**2 * ((1 + 1 / shape.steepening) / 2) ** 2 * (1 + 2 / shape.freedom)
        variance = fading / total + usual
        share, squared = usual / variance, offset * offset / variance
        share = xp.maximum(share, xp.astype(squared > NEW_POWER**2, xp.float32))
        return offset * share, xp.minimum(squared, NEW_POWER**2) * share


@dataclass(frozen=True)
class VectorMap:
    """A multivariate Student's t for each link, whose quadratic form is one product."""

    name: str
    freedom: float
    scale: Array  # (component,)
    form: Table  # (tile, station, component + 2, cell) for [values, their sum of squares, 1]

    @classmethod
    def of(cls, name: str, tables: MapTables, scale: Array, freedom: float) -> Self:
        def form(mean: Array, variance: Array) -> Array:
            mean, variance = mean / scale[:, None], variance[:, :, None]
            base = variance ** (len(scale) / (freedom + len(scale)))
            steepness = base / (variance * freedom)
            constant = base + steepness * np.square(mean).sum(axis=2, keepdims=True)
            return np.concatenate([-2 * steepness * mean / scale[:, None], steepness, constant], 2)

        return cls(name, freedom, scale, _table([form(*level) for level in tables]))

    def scorer(self, evidence: Evidence, weight: float) -> Scorer:
        values = evidence[self.name]
        xp, (_, stations, components) = namespace(values), values.shape
        squares = matmul(values * values, np.float32(self.scale[:, None] ** -2))
        terms = xp.concat([values, squares, xp.expand_dims(evidence["heard"], axis=-1)], axis=2)
        terms = xp.reshape(terms, (-1, 1, stations, 1, components + 2))
        powers = _link_weights(evidence) * (-weight * (self.freedom + components) / 2)

        def score(tiles: Tensor | None) -> Tensor:
            forms = xp.squeeze(matmul(terms, self.form.at(tiles)), axis=3)
            # An absent link's form means nothing, and its logarithm must still be finite.
            return matmul(powers, xp.log(xp.clip(forms, min=1e-12)))

        return score


@dataclass(frozen=True)
class LinearScore:
    """A code computed from the evidence, times each cell's own vector."""

    code: Callable[[Evidence], Tensor]  # to (sample, length)
    vectors: Table  # (tile, length, cell)

    def scorer(self, evidence: Evidence, weight: float) -> Scorer:
        code = self.code(evidence) * weight
        code = namespace(code).reshape(code, (-1, 1, 1, code.shape[1]))
        return lambda tiles: matmul(code, self.vectors.at(tiles))


@dataclass(frozen=True)
class Prior:
    """A score for each cell, whatever was measured."""

    scores: Table  # (tile, 1, cell)

    def scorer(self, evidence: Evidence, weight: float) -> Scorer:
        return Table(self.scores.coarse * weight, self.scores.fine * weight).at
