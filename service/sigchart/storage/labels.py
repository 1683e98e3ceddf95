"""Labels. A measurement has at most one, and the two share an id."""

import time
from typing import Any

import numpy as np
import sqlalchemy as sa

from sigchart.errors import Conflict
from sigchart.measurements import Measurements
from sigchart.storage.schema import Id, metadata, required, site_column, upsert
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "labels",
    metadata,
    sa.Column("id", Id, sa.ForeignKey("measurements.id", ondelete="CASCADE"), primary_key=True),
    site_column(),
    required("x", sa.Double),
    required("y", sa.Double),
    required("source", sa.Text),
    sa.Column("accuracy_m", sa.Double),
    sa.Column("round", Id),
    required("chosen", sa.Boolean),
    required("created_at", sa.Double),
    sa.Column("retracted_at", sa.Double),
    sa.Index(None, "site_id", "id"),
)
standing = table.c.retracted_at.is_(None)

_SAME_POSITION_M = 1e-3


def add_from(connection: sa.Connection, site: StoredSite, batch: Measurements) -> int:
    """Store the labels of measurements that carry their stored ids; return how many are new.

    A label that is there already stays as it is, so a retry cannot undo a retraction.
    """
    batch = batch[batch.labelled]
    if not len(batch):
        return 0
    now = time.time()
    columns: dict[str, list[Any]] = {
        "id": batch.id.tolist(),
        "x": batch.position[:, 0].tolist(),
        "y": batch.position[:, 1].tolist(),
        "source": [source or "upload" for source in batch.label_source.tolist()],
        "accuracy_m": [None if np.isnan(m) else m for m in batch.label_accuracy_m.tolist()],
        "round": [number or None for number in batch.label_round.tolist()],
        "chosen": batch.label_chosen.tolist(),
        "created_at": np.nan_to_num(batch.label_time, nan=now).tolist(),
    }
    rows = [
        dict(zip(columns, values, strict=True), site_id=site.id)
        for values in zip(*columns.values(), strict=True)
    ]
    insert = upsert(connection, table).on_conflict_do_nothing().returning(table.c.id)
    added = len(connection.execute(insert, rows).all())
    if added < len(rows):
        _refuse_other_positions(connection, rows)
    return added


def _refuse_other_positions(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    query = sa.select(table.c.id, table.c.x, table.c.y, table.c.retracted_at)
    query = query.where(table.c.id.in_([row["id"] for row in rows]))
    stored = {label.id: label for label in connection.execute(query)}
    for row in rows:
        label = stored[row["id"]]
        if np.hypot(label.x - row["x"], label.y - row["y"]) > _SAME_POSITION_M:
            raise Conflict(
                f"measurement {label.id} is stored already, labelled ({label.x:g}, {label.y:g}) "
                f"and not ({row['x']:g}, {row['y']:g}); to correct a label, post it to /labels"
            )
