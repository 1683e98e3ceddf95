"""The figures that a scrape reads, and workers' counts on their way to one.

Each query covers many sites at once: all of them, or those in `names`.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from sigchart.storage import jobs, measurements, models, monitors, sites
from sigchart.storage.schema import Row, metadata, required, upsert

handed_over = sa.Table(
    "worker_counts",
    metadata,
    sa.Column("series", sa.Text, primary_key=True),
    required("amount", sa.Double),
)

_site = sites.table.c


def hand_over(connection: sa.Connection, amounts: dict[str, float]) -> None:
    insert = upsert(connection, handed_over)
    more = {"amount": handed_over.c.amount + insert.excluded.amount}
    rows = [{"series": series, "amount": amount} for series, amount in sorted(amounts.items())]
    connection.execute(insert.on_conflict_do_update(index_elements=["series"], set_=more), rows)


def any_handed_over(connection: sa.Connection) -> bool:
    return connection.execute(handed_over.select().limit(1)).first() is not None


def take_handed_over(connection: sa.Connection) -> Sequence[Row]:
    free = sa.select(handed_over.c.series).with_for_update(skip_locked=True)
    taking = handed_over.delete().where(handed_over.c.series.in_(free))
    return connection.execute(taking.returning(handed_over)).all()


def site_figures(connection: sa.Connection, names: list[str] | None) -> Sequence[Row]:
    """Each site's counts, newest measurement's time, active model's error and stations' health."""
    stored, model = measurements.table.c, models.table.c
    newest = sa.select(stored.received_at).where(stored.site_id == _site.id)
    active = sa.and_(model.site_id == _site.id, model.version == _site.active_model)
    query = sa.select(
        *_site["name", "measurements", "labels", "active_model"],
        newest.order_by(stored.id.desc()).limit(1).scalar_subquery().label("measured_at"),
        model.created_at.label("trained_at"),
        model.card["held_out"].label("held_out"),
        monitors.table.c.stations,
    ).select_from(sites.table.outerjoin(models.table, active).outerjoin(monitors.table))
    return connection.execute(query.where(_among(names))).all()


def job_figures(connection: sa.Connection, names: list[str] | None) -> Sequence[Row]:
    """(site, state, count, when the oldest was asked for)."""
    job = jobs.table.c
    query = sa.select(_site.name, job.state, sa.func.count(), sa.func.min(job.created_at))
    query = query.join_from(jobs.table, sites.table).where(_among(names))
    return connection.execute(query.group_by(_site.name, job.state)).all()


def _among(names: list[str] | None) -> sa.ColumnElement[bool]:
    return sa.true() if names is None else _site.name.in_(names)
