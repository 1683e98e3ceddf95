"""Suggestions for a whole site: the picks are shared out among floors, and then made on each."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sigchart.arrays import Array
from sigchart.errors import Conflict
from sigchart.features.floor_points import NO_POINTS, FloorPoints
from sigchart.inference.model import Model
from sigchart.selection.candidates import (
    GRID_CANDIDATES,
    UNVISITED_WEIGHT,
    candidate_grid,
    floor_shape,
    traffic_weights,
)
from sigchart.selection.strategies import (
    DEFAULT_STRATEGY,
    Suggestions,
    checked_weights,
    eligible,
    require_count,
    suggest,
    trained_points,
)
from sigchart.site import Site

# A site's grid has the points of at most this many floors, which bounds the cost.
_MOST_GRIDS = 4


def site_grid(
    site: Site,
    labelled: FloorPoints,
    floors: ArrayLike | None = None,
    spacing_m: float | None = None,
) -> FloorPoints:
    """A `candidate_grid` on these floors, or else on all, equally dense on each."""
    numbers = np.unique(site.floor_numbers if floors is None else floors).tolist()
    around = {number: _known_around(site, labelled, number) for number in numbers}
    area_m2 = {n: floor_shape(site, each, n).area for n, each in around.items()}
    points = GRID_CANDIDATES * min(len(around), _MOST_GRIDS)
    shared_m, parts = np.sqrt(sum(area_m2.values()) / points), []
    for number, known in around.items():
        # The smallest mezzanine still gets some.
        step_m = min(shared_m, np.sqrt(area_m2[number]) / 4) if len(around) > 1 else None
        grid = candidate_grid(site, labelled=known, spacing_m=spacing_m or step_m, floor=number)
        parts.append(FloorPoints(grid, np.full(len(grid), number)))
    return FloorPoints.joined(parts)


def _known_around(site: Site, labelled: FloorPoints, floor: int) -> Array:
    """(point, 2) metres that show how far a floor reaches: its own labels, or else the site's."""
    try:
        floor_shape(site, own := labelled.of_floor(floor), floor)
    except Conflict:
        stations = site.station_positions_m()[:, :2]
        return np.concatenate([labelled.position, stations[~np.isnan(stations[:, 0])]])
    return own


def site_traffic(candidates: FloorPoints, visited: FloorPoints) -> Array:
    """`traffic_weights` on each floor, scaled by how busy it is for its size."""
    weights = np.empty(len(candidates.floor))
    for floor in np.unique(candidates.floor).tolist():
        here, there = candidates.floor == floor, visited.of_floor(floor)
        busy = len(there) / len(visited.floor) / here.mean()
        weights[here] = max(busy, UNVISITED_WEIGHT) * traffic_weights(
            candidates.position[here], there
        )
    return weights


def suggest_on_floors(
    candidates: FloorPoints,
    count: int,
    *,
    model: Model | None = None,
    labelled: FloorPoints | None = None,
    pending: FloorPoints = NO_POINTS,
    unreachable: FloorPoints = NO_POINTS,
    weights: ArrayLike | None = None,
    strategy: str = DEFAULT_STRATEGY,
    rng: np.random.Generator,
) -> Suggestions:
    """As `suggest`, for points on any floors."""
    require_count(count)
    weights = checked_weights(weights, len(candidates.floor))
    labelled = trained_points(model) if labelled is None else labelled
    floors = np.unique(candidates.floor).tolist()

    def on(floor: int, count: int) -> Suggestions:
        rows = np.flatnonzero(candidates.floor == floor)
        # A model knows nothing of a floor on which it had no label.
        unknown = model is not None and model.locates and floor not in model.plane.floors
        picks = suggest(
            candidates.position[rows],
            count,
            model=None if unknown else model,
            labelled=labelled.of_floor(floor),
            pending=pending.of_floor(floor),
            unreachable=unreachable.of_floor(floor),
            weights=weights[rows],
            strategy="coverage" if unknown and strategy == "round-trip" else strategy,
            floor=floor,
            rng=rng,
        )
        return replace(picks, index=rows[picks.index])

    if len(floors) == 1:
        return on(floors[0], count)
    known, turns = FloorPoints.joined([labelled, pending]), {}
    for floor in floors:
        here = candidates.floor == floor
        taken = pending.of_floor(floor), unreachable.of_floor(floor)
        free = weights[here][eligible(candidates.position[here], weights[here], *taken)]
        turns[floor] = _turns(free, known.of_floor(floor), strategy == "random", rng)[:count]
    of_turn = np.repeat(floors, [len(each) for each in turns.values()])
    order = of_turn[np.argsort(np.concatenate([*turns.values()]), kind="stable")[:count]]
    if not len(order):
        return on(int(candidates.floor[weights.argmax()]), count)
    parts = [on(floor, np.sum(order == floor)) for floor in np.unique(order).tolist()]
    return Suggestions.concatenate(parts)[np.argsort(np.argsort(order, kind="stable"))]


def _turns(weights: Array, known: Array, at_random: bool, rng: np.random.Generator) -> Array:
    """Rising numbers, one for each pick that a floor can have. The site's lowest are taken."""
    if at_random:
        return np.sort(rng.exponential(size=len(weights)) / weights)
    # Sainte-Laguë's method fills up the floor with the fewest places for its area. The best
    # density goes with the weight to the power 2/3 (Zador's formula), and repeats count once.
    places = len(np.unique(known.round(), axis=0))
    return (places + 0.5 + np.arange(len(weights))) / np.sum(weights ** (2 / 3))
