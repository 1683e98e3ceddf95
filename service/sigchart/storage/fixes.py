"""Devices' fixes over time, and each device's latest fix with its tracker's and zones' state."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.arrays import Array
from sigchart.errors import NotFound
from sigchart.schemas.common import Paging
from sigchart.schemas.fixes import DeviceFix, Ellipse, TrackQuery
from sigchart.storage import sites
from sigchart.storage.schema import (
    Id,
    Row,
    metadata,
    numbered_table,
    page,
    points,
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
    sa.Column("zones", sa.JSON(none_as_null=True)),
    sa.UniqueConstraint("site_id", "name"),
    sa.Index(None, "name"),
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
    """Save each `device_id`'s latest `timestamp`, `tracker` and `zones`."""
    if trackers:
        update = devices.update().where(devices.c.id == sa.bindparam("device_id"))
        connection.execute(update, trackers)


def add(
    connection: sa.Connection, site: StoredSite, fixes: list[DeviceFix], now: float
) -> list[DeviceFix]:
    """Store fixes, and return the new ones. A device has one fix at a time, so a retry has none."""
    rows = [
        fix.model_dump(exclude={"ellipse90"})
        | fix.ellipse90.model_dump()
        | {"site_id": site.id, "received_at": now}
        for fix in fixes
    ]
    if not rows:
        return []
    insert = upsert(connection, table).on_conflict_do_nothing()
    added = connection.execute(insert.returning(table.c.device, table.c.timestamp), rows)
    new = {(row.device, row.timestamp) for row in added}
    first = {(fix.device, fix.timestamp): fix for fix in reversed(fixes)}
    return [fix for key, fix in reversed(first.items()) if key in new]


def latest(connection: sa.Connection, site: StoredSite, device: str) -> Row:
    query = _latest.where(devices.c.site_id == site.id, devices.c.name == device)
    if row := connection.execute(query).first():
        return row
    raise NotFound(f"site {site.name!r} has no fix of device {device[:128]!r}")


def newest_anywhere(
    connection: sa.Connection, names: list[str], site_names: list[str] | None, before: float
) -> Row | None:
    """The newest of these devices' latest fixes, with its `site`. None stands for every site."""
    query = _latest.add_columns(sites.table.c.name.label("site"))
    query = query.join(sites.table, sites.table.c.id == devices.c.site_id)
    query = query.where(devices.c.name.in_(names), devices.c.timestamp < before)
    if site_names is not None:
        query = query.where(sites.table.c.name.in_(site_names))
    return connection.execute(query.order_by(devices.c.timestamp.desc()).limit(1)).first()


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


def recent_positions(connection: sa.Connection, site: StoredSite, limit: int) -> Array:
    """(fix, 2) where the site's last `limit` fixes were."""
    query = sa.select(table.c.x, table.c.y).where(table.c.site_id == site.id)
    return points(connection.execute(query.order_by(table.c.received_at.desc()).limit(limit)))


def device_fix(row: Row) -> DeviceFix:
    return DeviceFix(**row._asdict(), ellipse90=Ellipse.model_validate(row))
