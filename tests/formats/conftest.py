import pytest

from sigchart.formats import ReadOptions, read_dataset


@pytest.fixture
def file(tmp_path):
    """A path without a suffix, as an upload has."""
    return tmp_path / "upload"


@pytest.fixture
def read(file):
    """`read(text, **options)` loads a table; `read(**options)` loads what is in `file`."""

    def load(text=None, site=None, **options):
        if text is not None:
            file.write_bytes(text.encode())
        return read_dataset(file, ReadOptions(**options), site).load()

    return load
