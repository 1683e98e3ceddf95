"""From several label-free views of the rows to metres: a Gaussian process on the labels.

The kernel is a sum with one term for each view, weighted by marginal likelihood, so the labels
decide what to trust. As no view has seen a label, leaving labels out has a closed form.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from sigchart.arrays import Array
from sigchart.features.kernel import cell_of, extent_m
from sigchart.progress import Progress

# Time is cubic in both: labels that choose the weights, and labels that the process rests on.
WEIGHING_LABELS = 250
MAX_LABELS = 1000
CELLS_ACROSS = 200
LABELS_PER_CELL = 3
BLOCK_ROWS = 1000
# The logarithm of each weight has a prior this wide. It decides only where labels are very few.
PRIOR_WIDTH = 3.0
JITTER = 1e-7


@dataclass(frozen=True)
class View:
    """One term of the kernel. The position is linear in `points`, or smooth over `length`."""

    points: Array  # (row, column)
    length: float | None = None
    share: float = 0.01  # of the labels' variance that it is expected to explain

    def __call__(self, first: Array, second: Array) -> Array:
        if self.length is None:
            return self.points[first] @ self.points[second].T
        # Matern 3/2. The cap keeps slow subnormal numbers out.
        scaled = np.minimum(cdist(self.points[first], self.points[second]) / self.length, 30)
        return (1 + scaled) * np.exp(-scaled)

    def variance(self, rows: Array) -> Array:
        own = self.points[rows]
        return np.vecdot(own, own) if self.length is None else np.ones(len(rows))


@dataclass(frozen=True)
class Regressed:
    mean: Array  # (row, 2)
    held_out: Array  # (row, 2) without the labels of the row's group; NaN where unlabelled
    error: Array  # (row,) root mean square, scaled so that it is right for the held-out labels
    weights: dict[str, float]  # the deviation that each view explains


def regress(
    views: Mapping[str, View],
    target: Array,
    group: Array,
    accuracy: Array,
    cells: Array,
    rng: np.random.Generator,
    progress: Progress,
) -> Regressed:
    """`target` is (row, 2), NaN where unlabelled, and known to within (row,) `accuracy`.

    Labels of one `group` are held out together. `cells` are the rows' labelled positions.
    """
    labelled = np.flatnonzero(~np.isnan(target[:, 0]))
    used = labelled[_spread_out(cells[labelled], rng)]
    centre = target[used].mean(axis=0)
    scale = float(np.sqrt(np.square(target[used] - centre).mean())) + 1e-6
    values, known_noise = (target[used] - centre) / scale, np.square(accuracy[used] / scale) / 2
    some = slice(WEIGHING_LABELS)
    *weights, noise = _weigh(list(views.values()), used[some], values[some], known_noise[some])
    terms = [(w, view) for w, view in zip(weights, views.values(), strict=True) if w > noise / 100]

    def kernel(rows: Array) -> Array:
        return sum((w * view(rows, used) for w, view in terms), np.ones((len(rows), len(used))))

    inverse = _invert(kernel(used) + np.diag(noise + known_noise))[0]
    pull = inverse @ values
    mean, variance = np.empty_like(target), np.empty(len(target))
    held_out, held_out_variance = np.full_like(target, np.nan), np.full(len(target), np.nan)
    by_group = np.argsort(group, kind="stable")
    for start in range(0, len(target), BLOCK_ROWS):
        progress("placing unlabelled rows", start / len(target))
        rows = by_group[start : start + BLOCK_ROWS]
        covariance = kernel(rows)
        influence = covariance @ inverse
        prior = 1 + noise + sum(w * view.variance(rows) for w, view in terms)
        mean[rows] = covariance @ pull
        variance[rows] = np.maximum(prior - np.vecdot(influence, covariance), noise)
        for each in np.unique(group[rows][group[rows] >= 0]):
            own, left_out = group[rows] == each, np.flatnonzero(group[used] == each)
            lost = influence[own][:, left_out]
            undone = np.linalg.solve(inverse[np.ix_(left_out, left_out)], lost.T).T
            held_out[rows[own]] = mean[rows[own]] - undone @ pull[left_out]
            held_out_variance[rows[own]] = variance[rows[own]] + np.vecdot(undone, lost)

    held_out = held_out * scale + centre
    misses = np.square(held_out - target)[labelled].sum(axis=1) / held_out_variance[labelled]
    explained = {
        name: float(np.sqrt(2 * weight * view.variance(used).mean()) * scale)
        for (name, view), weight in zip(views.items(), weights, strict=True)
    }
    return Regressed(mean * scale + centre, held_out, np.sqrt(variance * misses.mean()), explained)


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
