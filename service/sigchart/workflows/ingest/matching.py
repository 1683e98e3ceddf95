"""Which snapshot a report belongs to: that of its id, or else the nearest in time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from sigchart.formats.bodies.reports import Link

# Bounds the work for each report, however many snapshots share an id or a moment.
_MOST_UNDER_A_KEY = 32


@dataclass(eq=False)
class Snapshot:
    device: str
    key: str
    time: float  # of its first report
    marks: dict[int, int]  # by station, a hash of its report; never 0
    state: str = "open"
    id: int | None = None
    due_at: float = math.inf
    expected: frozenset[int] = frozenset()  # the stations that usually hear its device


class Gathered(NamedTuple):
    """A snapshot with its reports."""

    device: str
    time: float  # of its first report
    links: list[Link]
    again: bool = False  # It was closed once already, with a ghost in it.


def keys(link: Link, time: float, window_s: float) -> tuple[str, ...]:
    """The keys that the report's snapshot may be under. A new one goes under the first."""
    if link.snapshot is not None:
        return (f"{link.device}\n#{link.snapshot}",)
    slot = math.floor(time / window_s)
    return tuple(f"{link.device}\n@{each}" for each in (slot, slot - 1, slot + 1))


class Matcher:
    """Places reports among known snapshots, oldest first, and opens new ones as needed."""

    def __init__(
        self,
        known: Iterable[Snapshot],
        window_s: float,
        needed: set[int],
        is_copy: Callable[[Snapshot, Link, int], bool],
    ) -> None:
        """A snapshot is sealed as soon as it has all the `needed` stations.

        `is_copy` is asked about a station's second report in a snapshot, and given its mark.
        """
        self._window_s, self._needed, self._is_copy = window_s, needed, is_copy
        self.late: list[Snapshot] = []  # those that a report came too late for
        self._under: dict[str, list[Snapshot]] = defaultdict(list)
        for snapshot in known:
            self._under[snapshot.key].append(snapshot)

    def place(
        self, link: Link, time: float, wanted: tuple[str, ...]
    ) -> Snapshot | Literal["duplicates", "late"]:
        """The snapshot that now has the report, or why none has. `wanted` are its `keys`."""
        near = [each for key in wanted for each in self._under[key][-_MOST_UNDER_A_KEY:]]
        stated = xxh3_64_intdigest(orjson.dumps((link.timestamp, link.carried)))
        mark = xxh3_64_intdigest(link.signal, stated) >> 32 or 1
        # Without an id or a time, a report sent twice cannot be told from a steady signal.
        identified = link.snapshot is not None or link.timestamp is not None
        for each in near if identified else ():
            if each.marks.get(link.station) == mark:
                return "duplicates"
        if link.snapshot is not None:
            snapshot = near[-1] if near else None
        else:
            snapshot = min(
                (each for each in near if abs(each.time - time) <= self._window_s),
                key=lambda each: (abs(each.time - time), link.station in each.marks),
                default=None,
            )
        if identified and snapshot and link.station in snapshot.marks:
            # In a backlog, an id can come round again while its snapshot is still open.
            again = link.timestamp and abs(time - snapshot.time) > self._window_s
            repeated = link.snapshot is not None and snapshot.state == "open"
            if not again and (self._is_copy(snapshot, link, mark) or repeated):
                return "duplicates"
        # Another report from the same station is of the next transmission, or of an id reused.
        if snapshot is None or link.station in snapshot.marks:
            snapshot = Snapshot(link.device, wanted[0], time, {})
            self._under[snapshot.key].append(snapshot)
        elif snapshot.state != "open":
            # Marked, so that the device's next snapshots wait for this station.
            snapshot.marks[link.station] = mark
            self.late.append(snapshot)
            return "late"
        snapshot.marks[link.station] = mark
        if snapshot.marks.keys() >= self._needed:
            snapshot.state = "sealed"
        return snapshot
