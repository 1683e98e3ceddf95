"""Devices' fixes over time, and each device's latest fix with its tracker's and zones' state."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.features.floor_points import FloorPoints
from sigchart.fixes import OFF_SURVEY, UNSET_CLOCK_S
from sigchart.schemas.common import Paging
from sigchart.schemas.fixes import DeviceFix, Ellipse, TrackQuery
from sigchart.storage import bulk, sites
from sigchart.storage.schema import (
    CodePoints,
    Id,
    Row,
    floor_column,
    floor_points,
    metadata,
    numbered_table,
    page,
    required,
    site_column,
    upserting,
)
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "fixes",
    metadata,
    site_column(primary_key=True),
    sa.Column("device", sa.Text, primary_key=True),
    sa.Column("timestamp", sa.Double, primary_key=True),
    *(required(name, sa.Double) for name in ("x", "y", "radius90_m", *Ellipse.model_fields)),
    floor_column(),
    required("model", Id),
    required("received_at", sa.Double),
    # These are null in the rows of release 0.1.0.
    sa.Column("seen_at", sa.Double),
    sa.Column("off_survey", sa.Boolean),
    sa.Column("floor_probability", sa.Double),
    sa.Column("digest", sa.BigInteger),  # of the signal, to tell a retry from a clock that repeats
    sa.Index(None, "site_id", "received_at"),
    sa.Index(None, "site_id", "timestamp", "device"),
)
# History places these fixes by `seen_at`. Only they pay for its indexes, which are partial; a
# query uses those only if it has the same constant, and not a parameter.
CLOCK_UNSET = table.c.timestamp < sa.literal_column(f"{UNSET_CLOCK_S[1]:.0f}")
for _columns in (("site_id", "seen_at", "device"), ("site_id", "device", "seen_at")):
    sa.Index(None, *table.c[_columns], sqlite_where=CLOCK_UNSET, postgresql_where=CLOCK_UNSET)

devices = numbered_table(
    "devices",
    site_column(),
    required("name", sa.Text),
    sa.Column("timestamp", sa.Double),  # of the latest fix
    sa.Column("tracker", sa.LargeBinary),
    sa.Column("zones", sa.JSON(none_as_null=True)),
    sa.Column("state", sa.Text),  # a `State`; null counts as tracked
    sa.Column("reason", sa.Text),
    sa.Column("heard_at", sa.Double),  # its last arrival; null once it has been found silent
    sa.Index(None, "heard_at"),
    sa.UniqueConstraint("site_id", "name"),
    sa.Index(None, "name"),
    sa.Index(None, "site_id", "id"),
)

_MOST_NAMES = 10_000

# These run for every request, and building a statement costs more than running it.
_named = devices.c.site_id == sa.bindparam("site"), devices.c.name.in_(sa.bindparam("names"))
_known = sa.select(sa.func.count()).where(*_named).correlate(None).scalar_subquery()
_lock_if_all_known = (
    devices.select()
    .where(*_named, _known == sa.bindparam("count"))
    .order_by(CodePoints(devices.c.name))
    .with_for_update(key_share=True)
)
_touch = upserting(
    devices,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["site_id", "name"], set_={"name": devices.c.name}
    ).returning(devices),
)
_add_new = upserting(
    table, lambda insert: insert.on_conflict_do_nothing().returning(*table.c["device", "timestamp"])
)
_latest = sa.select(*devices.c["id", "state", "reason"], table).join_from(
    devices,
    table,
    sa.and_(
        table.c.site_id == devices.c.site_id,
        table.c.device == devices.c.name,
        table.c.timestamp == devices.c.timestamp,
    ),
)


def lock_devices(
    connection: sa.Connection, site: StoredSite, names: Collection[str]
) -> Sequence[Row]:
    """The devices' rows, made if new, and locked in one order so that replicas take turns."""
    if len(names) <= _MOST_NAMES:
        wanted = {"site": site.id, "names": list(names), "count": len(names)}
        if known := connection.execute(_lock_if_all_known, wanted).all():
            return known
    rows = [{"site_id": site.id, "name": name} for name in sorted(names)]
    return connection.execute(_touch(connection), rows).all()


def named(connection: sa.Connection, site: StoredSite, names: Collection[str]) -> Sequence[Row]:
    query = devices.select().where(devices.c.site_id == site.id)
    if len(names) <= _MOST_NAMES:  # A statement takes only so many parameters.
        query = query.where(devices.c.name.in_(list(names)))
    return connection.execute(query).all()


def silent(connection: sa.Connection, before: float, most: int) -> Sequence[Row]:
    """The `site` and `name` of devices that were last heard before that time."""
    query = sa.select(sites.table.c.name.label("site"), devices.c.name)
    query = query.join_from(devices, sites.table).where(devices.c.heard_at < before)
    return connection.execute(query.order_by(devices.c.site_id).limit(most)).all()


def advance(connection: sa.Connection, changes: list[dict[str, Any]]) -> None:
    """Save the new values of each device, which is named by its `row_id`."""
    bulk.update(connection, devices, changes)


def forget(connection: sa.Connection, ids: list[int]) -> None:
    connection.execute(devices.delete().where(devices.c.id.in_(ids)))


def put(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    """Store fixes. A device has one at a time, so they replace any that are there."""
    last = {(row["device"], row["timestamp"]): row for row in rows}
    bulk.insert(connection, table, [*last.values()], replace=True)


def add_new(connection: sa.Connection, rows: list[dict[str, Any]]) -> set[tuple[str, float]]:
    """Store the fixes whose device has none at their time, and return those devices and times."""
    added = connection.execute(_add_new(connection), rows) if rows else ()
    return {(row.device, row.timestamp) for row in added}


def holds(
    connection: sa.Connection, site: StoredSite, device: str, timestamp: float, digest: int
) -> bool:
    """Whether this very measurement has had a fix."""
    query = sa.select(table.c.model).filter_by(site_id=site.id, device=device, timestamp=timestamp)
    same = sa.func.coalesce(table.c.digest, digest) == digest
    return connection.execute(query.where(same)).first() is not None


def latest(connection: sa.Connection, site: StoredSite, device: str) -> Row | None:
    query = _latest.where(devices.c.site_id == site.id, devices.c.name == device)
    return connection.execute(query).first()


def latest_anywhere(
    connection: sa.Connection, names: list[str], site_names: list[str] | None
) -> Sequence[Row]:
    """These devices' latest fixes, each with its `site`. None stands for every site."""
    query = _latest.add_columns(sites.table.c.name.label("site"))
    query = query.join(sites.table, sites.table.c.id == devices.c.site_id)
    if site_names is not None:
        query = query.where(sites.table.c.name.in_(site_names))
    return connection.execute(query.where(devices.c.name.in_(names))).all()


def latest_of_all(connection: sa.Connection, site: StoredSite, paging: Paging) -> Sequence[Row]:
    return page(connection, _latest.where(devices.c.site_id == site.id), devices.c.id, paging)


def track(
    connection: sa.Connection, site: StoredSite, device: str, span: TrackQuery
) -> Sequence[Row]:
    """The latest fixes of the span and one more, newest first."""
    query = table.select().where(table.c.site_id == site.id, table.c.device == device)
    if span.since is not None:
        query = query.where(table.c.timestamp >= span.since)
    if ends := [end for end in (span.until, span.after) if end is not None]:
        query = query.where(table.c.timestamp < min(ends))
    return connection.execute(query.order_by(table.c.timestamp.desc()).limit(span.limit + 1)).all()


def recent_points(connection: sa.Connection, site: StoredSite, limit: int) -> FloorPoints:
    """Where the site's last `limit` fixes within the survey were."""
    query = sa.select(*table.c["x", "y", "floor"]).where(table.c.site_id == site.id)
    query = query.where(table.c.off_survey.is_not(True))
    return floor_points(connection.execute(query.order_by(table.c.received_at.desc()).limit(limit)))


def device_fix(columns: Mapping[str, Any]) -> DeviceFix:
    """From a row of `table`, and its device's `state` and `reason` if it is the latest."""
    given = {name: value for name, value in columns.items() if value is not None}
    usual = {"seen_at": min(given["timestamp"], given["received_at"])}
    if given.get("off_survey"):
        usual |= {"state": "off_survey", "reason": OFF_SURVEY}
    return DeviceFix(**usual | given, ellipse90=Ellipse(**given))
