"""Imported files, and the measurements and labels that each of them brought.

Files may overlap. What an import brought is shared with each later one that has it too, and goes
only when all of them are undone. What came in another way belongs to no import.
"""

import re
import time
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.arrays import Array
from sigchart.schemas.common import Paging
from sigchart.schemas.measurements import Stored
from sigchart.storage import labels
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
from sigchart.storage.sites import StoredSite, require_row

table = numbered_table(
    "imports",
    site_column(),
    sa.Column("file_name", sa.Text),
    required("key_name", sa.Text),
    required("added", Id),
    required("labels", Id),
    required("moves", sa.JSON),  # by station, its place before and after
    required("created_at", sa.Double),
    sa.Column("undone_at", sa.Double),
    sa.Index(None, "site_id", "id"),
)
shares = sa.Table(
    "imported_rows",
    metadata,
    *(
        sa.Column(name, Id, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=True)
        for name, target in (("import_id", "imports.id"), ("measurement", "measurements.id"))
    ),
    required("added", sa.Boolean),  # It has a share in the measurement,
    required("labelled", sa.Boolean),  # or in its first label.
    sa.Index(None, "measurement"),
)


def begin(connection: sa.Connection, site: StoredSite, file_name: str | None, key_name: str) -> int:
    """Number an import. Within the same transaction, `end` it."""
    blank = {"added": 0, "labels": 0, "moves": {}, "created_at": 0}
    insert = table.insert().values(site_id=site.id, file_name=file_name, key_name=key_name, **blank)
    return int(connection.execute(insert.returning(table.c.id)).scalar_one())


def pass_moves_on(connection: sa.Connection, undone: Row) -> dict[str, Any]:
    """Have later imports' moves start where an undone one's did. Return those that none follows."""
    left = dict(undone.moves)
    later = table.select().filter_by(site_id=undone.site_id, undone_at=None)
    for row in connection.execute(later.where(table.c.id > undone.id).order_by(table.c.id)).all():
        moves = dict(row.moves)
        for name in moves.keys() & left.keys():
            before, after = left.pop(name)
            if moves[name][0] == after:
                moves[name] = [before, moves[name][1]]
        if moves != row.moves:
            connection.execute(table.update().where(table.c.id == row.id).values(moves=moves))
    return left


def end(
    connection: sa.Connection, import_id: int, stored: Stored, moves: dict[str, Any]
) -> int | None:
    """Record what an import did, and return its id. A mere repeat is not kept.

    A part of an earlier file is kept, so that its rows stay when that one is undone.
    """
    its = table.c.id == import_id
    if not (stored.added or stored.labels or moves) and _repeats(connection, import_id):
        connection.execute(table.delete().where(its))
        return None
    done = {"added": stored.added, "labels": stored.labels, "moves": moves}
    connection.execute(table.update().where(its).values(**done, created_at=time.time()))
    return import_id


def _repeats(connection: sa.Connection, import_id: int) -> bool:
    """Whether an import has no shares, or just those of another."""
    own, other = shares.alias(), shares.alias()

    def count(number: int) -> int | None:
        return connection.scalar(sa.select(sa.func.count()).where(shares.c.import_id == number))

    same = (own.c[name] == other.c[name] for name in ("measurement", "added", "labelled"))
    query = sa.select(other.c.import_id).join_from(own, other, sa.and_(*same))
    query = query.where(own.c.import_id == import_id, other.c.import_id != import_id)
    query = query.group_by(other.c.import_id).having(sa.func.count() == (size := count(import_id)))
    return not size or size in map(count, connection.scalars(query).all())


def erase_names(connection: sa.Connection, site: StoredSite, names: Collection[str]) -> int:
    """Forget the file names that hold one of these as a word, and count them."""
    words = "|".join(map(re.escape, names))
    word = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE)
    files = connection.execute(sa.select(*table.c["id", "file_name"]).filter_by(site_id=site.id))
    if ids := [row.id for row in files if word.search(row.file_name or "")]:
        connection.execute(table.update().where(table.c.id.in_(ids)).values(file_name=None))
    return len(ids)


def mark_undone(connection: sa.Connection, import_id: int) -> bool:
    """Return False if it was marked already."""
    update = table.update().where(table.c.id == import_id, table.c.undone_at.is_(None))
    return connection.execute(update.values(undone_at=time.time())).rowcount == 1


def get(connection: sa.Connection, site: StoredSite, import_id: int) -> Row:
    query = table.select().where(table.c.site_id == site.id, table.c.id == import_id)
    return require_row(connection, site, query, f"import {import_id}")


def listed(connection: sa.Connection, site: StoredSite, paging: Paging) -> Sequence[Row]:
    return page(connection, table.select().where(table.c.site_id == site.id), table.c.id, paging)


def share(
    connection: sa.Connection, import_id: int, ids: Array, new: set[int], labelled: Array
) -> None:
    """Give an import its shares in measurements, before their labels are stored."""
    added, foreign = set(new), set()
    if old := set(ids.tolist()) - new:
        others = connection.execute(shares.select().where(shares.c.measurement.in_(old))).all()
        added |= {each.measurement for each in others if each.added}
        foreign = labels.by_id(connection, list(old)).keys() - {
            each.measurement for each in others if each.labelled
        }
    rows = [
        {"import_id": import_id, "measurement": id, "added": id in added, "labelled": own_label}
        for id, has_label in zip(ids.tolist(), labelled.tolist(), strict=True)
        if (own_label := has_label and id not in foreign) or id in added
    ]
    if rows:
        connection.execute(upsert(connection, shares).on_conflict_do_nothing(), rows)


def give_up(connection: sa.Connection, import_id: int, most: int) -> Sequence[Row]:
    """Delete some of an import's shares, and return them."""
    its = shares.c.import_id == import_id
    rows = connection.execute(shares.select().where(its).limit(most)).all()
    taken = shares.c.measurement.in_([row.measurement for row in rows])
    connection.execute(shares.delete().where(its, taken))
    return rows
