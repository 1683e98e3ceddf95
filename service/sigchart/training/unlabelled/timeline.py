"""Time order: which rows follow each other, and how soon a device has moved on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from sigchart.arrays import Array

MIN_PAIRS = 30
SAMPLED_PAIRS = 2000
LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# Order says nothing if successive rows differ by this share of what any two rows do.
INCOHERENT = 0.8
# A device has moved on once its rows have grown apart by this share of what is left above noise.
MOVED_ON = 0.15
# Rows further apart than this many paces belong to separate runs.
GAP_PACES = 3.0
SMOOTH_PACES = 0.5
# A link counts as heard if it was in this share of the rows that are averaged.
HEARD_SHARE = 0.1
MAX_SMOOTHED_ROWS = 24  # on each side
# On the clock, this lies between two devices, and around a row without a timestamp.
APART_S = 1e5


@dataclass(frozen=True)
class Timeline:
    """All devices' rows on one clock."""

    clock_s: Array  # (row,)
    order: Array  # the rows by rising clock
    pace_s: float  # how long a device takes to look different

    @classmethod
    def of(cls, timestamp: Array, device: Array, values: Array, heard: Array) -> Self | None:
        """None where time does not tie rows together. `values` are (row, station, feature)."""
        order = np.lexsort((timestamp, device))
        gap_s = np.diff(timestamp[order])
        gap_s = np.where(
            (device[order][1:] == device[order][:-1]), np.fmin(gap_s, APART_S), APART_S
        )
        starts = np.flatnonzero((gap_s > 0) & (gap_s < APART_S))
        if len(starts) < MIN_PAIRS:
            return None
        clock_s = np.r_[0, np.cumsum(gap_s)]
        # Coarse timestamps give several rows the same time, which shortens the usual step.
        step_s = float(np.median(gap_s[starts])) * len(starts) / np.sum(gap_s < APART_S)
        starts = starts[:: 1 + len(starts) // SAMPLED_PAIRS]

        def difference(first: Array, second: Array) -> float:
            squares = np.square(values[first] - values[second]).sum(axis=2)
            both = heard[first] & heard[second]
            return float(squares[both].sum() / max(both.sum(), 1))

        def after(lag: int) -> float:
            ends = np.minimum(starts + lag, len(order) - 1)
            same_run = clock_s[ends] - clock_s[starts] <= GAP_PACES * lag * step_s
            return difference(order[starts[same_run]], order[ends[same_run]])

        # The golden ratio pairs rows evenly at every distance in time.
        strangers = (np.arange(len(starts)) * 0.618034 % 1 * len(order)).astype(int)
        noise, unrelated = after(1), difference(order[starts], strangers)
        if noise >= INCOHERENT * unrelated:
            return None
        moved = noise + MOVED_ON * (unrelated - noise)
        lag = next((lag for lag in LAGS if after(lag) >= moved), LAGS[-1])
        return cls(clock_s[np.argsort(order)], order, lag * step_s)

    def pairs(self, paces: float) -> tuple[Array, Array]:
        """Rows, and those that follow them in the same run about `paces` later."""
        clock_s = self.clock_s[self.order]
        later = np.minimum(
            np.searchsorted(clock_s, clock_s + paces * self.pace_s), len(clock_s) - 1
        )
        gap_s = clock_s[later] - clock_s
        same_run = (gap_s > 0) & (gap_s <= GAP_PACES * self.pace_s)
        return self.order[same_run], self.order[later[same_run]]

    def steps(self, rows: Array) -> tuple[Array, Array]:
        """Indices into `rows` of those that succeed each other in a run."""
        order = np.argsort(self.clock_s[rows], kind="stable")
        same_run = np.diff(self.clock_s[rows][order]) <= GAP_PACES * self.pace_s
        return order[:-1][same_run], order[1:][same_run]

    def averaged(self, values: Array, heard: Array) -> tuple[Array, Array]:
        """Both with fading and dropped links averaged out along each run.

        `values` are (row, station, feature), and 0 where not `heard`, before and after.
        """
        averaging = self.averaging(SMOOTH_PACES)
        share = averaging @ heard.astype(np.float32)
        heard = heard | (share > HEARD_SHARE)
        values = (averaging @ values.reshape(len(values), -1)).reshape(values.shape)
        values *= (heard / np.maximum(share, 1e-6))[..., None]
        return values, heard

    def averaging(self, paces: float) -> csr_array:
        """(row, row) Gaussian weights `paces` wide; each row's add up to 1."""
        count = len(self.order)
        place = np.argsort(self.order)[:, None] + np.arange(
            -MAX_SMOOTHED_ROWS, MAX_SMOOTHED_ROWS + 1
        )
        other = self.order[np.clip(place, 0, count - 1)]
        widths = (self.clock_s[other] - self.clock_s[:, None]) / (paces * self.pace_s)
        near = (place >= 0) & (place < count) & (np.abs(widths) < 3)
        weight = np.exp(-0.5 * np.square(widths[near])).astype(np.float32)
        matrix = csr_array((weight, (np.nonzero(near)[0], other[near])), (count, count))
        return csr_array(diags_array(1 / matrix.sum(axis=1)) @ matrix)
