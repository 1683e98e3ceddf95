"""Finding changes in writers' live traffic. Each process adds misfits for a worker to see."""

import io
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely
import sqlalchemy as sa

from sigchart.changes import STEP_UNITS, Change
from sigchart.errors import InvalidInput
from sigchart.fixes import Fixes
from sigchart.inference.model import Model, npz
from sigchart.measurements import Measurements
from sigchart.monitoring.changes import find_changes, station_fit
from sigchart.monitoring.discounting import left_out, readable
from sigchart.monitoring.misfits import Misfits
from sigchart.runtime.service import Service, Serving
from sigchart.schemas.changes import RecordedChange
from sigchart.storage import alarms, changes, jobs, monitors, sites
from sigchart.storage.sites import StoredSite
from sigchart.workflows.healing import ledger
from sigchart.workflows.ingest import conforming

# A look takes tens of milliseconds, so it waits for this many snapshots.
LOOK_ROWS = 200
# A region shows best along tracks, so a quiet site's snapshots are gathered for this long.
WAIT_S = 60.0
_MOST_PENDING = 1000
# A model that holds no usual misfits takes those of this many first snapshots for usual.
_USUAL_ROWS = 1000


def examine(
    service: Service, serving: Serving, located: Iterable[tuple[Measurements, Fixes | None]]
) -> None:
    """Leave the misfits of live measurements for the next look.

    Open steps are undone first, and changed stations place no row, so that other changes can show.
    """
    (site, model), parts = serving, []
    if model is None or not model.locates:
        return
    steps = [change for change in site.changes if change not in left_out(model, site.changes)]
    for sent, fixes in located:
        batch = conforming.in_service(site, sent)
        batch = replace(batch, timestamp=np.nan_to_num(batch.timestamp, nan=time.time()))
        with suppress(InvalidInput):  # They are not of the kind that the model takes.
            if site.changes:  # The served fixes then have widened radii.
                fixes = model.locate(readable(model, batch, site.changes))
            parts.append(Misfits.of(model, readable(model, batch, steps), fixes))
    if found := [each for each in parts if each]:
        with service.database.write() as connection:
            if _unchanged(site, sites.get(connection, site.name)):
                monitors.lock(connection, site)
                _hand_over(connection, site, model, Misfits.concatenate(found))


def _unchanged(site: StoredSite, now: StoredSite) -> bool:
    return (site.id, site.active_model, site.changes) == (now.id, now.active_model, now.changes)


def _hand_over(connection: sa.Connection, site: StoredSite, model: Model, new: Misfits) -> None:
    for alarm in alarms.active(connection, site):
        if alarm.problem == "station_frozen" and alarm.station in model.station_names:
            new.residual[:, model.station_names.index(alarm.station)] = np.nan
    version, pending = changes.state(connection, site, "model", "pending")
    if version != site.active_model:
        changes.put_state(connection, site, model=site.active_model, recent=None, usual=None)
    elif earlier := _read(pending):
        new = (earlier + new)[-_MOST_PENDING:]
    changes.put_state(connection, site, pending=_written(new), pending_rows=len(new))


def look(service: Service, name: str) -> None:
    """Add the pending misfits to the recent ones, and record the changes that they show."""
    with service.database.write() as connection:
        site = ledger.locked(connection, name)
        version, *stored = changes.state(connection, site, "model", "pending", "recent", "usual")
        changes.put_state(connection, site, pending=None, pending_rows=0)
    new, recent, first = map(_read, stored)
    if version != site.active_model or new is None:
        return
    model, recent = service.model(site, version), recent + new if recent else new
    found, values, revised = [], {}, {}
    if usual := Misfits.usual(model) or first:
        recent = recent.thinned(usual.place_m)
        lost = left_out(model, site.changes)
        others = recent.without(np.isin(model.station_names, [str(x.station) for x in lost]))
        found = find_changes(model, usual, others)
        fits = {x: station_fit(model, usual, recent, x) for x in lost if x.kind == "station"}
        revised = {old: new for old, new in fits.items() if new != old and not found}
    elif len(recent := recent.thinned(recent.place_m or 1)) >= _USUAL_ROWS:
        values, recent = {"usual": _written(recent)}, recent[:0]
    added = [station for station in site.station_names if station not in model.station_names]
    known = {change.station for change in site.changes}
    since = float(new.timestamp.min())
    found += [Change(kind="new_station", station=x, since=since) for x in added if x not in known]

    with service.database.write() as connection:
        now = ledger.locked(connection, name)
        if not _unchanged(site, now):
            return
        frozen = {
            x.station for x in alarms.active(connection, now) if x.problem == "station_frozen"
        }
        found = [change for change in found if change.station not in frozen]
        if starts := [x.since for x in found if x.kind not in ("region", "new_station")]:
            # A changed station has misled every fix since, and may have passed for a region.
            # One that has changed too is soon found again.
            for region in _provisional(connection, now):
                changes.update(connection, region.id, state="withdrawn")
            recent = recent[recent.timestamp < min(starts)]
            changes.put_state(connection, now, pending=None, pending_rows=0)
        changes.put_state(connection, now, recent=_written(recent), **values)
        news = [change for change in found if not _amends(connection, now, change)]
        if news := [change for change in news if not _absorbed(connection, now, change)]:
            ledger.record(connection, now, news, "traffic")
        for each in ledger.recorded(connection, now) if revised else ():
            if each.state == "open" and each.change in revised:
                _revise(connection, each.id, revised[each.change])
        if any(change.until is not None for change in revised.values()):
            changes.put_state(connection, now, recent=None, pending=None, pending_rows=0)
        if found or revised:
            ledger.settle(connection, now)
    if found or revised:
        service.sites.forget()


def _revise(connection: sa.Connection, change_id: int, change: Change) -> None:
    state = "open" if change.until is None else "withdrawn"
    changes.update(connection, change_id, change=change.model_dump(mode="json"), state=state)


def _amends(connection: sa.Connection, site: StoredSite, found: Change) -> bool:
    """Whether it ends an open step, as when a cable is mended, or is the rest of that step.

    Fixes absorb part of a step, so it is first found too small.
    """
    for each in ledger.recorded(connection, site) if found.kind in STEP_UNITS else ():
        step, size = each.change, found.size or 0
        same = (each.state, step.kind, step.station) == ("open", found.kind, found.station)
        if same and step.size and abs(step.size + size) < abs(step.size) / 2:
            update = {"until": max(found.since, step.since)}
        elif same and step.size and each.source == "traffic" and abs(size) < abs(step.size) * 2 / 3:
            update = {"size": round(step.size + size, 2)}
        else:
            continue
        _revise(connection, each.id, step.model_copy(update=update))
        return True
    return False


def _absorbed(connection: sa.Connection, site: StoredSite, found: Change) -> bool:
    """Whether it is a region that is known. As traffic shows more of one, its record grows."""
    if not found.region:
        return False
    area = shapely.Polygon(found.region)
    for each in (x for x in _provisional(connection, site) if x.change.floor == found.floor):
        if isinstance(both := area | shapely.Polygon(each.change.region), shapely.Polygon):
            grown = found.model_dump() | {"since": min(found.since, each.change.since)}
            grown["region"] = both.exterior.simplify(0.01).coords[:-1]
            _revise(connection, each.id, Change(**grown))
            return True
    regions = [x.region for x in site.changes if x.region and x.floor == found.floor]
    known = shapely.union_all([shapely.Polygon(each) for each in regions])
    return bool((area - known).area < area.area / 2)


def _provisional(connection: sa.Connection, site: StoredSite) -> list[RecordedChange]:
    """The regions found here that no training has read. A card must find the others unaltered."""
    return [
        each
        for each in ledger.recorded(connection, site)
        if (each.change.kind, each.state, each.source) == ("region", "open", "traffic")
        and not jobs.ending_after(connection, site, each.created_at)
    ]


def _written(rows: Misfits) -> bytes:
    return npz(rows.arrays())


def _read(content: bytes | None) -> Misfits | None:
    return Misfits.from_arrays(np.load(io.BytesIO(content))) if content else None
