"""Turning sealed snapshots into stored measurements and fixes, each exactly once."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low

import numpy as np

from sigchart.errors import InvalidInput
from sigchart.fixes import Fixes
from sigchart.measurements import Measurements, chunk_rows
from sigchart.schemas.reports import Assembly
from sigchart.storage import reports
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows import collecting, locating, tracking
from sigchart.workflows.service import Service, Serving

DEFAULT_QUORUM = 3
_MOST_PER_TRANSACTION = 256

log = logging.getLogger(__name__)


def close(service: Service, serving: Serving, settings: Assembly, ids: list[int]) -> None:
    """Store and locate those of the snapshots that reach the quorum, and drop the rest."""
    step = min(chunk_rows(serving.site.definition), _MOST_PER_TRANSACTION)
    for at in range(0, len(ids), step):
        _close(service, serving, settings, ids[at : at + step])


def _close(service: Service, serving: Serving, settings: Assembly, ids: list[int]) -> None:
    with service.database.read() as connection:
        rows = reports.of_snapshots(connection, ids)
    if not rows:
        return
    site = serving.site
    if max(row.station for row in rows) >= len(site.stored_names):
        # Another replica has seen a new station before this one.
        site = service.sites.refresh(site.name)
        serving = service.serving(site.name)
    found = _measurements(site, rows)
    heard = ~np.isnan(found.gains_db()[:, [not each.retired for each in site.definition.stations]])
    quorum = min(settings.quorum or DEFAULT_QUORUM, len(site.station_names))
    batch = found[heard.sum(axis=1) >= quorum]
    raw = _estimate(service, serving, batch)
    with service.database.write() as connection:
        reports.lock(connection, site)
        sealed = list({row.snapshot_id for row in rows})
        if not reports.close(connection, sealed, time.time() + settings.remember_s):
            return
        if raw is not None:
            tracking.record(connection, site, batch, raw)
        if len(batch):
            collecting.store(connection, site, batch)
        counts = {"assembled": len(batch), "below_quorum": len(found) - len(batch)}
        reports.count(connection, site, counts | {"pending": -len(rows)})


def _estimate(service: Service, serving: Serving, batch: Measurements) -> Fixes | None:
    if not (len(batch) and serving.model and serving.model.locates):
        return None
    try:
        return locating.estimate(service, serving, batch)
    except InvalidInput as error:
        # The model has changed since the reports were checked. They are still worth storing.
        log.warning("site %s: %d snapshots got no fix: %s", serving.site.name, len(batch), error)
        return None


def _measurements(site: StoredSite, rows: Sequence[Row]) -> Measurements:
    """A sample for each snapshot, in the order of time, over `site.stored_names`."""
    grouped: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        grouped[row.snapshot_id].append(row)
    snapshots = sorted(grouped.values(), key=_time)
    links, taps = (len(snapshots), len(site.stored_names)), site.definition.taps
    signal = np.zeros((*links, taps), np.complex64) if taps else np.full((*links, 1), np.nan, "f4")
    delays = np.zeros(links)
    for sample, parts in enumerate(snapshots):
        for part in parts:
            signal[sample, part.station] = np.frombuffer(part.signal, signal.dtype)
            delays[sample, part.station] = part.first_tap_delay_ns or 0
    return Measurements.checked(
        cir=signal if taps else None,
        path_gain_db=None if taps else signal[..., 0],
        first_tap_delay_ns=None if all(row.first_tap_delay_ns is None for row in rows) else delays,
        stations=site.stored_names,
        device=[parts[0].device for parts in snapshots],
        timestamp=[_time(parts) for parts in snapshots],
    )


def _time(parts: list[Row]) -> float:
    """The median does not depend on the order of arrival, nor on one wrong clock."""
    stated = [part.timestamp for part in parts if part.timestamp is not None]
    return float(median_low(stated or [parts[0].time]))
