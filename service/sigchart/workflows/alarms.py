"""Listing and acknowledging alarms, and reviewing what has changed at each site for new ones."""

from sigchart.schemas.alarms import Alarm, AlarmQuery
from sigchart.schemas.common import Page
from sigchart.schemas.keys import Key
from sigchart.storage import alarms, jobs, monitors, sites
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows import accuracy, events, station_health
from sigchart.workflows.alarming import Subject, describe, reconcile
from sigchart.workflows.containment import contained
from sigchart.workflows.service import Service

_TRAINING: Subject = ("training_failed", None)


def listed(service: Service, name: str, wanted: AlarmQuery) -> Page[Alarm]:
    with service.database.read() as connection:
        site = sites.get(connection, name)
        rows = alarms.listed(connection, site, wanted)
    return Page.of(rows, wanted, lambda row: describe(site, row))


def get(service: Service, name: str, alarm_id: int) -> Alarm:
    with service.database.read() as connection:
        site = sites.get(connection, name)
        return describe(site, alarms.get(connection, site, alarm_id))


def acknowledge(service: Service, key: Key, name: str, alarm_id: int) -> Alarm:
    """Note that somebody has seen the alarm. The first acknowledgement stands."""
    with service.database.write() as connection:
        site = sites.get(connection, name)
        if row := alarms.acknowledge(connection, site, alarm_id, key.name):
            events.emit(connection, site, "alarm.acknowledged", [describe(site, row)])
        return describe(site, alarms.get(connection, site, alarm_id))


def review(service: Service) -> None:
    """Look at the jobs, labels and stored measurements that are new since the last review."""
    with service.database.read() as connection:
        progress = monitors.progress(connection)
        about_stations = [alarm for alarm in alarms.active(connection) if alarm.station]
    for row in progress:
        with contained("review", row.name):
            _review_site(service, row)
    for alarm in about_stations:
        with contained("review", alarm.site):
            if alarm.station not in (site := service.sites.get(alarm.site)).station_names:
                with service.database.write() as connection:
                    monitors.lock(connection, site)
                    reconcile(connection, site, {}, [(alarm.problem, alarm.station)])


def _review_site(service: Service, row: Row) -> None:
    if row.job != row.reviewed_job:
        _review_job(service, service.sites.refresh(row.name), row.job)
    if (row.labels, row.active_model) != (row.reviewed_labels or 0, row.reviewed_model):
        accuracy.review(service, row.name)
    if row.measurements != (row.reviewed_measurements or 0):
        station_health.review_stored(service, row)


def _review_job(service: Service, site: StoredSite, job_id: int) -> None:
    """A later training that ends clears the alarm, and raises its own if it has failed too."""
    with service.database.write() as connection:
        if job_id <= (monitors.lock(connection, site).reviewed_job or 0):
            return
        reconcile(connection, site, {}, [_TRAINING])
        if (job := jobs.get(connection, job_id)).state == "failed":
            reconcile(connection, site, {_TRAINING: f"Job {job.id} failed: {job.error}"}, [])
        monitors.update(connection, site, reviewed_job=job_id)
