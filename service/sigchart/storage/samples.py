"""The ids of a site's latest rows, from which samples are drawn."""

import numpy as np
import sqlalchemy as sa

from sigchart.arrays import Array
from sigchart.storage import labels, measurements
from sigchart.storage.sites import StoredSite


def label_ids(connection: sa.Connection, site: StoredSite, limit: int) -> Array:
    return _latest(connection, labels.table, site, limit, labels.standing)


def measurement_ids(connection: sa.Connection, site: StoredSite, limit: int) -> Array:
    return _latest(connection, measurements.table, site, limit, sa.true())


def _latest(
    connection: sa.Connection,
    table: sa.Table,
    site: StoredSite,
    limit: int,
    condition: sa.ColumnElement[bool],
) -> Array:
    query = sa.select(table.c.id).where(table.c.site_id == site.id, condition)
    return np.array(connection.scalars(query.order_by(table.c.id.desc()).limit(limit)).all(), int)
