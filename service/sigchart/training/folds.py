"""Which labels are held out together, so that validation is as hard as a new measurement.

Random rows of a trajectory flatter a model, and whole areas wrong it. So a trajectory is held out
in stretches of time, and scattered labels by position, with their repeats. A hash of the stretch
or position picks the fold: adding labels moves no earlier one, and two versions of a model can be
compared on the same held-out labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import xxhash
from scipy.spatial import KDTree

from sigchart.arrays import Array

FOLDS = 5
# The first length that cuts the labels into enough groups is used.
STRETCHES_S = (30.0, 10.0, 3.0)
ENOUGH_GROUPS = 2 * FOLDS
# Rows of one device are a trajectory if they follow each other this soon, and this slowly.
MAX_GAP_S = 10.0
MAX_SPEED_M_S = 50.0
# Scattered labels this close are repeats of one position.
REPEAT_M = 0.1
# A label is not scored if one in another fold is this close, or this share of a stretch away.
DUPLICATE_M = 0.02
DUPLICATE_STRETCH = 1 / 20
# Chosen labels are biased, but fewer random ones than this say less than all labels do.
ENOUGH_RANDOM = 20


@dataclass(frozen=True)
class Folds:
    """Each array has one entry per row, labelled or not."""

    fold: Array  # from 0 to FOLDS - 1; -1: unlabelled
    group: Array  # the number of the stretch or position; -1: unlabelled
    scored: Array  # bool: labelled, and no near-duplicate of a label in another fold
    chosen: Array  # bool: picked by a strategy
    description: str  # what is held out together

    @classmethod
    def assign(cls, position: Array, timestamp: Array, device: Array, chosen: Array) -> Self:
        """`position` is (row, 2) metres, NaN where unlabelled; `timestamp` is NaN if unknown."""
        rows = np.flatnonzero(~np.isnan(position[:, 0]))
        moving = _on_trajectory(position, timestamp, device)[rows]
        places, times, devices = position[rows], timestamp[rows], device[rows]
        leader = _leaders(places, np.where(moving, DUPLICATE_M / 2, REPEAT_M))
        for stretch_s in STRETCHES_S:
            keys = _keys(places, times // stretch_s, devices, moving)[leader]
            if not moving.any() or len(np.unique(keys)) >= ENOUGH_GROUPS:
                break
        fold, group = np.full((2, len(position)), -1)
        fold[rows], group[rows] = keys % FOLDS, np.unique(keys, return_inverse=True)[1]
        # Time becomes an axis on which the limit for duplicates is the same as in space.
        moments = np.column_stack([times, np.unique(devices, return_inverse=True)[1] * stretch_s])
        duplicate = _near_another_fold(places, fold[rows], DUPLICATE_M)
        duplicate[moving] |= _near_another_fold(
            moments[moving], fold[rows][moving], DUPLICATE_STRETCH * stretch_s
        )
        scored = np.zeros(len(position), bool)
        scored[rows] = ~duplicate
        kinds = [f"stretches of {stretch_s:g} s"] * bool(moving.any())
        kinds += ["positions with their repeats"] * (not moving.all())
        return cls(fold, group, scored, chosen, " and ".join(kinds))

    @property
    def groups(self) -> int:
        """How many stretches and positions are labelled."""
        return int(self.group.max(initial=-1)) + 1

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """The rows to train on and the rows to score, for each fold that has both."""
        for fold in range(FOLDS):
            train = np.flatnonzero((self.fold >= 0) & (self.fold != fold))
            test = np.flatnonzero((self.fold == fold) & self.scored)
            if len(train) and len(test):
                yield train, test

    def representative(self, rows: Array) -> Array:
        """Those of the held-out `rows` to calibrate and report on: the random ones, if enough."""
        random = rows[~self.chosen[rows]]
        return random if len(random) >= ENOUGH_RANDOM else rows


def _on_trajectory(position: Array, timestamp: Array, device: Array) -> Array:
    order = np.lexsort((timestamp, device))
    before, after = order[:-1], order[1:]
    gap_s = timestamp[after] - timestamp[before]
    too_fast = np.hypot(*(position[after] - position[before]).T) > MAX_SPEED_M_S * gap_s
    follows = (device[after] == device[before]) & (gap_s > 0) & (gap_s <= MAX_GAP_S) & ~too_fast
    moving = np.zeros(len(position), bool)
    moving[before[follows]] = moving[after[follows]] = True
    return moving


def _leaders(position: Array, radius_m: Array) -> Array:
    """For each label, the first one that it repeats, or itself. Repeats do not form chains."""
    leader, tree = np.full(len(position), -1), KDTree(position)
    alone = tree.query(position, k=[2])[0][:, 0] > REPEAT_M
    leader[alone] = np.flatnonzero(alone)
    for row in np.flatnonzero(~alone):
        if leader[row] < 0:
            near = np.array(tree.query_ball_point(position[row], radius_m[row]))
            leader[near[leader[near] < 0]] = row
    return leader


def _keys(position: Array, stretch: Array, device: Array, moving: Array) -> Array:
    names = (
        f"{device[row]} {stretch[row]:.0f}" if moving[row] else f"{x:.2f},{y:.2f}"
        for row, (x, y) in enumerate(position.tolist())
    )
    return np.array([xxhash.xxh64_intdigest(name.encode()) for name in names], np.uint64)


def _near_another_fold(points: Array, fold: Array, limit: float) -> Array:
    near = np.zeros(len(points), bool)
    for each in range(FOLDS):
        # A tree cannot split identical points, and would be searched in quadratic time.
        others = KDTree(np.unique(points[fold != each], axis=0))
        near[fold == each] = others.query(points[fold == each])[0] <= limit
    return near
