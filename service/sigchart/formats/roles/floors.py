"""A file's floors: the numbers that it gives, or else the storeys that its heights show."""

import numpy as np

from sigchart.arrays import Array
from sigchart.findings import Unclear, remedy
from sigchart.formats.arrays.variables import Variable
from sigchart.measurements import checked_floor
from sigchart.site import Floor, Site

# Rooms are at least about this high, and nobody holds a device higher.
_STOREY_M, _HELD_M = 2.4, 2.0
# Empty heights that part two storeys, and how far below its floor a noisy height may lie.
_GAP_M, _BELOW_M = 1.2, 0.5
# A storey with fewer labels than both of these is more likely a glitch in the heights.
_FEW_LABELS, _FEW_SHARE = 5, 0.01


def with_floors(columns: dict[str, Variable], described: Site, known: Site | None) -> Site:
    """The site with the labels' floors. A `height` among `columns` is replaced by `floor`."""
    height = columns.pop("height", None)
    if "position" not in columns or not (height or "floor" in columns):
        return described.with_floors(())
    position = columns["position"].load()
    labelled = ~np.isnan(position[:, 0])
    height_m = height.load().astype(float) if height else np.full(len(position), np.nan)
    height_m[~(labelled & np.isfinite(height_m))] = np.nan
    if "floor" in columns:
        floor = checked_floor(columns["floor"].load(), position)
    elif (storey := _storeys(height_m, known)) is not None:
        floor, columns["floor"] = checked_floor(storey, position), Variable.of(storey)
    else:
        return described.with_floors(())
    site = described.with_floors(np.unique(floor[labelled]).tolist())
    measured = labelled.any() and not np.isnan(height_m[labelled]).any()
    if described.floors or not (site.floors and measured):
        return site
    usual_m = {n: np.median(height_m[labelled & (floor == n)]) for n in np.unique(floor[labelled])}
    lowest_m, *others_m = usual_m.values()
    if not others_m or np.ptp([lowest_m, *others_m]) < _GAP_M:
        return site  # Each height is above its own floor.
    held_m = lowest_m if 0 <= lowest_m <= _HELD_M else site.device_height_m
    heights = {number: round(float(each - held_m), 2) for number, each in usual_m.items()}
    floors = (Floor(**dict(each) | {"height_m": heights.get(each.number)}) for each in site.floors)
    return site.model_copy(update={"floors": tuple(floors)})


def _storeys(height_m: Array, site: Site | None) -> Array | None:
    """(sample,) floor numbers, NaN without a height. None if the heights do not tell any."""
    known_m = np.sort(height_m[~np.isnan(height_m)])
    if not len(known_m):
        return None
    if site and len(site.floors) > 1:
        if any(floor.height_m is None for floor in site.floors):
            return None
        floors = sorted(site.floors, key=lambda floor: floor.height_m or 0)
        numbers = np.array([floor.number for floor in floors])
        starts_m = np.array([floor.height_m for floor in floors]) - _BELOW_M
    elif np.ptp(known_m) < _STOREY_M:
        return None
    else:
        storeys = np.split(known_m, 1 + np.flatnonzero(np.diff(known_m) >= _GAP_M))
        few = min(_FEW_LABELS, _FEW_SHARE * len(known_m))
        close = np.diff([np.median(each) for each in storeys]) < _STOREY_M
        if close.any() or any(np.ptp(each) >= _STOREY_M or len(each) < few for each in storeys):
            raise Unclear(
                f"the labels' heights span {known_m[0]:g} to {known_m[-1]:g} m, but do not fall "
                "into storeys",
                remedy("they are on one floor", floor_from="none"),
                remedy("a column numbers the floors", floor_from=None),
            )
        numbers, starts_m = np.arange(len(storeys)), np.array([each[0] for each in storeys])
    index = np.searchsorted(starts_m[1:], height_m, "right")
    return np.where(np.isnan(height_m), np.nan, numbers[index])
