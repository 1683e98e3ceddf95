"""Imported files, and undoing them."""

from pydantic import Field

from sigchart.findings import Finding
from sigchart.schemas.common import Reply, Time
from sigchart.schemas.measurements import Stored

_PLACED = "The stations whose position, floor or array it set."


class Imported(Stored):
    silent: int = Field(description="Rows left out because no station heard them.")
    created_site: bool
    placed_stations: list[str] = Field([], description=_PLACED)
    id: int | None = Field(None, description="Of the import. Null if it only repeats another.")
    warnings: list[Finding] = Field([], description="Likely mistakes in the file as it was read.")


class Import(Reply):
    """A file that a site took in. The counts are as they were then."""

    id: int
    file_name: str | None
    key_name: str = Field(description="Of the key that sent it.")
    added: int = Field(description="Measurements.")
    labels: int
    placed_stations: list[str] = Field(description=_PLACED)
    created_at: Time
    undone_at: Time | None


class Undone(Reply):
    """What undoing an import did. Doing it again changes nothing."""

    measurements: int = Field(description="Deleted.")
    labels: int = Field(description="Deleted, not counting retracted ones.")
    kept: int = Field(description="Its measurements that another file has, or somebody labelled.")
    restored_stations: list[str] = Field(description="Put back where they were before.")
    models: list[int] = Field(description="Trained since the import. They keep what they learnt.")
