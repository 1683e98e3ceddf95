"""How alike two rows look, by a measure that is learned without labels.

Each station's features are turned to the directions that change much across the site and little
between rows known to be close, and are scaled by that little.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from sigchart.arrays import Array
from sigchart.progress import Progress
from sigchart.training.unlabelled.timeline import SMOOTH_PACES, Timeline

COMPONENTS = 16  # per station
FIT_ROWS = 6000
CLOSE_ROWS = 6
ROUNDS = 2  # of finding close rows and learning from them
BLOCK_ROWS = 500
# Each pair of rows is taken to share this many more stations, which find them unrelated. Else rows
# that share one station, and agree there by chance, would be the closest of all.
DOUBT_STATIONS = 0.2
PAIR_PACES = 1.0
RIDGE = 1e-3


@dataclass(frozen=True)
class Likeness:
    """Rows as points. Two are compared at the stations that heard both, and by who heard them."""

    values: Array  # (row, station, component) float32; 0 where not heard
    heard: Array  # (row, station) bool
    hearing: Array  # (row, station) float32: `heard`, scaled by how much it tells of the place

    @classmethod
    def plain(cls, values: Array, heard: Array) -> Self:
        """From centred (row, station, feature) values that are 0 where not heard."""
        return cls(values, heard, np.zeros(heard.shape, np.float32))

    def __len__(self) -> int:
        return len(self.heard)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.values[rows], self.heard[rows], self.hearing[rows])

    def learned(
        self, timeline: Timeline | None, rng: np.random.Generator, progress: Progress
    ) -> Self:
        """Learn from rows that are close in time, or else from those that look closest."""
        if timeline is not None:
            first, second = timeline.pairs(PAIR_PACES)
            some = rng.permutation(len(first))[: CLOSE_ROWS * FIT_ROWS]
            if len(some) >= len(self) / 4 or len(some) >= FIT_ROWS:
                return self._whitened(first[some], second[some])._averaged(timeline)
        likeness, rows = self, rng.permutation(len(self))[:FIT_ROWS]
        for done in range(ROUNDS):
            progress("comparing measurements", done / ROUNDS)
            sample = likeness[rows]
            close = sample.nearest(sample, CLOSE_ROWS + 1)[:, 1:]
            likeness = self._whitened(np.repeat(rows, close.shape[1]), rows[close.ravel()])
        return likeness._filled(rows) if timeline is None else likeness._averaged(timeline)

    def nearest(self, among: Self, count: int, groups: Array | None = None) -> Array:
        """(row, count) indices into `among`, nearest first.

        With (row,) `groups`, `among` must be these rows, and those of a row's own group come last.
        """
        count, found = min(count, len(among)), []
        squares, present = np.vecdot(among.values, among.values), among.heard.astype(np.float32)
        theirs = np.hstack([-2 * among.values.reshape(len(among), -1), present, squares])
        doubt = DOUBT_STATIONS * among._unrelated()
        complete = self.heard.all() and among.heard.all()
        for start in range(0, len(self), BLOCK_ROWS):
            block = self[start : start + BLOCK_ROWS]
            values, heard = block.values, block.heard.astype(np.float32)
            ours = np.hstack([values.reshape(len(block), -1), np.vecdot(values, values), heard])
            distance = ours @ theirs.T
            if not complete:
                distance += doubt
                distance /= (heard @ present.T + DOUBT_STATIONS) / heard.shape[1]
                distance += np.vecdot(among.hearing, among.hearing)
                distance -= 2 * block.hearing @ among.hearing.T
            if groups is not None:
                distance[groups[start : start + BLOCK_ROWS, None] == groups] = np.inf
            best = np.argpartition(distance, count - 1, axis=1)[:, :count]
            order = np.take_along_axis(distance, best, axis=1).argsort(axis=1)
            found.append(np.take_along_axis(best, order, axis=1))
        return np.concatenate(found)

    def between(self, first: Array, second: Array) -> Array:
        """How unlike pairs of rows are: a mean over stations, so that no one of them dominates."""
        doubt, parts = DOUBT_STATIONS * np.sqrt(self._unrelated()), []
        for pairs in np.array_split(np.arange(len(first)), 1 + len(first) // 5000):
            ours, theirs = self[first[pairs]], self[second[pairs]]
            both, change = ours.heard & theirs.heard, ours.values - theirs.values
            total = np.sum(np.sqrt(np.vecdot(change, change)), axis=1, where=both)
            mean = (total + doubt * ~both.all(axis=1)) / (both.sum(axis=1) + DOUBT_STATIONS)
            hearing = np.square(ours.hearing - theirs.hearing).mean(axis=1)
            parts.append(np.sqrt(np.square(mean) + hearing))
        return np.concatenate(parts)

    def _unrelated(self) -> float:
        """The mean square difference, at one station, of any two rows."""
        return 2 * float(np.vecdot(self.values, self.values).sum() / self.heard.sum())

    def _whitened(self, first: Array, second: Array) -> Self:
        rows, stations, features = self.values.shape
        values = np.zeros((rows, stations, min(features, COMPONENTS)), np.float32)
        hearing = np.zeros((rows, stations), np.float32)
        for station in range(stations):
            own, heard = np.ascontiguousarray(self.values[:, station]), self.heard[:, station]
            both = heard[first] & heard[second]
            if both.sum() > 1:
                change = own[first[both]] - own[second[both]]
                values[:, station] = own @ _steady_directions(own[heard], change)
            flag = (heard - heard.mean()).astype(np.float32)[:, None]
            hearing[:, station] = (flag @ _steady_directions(flag, flag[first] - flag[second]))[
                :, 0
            ]
        return type(self)(values, self.heard, hearing)

    def _filled(self, among: Array) -> Self:
        """Borrow each missing link from the rows, of those in `among`, that look closest."""
        gaps = np.flatnonzero(~self.heard.all(axis=1))
        if not gaps.size:
            return self
        close = among[self[gaps].nearest(self[among], CLOSE_ROWS + 1)]
        count = self.heard[close].sum(axis=1)
        borrowed = sum(self.values[each] for each in close.T) / np.maximum(count, 1)[..., None]
        values, heard = self.values.copy(), self.heard.copy()
        values[gaps] = np.where(heard[gaps, :, None], values[gaps], borrowed)
        heard[gaps] |= count > 0
        return type(self)(values, heard, self.hearing)

    def _averaged(self, timeline: Timeline) -> Self:
        values, heard = timeline.averaged(self.values, self.heard)
        return type(self)(values, heard, timeline.averaging(SMOOTH_PACES) @ self.hearing)


def _steady_directions(values: Array, change: Array) -> Array:
    """(feature, component) from centred (row, feature) values and their change over close pairs."""
    total = (values.T @ values).astype(np.float64) / len(values)
    noise = (change.T @ change).astype(np.float64) / (2 * len(change))
    # Few pairs leave directions in which, by chance, none of them changes.
    shrinkage = min(RIDGE + len(noise) / len(change), 1)
    noise += np.diag(shrinkage * np.diag(noise) + RIDGE * np.diag(total) + 1e-12)
    ratio, directions = eigh(total, noise)
    signal_share = 1 - 1 / np.maximum(ratio, 1)
    return (directions * signal_share).astype(np.float32)[:, -COMPONENTS:]
