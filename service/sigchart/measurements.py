"""Measurements as arrays: what every reader produces and every model consumes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.progress import Progress
from sigchart.site import MAX_COORDINATE_M, Site

CHUNK_BYTES = 16 << 20
MAX_CHUNK_ROWS = 20_000
MAX_NAME_LENGTH = 128
# A link's energy must fit in float32, in which the models compute.
MAX_AMPLITUDE = 1e15
MAX_GAIN_DB = 400.0
MAX_DELAY_NS = 1e9
MAX_TIMESTAMP_S = 1e11

# What a row holds where its source says nothing.
_UNKNOWN: dict[str, Any] = {
    "timestamp": np.nan,
    "device": "",
    "label_source": "",
    "label_accuracy_m": np.nan,
    "label_time": np.nan,
    "label_round": 0,
    "label_chosen": False,
}
_BLANK = {name: np.array([unknown]) for name, unknown in _UNKNOWN.items()}
_LINK_COLUMNS = {"cir": 0, "path_gain_db": np.nan, "first_tap_delay_ns": 0}


@dataclass(frozen=True)
class Measurements:
    """Snapshots of devices across stations, with their labels. Make them with `checked`."""

    cir: Array | None  # (sample, station, tap) complex64; an absent link is all zero
    path_gain_db: Array | None  # (sample, station) float32 as given; prefer `gains_db()`
    first_tap_delay_ns: Array | None  # (sample, station) float32; 0 on an absent link
    stations: tuple[str, ...] | None  # None: unnamed, in the order that the reader expects
    id: Array  # (sample,) int64: the stored measurement's id, or the row's number in its file
    position: Array  # (sample, 2) float64 metres; NaN: unlabelled
    timestamp: Array  # (sample,) float64 seconds; NaN: unknown
    device: Array  # (sample,) str; "": unknown
    label_source: Array  # (sample,) str
    label_accuracy_m: Array  # (sample,) float64; NaN: unknown
    label_time: Array  # (sample,) float64 seconds; NaN: unknown
    label_round: Array  # (sample,) int64 survey round; 0: none
    label_chosen: Array  # (sample,) bool: picked by a strategy, so biased for evaluation

    @classmethod
    def checked(
        cls,
        *,
        cir: ArrayLike | None = None,
        path_gain_db: ArrayLike | None = None,
        first_tap_delay_ns: ArrayLike | None = None,
        stations: Sequence[str] | None = None,
        position: ArrayLike | None = None,
        first_row: int = 0,
        **columns: ArrayLike | None,
    ) -> Self:
        """Validate arrays from outside, or raise `InvalidInput` naming the sample at fault.

        `columns` are the other per-sample fields; a scalar stands for every sample.
        `first_row` is the first sample's number in its file, for ids and messages.
        """
        taps = None if cir is None else _checked_cir(np.asarray(cir), first_row)
        gains = _bounded("path_gain_db", path_gain_db, MAX_GAIN_DB, first_row, np.float32)
        delays = _bounded(
            "first_tap_delay_ns", first_tap_delay_ns, MAX_DELAY_NS, first_row, np.float32
        )
        if taps is not None:
            links = taps.shape[:2]
        elif gains is None:
            raise InvalidInput("measurements need `cir` or `path_gain_db`")
        elif gains.ndim != 2:
            raise InvalidInput(f"path_gain_db must be sample x station, not {gains.shape}")
        else:
            links = gains.shape
        _require_shape("path_gain_db", gains, links)
        _require_shape("first_tap_delay_ns", delays, links)
        if delays is not None:
            delays = _checked_delays(delays, taps, first_row)
        if stations is not None and not len(stations) == len(set(stations)) == links[1]:
            raise InvalidInput(f"the {links[1]} stations need as many names, each different")
        rows = links[0]
        per_row = {
            name: _checked_column(name, columns.pop(name, None), rows, first_row)
            for name in _UNKNOWN
        }
        if columns:
            raise TypeError(f"unknown columns: {', '.join(columns)}")
        return cls(
            cir=taps,
            path_gain_db=gains,
            first_tap_delay_ns=delays,
            stations=None if stations is None else tuple(stations),
            id=np.arange(first_row, first_row + rows),
            position=_checked_position(position, rows, first_row),
            **per_row,
        )

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """Join batches that have the same stations and columns."""
        first, *rest = parts
        joined: dict[str, Any] = {
            name: np.concatenate([column, *(getattr(part, name) for part in rest)])
            for name, column in first._columns().items()
        }
        return replace(first, **joined)

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: slice | Array) -> Self:
        taken: dict[str, Any] = {name: column[rows] for name, column in self._columns().items()}
        return replace(self, **taken)

    @property
    def station_count(self) -> int:
        links = self.gains_db() if self.cir is None else self.cir
        return int(links.shape[1])

    @property
    def labelled(self) -> Array:
        """(sample,) bool."""
        return ~np.isnan(self.position[:, 0])

    @property
    def heard(self) -> Array:
        """(sample,) bool: whether any station received energy."""
        return np.asarray(~np.isnan(self.gains_db()).all(1))

    def gains_db(self) -> Array:
        """(sample, station) float32 received power, as given or from the CIR; NaN: not heard."""
        if self.path_gain_db is not None:
            return self.path_gain_db
        parts = np.ascontiguousarray(self.cir).view(np.float32)
        energy = np.vecdot(parts, parts)
        return 10 * np.log10(np.where(energy > 0, energy, np.nan))

    def gains_differ_from_cirs(self) -> bool:
        """Whether the given gains are on another scale than the CIRs' energy."""
        if self.cir is None:
            return False
        return bool(
            (np.abs(self.gains_db() - replace(self, path_gain_db=None).gains_db()) > 1).any()
        )

    def aligned(self, names: tuple[str, ...], *, drop_unknown: bool = False) -> Self:
        """Put the station axis in the order of `names`. A station not reported is absent."""
        if self.stations == names:
            return self
        if self.stations is None:
            if self.station_count != len(names):
                raise InvalidInput(f"expected {len(names)} stations, got {self.station_count}")
            # As `replace`, which takes several times as long, on the path of every request.
            fields: dict[str, Any] = vars(self) | {"stations": names}
            return type(self)(**fields)
        unknown = [name for name in self.stations if name not in names]
        if unknown and (not drop_unknown or len(unknown) == len(self.stations)):
            raise InvalidInput(f"unknown stations {_some(unknown)}; expected {_some(names)}")
        index = {name: place for place, name in enumerate(self.stations)}
        source = np.array([index.get(name, -1) for name in names])
        moved: dict[str, Any] = {}
        for name, absent in _LINK_COLUMNS.items():
            if (column := getattr(self, name)) is not None:
                moved[name] = column.take(source, axis=1)
                moved[name][:, source < 0] = absent
        return replace(self, stations=names, **moved)

    def _columns(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Dataset:
    """A site's measurements, read a chunk at a time and as often as needed.

    Every chunk has the same columns, and the stations of `site.station_names` in that order.
    """

    site: Site
    rows: int
    chunks: Callable[[], Iterator[Measurements]]

    @classmethod
    def of(cls, site: Site, measurements: Measurements) -> Self:
        """Wrap measurements that are already in memory."""
        step, rows = chunk_rows(site), len(measurements)
        return cls(
            site, rows, lambda: (measurements[at : at + step] for at in range(0, rows, step))
        )

    def reporting(self, progress: Progress, stage: str) -> Self:
        """The same dataset, telling `progress` how far each pass has come."""

        def chunks() -> Iterator[Measurements]:
            done = 0
            for chunk in self.chunks():
                yield chunk
                done += len(chunk)
                progress(stage, done / self.rows)

        return replace(self, chunks=chunks)

    def load(self) -> Measurements:
        """Read every chunk into memory."""
        return Measurements.concatenate(self.chunks())


def as_measurements(
    data: Measurements | ArrayLike, position: ArrayLike | None = None
) -> Measurements:
    """Take a bare array as complex CIRs, or else as path gains. One sample may omit its axis."""
    if isinstance(data, Measurements):
        return data
    array = np.asarray(data)
    if array.dtype.kind == "c":
        return Measurements.checked(
            cir=array[None] if array.ndim == 2 else array, position=position
        )
    return Measurements.checked(path_gain_db=np.atleast_2d(array), position=position)


def chunk_rows(site: Site) -> int:
    """How many of the site's measurements make a chunk."""
    row_bytes = 8 * len(site.stations) * (site.taps or 1)
    return min(max(CHUNK_BYTES // row_bytes, 1), MAX_CHUNK_ROWS)


def _some(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:6]) + (", ..." if len(names) > 6 else "")


def _require_shape(name: str, array: Array | None, shape: tuple[int, ...]) -> None:
    if array is not None and array.shape != shape:
        raise InvalidInput(f"{name} has shape {array.shape}, expected {shape}")


def _refuse(bad: Array, first_row: int, cause: str) -> None:
    """Raise for the first true entry of a (sample,) or (sample, station) mask."""
    if bad.any():
        sample, *station = np.argwhere(bad)[0]
        link = f", station {station[0]}" if station else ""
        raise InvalidInput(f"sample {first_row + sample}{link}: {cause}")


def _bounded(
    name: str, values: ArrayLike | None, limit: float, first_row: int, dtype: type
) -> Array | None:
    if values is None:
        return None
    array = np.atleast_1d(values)
    if array.dtype.kind not in "fiu":
        raise InvalidInput(f"{name} must hold real numbers, not {array.dtype}")
    array = array.astype(np.float64, copy=False)
    _refuse(np.abs(array) > limit, first_row, f"{name} is infinite or beyond ±{limit:g}")
    return np.ascontiguousarray(array, dtype)


def _checked_cir(cir: Array, first_row: int) -> Array:
    if cir.ndim != 3 or cir.dtype.kind != "c" or 0 in cir.shape[1:]:
        raise InvalidInput(
            f"cir must be complex, sample x station x tap; got {cir.dtype} of shape {cir.shape}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        cir = np.ascontiguousarray(cir, np.complex64)
        parts = cir.view(np.float32)
        # One fast pass clears ordinary input; NaN fails the comparison too.
        if np.vdot(parts, parts) <= MAX_AMPLITUDE**2:
            return cir
    too_large: Any = np.any(np.abs(parts) > MAX_AMPLITUDE, axis=-1)
    _refuse(too_large, first_row, f"a tap is infinite or beyond ±{MAX_AMPLITUDE:g}")
    missing = np.isnan(cir)
    absent: Any = missing.all(-1)
    _refuse(
        missing.any(-1) & ~absent,
        first_row,
        "some taps are NaN; an absent link is NaN or zero in every tap",
    )
    return np.where(absent[..., None], np.complex64(0), cir)


def _checked_delays(delays: Array, cir: Array | None, first_row: int) -> Array | None:
    if cir is None:
        return None
    heard = cir.any(-1)
    _refuse(np.isnan(delays) & heard, first_row, "the link has taps, but its delay is NaN")
    return np.where(heard, delays, np.float32(0))


def _checked_position(values: ArrayLike | None, rows: int, first_row: int) -> Array:
    if values is None:
        return np.full((rows, 2), np.nan)
    position = np.asarray(values)
    _require_shape("position", position, (rows, 2))
    x, y = (_bounded("position", axis, MAX_COORDINATE_M, first_row, float) for axis in position.T)
    position = np.column_stack([np.asarray(x), np.asarray(y)])
    _refuse(np.isnan(position).sum(1) == 1, first_row, "the position has only one of x and y")
    return position


def _checked_column(name: str, values: ArrayLike | None, rows: int, first_row: int) -> Array:
    unknown = _UNKNOWN[name]
    if values is None:
        return _BLANK[name].repeat(rows)
    column = np.full(rows, values) if np.ndim(values) == 0 else np.asarray(values)
    _require_shape(name, column, (rows,))
    if isinstance(unknown, str):
        column = column.astype(str)
        bad = [len(text) > MAX_NAME_LENGTH or not text.isprintable() for text in column.tolist()]
        cause = f"{name} must be at most {MAX_NAME_LENGTH} printable characters"
        _refuse(np.array(bad), first_row, cause)
        return column
    if isinstance(unknown, bool):
        return column.astype(bool)
    number = np.asarray(_bounded(name, column, MAX_TIMESTAMP_S, first_row, np.float64))
    if name in ("label_accuracy_m", "label_round"):
        _refuse(number < 0, first_row, f"{name} is negative")
    return number if isinstance(unknown, float) else np.nan_to_num(number).astype(np.int64)
