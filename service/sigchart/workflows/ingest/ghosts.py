"""Ghosts: a station's second, much weaker report of one packet. Only the stronger one counts."""

import time
from collections.abc import Callable
from functools import cache, partial
from itertools import zip_longest

import numpy as np
import sqlalchemy as sa

from sigchart.formats.bodies.reports import Link
from sigchart.formats.checks.markers import GHOST_DB, GHOST_IN_WINDOW_DB
from sigchart.links import OPTIONAL_VALUES
from sigchart.schemas.reports import Assembly
from sigchart.storage import measurements
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows.ingest.matching import Snapshot


class Ghosts:
    """Puts the stronger report among those `taken` for each snapshot. It writes nothing."""

    def __init__(
        self,
        connection: sa.Connection,
        site: StoredSite,
        settings: Assembly,
        taken: dict[Snapshot, list[Link]],
        stored: Callable[[int], list[Link]],
    ) -> None:
        """`stored` gives the reports that wait in the database, by their snapshot's id."""
        self._settings, self._now, self._taken = settings, time.time(), taken
        self._stored = cache(stored)
        self._measurement = partial(measurements.unlabelled_at, connection, site)
        self.waiting: set[tuple[int, int]] = set()  # stored ghosts, by snapshot and station
        self.reopened: dict[Snapshot, int] = {}  # with the id of the measurement that each became

    def keep_stronger(self, snapshot: Snapshot, link: Link, mark: int) -> bool:
        """Whether one of a station's two reports is a ghost of the other, which then counts."""
        taken, row = self._taken.get(snapshot, []), None
        if snapshot.state != "open" and not taken:
            if (row := self._became(snapshot, link)) is None:
                return False
            taken = _links_of(row)
        held = [each for each in taken if each.station == link.station]
        stored = self._stored(snapshot.id) if snapshot.id and not held else []
        held += [each for each in stored if each.station == link.station]
        if not held:
            return False
        one_packet = link.snapshot is not None or link.timestamp == held[0].timestamp
        lead_db = link.gain_db() - held[0].gain_db()
        ghost = abs(lead_db) >= (GHOST_DB if one_packet else GHOST_IN_WINDOW_DB)
        if ghost and lead_db > 0:
            if row:
                snapshot.state, self.reopened[snapshot] = "sealed", row.id
                link = link._replace(timestamp=row.timestamp)
            self._taken[snapshot] = [each for each in taken if each is not held[0]] + [link]
            snapshot.marks[link.station] = mark
            if snapshot.id:
                self.waiting.add((snapshot.id, link.station))
        return ghost

    def _became(self, snapshot: Snapshot, link: Link) -> Row | None:
        """The measurement that a closed snapshot became, if the report may still be of it."""
        settings = self._settings
        closed_at = snapshot.due_at - settings.remember_s
        # Without a time, only its prompt arrival tells it from an id that has come round again.
        prompt = link.timestamp is not None or self._now < closed_at + settings.wait_s
        if snapshot.state != "closed" or not prompt:
            return None
        return self._measurement(snapshot.device, snapshot.time, settings.window_s)


def _links_of(row: Row) -> list[Link]:
    """A stored measurement as reports."""
    stations, fields = measurements.stations_of(row).tolist(), row._asdict()
    signals = np.frombuffer(row.cir or row.path_gain_db, np.uint8).reshape(len(stations), -1)
    links = [
        Link(station, row.device or "", None, row.timestamp, signal.tobytes(), {})
        for station, signal in zip(stations, signals, strict=True)
    ]
    for value in OPTIONAL_VALUES:
        numbers = np.frombuffer(fields[value.name] or b"", np.float32).tolist()
        for link, number in zip_longest(links, numbers):
            link.carried[value.name] = number if number == number else None
    return links
