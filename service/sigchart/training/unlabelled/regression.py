"""From several label-free views of the rows to metres: a Gaussian process on the labels.

The kernel is a sum with one term for each view, weighted by marginal likelihood, so the labels
decide what to trust. As no view has seen a label, leaving labels out has a closed form.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sigchart.arrays import Array
from sigchart.features.kernel import cell_of, extent_m
from sigchart.progress import Progress
from sigchart.training.calibration import quantile90
from sigchart.training.data import TrainingData
from sigchart.training.folds import FOLDS, Folds

# The 90% radius of a round Gaussian, in units of its root mean square error.
RADIUS90_PER_ERROR = 1.52
# Time is cubic in both: labels that choose the weights, and labels that the process rests on.
WEIGHING_LABELS = 250
MAX_LABELS = 1000
FEW_LABELS = 150
MAX_CHECKED = 2000
NEAR_ROWS = 5
CELLS_ACROSS = 200
LABELS_PER_CELL = 3
BLOCK_ROWS = 1000
# The logarithm of each weight has a prior this wide. It decides only where labels are very few.
PRIOR_WIDTH = 2.5
JITTER = 1e-7
# A label that misses by this many median misses is left out, and the process is fitted again.
WRONG_MEDIANS = 6.0
MAX_WRONG = 0.1  # in each round
ROUNDS = 2


@dataclass(frozen=True)
class View:
    """One term of the kernel. The position is linear in `points`, or smooth over `length`."""

    # (row, column). A view that rests on labels goes on with all rows once more for each fold,
    # as they are seen without that fold. For other views, such indices wrap around.
    points: Array
    length: float | None = None
    share: float = 0.01  # of the labels' variance that it is expected to explain

    def __call__(self, first: Array, second: Array) -> Array:
        ours, theirs = _at(self.points, first), _at(self.points, second)
        if self.length is None:
            return ours @ theirs.T
        # Matern 3/2. The cap keeps slow subnormal numbers out.
        scaled = np.minimum(cdist(ours, theirs) / self.length, 30)
        return (1 + scaled) * np.exp(-scaled)

    def variance(self, rows: Array) -> Array:
        own = _at(self.points, rows)
        return np.vecdot(own, own) if self.length is None else np.ones(len(rows))


@dataclass(frozen=True)
class Regressed:
    position: Array  # (row, 2)
    held_out: Array  # (row, 2) without the labels of the row's group; NaN if not a checked label
    pull: Array  # (row, 2) how far those labels move the estimates around the row; NaN likewise
    error_m: Array  # (row,) root mean square, scaled so that it is right for the held-out labels
    explained_m: dict[str, float]  # the size of what each view in use explains


def regress(
    views: Mapping[str, View],
    base: Array,
    data: TrainingData,
    rng: np.random.Generator,
    progress: Progress,
) -> Regressed:
    """Correct the positions `base`, which are laid out like a view's, by the labels of `data`."""
    count, labelled, group = len(data), np.flatnonzero(data.labelled), data.folds.group
    target = data.position - base[:count]
    used, wrong = labelled[_spread_out(data.position[labelled], rng)], np.zeros(count, bool)

    def fitted(weighing: Array) -> _Process:
        progress("weighing the evidence", 0)
        return _Process.fit(views, used[~wrong[used]], weighing[~wrong[weighing]], target, data)

    process = fitted(used)
    for _ in range(ROUNDS):
        if not (found := process.wrong_labels()).size:
            break
        wrong[found] = True
        process = fitted(used)

    position, variance = base[:count].copy(), np.empty(count)
    for rows in np.array_split(np.arange(count), 1 + count // BLOCK_ROWS):
        progress("placing unlabelled rows", rows[0] / count)
        correction, variance[rows] = process.predict(rows)
        position[rows] += correction

    checked = np.sort(rng.permutation(labelled)[:MAX_CHECKED])
    near = _near_in_other_folds(position, data, checked)
    held_out, pull = np.full((2, count, 2), np.nan)
    doubt = np.full(count, np.nan)
    for part in range(FOLDS):
        own = group[checked] % FOLDS == part
        rows, around = checked[own], near[own]
        # The weights would learn a few labels by heart, so they too must do without them.
        blind = fitted(np.setdiff1d(used, rows)) if len(used) <= FEW_LABELS else process
        correction, doubt[rows] = blind.predict(rows, group[rows])
        held_out[rows] = base[rows] + correction
        unseen = (around + count * (1 + data.folds.fold[rows, None])).ravel()
        without = _at(base, unseen) + blind.predict(unseen, group[rows].repeat(NEAR_ROWS))[0]
        moves = position[around] - without.reshape(-1, NEAR_ROWS, 2)
        pull[rows] = np.mean(moves * ~data.labelled[around, None], axis=1)

    fair = checked[~wrong[checked]]
    misses = np.hypot(*(held_out - data.position)[fair].T) / np.sqrt(doubt[fair])
    error_m = np.sqrt(variance) * quantile90(misses) / RADIUS90_PER_ERROR
    return Regressed(position, held_out, pull, error_m, process.explained_m())


def _at(points: Array, rows: Array) -> Array:
    return points.take(rows, axis=0, mode="wrap")


def _near_in_other_folds(estimate: Array, data: TrainingData, rows: Array) -> Array:
    """(row, near) the rows from which a model would locate `rows` when their fold is held out."""
    position = np.where(data.labelled[:, None], data.position, estimate)
    fold = Folds.assign(position, data.timestamp, data.device, data.label_chosen).fold
    near = np.empty((len(rows), NEAR_ROWS), int)
    for each in np.unique(fold[rows]):
        own, others = fold[rows] == each, np.flatnonzero((fold != each) | (fold == each).all())
        ranks = np.minimum(np.arange(NEAR_ROWS), len(others) - 1) + 1
        near[own] = others[KDTree(position[others]).query(estimate[rows[own]], ranks)[1]]
    return near


@dataclass(frozen=True)
class _Process:
    """Variances are in units of `scale_m` squared."""

    terms: dict[str, tuple[float, View]]
    noise: float
    used: Array  # rows
    group: Array  # of each of them
    centre: Array
    scale_m: float
    inverse: Array  # (used, used) of the covariance
    coefficients: Array  # (used, 2)

    @classmethod
    def fit(
        cls,
        views: Mapping[str, View],
        used: Array,
        weighing: Array,
        target: Array,
        data: TrainingData,
    ) -> Self:
        """Rest on the rows `used`, with the weights that the first rows of `weighing` choose."""
        weighing = weighing[:WEIGHING_LABELS]
        centre = target[weighing].mean(axis=0)
        scale_m = float(np.sqrt(np.square(target[weighing] - centre).mean())) + 1e-6
        values = (target - centre) / scale_m
        known = np.square(np.nan_to_num(data.label_accuracy_m) / scale_m) / 2
        *weights, noise = _weigh(list(views.values()), weighing, values[weighing], known[weighing])
        terms = {
            name: (weight, view)
            for (name, view), weight in zip(views.items(), weights, strict=True)
            if weight > noise / 100
        }
        inverse = _invert(_covariance(terms, used, used) + np.diag(noise + known[used]))[0]
        group, coefficients = data.folds.group[used], inverse @ values[used]
        return cls(terms, noise, used, group, centre, scale_m, inverse, coefficients)

    def wrong_labels(self) -> Array:
        """The rows whose labels lie far from where all the others put them."""
        misfit = np.hypot(*self.coefficients.T) / np.sqrt(np.diag(self.inverse))
        worst = np.argsort(-misfit)[: int(MAX_WRONG * len(misfit))]
        return self.used[worst[misfit[worst] > WRONG_MEDIANS * np.median(misfit)]]

    def predict(self, rows: Array, without: Array | None = None) -> tuple[Array, Array]:
        """Mean and variance at `rows`, each perhaps `without` the labels of one group."""
        covariance = _covariance(self.terms, rows, self.used)
        influence, mean = covariance @ self.inverse, covariance @ self.coefficients
        prior = 1 + self.noise + sum(w * view.variance(rows) for w, view in self.terms.values())
        variance = np.maximum(prior - np.vecdot(influence, covariance), self.noise)
        for each in () if without is None else np.unique(without):
            own, left_out = without == each, np.flatnonzero(self.group == each)
            lost = influence[np.ix_(np.flatnonzero(own), left_out)]
            undone = np.linalg.solve(self.inverse[np.ix_(left_out, left_out)], lost.T).T
            mean[own] -= undone @ self.coefficients[left_out]
            variance[own] += np.vecdot(undone, lost)
        return mean * self.scale_m + self.centre, variance

    def explained_m(self) -> dict[str, float]:
        return {
            name: float(np.sqrt(2 * weight * view.variance(self.used).mean()) * self.scale_m)
            for name, (weight, view) in self.terms.items()
        }


def _covariance(terms: Mapping[str, tuple[float, View]], first: Array, second: Array) -> Array:
    constant = np.ones((len(first), len(second)))
    return sum((weight * view(first, second) for weight, view in terms.values()), constant)


def _spread_out(position: Array, rng: np.random.Generator) -> Array:
    """Indices of the labels to use, in random order but with repeats of a place last."""
    order = rng.permutation(len(position))
    cell = cell_of(position[order], extent_m(position) / CELLS_ACROSS)
    by_cell = np.argsort(cell, kind="stable")
    repeat = np.empty_like(order)
    repeat[by_cell] = np.arange(len(cell)) - np.searchsorted(cell[by_cell], cell[by_cell])
    kept = min(np.sum(repeat < LABELS_PER_CELL), MAX_LABELS)
    return order[np.argsort(repeat, kind="stable")[:kept]]


def _weigh(views: list[View], rows: Array, values: Array, known_noise: Array) -> Array:
    """Each view's weight, and then the variance of the noise."""
    parts = np.array([*(view(rows, rows) for view in views), np.eye(len(rows))])
    prior = np.log([*(view.share for view in views), View.share])
    fixed = 1 + np.diag(known_noise)

    def loss(logs: Array) -> tuple[float, Array]:
        weights, doubt = np.exp(logs), (logs - prior) / PRIOR_WIDTH
        inverse, log_determinant = _invert(np.tensordot(weights, parts, 1) + fixed)
        pull = inverse @ values
        slope = weights * np.tensordot(parts, inverse - pull @ pull.T / 2)
        surprise = np.vdot(values, pull) / 2 + log_determinant + doubt @ doubt / 2
        return surprise, slope + doubt / PRIOR_WIDTH

    bounds = [(np.log(JITTER), 6)] * len(prior)
    options = {"maxfun": 40, "ftol": 1e-5}
    return np.exp(minimize(loss, prior, jac=True, bounds=bounds, options=options).x)


def _invert(matrix: Array) -> tuple[Array, float]:
    """The inverse, and the logarithm of the determinant."""
    factor = cho_factor(matrix, check_finite=False)
    inverse = cho_solve(factor, np.eye(len(matrix)), check_finite=False)
    return inverse, 2 * float(np.log(np.diag(factor[0])).sum())
