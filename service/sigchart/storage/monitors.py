"""What has been seen of each site's stations, and how far its data has been reviewed.

Every process that changes a site's alarms locks the site's row here, so they take turns.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from sigchart.storage import jobs, sites
from sigchart.storage.schema import Id, Row, metadata, site_column, upsert
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "monitors",
    metadata,
    site_column(primary_key=True),
    sa.Column("snapshots", Id),
    sa.Column("updated_at", sa.Double),
    sa.Column("stations", sa.JSON),  # by name, the figures of `StationHealth`
    # The site's counts, model and last ended job, when each was last reviewed.
    sa.Column("reviewed_measurements", Id),
    sa.Column("reviewed_labels", Id),
    sa.Column("reviewed_model", Id),
    sa.Column("reviewed_job", Id),
    sa.Column("history_model", Id),
    sa.Column("history", sa.LargeBinary),  # `History`, of that model's expectations
)
_figures = table.c["snapshots", "updated_at", "stations"]


def lock(connection: sa.Connection, site: StoredSite) -> Row:
    """The site's row, made if new."""
    insert = upsert(connection, table).values(site_id=site.id)
    touch = insert.on_conflict_do_update(index_elements=["site_id"], set_={"site_id": site.id})
    return connection.execute(touch.returning(table)).one()


def update(connection: sa.Connection, site: StoredSite, **values: Any) -> None:
    connection.execute(table.update().where(table.c.site_id == site.id).values(**values))


def figures(connection: sa.Connection, site: StoredSite) -> Row | None:
    return connection.execute(sa.select(*_figures).where(table.c.site_id == site.id)).first()


def progress(connection: sa.Connection) -> Sequence[Row]:
    """Each site's counts, model and last job to succeed or fail, beside those last reviewed."""
    site, job = sites.table.c, jobs.table.c
    ended = sa.select(job.id).where(job.site_id == site.id, job.state.in_(["succeeded", "failed"]))
    query = sa.select(
        *site["name", "measurements", "labels", "active_model"],
        ended.order_by(job.id.desc()).limit(1).scalar_subquery().label("job"),
        *(column for column in table.c if column.name.startswith("reviewed_")),
    )
    return connection.execute(query.select_from(sites.table.outerjoin(table))).all()
