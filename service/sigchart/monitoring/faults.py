"""Finding stations that are silent, frozen, or have drifted in gain or timing."""

import io
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from sigchart.arrays import Array
from sigchart.monitoring.drift import Offsets, distinct_places, fix_places, median
from sigchart.monitoring.residuals import Expectations, Residuals
from sigchart.schemas.alarms import StationProblem

FORMAT = 1
ROWS = 256
# A parked or slow device must not push the other places out of the history.
ROWS_PER_PLACE = 12
# Snapshots in a row that make a station silent or frozen, and the places that they must come from.
RUN, RUN_PLACES = 60, 6
# Links that show a station to be working again.
RECOVERY = 10
# A drift must show over the latest rows of one of these windows.
WINDOWS = (160, ROWS)
# From a sweep on the simulator: up to five parked devices that raised an alarm counted as under 7
# distinct places, and one vehicle in 16 s as 6 to 19.
DISTINCT_PLACES = 7
# It is over once it is below this share of the least that raises it.
CLEAR_SHARE = 0.6
_STALE_REPEATS = 4
DELAY_CORRELATION_M = 10.0  # of delays in factories, by 3GPP TR 38.901


class Verdict(NamedTuple):
    """(station,) arrays. Between `faulty` and `sound`, an alarm stays as it is."""

    faulty: Array
    sound: Array
    size: Array  # snapshots in a row, or the offset in dB or ns


@dataclass(frozen=True)
class History:
    """A site's latest snapshots from all over the floor, and (station,) counts of runs."""

    rows: Residuals
    missed: Array  # times due since it was last heard
    repeats: Array  # times that its last values have come again
    last_mark: Array

    @classmethod
    def begin(cls, first: Residuals) -> Self:
        zeros = np.zeros(first.mark.shape[1], np.int64)
        return cls(first[:0], zeros, zeros, zeros).after(first)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self | None:
        """None for another release's format: a history is soon made anew."""
        stream = io.BytesIO(content)
        if np.load(stream) != FORMAT:
            return None
        rows = Residuals(*(np.load(stream) for _ in fields(Residuals)))
        return cls(rows, *np.load(stream))

    def to_bytes(self) -> bytes:
        stream, runs = io.BytesIO(), [self.missed, self.repeats, self.last_mark]
        for array in (FORMAT, *vars(self.rows).values(), runs):
            np.save(stream, array)
        return stream.getvalue()

    def after(self, new: Residuals) -> Self:
        """With later snapshots. One that was sent before says nothing new."""
        known = len(self.rows)
        marks = np.concatenate([self.rows.mark, new.mark])
        first = np.unique(marks.view(f"V{marks[:1].nbytes}"), return_index=True)[1]
        if not len(new := new[np.sort(first[first >= known]) - known]):
            return self
        heard, marks = new.mark > 0, np.vstack([self.last_mark, new.mark])
        marks = np.take_along_axis(marks, _latest(heard), axis=0)
        changed = marks[1:] != marks[:-1]
        repeats = _runs(self.repeats, heard & ~changed, changed)
        # A frozen station is not to be taken for one that has drifted.
        new.gain_error_db[repeats > _STALE_REPEATS] = np.nan
        new.delay_error_ns[repeats > _STALE_REPEATS] = np.nan
        rows = self.rows + new
        later_there = np.triu(rows.place[:, None] == rows.place, 1).sum(axis=1)
        rows = rows[later_there < ROWS_PER_PLACE][-ROWS:]
        return type(self)(rows, _runs(self.missed, new.due, heard)[-1], repeats[-1], marks[-1])

    def verdicts(self, expected: Expectations) -> dict[StationProblem, Verdict]:
        rows = self.rows
        varied = [_places(rows[-count:], expected) >= DISTINCT_PLACES for count in WINDOWS]
        drifted = partial(self._drifted, expected.significance)
        # A weak link's first path can be lost for all of a short drive, and pass for a late one.
        wide = expected.scatter_m(rows.place[-WINDOWS[0] :]) > DELAY_CORRELATION_M
        return {
            "station_silent": self._silent(expected.everywhere),
            "station_frozen": self._frozen(expected.noisy),
            "station_gain_drift": drifted(varied, rows.gain_error_db, expected.least_drift_db),
            "station_timing_drift": drifted(
                [varied[0] and wide, varied[1]],
                rows.delay_error_ns,
                expected.least_drift_ns,
                rows.delay_spread_ns,
            ),
        }

    def _silent(self, everywhere: Array) -> Verdict:
        """Stations that are not in range `everywhere` must be missed from several places."""
        heard = self.rows.mark > 0
        since = _count_from_end(heard) == 0
        faulty = (self.missed >= RUN) & (everywhere | self._from_many_places(since & self.rows.due))
        sound = (self.missed < RECOVERY) & (heard[-RUN:].sum(axis=0) >= RECOVERY)
        return Verdict(faulty, sound, self.missed)

    def _frozen(self, noisy: bool) -> Verdict:
        """Values that are not `noisy` must stand still while devices move and others change."""
        marks, gain_db = self.rows.mark, self.rows.gain_db
        heard, same = marks > 0, marks == self.last_mark
        faulty = self.repeats >= RUN
        if not noisy and faulty.any():
            run = same & (_count_from_end(heard & ~same) == 0)
            both = (heard[1:] & heard[:-1])[-RUN:]
            lively = ((marks[1:] != marks[:-1])[-RUN:] & both).sum() > both.sum() / 3
            # Receivers report their floor or ceiling for whatever lies beyond it.
            clipped = (gain_db == np.nanmin(gain_db)) | (gain_db == np.nanmax(gain_db))
            faulty &= lively & self._from_many_places(run & ~clipped)
        last = heard & (_count_from_end(heard) <= RECOVERY)
        return Verdict(faulty, (last & ~same).sum(axis=0) > RECOVERY // 2, self.repeats)

    def _drifted(
        self,
        significance: float,
        varied: list[bool],
        errors: Array,
        least: float,
        spread: Array | None = None,
    ) -> Verdict:
        """An offset counts only beyond `least` and the typical `spread`, in a `varied` window."""
        beyond, size = np.zeros(errors.shape[1], bool), np.full(errors.shape[1], np.nan)
        for rows, counts in zip(WINDOWS, varied, strict=True):
            offsets = Offsets.of(errors[-rows:], self.rows.place[-rows:])
            usual = least if spread is None else np.fmax(least, median(spread[-rows:], axis=0))
            limit = np.maximum(usual, significance * offsets.standard_error)
            beyond |= counts & (abs(offsets.size) >= limit)
            size = np.where(np.isnan(size), offsets.size, size)
        small = abs(size) < CLEAR_SHARE * least
        return Verdict(beyond & ~small, small & ~beyond, size)

    def _from_many_places(self, links: Array) -> Array:
        places = self.rows.place[:, None] == np.unique(self.rows.place)
        return (links.T @ places).sum(axis=1) >= RUN_PLACES


def _places(rows: Residuals, expected: Expectations) -> float:
    if expected.beams:
        return fix_places(rows.place[rows.place != 0])
    return distinct_places(rows.gain_db, rows.own_errors, rows.place)


def _count_from_end(flags: Array) -> Array:
    return flags[::-1].cumsum(axis=0)[::-1]


def _latest(flags: Array) -> Array:
    """(1 + sample, station) the number, from 1, of the last flagged row so far; else 0."""
    numbers = flags * np.arange(1, len(flags) + 1)[:, None]
    return np.maximum.accumulate(np.pad(numbers, ((1, 0), (0, 0))), axis=0)


def _runs(before: Array, counted: Array, reset: Array) -> Array:
    """(sample, station) counts that go on from `before`, and are 0 at each reset."""
    totals = np.vstack([-before, counted.cumsum(axis=0)])
    return (totals - np.take_along_axis(totals, _latest(reset), axis=0))[1:]
