"""Recent misfits, set against those that were usual at the same spot.

A link's excess is about the logarithm of its residuals over their usual size, so 0 is no change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from sigchart.arrays import Array
from sigchart.features.geometry import cell_of
from sigchart.monitoring.drift import distinct_places, fix_places, median
from sigchart.monitoring.misfits import Misfits, telling_map

BEAMS, CAPTURE = "beams", "capture"  # the maps of a radio with several antennas
NEIGHBOURS = 12  # usual rows that say what to expect of a row: about two places' worth
SHORTEST_WINDOW = 125  # rows, or half a minute at 4 Hz; each next window is twice as long
# In dating a change, about this many successive rows weigh as one independent row.
ALIKE_ROWS = 2
_SIGMA_PER_MEDIAN_DEVIATION = 1.4826


@dataclass(frozen=True)
class Excess:
    """Of the recent rows that lie near usual ones, in time order."""

    rows: Misfits
    number: Array  # (row,) among the recent ones as they were given
    expected: Array  # (row, station, map) the `_level` that was usual there
    place: Array  # (row,)
    maps: Sequence[str]  # the names along the misfits' last axis
    usual: Misfits

    @classmethod
    def of(cls, usual: Misfits, recent: Misfits, maps: Sequence[str]) -> Self:
        expected = np.full_like(recent.residual, np.nan)
        for pinned in np.unique(usual.pinned):
            alike, own = usual[usual.pinned == pinned], np.flatnonzero(recent.pinned == pinned)
            ranks, level = range(1, min(NEIGHBOURS, len(alike)) + 1), _level(alike.residual)
            distance_m, near = KDTree(alike.position).query(recent.position[own], ranks)
            # Beyond the survey the maps were never checked.
            own, near = (each[distance_m[:, 0] < usual.place_m] for each in (own, near))
            known, level = ~np.isnan(level), np.nan_to_num(level)
            sums, counts = (sum(x[each] for each in near.T) for x in (level, known))
            expected[own] = sums / np.where(counts >= len(ranks) / 3, counts, np.nan)
        order = np.argsort(recent.timestamp, kind="stable")
        useless = np.isnan(expected + recent.residual).all(axis=(1, 2)) | np.isnan(recent.timestamp)
        order = order[~useless[order]]
        place = cell_of(recent.position[order], usual.place_m)
        return cls(recent[order], order, expected[order], place, maps, usual)

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, rows: slice | Array) -> Self:
        columns = self.rows[rows], self.number[rows], self.expected[rows], self.place[rows]
        return type(self)(*columns, self.maps, self.usual)

    @cached_property
    def by_link(self) -> Array:
        """(row, station) over all maps."""
        return self._over_maps(_level(self.rows.residual) - self.expected)

    @cached_property
    def by_row(self) -> Array:
        return mean(self.by_link, axis=1)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of `by_row` where nothing has changed."""
        levels = mean(self._over_maps(_level(self.usual.residual)), axis=1)
        return float(_SIGMA_PER_MEDIAN_DEVIATION * median(abs(levels - median(levels, 0)), 0))

    def misses(self, name: str) -> Array:
        """(row, station) of a scalar map, in its own unit."""
        at = self.maps.index(name)
        return self.rows.residual[..., at] * self.rows.deviation[..., at]

    def less(self, name: str, offsets: Array | float) -> Self:
        """With (station,) offsets taken from one map's misses. NaN leaves the map out."""
        residual, at = self.rows.residual.copy(), self.maps.index(name)
        residual[..., at] -= offsets / self.rows.deviation[..., at]
        return replace(self, rows=replace(self.rows, residual=residual))

    def distinct_places(self) -> float:
        """How many the rows come from. A parked device is at one, however its fixes scatter."""
        if BEAMS in self.maps:
            return fix_places(self.place)
        places = len(np.unique(self.place))
        usual_db = self.misses(telling_map(self.maps)) / np.exp(np.fmax(self.by_row, 0))[:, None]
        return min(distinct_places(self.rows.gain_db, usual_db, self.place), places)

    def distinct_passes(self, rows: int) -> float:
        """As `distinct_places`, for each run of so many `rows`, wherever their fixes lie."""
        if BEAMS in self.maps:
            return 1
        runs = np.minimum(np.arange(len(self)) // rows, len(self) // rows - 1)
        return replace(self, place=runs).distinct_places()

    def windows(self, places: float) -> Iterator[Self]:
        """Ever more of the latest rows, where they come from enough distinct `places`."""
        doublings = np.ceil(np.log2(max(len(self) / SHORTEST_WINDOW, 1)))
        for count in SHORTEST_WINDOW << np.arange(int(doublings) + 1):
            if (window := self[-count:]).distinct_places() >= places:
                yield window

    def onset(self, values: Array, last: int, beyond: float = 0.35) -> int:
        """The row at which (row,) values go from 0 to those of the `last` rows, by CUSUM.

        A row counts as changed `beyond` that share of the way. The default is under one half, since
        an early date costs a few old links and a late one keeps wrong ones.
        """
        shown = np.clip(values / (median(values[-last:], axis=0) + 1e-9), -1, 2)
        # The rows of a parked device share the weight of a few passes.
        crowd = np.bincount(self.place)[self.place] / np.median(np.unique_counts(self.place).counts)
        gains = np.nan_to_num(shown - beyond) * np.minimum(3 / crowd, 1)
        # A change is as likely in any second, so most likely in a long pause.
        pause_s = np.diff(self.rows.timestamp, prepend=self.rows.timestamp[0])
        first = np.argmax(np.cumsum(gains[::-1])[::-1] + ALIKE_ROWS * np.log1p(pause_s))
        return int(first + np.argmax(~np.isnan(values[first:])))

    def _over_maps(self, levels: Array) -> Array:
        """The mean over maps. Where a link has beams they alone count: the rest dilute them."""
        if BEAMS not in self.maps:
            return mean(levels, axis=2)
        beams = levels[..., self.maps.index(BEAMS)]
        return np.where(np.isnan(beams), mean(levels, axis=2), beams)


def mean(values: Array, axis: int) -> Array:
    """As `np.nanmean`, which warns of empty slices."""
    count = (~np.isnan(values)).sum(axis)
    return np.asarray(np.nansum(values, axis) / np.where(count, count, np.nan))


def _level(residual: Array) -> Array:
    """The logarithm of a residual's size, levelling off below half a standard deviation."""
    return np.log(np.square(residual) + 0.25) / 2
