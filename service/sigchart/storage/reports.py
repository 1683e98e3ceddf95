"""Reports that wait for the rest of their snapshot.

A snapshot is `open` to more reports, then `sealed`, and `closed` once it has been stored or
dropped. Its row stays a while longer, so that duplicates and late reports are recognised. Whoever
changes a site's snapshots locks its row of `assemblies` first.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.errors import NotFound
from sigchart.links import OPTIONAL_VALUES
from sigchart.schemas.reports import Assembly, AssemblyStatus
from sigchart.storage import bulk, sites
from sigchart.storage.schema import (
    Id,
    Row,
    metadata,
    numbered_table,
    required,
    site_column,
    upsert,
)
from sigchart.storage.sites import StoredSite

COUNTS = tuple(name for name in AssemblyStatus.model_fields if name != "settings")

assemblies = sa.Table(
    "assemblies",
    metadata,
    site_column(primary_key=True),
    required("settings", sa.JSON),
    *(required(name, Id) for name in COUNTS),
)
snapshots = numbered_table(
    "snapshots",
    site_column(),
    required("device", sa.Text),
    required("key", sa.Text),
    required("time", sa.Double),
    required("state", sa.Text),
    required("due_at", sa.Double),  # when it is to be closed, or else forgotten
    required("marks", sa.LargeBinary),  # uint32 pairs: a station, and its report's hash
    sa.Column("expected", sa.LargeBinary),  # uint32: the stations that usually hear its device
    sa.Index(None, "site_id", "key"),
    sa.Index(None, "site_id", "device", "id"),
    sa.Index(None, "state", "due_at"),
)
table = sa.Table(
    "reports",
    metadata,
    sa.Column(
        "snapshot_id", Id, sa.ForeignKey("snapshots.id", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("station", sa.Integer, primary_key=True),
    sa.Column("timestamp", sa.Double),
    *(sa.Column(value.name, sa.Double) for value in OPTIONAL_VALUES),
    required("signal", sa.LargeBinary),
)

_KEYS_PER_QUERY = 10_000

# These run for every batch, and building a statement costs more than running it.
_site = sa.bindparam("site", type_=Id)
_status = assemblies.select().where(assemblies.c.site_id == _site)
_lock = _status.with_for_update()
_count = (
    assemblies.update()
    .where(assemblies.c.site_id == _site)
    .values({name: assemblies.c[name] + sa.bindparam(f"more_{name}") for name in COUNTS})
)
_with_keys = snapshots.select().where(
    snapshots.c.site_id == _site, snapshots.c.key.in_(sa.bindparam("keys", expanding=True))
)
_last_marks = (
    sa.select(snapshots.c.marks)
    .where(snapshots.c.site_id == _site, snapshots.c.device == sa.bindparam("device"))
    .where(snapshots.c.state.is_distinct_from("open"))
    .order_by(snapshots.c.id.desc())
    .limit(sa.bindparam("count"))
)
_open = snapshots.insert().returning(snapshots.c.id, sort_by_parameter_order=True)
_ids = sa.bindparam("ids", type_=Id, expanding=True)
_of_snapshots = (
    sa.select(*snapshots.c["id", "device", "time"], *table.c["station", "timestamp", "signal"])
    .add_columns(*(table.c[value.name] for value in OPTIONAL_VALUES))
    .join_from(table, snapshots)
    .where(table.c.snapshot_id.in_(_ids))
)
_sealed = sa.select(sa.func.count()).where(snapshots.c.id.in_(_ids), snapshots.c.state == "sealed")
_close = snapshots.update().where(snapshots.c.id.in_(_ids))
_release = table.delete().where(table.c.snapshot_id.in_(_ids))


def status(connection: sa.Connection, site: StoredSite) -> AssemblyStatus:
    row = connection.execute(_status, {"site": site.id}).first()
    return AssemblyStatus.model_validate(row or _unused())


def lock(connection: sa.Connection, site: StoredSite) -> AssemblyStatus:
    if row := connection.execute(_lock, {"site": site.id}).first():
        return AssemblyStatus.model_validate(row)
    if sites.get(connection, site.name).id != site.id:
        raise NotFound(f"site {site.name!r} has been deleted")
    insert = upsert(connection, assemblies).values(site_id=site.id, **_unused())
    connection.execute(insert.on_conflict_do_nothing())
    return lock(connection, site)


def configure(connection: sa.Connection, site: StoredSite, settings: Assembly) -> None:
    update = assemblies.update().where(assemblies.c.site_id == site.id)
    connection.execute(update.values(settings=settings.model_dump()))


def count(connection: sa.Connection, site: StoredSite, more: Mapping[str, int]) -> None:
    """Add to some of the site's `COUNTS`."""
    added = {f"more_{name}": more.get(name, 0) for name in COUNTS}
    connection.execute(_count, added | {"site": site.id})


def counts(connection: sa.Connection) -> Sequence[Row]:
    """The `COUNTS` of every `site` that has had reports."""
    query = sa.select(sites.table.c.name.label("site"), *assemblies.c[COUNTS])
    return connection.execute(query.join_from(assemblies, sites.table)).all()


def with_keys(connection: sa.Connection, site: StoredSite, keys: Sequence[str]) -> list[Row]:
    """The snapshots under these keys, oldest first."""
    parts = (keys[at : at + _KEYS_PER_QUERY] for at in range(0, len(keys), _KEYS_PER_QUERY))
    found = (connection.execute(_with_keys, {"site": site.id, "keys": part}) for part in parts)
    return sorted((row for rows in found for row in rows), key=lambda row: row.id)


def last_marks(
    connection: sa.Connection, site: StoredSite, device: str, count: int
) -> Sequence[bytes]:
    """Of the device's latest snapshots that are no longer open."""
    return connection.scalars(
        _last_marks, {"site": site.id, "device": device, "count": count}
    ).all()


def open_snapshots(connection: sa.Connection, rows: list[dict[str, Any]]) -> Sequence[int]:
    return connection.execute(_open, rows).scalars().all()


def remember_snapshots(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    """Add snapshots that are closed already. Without their ids, one statement does it."""
    bulk.insert(connection, snapshots, rows)


def mark_snapshots(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    """Save each `row_id`'s `marks`, `state` and `due_at`."""
    bulk.update(connection, snapshots, rows)


def add(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    bulk.insert(connection, table, rows)


def remove(connection: sa.Connection, waiting: Collection[tuple[int, int]]) -> None:
    """Delete reports by their snapshot and station."""
    for snapshot, station in waiting:
        found = (table.c.snapshot_id == snapshot, table.c.station == station)
        connection.execute(table.delete().where(*found))


def sites_due(connection: sa.Connection, now: float, forget_before: float) -> Sequence[str]:
    """The sites with a snapshot to close, or with one that was to be forgotten by that time."""
    due = sa.union(
        sa.select(snapshots.c.site_id).where(_unclosed_by(now)),
        sa.select(snapshots.c.site_id).where(_forgotten_by(forget_before)),
    )
    return connection.scalars(sa.select(sites.table.c.name).where(sites.table.c.id.in_(due))).all()


def seal_overdue(connection: sa.Connection, site: StoredSite, now: float, most: int) -> list[int]:
    """Seal the snapshots that have waited long enough, and forget old closed ones."""
    ours = _of_site(site)
    connection.execute(snapshots.delete().where(ours, _forgotten_by(now)))
    overdue = sa.select(snapshots.c.id).where(ours, _unclosed_by(now))
    overdue = overdue.order_by(snapshots.c.due_at).limit(most)
    seal = snapshots.update().where(snapshots.c.id.in_(overdue)).values(state="sealed")
    return sorted(connection.scalars(seal.returning(snapshots.c.id)))


def of_snapshots(connection: sa.Connection, ids: Collection[int]) -> Sequence[Row]:
    """Each report's snapshot id, device and time; its station, timestamp, signal and values."""
    return connection.execute(_of_snapshots, {"ids": ids}).all() if ids else []


def close(connection: sa.Connection, ids: Collection[int], forget_at: float) -> bool:
    """Close sealed snapshots and delete their reports, unless any of them is sealed no longer."""
    if connection.scalar(_sealed, {"ids": ids}) != len(ids):
        return False
    connection.execute(_close, {"ids": ids, "state": "closed", "due_at": forget_at})
    release(connection, ids)
    return True


def release(connection: sa.Connection, ids: Collection[int]) -> None:
    """Delete the snapshots' reports."""
    if ids:
        connection.execute(_release, {"ids": ids})


def erase_device(connection: sa.Connection, site: StoredSite, device: str) -> int:
    """Delete the device's snapshots, and return how many reports were waiting in them."""
    lock(connection, site)
    its = (snapshots.c.site_id == site.id, snapshots.c.device == device)
    waiting = table.c.snapshot_id.in_(sa.select(snapshots.c.id).where(*its))
    erased = connection.execute(table.delete().where(waiting)).rowcount
    connection.execute(snapshots.delete().where(*its))
    count(connection, site, {"pending": -erased})
    return erased


def _unused() -> dict[str, Any]:
    return {"settings": {}, **dict.fromkeys(COUNTS, 0)}


def _of_site(site: StoredSite) -> sa.ColumnElement[bool]:
    # Adding 0 keeps SQLite on the index of due times, and off all of the site's snapshots.
    return snapshots.c.site_id + 0 == site.id


def _unclosed_by(time: float) -> sa.ColumnElement[bool]:
    return sa.and_(snapshots.c.state.in_(["open", "sealed"]), snapshots.c.due_at <= time)


def _forgotten_by(time: float) -> sa.ColumnElement[bool]:
    return sa.and_(snapshots.c.state == "closed", snapshots.c.due_at <= time)
