"""Read a file of measurements, whatever its type."""

from pathlib import Path

from sigchart.formats.dense import dense_source
from sigchart.formats.names import Contents
from sigchart.formats.npy import npz_variables
from sigchart.formats.options import NO_OPTIONS, ReadOptions
from sigchart.formats.refusals import inflation_limit, parsing
from sigchart.formats.source import to_dataset
from sigchart.measurements import Dataset
from sigchart.progress import Progress, silent
from sigchart.site import Site


def read_dataset(
    path: str | Path,
    options: ReadOptions = NO_OPTIONS,
    site: Site | None = None,
    progress: Progress = silent,
) -> Dataset:
    with parsing("the file"):
        size = Path(path).stat().st_size
    contents = Contents(npz_variables(path, inflation_limit(size)), options)
    return to_dataset(dense_source(contents, options, site), options, site)
