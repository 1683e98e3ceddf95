"""Events for subscribers, queued in the transaction that causes them."""

from collections.abc import Sequence

import sqlalchemy as sa
from pydantic import BaseModel

from sigchart.storage.sites import StoredSite


def emit(connection: sa.Connection, site: StoredSite, kind: str, data: Sequence[BaseModel]) -> None:
    """Queue one event of `kind` for each item of `data`."""
