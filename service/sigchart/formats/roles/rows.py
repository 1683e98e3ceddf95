"""What goes with each row of any file: its position, time, device and label."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.findings import Unclear, remedy
from sigchart.formats.arrays.variables import Spool, Variable
from sigchart.formats.checks.columns import require_no_positions
from sigchart.formats.checks.lengths import METRES, check_extent, named_unit, require_one_area
from sigchart.formats.options import listed
from sigchart.formats.refusals import printable, some
from sigchart.formats.roles.declarations import texts
from sigchart.formats.roles.geodetic import looks_like_degrees
from sigchart.formats.roles.names import LABEL_COLUMNS, OTHER_AXES, Contents, names_option
from sigchart.formats.roles.times import in_seconds
from sigchart.formats.tables.cells import Kind, is_time_of_day
from sigchart.formats.tables.table import Block, Table
from sigchart.values import to_cir

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(
        ("device", "label_source", "name", "array", "station", "antenna", "snapshot"), "name"
    ),
    "time": "time",
    "date": "time",
    "label_time": "time",
    "label_chosen": "flag",
}


def find_position(contents: Contents[Any]) -> dict[str, str]:
    """Take the names of `position`, or of `x` and `y`, or of `latitude` and `longitude`."""
    options = contents.options
    if options.position_from == "none":
        return {}
    given = listed(options.position_from)
    degrees = {"latitude": options.latitude_from, "longitude": options.longitude_from}
    ways: list[dict[str, str | None]] = [{"x": None, "y": None}, {"position": None}, degrees]
    if len(given) > 2 or (given and any(degrees.values())):
        raise InvalidInput("a position is one column, x and y, or else latitude and longitude")
    if given:
        ways = [dict(zip(("x", "y") if given[1:] else ("position",), given, strict=True))]
    elif any(degrees.values()):
        ways = [degrees]
    elif contents.items.get("position") is not None:
        # An array, under the dataset format's own key. A table's column may be a point's name.
        ways = [{"position": "position"}]
    option = {"latitude": "latitude_from", "longitude": "longitude_from"}
    for way in ways:
        names = {
            role: contents.find(role, option.get(role, "position_from"), name)
            for role, name in way.items()
        }
        found = {role: name for role, name in names.items() if name is not None}
        if len(found) == len(way):
            return found
        if found:
            (missing,) = way.keys() - found.keys()
            raise contents.unclear(
                f"{some(found.values())} has no {missing} to go with it",
                remedy(**{option.get(missing, "position_from"): None}),
                contents.ignoring(found.values(), "it is not a position"),
            )
    require_no_positions(contents)
    return {}


def find_row_names(contents: Contents[Any]) -> dict[str, str]:
    """Take the names of whatever goes with each row, by role."""
    names = {
        "time": contents.find("time", "time_from"),
        "device": contents.find("device", "device_from"),
        **{key: contents.find(key) for key in LABEL_COLUMNS},
    }
    if any(map(is_time_of_day, contents.head.get(names["time"] or "", ()))):
        names["date"] = contents.find("date")
    position = find_position(contents)
    if position and contents.options.floor_from != "none":
        names["floor"] = find_floor(contents)
        names["height"] = contents.find("z") if len(contents.usual("z")) == 1 else None
    return position | {role: name for role, name in names.items() if name}


def find_floor(contents: Contents[Any]) -> str | None:
    return None if contents.options.floor_from == "none" else contents.find("floor", "floor_from")


def read_table(
    table: Table, names: Mapping[str, str], blocks: Mapping[str, Block]
) -> tuple[int, dict[str, Spool]]:
    """Parse named columns into the table's contents, and blocks into spools. Count the rows."""
    single = {role: Block([name], _KINDS.get(role, "number")) for role, name in names.items()}
    spools = table.spool(single | dict(blocks))
    table.contents.items |= {name: spools[role].variable() for role, name in names.items()}
    return next(iter(spools.values())).variable().shape[0], {key: spools[key] for key in blocks}


def row_columns(
    contents: Contents[Variable],
    names: Mapping[str, str],
    rows: int,
    place: Callable[[int], str] = lambda row: f"sample {row}",
) -> dict[str, Variable]:
    """The named variables as the columns of a `Source` with `rows` rows."""
    columns = {}
    for role in ("time", "device", "floor", "height", *LABEL_COLUMNS):
        if role in names:
            column, kind = vector(contents, names[role], rows), _KINDS.get(role)
            if kind == "time":
                column = in_seconds(column, names[role], contents)
                if role == "time" and "date" in names:
                    day = in_seconds(vector(contents, names["date"], rows), names["date"], contents)
                    column = column.mapped(lambda clock, day: day + clock % 86_400, day)
            elif kind == "name":
                column = column.mapped(texts)
            elif column.dtype.kind not in "fiub":
                raise InvalidInput(f"{role} must hold numbers, not {column.dtype}")
            columns["timestamp" if role == "time" else role] = column
    roles = [role for role in ("position", "x", "y", "latitude", "longitude") if role in names]
    if not roles:
        return columns
    options, labels = contents.options, [names[role] for role in roles]
    if "position" in names:
        points = side_by_side(*_points(contents, names["position"], rows).load().T)
    else:
        points = side_by_side(*(vector(contents, name, rows).load() for name in labels))
    points = points.astype(np.float64, copy=False)
    if points.shape[1] == 3 and options.floor_from != "none":
        columns.setdefault("height", Variable.of(points[:, 2]))
    points = points[:, :2]
    if options.unlabelled:
        points[(points == [float(each) for each in listed(options.unlabelled)]).all(1)] = np.nan
    if (half := np.flatnonzero(np.isnan(points[:, 0]) != np.isnan(points[:, 1]))).size:
        pair = "latitude and longitude" if "latitude" in names else "x and y"
        raise InvalidInput(f"{place(half[0])} has only one of {pair}")
    unit = options.position_unit or named_unit(labels)
    if "height" in columns:
        scale = METRES[named_unit([names.get("height", "")]) or unit or "m"]
        columns["height"] = columns["height"].mapped(lambda height: height * scale)
    if "latitude" in names:
        if (np.abs(points) > (90, 180)).any(1).sum() > np.isfinite(points[:, 0]).sum() / 2:
            latitude, longitude = labels
            swapped = remedy(
                "the two are swapped", latitude_from=longitude, longitude_from=latitude
            )
            metres = remedy("they are a map's metres", position_from=names_option(labels[::-1]))
            fits = not (np.abs(points) > (180, 90)).any()
            raise Unclear(f"{some(labels)} are not on the globe", swapped if fits else metres)
        require_one_area(points, place)
        return columns | {"degrees": Variable.of(points)}
    if "x" in names and not (unit or options.position_from) and looks_like_degrees(points):
        x, y = labels
        raise Unclear(
            f"{printable(x)} and {printable(y)} vary as little as degrees do",
            remedy("x is the longitude", latitude_from=y, longitude_from=x),
            remedy("x is the latitude", latitude_from=x, longitude_from=y),
            remedy("they are metres", position_from=names_option(labels)),
        )
    if not (unit or contents.exported):
        # The dataset format's own key says that it is in metres.
        own = labels == ["position"] and "position" not in contents.head
        check_extent(points, "position_unit", contents.warnings, refuse=not own)
    return columns | {"position": Variable.of(points * METRES[unit or "m"])}


def vector(contents: Contents[Variable], name: str, rows: int) -> Variable:
    """A variable with a value for each row, or one for all, as (row,)."""
    variable = contents.items[name]
    if variable.size == 1:
        return Variable.of(np.broadcast_to(variable.load().ravel(), rows))
    if variable.shape not in ((rows,), (rows, 1), (1, rows)):
        raise _mismatch(contents, name, rows)
    if variable.shape[0] != rows:
        variable = variable.transposed((1, 0))
    return variable.mapped(np.ravel)


def side_by_side(*parts: Array) -> Array:
    """Stack real arrays along a new last axis."""
    for part in parts:
        if part.dtype.kind not in "fiu":
            raise InvalidInput(f"expected real numbers, not {part.dtype}")
    return np.stack(parts, axis=-1)


def as_complex(real: Array, imag: Array) -> Array:
    """Join parts without arithmetic, which would turn an infinite part into NaN."""
    if real.shape != imag.shape:
        raise InvalidInput("the real and imaginary parts differ in shape")
    pairs = side_by_side(real, imag)
    # Single precision would round away what is left of an unsigned 32-bit sample.
    if (pairs > 2**24).any():
        return pairs.astype(np.float64).view(np.complex128)[..., 0]
    return to_cir(pairs, "complex", "taps")


def _points(contents: Contents[Variable], name: str, rows: int) -> Variable:
    variable = contents.items[name]
    if rows == 1 and variable.shape in ((2,), (3,)):
        variable = Variable.of(variable.load()[None])
    if variable.shape not in ((rows, 2), (rows, 3)):
        if variable.shape not in ((2, rows), (3, rows)):
            raise _mismatch(contents, name, rows)
        variable = variable.transposed((1, 0))
    return variable


def _mismatch(contents: Contents[Variable], name: str, rows: int) -> InvalidInput:
    return contents.unclear(
        f"{printable(name)} does not fit {rows} samples",
        OTHER_AXES,
        contents.ignoring([name], "it is not needed"),
    )
