"""Writing a site's measurements and labels to a dataset file."""

from pathlib import Path

from sigchart.errors import Conflict
from sigchart.formats import write_dataset
from sigchart.measurements import Dataset
from sigchart.storage import datasets, sites
from sigchart.workflows.service import Service


def export(service: Service, name: str, path: Path) -> None:
    """Write one moment of the site, with what its retired stations sent."""
    with service.database.read() as connection:
        site = sites.get(connection, name)
        if not site.measurements:
            raise Conflict(f"site {name!r} has no measurements to export")
        everything = Dataset(
            site.definition, site.measurements, lambda: datasets.chunks(connection, site)
        )
        write_dataset(everything, path)
