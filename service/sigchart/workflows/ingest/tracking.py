"""Where devices are, and announcing when they are lost, found or cross a zone's edge."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from sigchart.errors import NotFound
from sigchart.fixes import State
from sigchart.runtime.containment import contained
from sigchart.runtime.service import Service
from sigchart.schemas.common import Page, Paging
from sigchart.schemas.fixes import DeviceFix, Track, TrackQuery
from sigchart.schemas.webhooks import EventKind
from sigchart.storage import fixes as stored
from sigchart.storage import sites
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows import events
from sigchart.workflows.ingest import zones

_SILENT_PER_ROUND = 1000


class Step(NamedTuple):
    """A device after one measurement."""

    state: State
    reason: str | None
    fix: dict[str, Any] | None = None  # its stored columns, if there was one


def move(
    connection: sa.Connection,
    site: StoredSite,
    changes: Sequence[tuple[Row, list[Step], dict[str, Any]]],
) -> None:
    """Take locked devices through their steps with the events of those, and save other values."""
    found: list[tuple[EventKind, DeviceFix]] = []
    path, rows, floors = [], [], site.definition.every_floor
    zoned = any(floor.zones for floor in floors)
    for device, steps, values in changes:
        last, state, reason = None, device.state or "tracked", device.reason
        for step in steps:
            first = last is None and device.timestamp is None
            changed = step.state != ("tracked" if first else state)
            last, state, reason = step.fix or last, step.state, step.reason
            if last is None and changed and not first:
                latest = stored.latest(connection, site, device.name)
                last = latest._asdict() if latest else None
            if last and (changed or (step.fix and zoned)):
                path.append(stored.device_fix(last | {"state": state, "reason": reason}))
                if changed:
                    found.append(
                        ("device.found" if state == "tracked" else "device.lost", path[-1])
                    )
        timestamp = last["timestamp"] if last else device.timestamp
        rows.append(values | {"timestamp": timestamp, "state": state, "reason": reason})
    presences = {device.name: zones.Presence(**device.zones or {}) for device, *_ in changes}
    found += zones.follow(connection, site, [device for device, *_ in changes], path, presences)
    for kind, run in groupby(sorted(found, key=lambda each: each[1].timestamp), lambda e: e[0]):
        events.emit(connection, site, kind, [fix for _, fix in run])
    for row, (device, *_) in zip(rows, changes, strict=True):
        row |= {"row_id": device.id, "zones": vars(presences[device.name])}
    stored.advance(connection, rows)


def announce_silent(service: Service) -> None:
    """A worker's chore: devices from which nothing arrives any more are lost."""
    before = time.time() - service.settings.max_fix_age_s
    with service.database.read() as connection:
        due = stored.silent(connection, before, _SILENT_PER_ROUND)
    lost = [Step("lost", _silence(service))]
    for name, its in groupby(due, lambda row: row.site):
        with contained("silent devices", name), service.database.write() as connection:
            site = sites.get(connection, name)
            devices = stored.lock_devices(connection, site, [row.name for row in its])
            silent = [each for each in devices if (each.heard_at or 0) < before]
            move(connection, site, [(each, lost, {"heard_at": None}) for each in silent])
            # Retention goes by fixes, so it would never reach a device that has had none.
            stored.forget(connection, [each.id for each in silent if each.timestamp is None])


def present(service: Service, row: Row) -> DeviceFix:
    """A device's latest fix with its state now, which does not wait for a worker."""
    fix = stored.device_fix(row._asdict())
    if fix.state == "lost" or time.time() - fix.seen_at <= service.settings.max_fix_age_s:
        return fix
    return fix.model_copy(update={"state": "lost", "reason": _silence(service)})


def latest(service: Service, name: str, device: str) -> DeviceFix:
    with service.database.read() as connection:
        return present(service, _latest(connection, sites.get(connection, name), device))


def latest_of_all(service: Service, name: str, paging: Paging) -> Page[DeviceFix]:
    with service.database.read() as connection:
        rows = stored.latest_of_all(connection, sites.get(connection, name), paging)
    return Page.of(rows, paging, lambda row: present(service, row))


def recent_track(service: Service, name: str, device: str, span: TrackQuery) -> Track:
    with service.database.read() as connection:
        site = sites.get(connection, name)
        _latest(connection, site, device)
        rows = stored.track(connection, site, device, span)
    fixes = [stored.device_fix(row._asdict()) for row in reversed(rows[: span.limit])]
    return Track(fixes=fixes, next=fixes[0].timestamp if len(rows) > span.limit else None)


def _latest(connection: sa.Connection, site: StoredSite, device: str) -> Row:
    if row := stored.latest(connection, site, device):
        return row
    why = [f": {row.reason}" for row in stored.named(connection, site, [device]) if row.reason]
    raise NotFound(f"site {site.name!r} has no fix of device {device[:128]!r}{''.join(why)}")


def _silence(service: Service) -> str:
    return f"it has had no fix for over {service.settings.max_fix_age_s:g} s"
