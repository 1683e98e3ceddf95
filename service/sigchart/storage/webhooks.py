"""Subscriptions, and the events that wait to be delivered to each."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import orjson
import sqlalchemy as sa

from sigchart.errors import NotFound
from sigchart.schemas.common import Paging
from sigchart.schemas.keys import Key
from sigchart.storage import sites, streams
from sigchart.storage.schema import Id, Row, numbered_table, page, required, site_column
from sigchart.storage.sites import StoredSite

table = numbered_table(
    "webhooks",
    sa.Column("site_id", Id, sa.ForeignKey("sites.id", ondelete="CASCADE"), index=True),
    required("url", sa.Text),
    required("events", sa.JSON),
    required("secret", sa.Text),
    required("created_at", sa.Double),
    sa.Column("ended_at", sa.Double),
    # No worker sends before this time: one has the turn, or the receiver is being spared.
    sa.Column("due_at", sa.Double, nullable=False, default=0),
    *(sa.Column(name, Id, nullable=False, default=0) for name in ("delivered", "dropped")),
    sa.Column("failures", Id, nullable=False, default=0),
    sa.Column("last_error", sa.Text),
    sa.Column("key_id", Id),  # the key that made it, if that is known
    sa.Column("batch", sa.Integer),
    sa.Column("connections", sa.Integer, nullable=False, server_default="1"),
)
queue = numbered_table(
    "queued_events",
    sa.Column("webhook_id", Id, sa.ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    site_column(),
    sa.Column("device", sa.Text),
    required("lane", sa.SmallInteger),  # a lower lane goes first, and each is bounded on its own
    required("event_id", sa.Text),
    required("body", sa.LargeBinary),
    required("created_at", sa.Double),
    sa.Column("set_aside_until", sa.Double, nullable=False, default=0),
    sa.Index(None, "webhook_id", "lane", "id"),
    sa.Index(None, "site_id", "device"),
    sa.Index(None, "created_at"),
)

_its_events = queue.c.webhook_id == table.c.id
_backlog = sa.select(sa.func.count()).where(_its_events).scalar_subquery()
_described = sa.select(table, sites.table.c.name.label("site"), _backlog.label("backlog"))
_described = _described.select_from(table.outerjoin(sites.table))
# The lock keeps a subscription from being deleted under the events that are queued for it.
_subscribers = (
    sa.select(table.c.id, table.c.events)
    .where(sa.or_(table.c.site_id == sa.bindparam("site"), table.c.site_id.is_(None)))
    .where(table.c.ended_at.is_(None))
    .with_for_update(read=True, key_share=True)
)
# One statement for both, since every tracked fix asks. The stream is a row without an id.
_listeners: sa.Executable = sa.union_all(
    _subscribers.subquery().select(),
    sa.select(sa.null(), sa.null()).where(
        streams.table.c.site_id == sa.bindparam("site"),
        streams.table.c.wanted_until >= sa.bindparam("now"),
    ),
)


def add(
    connection: sa.Connection,
    site: StoredSite | None,
    url: str,
    events: list[str],
    secret: str,
    key_id: int | None = None,
    **pace: int | None,
) -> Row:
    insert = table.insert().values(
        site_id=site and site.id,
        url=url,
        events=events,
        secret=secret,
        key_id=key_id,
        created_at=time.time(),
        **pace,
    )
    return get(connection, connection.execute(insert.returning(table.c.id)).scalar_one(), None)


def count(connection: sa.Connection, site: StoredSite | None) -> int:
    query = sa.select(sa.func.count()).where(table.c.site_id == (site and site.id))
    return connection.execute(query).scalar_one()


def get(connection: sa.Connection, webhook_id: int, names: list[str] | None) -> Row:
    """With `names`, only a subscription to one of those sites is found."""
    if row := connection.execute(_of(names).where(table.c.id == webhook_id)).first():
        return row
    raise NotFound(f"there is no webhook {webhook_id}")


def site_name(connection: sa.Connection, hook: Row) -> str | None:
    return connection.scalar(sa.select(sites.table.c.name).where(sites.table.c.id == hook.site_id))


def listed(connection: sa.Connection, paging: Paging, names: list[str] | None) -> Sequence[Row]:
    return page(connection, _of(names), table.c.id, paging)


def standing(connection: sa.Connection, names: list[str] | None) -> Sequence[Row]:
    return connection.execute(_of(names).where(table.c.ended_at.is_(None))).all()


def delete(connection: sa.Connection, webhook_id: int) -> None:
    connection.execute(table.delete().where(table.c.id == webhook_id))


def end_with(connection: sa.Connection, key: Key) -> None:
    """End what a revoked key made, or could have made where the maker is unknown."""
    for hook in standing(connection, key.sites):
        possible = key.role == "admin" and key.created_at <= hook.created_at <= (
            key.revoked_at or 0
        )
        if possible if hook.key_id is None else hook.key_id == key.id:
            made = "may have made" if hook.key_id is None else "made"
            reason = f"key {key.id}, which {made} it, was revoked"
            change(connection, hook.id, ended_at=key.revoked_at, last_error=reason)


def listeners(
    connection: sa.Connection, site: StoredSite, kind: str, now: float
) -> tuple[list[int], bool]:
    """The subscriptions to a kind of event, and whether the site's stream is being logged."""
    rows = connection.execute(_listeners, {"site": site.id, "now": now}).all()
    subscribers = [row.id for row in rows if row.id and kind in row.events]
    return subscribers, any(row.id is None for row in rows)


def enqueue(connection: sa.Connection, events: list[dict[str, Any]], ids: Sequence[int]) -> None:
    """Queue a copy of each event for each of these subscriptions."""
    copies = [event | {"webhook_id": webhook_id} for event in events for webhook_id in ids]
    connection.execute(queue.insert(), copies)


def due(connection: sa.Connection, now: float) -> Sequence[int]:
    """The subscriptions that have an event to send, and may be sent to."""
    waiting = sa.exists().where(_its_events, queue.c.set_aside_until <= now)
    query = sa.select(table.c.id).where(table.c.due_at <= now, table.c.ended_at.is_(None), waiting)
    return connection.scalars(query).all()


def claim(connection: sa.Connection, ids: Sequence[int], now: float, until: float) -> Sequence[Row]:
    """Take the turn of each of these subscriptions that no other worker has taken."""
    free = sa.select(table.c.id).where(table.c.id.in_(ids), table.c.due_at <= now)
    free = free.with_for_update(key_share=True, skip_locked=True)
    taking = table.update().where(table.c.id.in_(free)).values(due_at=until)
    return connection.execute(taking.returning(table)).all()


def waiting(connection: sa.Connection, webhook_id: int, now: float, limit: int) -> Sequence[Row]:
    query = queue.select().where(queue.c.webhook_id == webhook_id, queue.c.set_aside_until <= now)
    return connection.execute(query.order_by(queue.c.lane, queue.c.id).limit(limit)).all()


def still_wanted(connection: sa.Connection, ids: Sequence[int]) -> set[int]:
    """Those of the events that are still queued, for a subscription that has not ended."""
    query = sa.select(queue.c.id).where(queue.c.id.in_(ids), _its_events)
    return set(connection.scalars(query.where(table.c.ended_at.is_(None))))


def change(connection: sa.Connection, webhook_id: int, **values: Any) -> None:
    """Change a subscription, unless it has ended."""
    update = table.update().where(table.c.id == webhook_id, table.c.ended_at.is_(None))
    connection.execute(update.values(**values))


def mark_delivered(connection: sa.Connection, webhook_id: int, ids: list[int]) -> None:
    _count(connection, webhook_id, "delivered", len(ids))
    connection.execute(queue.delete().where(queue.c.id.in_(ids)))


def set_aside(connection: sa.Connection, queued_id: int, until: float) -> None:
    connection.execute(queue.update().where(queue.c.id == queued_id).values(set_aside_until=until))


def overflowing(connection: sa.Connection, most: int, oldest: float) -> Sequence[int]:
    """The subscriptions that may have events to drop."""
    old = sa.select(queue.c.webhook_id).where(queue.c.created_at < oldest)
    ended = sa.and_(table.c.ended_at.is_not(None), sa.exists().where(_its_events))
    query = sa.select(table.c.id).where(sa.or_(_backlog > most, table.c.id.in_(old), ended))
    return connection.scalars(query).all()


def drop(connection: sa.Connection, webhook_id: int, lane: int, most: int, oldest: float) -> int:
    """Keep a lane's newest `most` events from `oldest` on, and return how many went."""
    hook = table.select().where(table.c.id == webhook_id).with_for_update(key_share=True)
    if (row := connection.execute(hook).first()) is None:
        return 0
    in_lane = sa.and_(queue.c.webhook_id == webhook_id, queue.c.lane == lane)
    newest_first = sa.select(queue.c.id).where(in_lane).order_by(queue.c.id.desc())
    last = connection.scalar(newest_first.offset(0 if row.ended_at else most).limit(1)) or 0
    old = sa.select(queue.c.id).where(queue.c.created_at < oldest)
    dropped = sum(
        connection.execute(queue.delete().where(in_lane, going)).rowcount
        for going in (queue.c.id <= last, queue.c.id.in_(old))
    )
    if dropped:
        _count(connection, webhook_id, "dropped", dropped)
    return dropped


def erase_device(connection: sa.Connection, site: StoredSite, device: str) -> int:
    """Delete a device's queued events, and return their number."""
    its = queue.delete().where(queue.c.site_id == site.id, queue.c.device == device)
    return connection.execute(its).rowcount


def erase_surveyors(connection: sa.Connection, site: StoredSite, names: Collection[str]) -> int:
    """Delete the queued events of these surveyors' tasks, and return their number."""
    rare = queue.select().where(queue.c.site_id == site.id, queue.c.device.is_(None))
    theirs = [
        {"queued_id": event.id}
        for event in connection.execute(rare)
        if orjson.loads(event.body)["data"].get("surveyor") in names
    ]
    if theirs:
        connection.execute(queue.delete().where(queue.c.id == sa.bindparam("queued_id")), theirs)
    return len(theirs)


def _count(connection: sa.Connection, webhook_id: int, name: str, more: int) -> None:
    update = table.update().where(table.c.id == webhook_id)
    connection.execute(update.values({name: table.c[name] + more}))


def _of(names: list[str] | None) -> sa.Select[*tuple[Any, ...]]:
    return _described if names is None else _described.where(sites.table.c.name.in_(names))
