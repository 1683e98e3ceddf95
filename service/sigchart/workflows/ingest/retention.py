"""Deleting data that has aged, and erasing a device. Short transactions keep other writes going."""

import time
from collections import Counter
from functools import partial

import sqlalchemy as sa

from sigchart.measurements import chunk_rows
from sigchart.runtime.containment import contained
from sigchart.runtime.service import Service
from sigchart.schemas.retention import Erased, Retention
from sigchart.storage import (
    audit,
    imports,
    jobs,
    keys,
    labels,
    models,
    reports,
    retention,
    sites,
    streams,
    surveys,
    webhooks,
    zone_visits,
)
from sigchart.storage.schema import any_row
from sigchart.storage.sites import StoredSite
from sigchart.workflows.healing import ledger

ROWS_PER_TRANSACTION = 1000
_DAY_S = 86_400
# SQLite's writers in other processes poll for their turn, so they need a gap to find.
GAP_S = 0.02


def get(service: Service, name: str) -> Retention:
    with service.database.read() as connection:
        return retention.get(connection, sites.get(connection, name))


def change(service: Service, name: str, wanted: Retention) -> Retention:
    """Change the limits that `wanted` was given."""
    with service.database.write() as connection:
        site = sites.get(connection, name, lock=True)
        changes = wanted.model_dump(exclude_unset=True)
        limits = retention.get(connection, site).model_copy(update=changes)
        retention.put(connection, site, limits)
        models.expire(connection, site, limits.latest_models)
        return limits


def enforce(service: Service) -> None:
    """Delete what is past each site's retention."""
    with service.database.read() as connection:
        names = retention.limited_sites(connection)
    for name in names:
        with contained("retention", name):
            site = service.sites.refresh(name)
            _expire_measurements(service, site)
            _expire_fixes(service, site)


def delete_site(service: Service, name: str) -> None:
    with service.database.write() as connection:
        sites.delete(connection, sites.get(connection, name))
        keys.withdraw_site(connection, name)
    service.keys.forget()
    service.sites.forget()


def erase_device(service: Service, name: str, device: str, keep_labels: bool = False) -> Erased:
    """Delete all that the site holds of a device. If this is cut off, a repeat finishes it.

    Whoever surveyed with the device, or under its name, becomes anonymous. With `keep_labels`,
    so do its labelled measurements, instead of being deleted.
    """
    with service.database.write() as connection:
        site = sites.get(connection, name)
        # First, since pending reports would become measurements and fixes.
        erased = Counter(pending_reports=reports.erase_device(connection, site, device))
        changed_at = [each.change.since for each in ledger.recorded(connection, site)]
    step, blur = rows_per_step(site), partial(_blurred, changed_at) if keep_labels else None
    while True:
        with service.database.write() as connection:
            # In every step, since a request that was under way may have added to them.
            erased["trackers"] += retention.delete_tracker(connection, site, device)
            erased["queued_events"] += webhooks.erase_device(connection, site, device)
            streams.erase_device(connection, site, device)
            fixes = retention.delete_fixes_of(connection, site, device, ROWS_PER_TRANSACTION)
            sites.get(connection, name, lock=True)
            ids = retention.lock_measurements_of(connection, site, device, step)
            sources = {*retention.label_sources(connection, ids), surveys.source_of(device)}
            erased.update(_erase_names(connection, site, device, sources), fixes=fixes)
            kept = retention.anonymise_labelled(connection, ids, blur) if blur else set()
            standing = retention.delete_measurements(connection, site, gone := set(ids) - kept)
            if gone:
                jobs.note_erasure(connection, site)
        erased.update(measurements=len(gone), labels=standing, kept_labels=len(kept))
        if len(ids) < step and fixes < ROWS_PER_TRANSACTION:
            break
        time.sleep(GAP_S)
    service.sites.forget()
    return Erased(**erased, matched=any(erased.values()))


def rows_per_step(site: StoredSite) -> int:
    return min(chunk_rows(site.definition), ROWS_PER_TRANSACTION)


def _erase_names(
    connection: sa.Connection, site: StoredSite, device: str, sources: set[str]
) -> Counter[str]:
    """Take the surveyors out of tasks and labels, and them and the device out of file names."""
    # Imported labels may name a surveyor who has no task here.
    known = {
        source
        for source in sources
        if source.startswith(surveys.source_of(""))
        and any_row(connection, labels.table, site_id=site.id, source=source)
    }
    names = surveys.erase_surveyors(connection, site, sources)
    events = webhooks.erase_surveyors(connection, site, names) if names else 0
    known |= set(map(surveys.source_of, names))
    people = {source.removeprefix(surveys.source_of("")) for source in known} | {device}
    files = imports.erase_names(connection, site, people - {""}) if any(people) else 0
    return Counter(surveyors=len(known), queued_events=events, file_names=files)


def _blurred(changed_at: list[float], moment: float) -> float:
    """The start of the moment's day, but on the same side of each of the site's changes."""
    return max([moment // _DAY_S * _DAY_S, *(each for each in changed_at if each <= moment)])


def _expire_measurements(service: Service, site: StoredSite) -> None:
    after = 0
    while True:
        # The limit is read for each step, so that lifting it stops a long sweep.
        with service.database.read() as connection:
            if (days := retention.get(connection, site).unlabelled_days) is None:
                return
            rows = retention.unlabelled_after(connection, site, after, rows_per_step(site))
        # Ids rise with the time of arrival, so the old ones come first.
        if not (old := [row.id for row in rows if row.received_at < time.time() - days * _DAY_S]):
            return
        with service.database.write() as connection:
            deleted = retention.delete_unlabelled(connection, site, old)
            audit.tally(connection, site.name, "expire_data", measurements=deleted)
        after = rows[-1].id
        time.sleep(GAP_S)


def _expire_fixes(service: Service, site: StoredSite) -> None:
    deleted = ROWS_PER_TRANSACTION
    while deleted == ROWS_PER_TRANSACTION:
        time.sleep(GAP_S)
        with service.database.write() as connection:
            if (days := retention.get(connection, site).fixes_days) is None:
                return
            before = time.time() - days * _DAY_S
            visits = zone_visits.delete_old(connection, site, before, ROWS_PER_TRANSACTION)
            fixes = retention.delete_old_fixes(connection, site, before, ROWS_PER_TRANSACTION)
            audit.tally(connection, site.name, "expire_data", fixes=fixes, zone_visits=visits)
        deleted = max(fixes, visits)
