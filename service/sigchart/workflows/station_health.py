"""Watching stations through the fixes that are made from them."""

import sqlalchemy as sa

from sigchart.schemas.alarms import SiteHealth, StationHealth
from sigchart.storage import alarms, monitors, sites
from sigchart.storage.sites import StoredSite
from sigchart.workflows.service import Service

_FIGURES = ("heard_share", "last_heard_at", "gain_offset_db", "timing_offset_ns")


def watch(service: Service) -> None:
    """Start observing this process's fixes."""


def get(service: Service, name: str) -> SiteHealth:
    with service.database.read() as connection:
        return of_site(connection, sites.get(connection, name))


def of_site(connection: sa.Connection, site: StoredSite) -> SiteHealth:
    row, active = monitors.figures(connection, site), alarms.active(connection, site)
    known = (row and row.stations) or {}
    stations = []
    for name in site.station_names:
        figures = dict.fromkeys(_FIGURES) | known.get(name, {})
        problems = [alarm.problem for alarm in active if alarm.station == name]
        state = "unknown" if figures["gain_offset_db"] is None else "healthy"
        stations.append(
            StationHealth(
                station=name, state="faulty" if problems else state, problems=problems, **figures
            )
        )
    return SiteHealth(
        stations=stations, snapshots=(row and row.snapshots) or 0, updated_at=row and row.updated_at
    )
