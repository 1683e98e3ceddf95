"""A site's floor-plan image and its placement. Nothing else refers to either."""

import sqlalchemy as sa

from sigchart.errors import NotFound
from sigchart.schemas.maps import FloorPlan
from sigchart.storage.schema import metadata, required, site_column, upsert
from sigchart.storage.sites import StoredSite

table = sa.Table(
    "floor_plans",
    metadata,
    site_column(primary_key=True),
    *(required(name, sa.Double) for name in ("x_m", "y_m", "width_m", "height_m", "uploaded_at")),
    required("width_px", sa.Integer),
    required("height_px", sa.Integer),
    required("media_type", sa.Text),
    required("image", sa.LargeBinary),
)


def put(connection: sa.Connection, site: StoredSite, plan: FloorPlan, image: bytes) -> None:
    values = plan.model_dump() | {"image": image}
    insert = upsert(connection, table).values(site_id=site.id, **values)
    replaced = {name: insert.excluded[name] for name in values}
    connection.execute(insert.on_conflict_do_update(index_elements=["site_id"], set_=replaced))


def update(connection: sa.Connection, site: StoredSite, plan: FloorPlan) -> None:
    connection.execute(table.update().where(table.c.site_id == site.id).values(plan.model_dump()))


def find(connection: sa.Connection, site: StoredSite) -> FloorPlan | None:
    query = sa.select(*table.c[*FloorPlan.model_fields]).where(table.c.site_id == site.id)
    row = connection.execute(query).first()
    return None if row is None else FloorPlan.model_validate(row)


def get(connection: sa.Connection, site: StoredSite) -> FloorPlan:
    if plan := find(connection, site):
        return plan
    raise NotFound(f"site {site.name!r} has no floor plan")


def image(connection: sa.Connection, site: StoredSite) -> bytes:
    query = sa.select(table.c.image).where(table.c.site_id == site.id)
    return connection.execute(query).scalar_one()


def delete(connection: sa.Connection, site: StoredSite) -> None:
    connection.execute(table.delete().where(table.c.site_id == site.id))
