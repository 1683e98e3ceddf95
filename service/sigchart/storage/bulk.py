"""Writing many small rows at once. They all have the same keys, and no NaN or infinity.

SQLite repeats one statement, which costs little. PostgreSQL's driver is slow for each further
statement or parameter, so it gets the rows as one JSON array.
"""

from functools import cache
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

Rows = list[dict[str, Any]]


def insert(
    connection: sa.Connection, table: sa.Table, rows: Rows, *, replace: bool = False
) -> None:
    """With `replace`, they overwrite rows of the same primary key, which none of them share."""
    if rows:
        as_json = connection.dialect.name == "postgresql"
        statement = _insert(table, tuple(rows[0]), as_json, replace)
        connection.execute(statement, _json(rows) if as_json else rows)


def update(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    """Each names the `id` of the row that it changes as its `row_id`."""
    if rows:
        as_json = connection.dialect.name == "postgresql"
        statement = _update(table, tuple(rows[0]), as_json)
        connection.execute(statement, _json(rows) if as_json else rows)


@cache
def _insert(table: sa.Table, names: tuple[str, ...], as_json: bool, replace: bool) -> sa.Insert:
    statement: postgresql.Insert | sqlite.Insert = sqlite.insert(table)
    if as_json:
        statement = postgresql.insert(table).from_select(names, _records(table, names).select())
    if not replace:
        return statement
    values = {name: statement.excluded[name] for name in names if name not in table.primary_key}
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=values)


@cache
def _update(table: sa.Table, names: tuple[str, ...], as_json: bool) -> sa.Update:
    if not as_json:
        return table.update().where(table.c.id == sa.bindparam("row_id"))
    given = _records(table, names).c
    values = {name: given[name] for name in names if name != "row_id"}
    return table.update().where(table.c.id == given.row_id).values(values)


def _records(table: sa.Table, names: tuple[str, ...]) -> sa.TableValuedAlias:
    columns = (sa.column(name, table.c["id" if name == "row_id" else name].type) for name in names)
    records = sa.func.json_to_recordset(sa.cast(sa.bindparam("rows", type_=sa.Text), sa.JSON))
    return records.table_valued(*columns).render_derived(with_types=True)


def _json(rows: Rows) -> dict[str, str]:
    text = orjson.dumps(rows, lambda blob: f"\\x{bytes.hex(blob)}", orjson.OPT_SERIALIZE_NUMPY)
    return {"rows": text.decode()}
