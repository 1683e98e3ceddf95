"""Answering measurements with fixes, chart points or signature maps."""

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.features.signature import signature_map
from sigchart.fixes import Fixes
from sigchart.measurements import Measurements
from sigchart.storage.sites import StoredSite
from sigchart.workflows import tracking
from sigchart.workflows.service import Service, Serving


def locate(service: Service, serving: Serving, batch: Measurements) -> Fixes:
    """Fix each measurement. Those that name a device are tracked and recorded."""
    fixes = estimate(service, serving, batch)
    with service.database.write() as connection:
        return tracking.record(connection, serving.site, batch, fixes)


def estimate(service: Service, serving: Serving, batch: Measurements) -> Fixes:
    """Fix each measurement on its own, without the database."""
    batch = in_service(serving.site, batch)
    fixes = serving.require_model().locate(batch)
    for observe in service.observers:
        observe(serving, batch, fixes)
    return fixes


def chart(serving: Serving, batch: Measurements) -> Array:
    """(sample, dimension) chart points."""
    batch = in_service(serving.site, batch)
    require_heard(batch)
    return serving.require_model().chart(batch).coordinates


def signatures(site: StoredSite, batch: Measurements, depth: int) -> Array:
    """(sample, station, feature) over the stations in service; NaN on an absent link."""
    batch = in_service(site, batch)
    if batch.cir is None:
        raise InvalidInput("signature maps are computed from CIRs, and these are path gains alone")
    require_heard(batch)
    return signature_map(batch.cir, site.definition.tap_times_ns, depth)


def names_devices(batch: Measurements) -> bool:
    return any(batch.device.tolist())


def as_stored(site: StoredSite, batch: Measurements) -> Measurements:
    """Align to every station that the site ever had. One that it never had is an error."""
    if batch.stations is None:
        batch = batch.aligned(site.station_names)
    return batch.aligned(site.stored_names)


def in_service(site: StoredSite, batch: Measurements) -> Measurements:
    """Align to the stations in service, leaving out what retired ones sent."""
    if batch.stations is not None:
        batch = as_stored(site, batch)
    return batch.aligned(site.station_names, drop_unknown=True)


def require_heard(batch: Measurements) -> None:
    if (silent := ~batch.heard).any():
        raise InvalidInput(f"sample {silent.argmax()} has no energy at any station")
