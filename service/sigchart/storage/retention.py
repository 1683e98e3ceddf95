"""Each site's retention, and deleting measurements and fixes a few at a time."""

import secrets
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.schemas.retention import Retention
from sigchart.storage import fixes, imports, labels, measurements, sites
from sigchart.storage.schema import Row, metadata, site_column, upsert
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "retention",
    metadata,
    site_column(primary_key=True),
    sa.Column("unlabelled_days", sa.Double),
    sa.Column("fixes_days", sa.Double),
    sa.Column("latest_models", sa.Integer),
)

_measurement, _fix, _device = measurements.table.c, fixes.table.c, fixes.devices.c
_never_labelled = ~measurements.ever_labelled
_has_standing_label = sa.exists().where(labels.table.c.id == _measurement.id, labels.standing)


def get(connection: sa.Connection, site: StoredSite) -> Retention:
    query = sa.select(*table.c[tuple(Retention.model_fields)]).where(table.c.site_id == site.id)
    row = connection.execute(query).first()
    return Retention(**row._asdict()) if row else Retention()


def put(connection: sa.Connection, site: StoredSite, retention: Retention) -> None:
    limits = retention.model_dump()
    insert = upsert(connection, table).values(site_id=site.id, **limits)
    connection.execute(insert.on_conflict_do_update(index_elements=["site_id"], set_=limits))


def limited_sites(connection: sa.Connection) -> Sequence[str]:
    query = sa.select(sites.table.c.name).join_from(table, sites.table)
    limited = table.c.unlabelled_days.is_not(None) | table.c.fixes_days.is_not(None)
    return connection.scalars(query.where(limited)).all()


def unlabelled_after(
    connection: sa.Connection, site: StoredSite, after: int, most: int
) -> Sequence[Row]:
    """The `id` and `received_at` of the next measurements without even a retracted label."""
    query = sa.select(_measurement.id, _measurement.received_at)
    query = query.where(_measurement.site_id == site.id, _measurement.id > after, _never_labelled)
    return connection.execute(query.order_by(_measurement.id).limit(most)).all()


def delete_unlabelled(connection: sa.Connection, site: StoredSite, ids: Sequence[int]) -> int:
    """Delete those of the measurements that are still without a label, and count them."""
    # On PostgreSQL, only a statement that begins after the lock sees a label just added.
    free = sa.select(_measurement.id).where(_measurement.id.in_(ids))
    locked = connection.scalars(free.with_for_update(skip_locked=True)).all()
    delete = measurements.table.delete().where(_measurement.id.in_(locked), _never_labelled)
    deleted = connection.execute(delete).rowcount
    sites.count(connection, site, measurements=-deleted)
    return deleted


def delete_old_fixes(connection: sa.Connection, site: StoredSite, before: float, most: int) -> int:
    """Delete some fixes. A device goes with its latest fix, which its tracker would retell."""
    gone = _delete_fixes(connection, site, _fix.received_at < before, most)
    _delete_each(connection, site, fixes.devices, _device.name, gone)
    return len(gone)


def delete_fixes_of(connection: sa.Connection, site: StoredSite, device: str, most: int) -> int:
    return len(_delete_fixes(connection, site, _fix.device == device, most))


def delete_tracker(connection: sa.Connection, site: StoredSite, device: str) -> int:
    its = (_device.site_id == site.id, _device.name == device)
    return connection.execute(fixes.devices.delete().where(*its)).rowcount


def delete_imported(
    connection: sa.Connection, site: StoredSite, import_id: int, most: int
) -> Counter[str]:
    """Delete some of what an import alone has brought to a locked site.

    A label that was corrected since is no longer the import's, and a standing label keeps its
    measurement. Return the `shares` given up, and the counts of `Undone`.
    """
    given_up = imports.give_up(connection, import_id, most)
    _lock(connection, _measurement.id.in_([each.measurement for each in given_up]))
    share, label = imports.shares.c, labels.table.c
    standing = _delete_labels(
        connection,
        label.id.in_([each.measurement for each in given_up if each.labelled]),
        ~sa.exists().where(share.measurement == label.id, share.labelled),
        ~sa.exists().where(labels.replaced.c.measurement == label.id),
    )
    added = [each.measurement for each in given_up if each.added]
    unwanted = measurements.table.delete().where(
        _measurement.id.in_(added),
        ~sa.exists().where(share.measurement == _measurement.id),
        ~_has_standing_label,
    )
    deleted = connection.execute(unwanted).rowcount
    sites.count(connection, site, measurements=-deleted, labels=-standing)
    kept = len(added) - deleted
    return Counter(shares=len(given_up), measurements=deleted, labels=standing, kept=kept)


def lock_measurements_of(
    connection: sa.Connection, site: StoredSite, device: str, most: int
) -> Sequence[int]:
    return _lock(
        connection, (_measurement.site_id == site.id) & (_measurement.device == device), most
    )


def label_sources(connection: sa.Connection, ids: Sequence[int]) -> set[str]:
    """The source of every label that these measurements ever had."""
    latest = sa.select(labels.table.c.source).where(labels.table.c.id.in_(ids))
    earlier = sa.select(labels.replaced.c.source).where(labels.replaced.c.measurement.in_(ids))
    return set(connection.scalars(latest.union(earlier)))


def delete_measurements(connection: sa.Connection, site: StoredSite, ids: Collection[int]) -> int:
    """Delete locked measurements, and return the number of their standing labels."""
    standing = _delete_labels(connection, labels.table.c.id.in_(ids))
    connection.execute(measurements.table.delete().where(_measurement.id.in_(ids)))
    sites.count(connection, site, measurements=-len(ids), labels=-standing)
    return standing


def anonymise_labelled(
    connection: sa.Connection, ids: Sequence[int], blur: Callable[[float], float]
) -> set[int]:
    """Take who and when out of those with a standing label, and return them.

    Each is left with one time, `blur` of when it was measured, in place of its arrival.
    """
    measured_at = sa.func.coalesce(_measurement.timestamp, _measurement.received_at)
    query = sa.select(_measurement.id, measured_at).where(
        _measurement.id.in_(ids), _has_standing_label
    )
    # The digest is a hash of the device and the time, against which a guess could be checked.
    rows = [
        {"kept": id, "time": blur(time), "random": secrets.token_bytes(16)}
        for id, time in connection.execute(query)
    ]
    if rows:
        kept: sa.BindParameter[int] = sa.bindparam("kept")
        time: sa.BindParameter[float] = sa.bindparam("time")
        update = measurements.table.update().where(_measurement.id == kept)
        nobody: dict[str, Any] = {
            "device": None,
            "timestamp": None,
            "digest": sa.bindparam("random"),
        }
        connection.execute(update.values(received_at=time, **nobody), rows)
        update = labels.table.update().where(labels.table.c.id == kept)
        connection.execute(update.values(created_at=time, key_id=None), rows)
        connection.execute(labels.replaced.delete().where(labels.replaced.c.measurement.in_(ids)))
        # Their import would tell who sent them, and when.
        connection.execute(imports.shares.delete().where(imports.shares.c.measurement.in_(ids)))
    return {row["kept"] for row in rows}


def _delete_labels(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> int:
    """Return how many of them were standing."""
    delete = labels.table.delete().where(*conditions).returning(labels.table.c.retracted_at)
    return sum(retracted_at is None for retracted_at in connection.scalars(delete))


def _lock(
    connection: sa.Connection, condition: sa.ColumnElement[bool], most: int | None = None
) -> Sequence[int]:
    """The ids of measurements, which nobody else can label until the transaction ends."""
    query = sa.select(_measurement.id).where(condition).limit(most)
    return connection.scalars(query.with_for_update()).all()


def _delete_fixes(
    connection: sa.Connection, site: StoredSite, condition: sa.ColumnElement[bool], most: int
) -> list[dict[str, Any]]:
    query = sa.select(_fix.device, _fix.timestamp).where(_fix.site_id == site.id, condition)
    keys = [row._asdict() for row in connection.execute(query.limit(most))]
    _delete_each(connection, site, fixes.table, _fix.device, keys)
    return keys


def _delete_each(
    connection: sa.Connection,
    site: StoredSite,
    rows: sa.Table,
    device: sa.ColumnElement[str],
    keys: list[dict[str, Any]],
) -> None:
    """Delete by device and time. For a list of pairs, SQLite would scan all of the site's rows."""
    same = device == sa.bindparam("device"), rows.c.timestamp == sa.bindparam("timestamp")
    if keys:
        connection.execute(rows.delete().where(rows.c.site_id == site.id, *same), keys)
