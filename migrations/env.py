"""Alembic's entry point. `sigchart.storage.migration` passes the open transaction."""

from alembic import context

from sigchart.storage import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    transactional_ddl=True,
)
context.run_migrations()
