"""Tables with a row for each link or tap, such as packet logs and Fraunhofer's HDF5 files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sigchart.arrays import Array
from sigchart.errors import InvalidInput, TooLarge
from sigchart.findings import Unclear, remedy
from sigchart.formats.arrays.variables import Spool, Variable
from sigchart.formats.checks.columns import looks_like_power
from sigchart.formats.checks.lengths import METRES, check_extent, named_unit
from sigchart.formats.checks.markers import without_markers
from sigchart.formats.options import listed
from sigchart.formats.refusals import printable, some
from sigchart.formats.roles.names import Contents, divisor_name, names_option, value_name
from sigchart.formats.roles.rows import (
    find_row_names,
    read_table,
    row_columns,
    side_by_side,
    vector,
)
from sigchart.formats.source import Source, markers_option
from sigchart.formats.tables.joining import join_by_position, join_by_time, kept_rows, unjoined
from sigchart.formats.tables.link_columns import tap_columns
from sigchart.formats.tables.snapshots import Snapshots, encoded, natural
from sigchart.formats.tables.table import Block, Table
from sigchart.links import DELAY, RANGE, SCALAR_VALUES
from sigchart.site import MAX_STATIONS, MAX_TAPS
from sigchart.values import link_name

# Rows may come in any order, so their keys are sorted in memory, at about 90 bytes a row.
MAX_ROWS = 50_000_000
_IDS = ("station", "antenna", "snapshot")
_STATION_AXES = ("station_x", "station_y", "station_z")


def long_source(table: Table, declared: dict[str, Any]) -> Source:
    """Join the rows of each snapshot into a measurement."""
    contents, options = table.contents, table.contents.options
    station = contents.find("station", "station_from")
    found = {
        "station": station
        or contents.find("station", "station_from", names_option(contents.likely("station"))),
        "antenna": contents.find("antenna", "antenna_from"),
        "tap": contents.find("tap"),
    }
    if options.snapshot_from or not options.window_s:
        found["snapshot"] = contents.find("snapshot", "snapshot_from")
    if contents.usual("station_x") and contents.usual("station_y"):
        found |= {role: contents.find(role) for role in _STATION_AXES}
    names = {role: name for role, name in found.items() if name} | find_row_names(contents)
    if not names.keys() & {"snapshot", "time", "position", "x", "latitude"}:
        raise unjoined(contents, "nothing says which rows belong together")
    rows, spools = read_table(table, names, _value_blocks(contents))
    if rows > MAX_ROWS:
        raise TooLarge(f"a long table may have {MAX_ROWS:,} rows, and this has {rows:,}; split it")
    keys = {role: vector(contents, name, rows) for role, name in names.items() if role in found}
    per_row = row_columns(contents, names, rows, table.place)

    codes = {role: _named(table, keys[role], names[role], role) for role in _IDS if role in keys}
    link, links = _links(codes)
    device, devices = np.zeros(rows, np.int32), [""]
    if "device" in per_row:
        device, devices = encoded(per_row.pop("device"), "device")
    if "snapshot" in codes:
        snapshots = Snapshots.by_id(*codes["snapshot"], device)
        if len(snapshots) == rows > len(links) > 1 and not options.snapshot_from:
            raise contents.unclear(
                f"no two rows share their {printable(names['snapshot'])}",
                contents.ignoring([names["snapshot"]], "their times or positions join them"),
                remedy("another column numbers the snapshots", snapshot_from=None),
            )
    elif "time" in names:
        snapshots = join_by_time(table, names["time"], per_row["timestamp"].load(), device, link)
    else:
        snapshots = join_by_position(table, per_row, device, link)
    slot, slots = _slots(link, len(links), keys.get("tap"))
    values = _link_values(contents, spools)
    kept = kept_rows(
        table, snapshots, slot, slots, links, values, spools.get("cir"), "snapshot" in keys
    )

    columns = {"device": Variable.of(np.array(devices)[snapshots.first(device)])}
    for key, column in per_row.items():
        numbers = column.load()
        if key in ("position", "degrees") and names.keys() & {"snapshot", "time"}:
            _refuse_station_positions(numbers, link, snapshots)
        if key == "floor":
            columns[key] = Variable.of(_floors(numbers, snapshots))
            continue
        averaged = key in ("position", "degrees", "height", "timestamp")
        columns[key] = Variable.of((snapshots.mean if averaged else snapshots.first)(numbers))
    if "cir" in spools:
        columns["cir"] = _gathered(spools["cir"], snapshots, kept, slot, slots)
        # An array's phases say something even with one tap.
        if len(columns["cir"].shape) == 2 and ("antenna" in keys or options.station_array):
            columns["cir"] = columns["cir"].mapped(lambda taps: taps[..., None])
        if len(columns["cir"].shape) not in (3, 4):
            raise contents.unclear("each row needs a link's taps, or a `tap` column's number")
    for key, numbers in values.items():
        columns[key] = _averaged(numbers, snapshots, kept, link, len(links), key == RANGE.name)
    declared = declared | {"station_names": tuple(links)}
    if "station_x" in keys:
        axes = {names[role]: keys[role] for role in _STATION_AXES if role in keys}
        declared["station_positions"] = _station_positions(contents, axes, link, links)
    packets = {
        key: Variable.of(numbers if kept.all() else numbers[kept])
        for key, numbers in values.items()
    }
    return Source("a row per link", columns, contents, declared, packets)


def _value_blocks(contents: Contents[Any]) -> dict[str, Block]:
    blocks = {}
    stations, taps = tap_columns(contents)
    for value in SCALAR_VALUES:
        if (taps or not value.qualifies) and (name := value_name(contents, value)):
            blocks[value.name] = Block([name], "number")
    if stations or not (taps or blocks):
        powers = [name for name in contents.unused() if looks_like_power(contents.numbers(name))]
        raise contents.unclear(
            "no column has a usual name such as rssi, range or cir_0",
            remedy("the values are powers", gains_from=names_option(powers[:1]) or None),
            remedy("they are ranges", range_from=None),
            remedy("they are CIRs", cir_from=None),
        )
    if taps:
        blocks["cir"] = taps
        if divisor := divisor_name(contents):
            blocks["divisor"] = Block([divisor], "number")
        if DELAY.name not in blocks and contents.usual("td") and contents.usual("td_offset"):
            pair = [str(contents.find(role)) for role in ("td", "td_offset")]
            blocks[DELAY.name] = Block(pair, "number", _window_start_ns)
    return blocks


def _link_values(contents: Contents[Any], spools: dict[str, Spool]) -> dict[str, Array]:
    """(row,) each value other than taps, with NaN for the declared markers."""
    values = {key: spool.variable().load() for key, spool in spools.items() if key != "cir"}
    for key, numbers in values.items():
        if numbers.ndim != 1:
            raise contents.unclear(f"{key} needs one number per row")
        values[key] = without_markers(numbers, markers_option(key, contents.options, spools)[1])
    return values


def _named(table: Table, column: Variable, name: str, role: str) -> tuple[Array, list[str]]:
    codes, names = encoded(column, role)
    if "" in names:
        where = ",".join([*listed(table.contents.options.where), f"{name}=?*"])
        raise Unclear(
            f"{table.place(int(np.argmax(codes == names.index(''))))} has no {role}",
            *[remedy("such rows are to be left out", where=where)] * (name in table.contents.head),
        )
    return codes, names


def _window_start_ns(arrival_s: Array, offset_s: Array) -> Array:
    if arrival_s.shape != offset_s.shape:
        raise InvalidInput("TD and TD_OFFSET differ in shape")
    with np.errstate(invalid="ignore", over="ignore"):
        return (arrival_s.astype(np.float64) - offset_s) * 1e9


def _links(codes: dict[str, tuple[Array, list[str]]]) -> tuple[Array, list[str]]:
    """(row,) each row's link, and the links' names in natural order."""
    link, names = codes["station"]
    if "antenna" in codes:
        antenna, antennas = codes["antenna"]
        pairs, link = np.unique(link * np.int64(len(antennas)) + antenna, return_inverse=True)
        parts = (divmod(pair, len(antennas)) for pair in pairs.tolist())
        names = [link_name(names[station], antennas[each]) for station, each in parts]
    if len(names) > MAX_STATIONS:
        raise InvalidInput(
            f"the table names {len(names):,} links; a site has {MAX_STATIONS} at most"
        )
    order = sorted(range(len(names)), key=lambda code: natural(names[code]))
    return np.argsort(order).astype(np.int32)[link], [names[code] for code in order]


def _slots(link: Array, links: int, tap: Variable | None) -> tuple[Array, tuple[int, ...]]:
    """(row,) where in a snapshot each row goes, and the shape of those places."""
    if tap is None:
        return link, (links,)
    index = tap.load()
    if not (np.isin(index, np.arange(MAX_TAPS + 1))).all():
        raise InvalidInput(f"tap numbers must be whole, from 0 to {MAX_TAPS}")
    index = (index - min(index.min(), 1)).astype(np.int32)
    taps = int(index.max()) + 1
    return link * taps + index, (links, taps)


def _station_positions(
    contents: Contents[Any], axes: dict[str, Variable], link: Array, links: list[str]
) -> Array:
    """(link, 2 or 3) metres, from the position that each row gives its station."""
    options, of_row = contents.options, side_by_side(*(each.load() for each in axes.values()))
    of_link = Snapshots.by_key(link).mean(of_row)
    unit = named_unit(list(axes)[:2]) or options.stations_unit or options.position_unit
    scale = np.array([METRES[named_unit([name]) or unit or "m"] for name in axes])
    if not unit:
        check_extent(of_link[:, :2], "stations_unit", contents.warnings)
    if (moved := np.flatnonzero((np.abs(of_row - of_link[link]) * scale > 0.5).any(1))).size:
        raise Unclear(
            f"station {some([links[link[moved[0]]]])} moves, but stations must stay in place",
            contents.ignoring(axes, "they are not the stations' positions"),
        )
    return of_link * scale


def _refuse_station_positions(position: Array, link: Array, snapshots: Snapshots) -> None:
    """A packet log may give the receiver's position in each row, which is no label."""
    of_link = np.empty((link.max() + 1, 2))
    of_link[link] = position
    if len(snapshots) > 1 and (of_link[link] == position).all() and (of_link != of_link[0]).any():
        raise Unclear(
            "the positions are the stations', not the device's", remedy(position_from="none")
        )


def _floors(floor: Array, snapshots: Snapshots) -> Array:
    """A window may span a change of floor now and then, but not most of the time."""
    ordered, starts = floor[snapshots.order], snapshots.starts[:-1]
    highest = np.fmax.reduceat(ordered, starts)
    if np.mean(np.fmin.reduceat(ordered, starts) < highest) > 0.5:
        raise Unclear("the floors are the stations', not the device's", remedy(floor_from="none"))
    return highest


def _groups(snapshots: Snapshots, kept: Array, step: int) -> Iterator[tuple[int, Array, Array]]:
    """For `step` snapshots at a time: their number, their rows, and each row's snapshot."""
    for at in range(0, len(snapshots), step):
        stop = min(at + step, len(snapshots))
        rows = snapshots.order[snapshots.starts[at] : snapshots.starts[stop]]
        rows = rows[kept[rows]]
        yield stop - at, rows, snapshots.of_row[rows] - at


def _gathered(
    spool: Spool, snapshots: Snapshots, kept: Array, slot: Array, slots: tuple[int, ...]
) -> Variable:
    stored = spool.variable()
    dtype, row_shape = np.result_type(stored.dtype, np.float32), stored.shape[1:]

    def slabs(_: int, step: int) -> Iterator[Array]:
        for count, rows, snapshot in _groups(snapshots, kept, step):
            slab = np.full((count, int(np.prod(slots)), *row_shape), np.nan, dtype)
            slab[snapshot, slot[rows]] = spool.take(rows)
            yield slab.reshape(count, *slots, *row_shape)

    return Variable((len(snapshots), *slots, *row_shape), dtype, slabs)


def _averaged(
    column: Array, snapshots: Snapshots, kept: Array, link: Array, links: int, median: bool
) -> Variable:
    """(snapshot, link). The median keeps one wild range from spoiling the others."""

    def slabs(_: int, step: int) -> Iterator[Array]:
        for count, rows, snapshot in _groups(snapshots, kept, step):
            known = ~np.isnan(column[rows])
            values, cell = (
                column[rows][known].astype(np.float64),
                (snapshot * links + link[rows])[known],
            )
            reports = np.bincount(cell, minlength=count * links)
            if median:
                ordered, first = (
                    np.r_[values[np.lexsort((values, cell))], np.nan],
                    reports.cumsum() - reports,
                )
                middle = (ordered[first + (reports - 1) // 2] + ordered[first + reports // 2]) / 2
                yield np.where(reports, middle, np.nan).reshape(count, links)
            else:
                total = np.bincount(cell, values, count * links)
                yield (total / np.where(reports, reports, np.nan)).reshape(count, links)

    return Variable((len(snapshots), links), np.dtype(np.float64), slabs)
