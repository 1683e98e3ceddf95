"""Devices' fixes over time, and each device's latest fix with its tracker's state."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.errors import NotFound
from sigchart.schemas.common import Paging
from sigchart.schemas.fixes import DeviceFix, Ellipse, TrackQuery
from sigchart.storage.schema import (
    Id,
    Row,
    metadata,
    numbered_table,
    page,
    required,
    site_column,
    upsert,
)
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "fixes",
    metadata,
    site_column(primary_key=True),
    sa.Column("device", sa.Text, primary_key=True),
    sa.Column("timestamp", sa.Double, primary_key=True),
    *(required(name, sa.Double) for name in ("x", "y", "radius90_m", *Ellipse.model_fields)),
    required("model", Id),
    required("received_at", sa.Double),
    sa.Index(None, "site_id", "received_at"),
)
devices = numbered_table(
    "devices",
    site_column(),
    required("name", sa.Text),
    sa.Column("timestamp", sa.Double),  # of the latest fix
    sa.Column("tracker", sa.LargeBinary),
    sa.UniqueConstraint("site_id", "name"),
    sa.Index(None, "site_id", "id"),
)

_latest = sa.select(devices.c.id, table).join_from(
    devices,
    table,
    sa.and_(
        table.c.site_id == devices.c.site_id,
        table.c.device == devices.c.name,
        table.c.timestamp == devices.c.timestamp,
    ),
)


def lock_devices(connection: sa.Connection, site: StoredSite, names: Iterable[str]) -> list[Row]:
    """The devices' rows, made if new, and locked in one order so that replicas take turns."""
    insert = upsert(connection, devices)
    touch = insert.on_conflict_do_update(
        index_elements=["site_id", "name"], set_={"name": insert.excluded.name}
    )
    rows = [{"site_id": site.id, "name": name} for name in sorted(names)]
    return list(connection.execute(touch.returning(devices), rows))


def advance(connection: sa.Connection, trackers: list[dict[str, Any]]) -> None:
    """Save each `device_id`'s latest `timestamp` and `tracker`."""
    if trackers:
        update = devices.update().where(devices.c.id == sa.bindparam("device_id"))
        connection.execute(update, trackers)


def add(connection: sa.Connection, site: StoredSite, fixes: list[DeviceFix], now: float) -> None:
    """Store fixes. A device has one fix at a time, so a retry adds nothing."""
    rows = [
        fix.model_dump(exclude={"ellipse90"})
        | fix.ellipse90.model_dump()
        | {"site_id": site.id, "received_at": now}
        for fix in fixes
    ]
    if rows:
        connection.execute(upsert(connection, table).on_conflict_do_nothing(), rows)


def latest(connection: sa.Connection, site: StoredSite, device: str) -> Row:
    query = _latest.where(devices.c.site_id == site.id, devices.c.name == device)
    if row := connection.execute(query).first():
        return row
    raise NotFound(f"site {site.name!r} has no fix of device {device[:128]!r}")


def latest_of_all(connection: sa.Connection, site: StoredSite, paging: Paging) -> Sequence[Row]:
    return page(connection, _latest.where(devices.c.site_id == site.id), devices.c.id, paging)


def track(
    connection: sa.Connection, site: StoredSite, device: str, span: TrackQuery
) -> Sequence[Row]:
    query = table.select().where(table.c.site_id == site.id, table.c.device == device)
    if span.since is not None:
        query = query.where(table.c.timestamp >= span.since)
    if span.until is not None:
        query = query.where(table.c.timestamp < span.until)
    query = query.order_by(table.c.timestamp.desc()).limit(span.limit)
    return connection.execute(query).all()[::-1]


def device_fix(row: Row) -> DeviceFix:
    return DeviceFix(**row._asdict(), ellipse90=Ellipse.model_validate(row))
