"""Parquet tables. A column of equally long lists is an array per row."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.formats.cells import Kind, Notation
from sigchart.formats.names import Contents
from sigchart.formats.options import ReadOptions
from sigchart.formats.refusals import inflation_limit, parsing, printable, require_within
from sigchart.formats.tables import Table
from sigchart.measurements import CHUNK_BYTES
from sigchart.progress import Progress

_WHAT = "the Parquet file"


class ParquetTable(Table):
    """Streams each row group, so that one large group needs no more memory than many small."""

    def __init__(self, path: Path, size: int, options: ReadOptions, progress: Progress) -> None:
        self._open = partial(pq.ParquetFile, path, buffer_size=1 << 16, pre_buffer=False)
        self._notation = Notation(options.decimal or ".", options.time_format)
        with parsing(_WHAT), self._open() as file:
            names, self._rows = file.schema_arrow.names, file.metadata.num_rows
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
            values = sum(chunk.num_values for chunk in chunks)
            unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
        if len(set(names)) < len(names):
            raise InvalidInput("several columns have the same name")
        require_within(max(4 * values, unpacked), inflation_limit(size))
        self._step = min(max(CHUNK_BYTES * self._rows // max(8 * values, unpacked, 1), 1), 65_536)
        contents = Contents(dict.fromkeys(names), options)
        contents.nameless = {name for name in names if name.startswith("__index_level_")}
        super().__init__(contents, inflation_limit(size), progress)

    def first_numbers(self, name: str) -> list[float]:
        column = next(self._arrow([name]), {name: pa.nulls(0)})[name]
        numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        return (
            [each for each in column.drop_null()[:60].to_pylist() if each == each]
            if numeric
            else []
        )

    def batches(self, kinds: Mapping[str, Kind]) -> Iterator[dict[str, Array]]:
        done, shapes = 0, {}
        for batch in self._arrow(list(kinds)):
            self.progress("reading", min(done / max(self._rows, 1), 1))
            columns = {}
            with parsing(_WHAT):
                for name, kind in kinds.items():
                    if _is_list(batch[name].type):
                        shapes[name] = shapes.get(name) or self._list_shape(name)
                        columns[name] = _stacked(batch[name], shapes[name], name)
                    else:
                        columns[name] = self._flat(batch[name], kind, partial(_place, done, name))
            done += batch.num_rows
            yield columns

    def _arrow(self, names: list[str]) -> Iterator[Any]:
        with parsing(_WHAT), self._open() as file:
            # One reader for all groups would keep every group's buffers.
            for group in range(file.num_row_groups):
                batches = file.iter_batches(self._step, [group], names, use_threads=False)
                yield from (batch for batch in batches if batch.num_rows)

    def _list_shape(self, name: str) -> tuple[int, ...]:
        for batch in self._arrow([name]):
            shape, level = [], batch[name]
            while _is_list(level.type) and (longest := pc.max(pc.list_value_length(level)).as_py()):
                shape.append(longest)
                level = level.flatten()
            if not _is_list(level.type):
                return tuple(shape)
        raise InvalidInput(f"{printable(name)} holds no values")

    def _flat(self, column: Any, kind: Kind, place: Any) -> Array:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if (
            kind == "name"
            or pa.types.is_string(column.type)
            or pa.types.is_large_string(column.type)
        ):
            return self._notation.parse(
                column.cast("string").fill_null("").to_pylist(), kind, place
            )
        if not pa.types.is_timestamp(column.type) and not pa.types.is_floating(column.type):
            column = column.cast("float64", safe=False)
        return np.asarray(column.to_numpy(zero_copy_only=False))


def _place(first_row: int, name: str, index: int) -> str:
    return f"row {first_row + index + 1}, column {printable(name)}"


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _stacked(lists: Any, shape: tuple[int, ...], name: str) -> Array:
    """(row, *shape); a null or empty list is NaN throughout."""
    if not shape:
        floats = lists if pa.types.is_floating(lists.type) else lists.cast("float64", safe=False)
        return np.asarray(floats.to_numpy(zero_copy_only=False))
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if not np.isin(lengths, (0, shape[0])).all():
        raise InvalidInput(f"the lists in {printable(name)} differ in length")
    require_within(len(lists) * int(np.prod(shape)), 8 * CHUNK_BYTES)
    inner = _stacked(lists.flatten(), shape[1:], name)
    stacked = np.full((len(lists), *shape), np.nan, inner.dtype)
    stacked[lengths > 0] = inner.reshape(-1, *shape)
    return stacked
