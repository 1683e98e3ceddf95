"""Bringing a database to this release's schema."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from sigchart.errors import Conflict

_PACKAGE = Path(__file__).parents[1]
_STARTUP_LOCK = 0x51C4A27


def migrate(connection: sa.Connection) -> None:
    """Apply the missing migrations. Other starting processes wait until the commit."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_STARTUP_LOCK)))
    config = alembic_config(connection)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise Conflict(
            f"the database has schema {current}, from a newer sigchart; upgrade this one, "
            "or restore a backup"
        )
    command.upgrade(config, "head")


def alembic_config(connection: sa.Connection) -> Config:
    # A wheel carries the migrations inside the package; a checkout has them at its root.
    folder = _PACKAGE / "migrations"
    if not folder.is_dir():
        folder = _PACKAGE.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
