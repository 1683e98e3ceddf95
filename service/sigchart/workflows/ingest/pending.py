"""Adding reports to the snapshots that wait in the database."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import groupby

import numpy as np
import sqlalchemy as sa

from sigchart.formats.bodies.reports import Link
from sigchart.links import OPTIONAL_VALUES
from sigchart.schemas.reports import Assembly
from sigchart.storage import reports
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows.ingest.ghosts import Ghosts
from sigchart.workflows.ingest.matching import Gathered, Matcher, Snapshot, keys

DEFAULT_QUORUM = 3
# Keeps apart the times of snapshots that arrive together without one.
_ARRIVAL_STEP_S = 1e-6
# The stations in all of a device's last few snapshots are expected in its next. Once they have
# reported, those at the edge of its range get only this share of `wait_s` more.
_USUAL_SNAPSHOTS, _GRACE_SHARE = 3, 0.1


class Additions:
    """Where some reports belong among the snapshots that a transaction sees. Only `save` writes."""

    def __init__(
        self, connection: sa.Connection, site: StoredSite, settings: Assembly, links: list[Link]
    ) -> None:
        self._site, self._settings, self._now = site, settings, time.time()
        times = [
            self._now + at * _ARRIVAL_STEP_S if link.timestamp is None else link.timestamp
            for at, link in enumerate(links)
        ]
        wanted = [keys(*each, settings.window_s) for each in zip(links, times, strict=True)]
        self._keys = list({key for each in set(wanted) for key in each})
        self._known = reports.with_keys(connection, site, self._keys)
        stations = enumerate(site.definition.stations)
        self._needed = {at for at, station in stations if not station.retired}
        self._taken: dict[Snapshot, list[Link]] = defaultdict(list)
        ghosts = Ghosts(connection, site, settings, self._taken, partial(_stored, connection))
        self._ghosts, self.reopened = ghosts.waiting, ghosts.reopened
        known = map(_snapshot, self._known)
        matcher = Matcher(known, settings.window_s, self._needed, ghosts.keep_stronger)
        self.outcomes: list[str] = []  # of each report: "accepted", "duplicates" or "late"
        for link, place in zip(links, map(matcher.place, links, times, wanted), strict=True):
            if isinstance(place, Snapshot):
                self._taken[place].append(link)
            self.outcomes.append(place if isinstance(place, str) else "accepted")
        self._late = matcher.late

    def counts(self) -> Counter[str]:
        """What the reports add to the site's counts, before any snapshot is closed."""
        counts = Counter(self.outcomes)
        waiting = counts["accepted"] + sum(len(self._taken[each]) for each in self.reopened)
        counts.update(pending=waiting, assembled=-len(self.reopened))
        return counts

    def completed(self, connection: sa.Connection, most: int) -> dict[Snapshot, Gathered]:
        """The first snapshots that the reports make whole, with all that they then hold."""
        whole = [each for each in self._taken if each.state == "sealed"][:most]
        earlier = gathered(connection, [each.id for each in whole if each.id])
        for number, found in earlier.items():
            found.links[:] = (k for k in found.links if (number, k.station) not in self._ghosts)
        return {
            each: Gathered(
                each.device,
                each.time,
                (earlier[each.id].links if each.id in earlier else []) + self._taken[each],
                each in self.reopened,
            )
            for each in whole
        }

    def still_hold(self, connection: sa.Connection, settings: Assembly) -> bool:
        """Whether a later transaction sees the same snapshots."""
        known = reports.with_keys(connection, self._site, self._keys)
        return (settings, known) == (self._settings, self._known)

    def save(self, connection: sa.Connection, closed: Collection[Snapshot]) -> list[int]:
        """Write the snapshots, and the reports of all but the `closed`. Return the sealed."""
        settings, usual = self._settings, cache(partial(_usual_stations, connection, self._site))
        for snapshot in self._taken:
            if not snapshot.id:
                snapshot.due_at = self._now + settings.wait_s
                if snapshot.device and snapshot.state == "open":
                    snapshot.expected = usual(snapshot.device) & self._needed
            expected = snapshot.expected
            if snapshot in closed:
                snapshot.state, snapshot.due_at = "closed", self._now + settings.remember_s
            elif len(expected) >= quorum(settings) and snapshot.marks.keys() >= expected:
                snapshot.due_at = min(snapshot.due_at, self._now + _GRACE_SHARE * settings.wait_s)
        reports.release(connection, [each.id for each in closed if each.id])
        _save(connection, self._site, list(dict.fromkeys([*self._taken, *self._late])))
        waiting = {each.id: links for each, links in self._taken.items() if each not in closed}
        rows = [link.columns() | {"snapshot_id": at} for at in waiting for link in waiting[at]]
        reports.remove(connection, self._ghosts)
        reports.add(connection, rows)
        return [each.id for each in self._taken if each.id and each.state == "sealed"]


def quorum(settings: Assembly) -> int:
    return settings.quorum or DEFAULT_QUORUM


def gathered(connection: sa.Connection, ids: Sequence[int]) -> dict[int, Gathered]:
    """The stored reports of those snapshots that have any."""
    found: dict[int, Gathered] = {}
    names = [value.name for value in OPTIONAL_VALUES]
    for row in reports.of_snapshots(connection, ids):
        number, device, first_s, station, timestamp, signal, *carried = row
        link = Link(
            station, device, None, timestamp, signal, dict(zip(names, carried, strict=True))
        )
        found.setdefault(number, Gathered(device, first_s, [])).links.append(link)
    return found


def _stored(connection: sa.Connection, number: int) -> list[Link]:
    return [link for each in gathered(connection, [number]).values() for link in each.links]


def _snapshot(row: Row) -> Snapshot:
    expected = frozenset(np.frombuffer(row.expected or b"", "<u4").tolist())
    marks = _marks(row.marks)
    return Snapshot(row.device, row.key, row.time, marks, row.state, row.id, row.due_at, expected)


def _marks(stored: bytes) -> dict[int, int]:
    return dict(np.frombuffer(stored, "<u4").reshape(-1, 2).tolist())


def _usual_stations(connection: sa.Connection, site: StoredSite, device: str) -> frozenset[int]:
    last = reports.last_marks(connection, site, device, _USUAL_SNAPSHOTS)
    if len(last) < _USUAL_SNAPSHOTS:
        return frozenset()
    return frozenset.intersection(*(frozenset(_marks(each)) for each in last))


def _save(connection: sa.Connection, site: StoredSite, changed: list[Snapshot]) -> None:
    """Write the snapshots. New ones get their ids, unless they are closed already."""

    def changing(snapshot: Snapshot) -> dict[str, object]:
        marks = np.array(list(snapshot.marks.items()), "<u4")
        return {"marks": marks.tobytes(), "state": snapshot.state, "due_at": snapshot.due_at}

    old = [changing(each) | {"row_id": each.id} for each in changed if each.id]
    reports.mark_snapshots(connection, old)
    new = [each for each in changed if not each.id]
    for closed, run in groupby(new, lambda each: each.state == "closed"):
        rows = {
            each: changing(each)
            | {"site_id": site.id, "device": each.device, "key": each.key, "time": each.time}
            | {"expected": np.array(list(each.expected), "<u4").tobytes()}
            for each in run
        }
        if closed:
            reports.remember_snapshots(connection, [*rows.values()])
        else:
            ids = reports.open_snapshots(connection, [*rows.values()])
            for snapshot, number in zip(rows, ids, strict=True):
                snapshot.id = number
