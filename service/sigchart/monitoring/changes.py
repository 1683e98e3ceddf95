"""From the misfits of recent snapshots to what has changed at a site, and when.

A place counts once, however long a device stays there. The thresholds lie between what changed and
unchanged sites reach in `benchmarks/changes.py` and in the ray-traced warehouses.
"""

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from sigchart.arrays import Array
from sigchart.changes import Change, ChangeKind
from sigchart.inference.model import Model
from sigchart.monitoring.drift import Offsets, median
from sigchart.monitoring.excess import Excess, mean
from sigchart.monitoring.misfits import Misfits
from sigchart.monitoring.present import can_delay
from sigchart.monitoring.radios import radio_excess, radio_offset, radios_of, without_dead
from sigchart.monitoring.unsurveyed import from_unsurveyed_floor
from sigchart.radio_map.stored import RadioMaps
from sigchart.site import Site

# In standard errors. A region's is that of single rows, which overstates a place's.
SIGNIFICANCE, REGION_SIGNIFICANCE = 6.0, 4.0
# Distinct places that it takes to judge a station, and to make a region.
STATION_PLACES, REGION_PLACES = 8, 3
STATION_EXCESS = 0.18  # the least, over that of the other stations
# The least step, in the map's standard deviations; and each kind's map, and its least size.
STEP_DEVIATIONS = 0.7
STEPS: dict[ChangeKind, tuple[str, float]] = {
    "gain_step": ("gain", 1.5),
    "delay_step": ("arrival", 3.0),
    "range_step": ("range", 0.3),
}
# This fingerprint is read at the link's own delays, so a delay step spoils it.
TIMED = "profile"
# Some of a changed station's residual lands on the others. They wait, unless they score this share.
RIVAL_SHARE = 0.6
# The least excess at a region's core, by itself and in standard deviations of a row's. Its edge
# has this share of that.
CORE_EXCESS, CORE_DEVIATIONS, EDGE_SHARE = 0.15, 1.5, 0.6
SPOILT_EXCESS = 0.3  # of most stations at a place; one changed station gives the others less
PLACE_ROWS = 6  # about one pass: more rows say little more of a place


def find_changes(model: Model, usual: Misfits, recent: Misfits) -> list[Change]:
    """What `recent` snapshots show that `usual` ones did not. Both are against the `model`."""
    maps = model.radio_maps
    return changes_in(Excess.of(usual, recent, list(maps.maps)), maps, model.card.site)


def station_fit(model: Model, usual: Misfits, recent: Misfits, change: Change) -> Change:
    """A changed station's record, with its `size` if it lacked one, or with when it was put back.

    The `recent` snapshots were located without it, and hold its links all the same.
    """
    excess = Excess.of(usual, recent[recent.timestamp >= change.since], list(model.radio_maps.maps))
    station, shown = model.station_names.index(str(change.station)), np.log(change.size or 1)
    radio = next((each for each in radios_of(excess, model.card.site) if each[station]), None)
    for window in excess.windows(STATION_PLACES):
        if radio is None:
            offsets = Offsets.of(window.by_link, window.place)
            size, error = offsets.size[station], offsets.standard_error[station]
        else:
            size, error, _ = radio_offset(window, radio)
        if shown < STATION_EXCESS and size > max(STATION_EXCESS, SIGNIFICANCE * error):
            return change.model_copy(update={"size": _ratio(size)})
        fallen = shown - size > max(SIGNIFICANCE * error, shown * 2 / 3, STATION_EXCESS)
        if fallen and size < STATION_EXCESS * 2 / 3 < shown:
            own = excess.by_link[:, station] - median(excess.by_link, axis=1)
            own = own if radio is None else np.fmax(*radio_excess(excess, radio))
            # A late date costs a few links, and an early one keeps wrong ones.
            first = excess.onset(shown - own, len(window), beyond=0.65)
            return change.model_copy(update={"until": float(excess.rows.timestamp[first])})
    return change


def changes_in(excess: Excess, maps: RadioMaps, site: Site) -> list[Change]:
    """Stations that have changed, or else regions: a changed station misleads every fix."""
    excess = without_dead(excess, site)
    stations = _stations(excess, site)
    if stations := _radios(excess, site, stations) or stations:
        return stations
    return [x for x in regions_in(excess) if not from_unsurveyed_floor(x, excess, maps, site)]


def step_sizes(excess: Excess, kind: ChangeKind, site: Site) -> Array:
    """(station,) in dB, ns or m; 0 where the rows cannot tell."""
    if not len(excess) or kind not in _least_steps(excess, site):
        return np.zeros(len(site.station_names))
    return np.nan_to_num(Offsets.of(excess.misses(STEPS[kind][0]), excess.place).size)


def regions_in(excess: Excess) -> list[Change]:
    """Where the residuals of all stations together have grown."""
    found = [(_areas(window), len(window)) for window in excess.windows(REGION_PLACES)]
    areas, last = max(found, key=lambda each: shapely.area(each[0]).sum(), default=([], 0))
    if not areas:
        return []

    def since_change(area: shapely.Geometry) -> Excess:
        inside = shapely.intersects_xy(area, excess.rows.position)
        return excess[excess.onset(np.where(inside, excess.by_row, np.nan), last) :]

    changes = []
    for area in _areas(since_change(shapely.union_all(areas))) or areas:
        later = since_change(area)
        if len(own := later[shapely.intersects_xy(area, later.rows.position)]):
            corners = (shapely.get_coordinates(area)[:-1] - own.rows.shift_m[0]).round(2).tolist()
            since, size = later.rows.timestamp[0], _ratio(np.median(own.by_row))
            where = {"region": corners, "floor": int(own.rows.floor[0])}
            changes.append(Change(kind="region", since=since, size=size, **where))
    return changes


def _least_steps(excess: Excess, site: Site) -> dict[ChangeKind, float]:
    """Of the kinds that the site can show."""
    deviations = dict(zip(excess.maps, np.median(excess.rows.deviation, axis=(0, 1)), strict=True))
    return {
        kind: max(least, STEP_DEVIATIONS * deviations[name])
        for kind, (name, least) in STEPS.items()
        if name in deviations and (kind != "delay_step" or can_delay(site))
    }


def _series(excess: Excess, site: Site) -> list[Array]:
    """(row, station) the excess and each kind of step, in units of the least that counts."""
    steps = (excess.misses(STEPS[kind][0]) / x for kind, x in _least_steps(excess, site).items())
    return [excess.by_link / STATION_EXCESS, *steps]


def _scores(window: Excess, site: Site) -> Array:
    """(series, station) offsets from the other stations in standard errors; 0 if too small."""
    offsets = [Offsets.of(values, window.place) for values in _series(window, site)]
    size = np.nan_to_num([each.size for each in offsets])
    size[0], size[1:] = np.maximum(size[0], 0), abs(size[1:])
    score = size / np.fmax([each.standard_error for each in offsets], 1e-9)
    # In a changed region every station has an excess, and some have offsets too.
    common = median(mean(window.by_link, axis=0), axis=0) / STATION_EXCESS
    least = 1 + (common > np.maximum(size[0], 0.5))
    return np.where((size >= least) & (score >= _least_score(window)), score, 0)


def _least_score(window: Excess) -> float:
    """Errors from a few places, such as those of parked devices, have heavy tails."""
    return SIGNIFICANCE * (1 + (2 * STATION_PLACES / len(np.unique(window.place))) ** 2)


def _radios(excess: Excess, site: Site, steps: list[Change]) -> list[Change]:
    """Every link of each radio whose beams have changed, unless `steps` of some explain that."""
    found, stepped = [], np.isin(site.station_names, [str(each.station) for each in steps])
    for radio in radios_of(excess, site):
        if 0 < stepped[radio].mean() < 1:
            continue
        for window in excess.windows(STATION_PLACES):
            size, error, sign = radio_offset(window, radio)
            # A rearrangement cannot fake the second sign, so half of the usual score will do.
            if size > STATION_EXCESS and size > _least_score(window) / (1 + sign) * error:
                first = excess.onset(radio_excess(excess, radio)[sign], len(window))
                shown = {"since": excess.rows.timestamp[first], "size": _ratio(size)}
                names = np.array(site.station_names)[radio].tolist()
                found += [Change(kind="station", station=name, **shown) for name in names]
                break
    return found


def _stations(excess: Excess, site: Site) -> list[Change]:
    # Where most stations misfit, the floor has changed, and that says nothing of any one of them.
    common = np.bincount(excess.place, median(excess.by_link, axis=1)) / np.maximum(
        np.bincount(excess.place), 1
    )
    excess = excess[common[excess.place] < max(SPOILT_EXCESS, 2 * excess.noise)]
    windows = list(excess.windows(STATION_PLACES))
    if not windows:
        return []
    scores, found = np.array([_scores(window, site) for window in windows]), []
    best = np.array([scores.max(axis=(0, 1)), scores[:, 0].max(axis=0)])
    foremost = (best > RIVAL_SHARE * best.max(axis=1, keepdims=True)).any(axis=0)
    for station in np.flatnonzero(foremost).tolist():
        first = min(
            excess.onset(values[:, station] - median(values, axis=1), len(windows[own.argmax()]))
            for values, own in zip(_series(excess, site), scores[..., station].T, strict=True)
            if own.any()
        )
        found += _diagnosed(excess[first:], station, site)
    antennas = [name for x in radios_of(excess, site) for name in np.array(site.station_names)[x]]
    return [each for each in found if each.kind in STEPS or each.station not in antennas]


def _diagnosed(later: Excess, station: int, site: Site) -> list[Change]:
    """Steps, if they explain most of the station's excess. All the `later` rows show the change."""
    name, since, left, steps = site.station_names[station], later.rows.timestamp[0], later, []
    for kind, least in _least_steps(later, site).items():
        offsets = Offsets.of(later.misses(STEPS[kind][0]), later.place)
        size, error = offsets.size[station], offsets.standard_error[station]
        if abs(size) > max(least, SIGNIFICANCE * error) / 2:
            steps.append(Change(kind=kind, station=name, since=since, size=round(size, 2)))
            left = left.less(STEPS[kind][0], size * (np.array(site.station_names) == name))
            if kind == "delay_step" and TIMED in later.maps:
                left = left.less(TIMED, np.nan)
    whole, rest = (Offsets.of(each.by_link, each.place).size[station] for each in (later, left))
    if steps and not rest > max(STATION_EXCESS * 2 / 3, whole / 2):
        return steps
    return [Change(kind="station", station=name, since=since, size=_ratio(whole))]


def _areas(window: Excess) -> list[shapely.Polygon]:
    """Where neighbouring places have an excess, by hysteresis thresholding."""
    place_m, excess = window.usual.place_m, window.by_row
    _, first, place, rows = np.unique(window.place, True, True, True)
    # Devices on unsurveyed floor crowd the survey's edge with poor fixes, but spoil no good ones.
    rank = np.minimum(rows // 3, int(np.median(rows)) // 2)
    own = excess[np.lexsort((excess, place))][np.cumsum(rows) - rows + rank]
    centre = (np.floor(window.rows.position[first] / place_m) + 0.5) * place_m
    surveyed = cdist(centre, window.usual.position, "chebyshev").min(axis=1) <= place_m / 2
    touching = cdist(centre, centre) < 1.5 * place_m
    core, areas = max(CORE_EXCESS, CORE_DEVIATIONS * window.noise), []
    # Fixes shun a wholly changed region, and pile up in a few places that stand for all of it.
    worth = np.ones(len(own))
    for each in np.flatnonzero((own > EDGE_SHARE * core) & (rows >= 2 * PLACE_ROWS)):
        worth[each] = window[place == each].distinct_passes(PLACE_ROWS)
    blur = (touching + np.eye(len(own))) * np.minimum(rows, PLACE_ROWS * worth) * surveyed
    level = blur @ own / (blur.sum(axis=1) + PLACE_ROWS)
    raised = level > EDGE_SHARE * core
    part = connected_components(touching & raised & raised[:, None], directed=False)[1]
    for members in part == np.unique(part[level > core])[:, None]:
        proof = members & surveyed
        least = REGION_SIGNIFICANCE * window.noise * np.sqrt(worth[proof].sum())
        if (
            own[proof] @ worth[proof] > least
            and window[proof[place]].distinct_places() >= REGION_PLACES
        ):
            # Squares that only meet at a corner must overlap to make one polygon.
            squares = shapely.box(
                *(centre[members] - 0.6 * place_m).T, *(centre[members] + 0.6 * place_m).T
            )
            areas.append(
                shapely.polygons(
                    shapely.get_exterior_ring(shapely.union_all(squares).simplify(place_m / 20))
                )
            )
    return areas


def _ratio(excess: Array | float) -> float:
    return round(float(np.exp(np.nan_to_num(excess))), 2)
