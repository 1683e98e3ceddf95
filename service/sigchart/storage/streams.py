"""Each site's latest live events, kept while somebody reads its stream or may come back to it.

On PostgreSQL, rows do not commit in the order of their ids, so a reader that went by ids would skip
some. Instead, an event gets its `number` after it has committed, from whoever holds the stream's
lock. Writers never take that lock, and a long transaction holds up no event but its own.
"""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.storage import bulk, sites
from sigchart.storage.schema import (
    Id,
    Row,
    any_row,
    metadata,
    numbered_table,
    required,
    site_column,
    upsert,
)
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "event_streams",
    metadata,
    site_column(primary_key=True),
    required("wanted_until", sa.Double),  # events are logged until then
    required("last", Id),  # the highest number given
    required("kept_after", Id),  # the log is whole from this number on
)
log = numbered_table(
    "stream_events",
    site_column(),
    sa.Column("number", Id),
    required("kind", sa.Text),
    sa.Column("device", sa.Text),
    required("data", sa.LargeBinary),
    required("created_at", sa.Double),
    sa.Index(None, "site_id", "number"),
    sa.Index(None, "site_id", "device"),
)


def add(connection: sa.Connection, events: list[dict[str, Any]]) -> None:
    bulk.insert(connection, log, events)


def get(connection: sa.Connection, site: StoredSite, *, lock: bool = False) -> Row | None:
    query = table.select().where(table.c.site_id == site.id)
    return connection.execute(query.with_for_update() if lock else query).first()


def want(connection: sa.Connection, site: StoredSite, for_s: float) -> None:
    """Have the site's events logged for so long from now.

    After a time without a log, numbers start from the clock's microseconds. Every earlier number is
    then too old to resume from, also one of a deleted site that had the same name.
    """
    now = time.time()
    start, until = int(now * 1e6), now + for_s
    fresh = {"wanted_until": until, "last": start, "kept_after": start}
    insert = upsert(connection, table).values(site_id=site.id, **fresh)
    connection.execute(insert.on_conflict_do_nothing())
    stream = get(connection, site, lock=True)
    if stream and stream.wanted_until < now:
        connection.execute(log.delete().where(log.c.site_id == site.id))
        _change(connection, site, **fresh)
    else:
        _change(connection, site, wanted_until=until)


def has_unnumbered(connection: sa.Connection, site: StoredSite) -> bool:
    return any_row(connection, log, site_id=site.id, number=None)


def number(connection: sa.Connection, site: StoredSite) -> None:
    """Number the events that have committed, in the order in which they were written."""
    if stream := get(connection, site, lock=True):
        rank = sa.func.row_number().over(order_by=log.c.id).label("rank")
        new = sa.select(log.c.id, rank).filter_by(site_id=site.id, number=None).subquery()
        update = log.update().where(log.c.id == new.c.id)
        update = update.values(number=new.c.rank + sa.literal(stream.last, Id))
        _change(connection, site, last=stream.last + connection.execute(update).rowcount)


def after(connection: sa.Connection, site: StoredSite, number: int, most: int) -> Sequence[Row]:
    query = sa.select(*log.c["number", "kind", "device", "data"])
    query = query.where(log.c.site_id == site.id, log.c.number > number)
    return connection.execute(query.order_by(log.c.number).limit(most)).all()


def sites_with_events(connection: sa.Connection) -> Sequence[str]:
    logged = sa.exists().where(log.c.site_id == table.c.site_id)
    query = sa.select(sites.table.c.name).join_from(table, sites.table).where(logged)
    return connection.scalars(query).all()


def delete_old(connection: sa.Connection, site: StoredSite, before: float, most: int) -> int:
    """Delete some of the oldest events, up to the last one that is from before that time."""
    number(connection, site)
    first = sa.select(log.c.number, log.c.created_at)
    first = first.where(log.c.site_id == site.id, log.c.number.is_not(None))
    rows = connection.execute(first.order_by(log.c.number).limit(most))
    if not (old := [row.number for row in rows if row.created_at < before]):
        return 0
    _change(connection, site, kept_after=old[-1])
    delete = log.delete().where(log.c.site_id == site.id, log.c.number <= old[-1])
    return connection.execute(delete).rowcount


def erase_device(connection: sa.Connection, site: StoredSite, device: str) -> None:
    get(connection, site, lock=True)  # Numbering would lock the same rows in another order.
    connection.execute(log.delete().filter_by(site_id=site.id, device=device))


def _change(connection: sa.Connection, site: StoredSite, **values: Any) -> None:
    connection.execute(table.update().where(table.c.site_id == site.id).values(**values))
