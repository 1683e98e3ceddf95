"""Positions for unlabelled rows from their ranges, whose errors are learnt on the way.

This is stochastic EM: draw each row's position from its posterior, and fit the errors to the draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from pydantic import JsonValue
from scipy.spatial import KDTree

from sigchart.arrays import Array
from sigchart.evaluation.metrics import errors_m
from sigchart.features.geometry import extent_m
from sigchart.inference.smoothing import Anchors, Tracks
from sigchart.progress import Progress, portion, silent
from sigchart.radio_map.estimators import Fingerprints
from sigchart.radio_map.grid import Grid
from sigchart.radio_map.layout import MAX_CELLS
from sigchart.radio_map.pool import Pool, Posterior, blocks
from sigchart.training.data import TrainingData
from sigchart.training.outline import inside
from sigchart.training.ranges.calibration import UNEXPLAINED, Calibration, believable, cell_size_m
from sigchart.training.ranges.errors import RangeErrors, spot_weights
from sigchart.training.ranges.geometry import Geometry, floor_lattice, floor_prior
from sigchart.training.ranges.multilateration import NAME, Multilateration
from sigchart.training.unlabelled import Placement
from sigchart.training.unlabelled.placement import MIN_GROUPS, expected_error_m

EM_ROWS, ROUNDS, DRAWS = 400, 6, 4
CELLS_ACROSS = 80  # at first, before the errors are known
# Ranges cannot show how well the stations were surveyed, nor an error that a whole area shares.
# So a fix's variance is that of its posterior times this, plus the square of this.
SHARED_BIAS, SURVEY_M = 1.0, 0.2
PERSISTENT = 0.25  # the share of that variance which no smoothing takes away


@dataclass(frozen=True)
class Solver:
    """Multilateration on a grid over the whole site. Points are on its plane, from its origin."""

    grid: Grid
    prior: Array  # of its points
    calibration: Calibration

    @classmethod
    def over(cls, data: TrainingData, cell_m: float | None = None) -> "Solver":
        """With the usual errors."""
        lattice = np.vstack([floor_lattice(data.site, data.plane), data.position[data.labelled]])
        cell_m = cell_m or extent_m(data.plane.folded(lattice)) / CELLS_ACROSS
        grid = Grid.over(lattice, cell_m, MAX_CELLS, data.site, data.plane)
        geometry = Geometry.of(data.site, grid.plane, grid.origin)
        prior = floor_prior(data.site, data.plane, grid.points + grid.origin, data.position)
        return cls(grid, prior, Calibration(geometry, RangeErrors.usual(len(data.site.stations))))

    def changed(self, **fields: Geometry | RangeErrors) -> "Solver":
        return replace(self, calibration=replace(self.calibration, **fields))  # type: ignore[arg-type]

    def fixes(self, range_m: Array, progress: Progress = silent) -> Anchors:
        pool, parts = self._pool(), list[Posterior]()
        for block in _blocks(range_m):
            progress(
                "locating unlabelled measurements", len(parts) * len(block[NAME]) / len(range_m)
            )
            parts.append(Posterior.of(pool, block))
        posterior = Posterior.concatenate(parts)
        return Anchors(posterior.on(self.grid.plane), posterior.moments[:, 0].astype(np.float64))

    def draws(self, range_m: Array, rng: np.random.Generator) -> Array:
        """(draw, row, 2) cells from each row's posterior, by the Gumbel-max trick."""
        pool, parts = self._pool(), []
        for block in _blocks(range_m):
            found, rows = pool.shortlist(block), np.arange(len(block[NAME]))
            scores = (found.scores[NAME] + found.floor).reshape(len(rows), -1)
            best = np.argmax(scores + rng.gumbel(size=(DRAWS, *scores.shape)), axis=2)
            storey = found.storey[rows, best // self.grid.cells.shape[1]]
            parts.append(found.cells[rows, :, best] + self.grid.plane.shift(storey))
        return np.concatenate(parts, axis=1)

    def _pool(self) -> Pool:
        estimator = Multilateration.of(
            self.grid, self.calibration.geometry, self.calibration.errors, self.prior
        )
        gap_m = np.zeros(self.grid.on_floor.shape, np.float32)
        return Pool(self.grid, {NAME: estimator}, {NAME: 1.0}, gap_m)


def place_by_ranges(
    data: TrainingData, rng: np.random.Generator, progress: Progress, guesses: Array | None
) -> Placement | None:
    """As `place`. None unless the site has ranges, and stations whose positions are known."""
    range_m = data.ranges_m()
    if range_m is None or not data.site.locates_unmeasured:
        return None
    if np.mean(np.isfinite(range_m).sum(axis=1) > 1) < 0.5:
        return None
    solver, some = _calibrated(data, range_m, rng, portion(progress, 0, 0.5))
    fixes, origin = solver.fixes(range_m, portion(progress, 0.5, 1)), solver.grid.origin
    fixes = fixes._replace(position=fixes.position + origin)
    checked = data.folds.groups >= MIN_GROUPS
    if checked and guesses is not None:
        fixes = _better(fixes, data, guesses)
    floor = data.plane.floor(fixes.position)
    position = Tracks.of(fixes, data.timestamp, data.device, floor).smoothed([fixes]).position
    for number in np.unique(floor).tolist():
        for rows in np.array_split(np.flatnonzero(floor == number), 1 + len(data) // 1000):
            flat = inside(data.plane.folded(position[rows]), data.site.outline_of(number))
            position[rows] = data.plane.unrolled(flat, number)

    fits = solver.calibration.fits(
        range_m[some], fixes.position[some] - origin, solver.grid.cell_m / 2
    )
    # What smoothing has taken from the fixes' errors is no longer in the positions.
    taken = np.mean(
        np.minimum(np.square(position - fixes.position).sum(axis=1) / (2 * fixes.variance), 2)
    )
    variance, warnings = 2 * max(SHARED_BIAS - taken, PERSISTENT) * fixes.variance + SURVEY_M**2, []
    stations = data.site.station_positions_m()[:, :2]
    moved = np.abs(solver.calibration.geometry.stations + origin - stations).sum(axis=1) > 0.01
    if not believable(fits) or moved.sum() > np.isfinite(stations[:, 0]).sum() / 3:
        variance, warnings = variance + 2 * np.nanvar(stations, axis=0).sum(), [UNEXPLAINED]
    held_out_m, error_m = errors_m(position, data.position), np.sqrt(variance)
    details: dict[str, JsonValue] = {
        "unlabelled_rows": int(np.sum(~data.labelled)),
        "station_evidence": "range",
    }
    if checked:
        details["held_out_mean_m"] = round(float(np.nanmean(held_out_m)), 2)
    else:
        held_out_m[:] = np.nan
        details["expected_error_m"] = expected_error_m(error_m)
        details["station_fit"] = round(float(fits.mean()), 3)
    position = np.where(data.labelled[:, None], data.position, position)
    wrong = np.zeros(len(data), bool)
    return Placement(
        position, error_m * ~data.labelled, held_out_m, position, wrong, warnings, details
    )


def _calibrated(
    data: TrainingData, range_m: Array, rng: np.random.Generator, progress: Progress
) -> tuple[Solver, Array]:
    """A solver with the errors that the rows show, and the rows that it learnt them from."""
    solver, rows = Solver.over(data), rng.permutation(len(data))[: 3 * EM_ROWS]
    geometry = solver.calibration.geometry
    # Two-way ranges too may all be off by a delay that nobody has calibrated.
    points = (
        solver.changed(geometry=replace(geometry, free_offset=True)).fixes(range_m[rows]).position
    )
    # Parked devices must not crowd out those that move.
    kept = np.argsort(rng.exponential(size=len(rows)) / spot_weights(points))[:EM_ROWS]
    rows, points = rows[kept], points[kept] + solver.grid.origin
    range_m, labelled = range_m[rows], data.labelled[rows, None]
    points = np.where(labelled, data.position[rows], points)

    solver = Solver.over(data, cell_size_m(geometry, range_m, points - solver.grid.origin))
    labels, points = data.position[rows] - solver.grid.origin, points - solver.grid.origin
    guess = RangeErrors.first_guess(solver.calibration.geometry, range_m, points)
    solver, weight = solver.changed(errors=guess), np.tile(spot_weights(points), DRAWS) / DRAWS
    for done in range(ROUNDS):
        progress("learning the range errors", done / ROUNDS)
        drawn = np.where(labelled, labels, solver.draws(range_m, rng))
        geometry, errors = solver.calibration.geometry, solver.calibration.errors
        if done % 2:
            geometry = solver.calibration.resurveyed(range_m, drawn[0])
        misses = errors.misses(geometry, np.tile(range_m, (DRAWS, 1)), np.vstack(list(drawn)))
        errors = errors.learnt(misses, weight, guess.offset_m, rng, labelled=False)
        solver = solver.changed(geometry=geometry, errors=errors)
    return solver, rows


def _better(fixes: Anchors, data: TrainingData, guesses: Array) -> Anchors:
    """The labels' own (fold, row, 2) `guesses` in place of the fixes, if they are nearer.

    Each row takes the guess that was made without its nearest label, which can then check it.
    """
    labels = np.flatnonzero(data.labelled)
    nearest = labels[KDTree(data.position[labels]).query(guesses[0])[1]]
    fold = data.folds.fold[np.where(data.labelled, np.arange(len(data)), nearest)]
    guessed = guesses[fold, np.arange(len(data))]
    ours, theirs = (
        np.nanmean(errors_m(*map(data.plane.folded, (x, data.position)))) + 1e-6
        for x in (fixes.position, guessed)
    )
    return Anchors(guessed, fixes.variance * (theirs / ours) ** 2) if theirs < ours else fixes


def _blocks(range_m: Array) -> Iterator[Fingerprints]:
    heard = np.isfinite(range_m).astype(np.float32)
    return blocks({"heard": heard, NAME: np.nan_to_num(range_m)[..., None]}, np.arange(len(heard)))
