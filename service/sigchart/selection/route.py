"""A short walk through a round's picks."""

import numpy as np
from numpy.typing import ArrayLike

from sigchart.arrays import Array
from sigchart.selection.candidates import checked_positions

MAX_PASSES = 10


def short_route(position: ArrayLike, start: tuple[float, float] | None = None) -> Array:
    """The order in which to visit (place, 2) metres, by straight lines, ending anywhere.

    The walk leaves from `start`, or from the place farthest from the middle.
    """
    stops = checked_positions("position", position) @ np.array([1, 1j])
    if len(stops) < 2:
        return np.arange(len(stops))
    origin = stops[np.abs(stops - stops.mean()).argmax()] if start is None else complex(*start)
    path = np.append(origin, stops)
    order = _nearest_first(path)
    _uncross(path[order], order)
    return order[1:] - 1


def _nearest_first(path: Array) -> Array:
    order = np.arange(len(path))
    for at in range(1, len(path)):
        nearest = at + np.abs(path[order[at:]] - path[order[at - 1]]).argmin()
        order[[at, nearest]] = order[[nearest, at]]
    return order


def _uncross(path: Array, order: Array) -> None:
    """2-opt: reverse stretches of `path` and `order`, in place, while that shortens the walk."""
    for _ in range(MAX_PASSES):
        improved = False
        for first in range(1, len(path) - 1):
            before, rest = path[first - 1], path[first:]
            saving = abs(before - rest[0]) - np.abs(before - rest)
            saving[:-1] += np.abs(np.diff(rest)) - np.abs(rest[0] - rest[1:])
            if saving.max() > 1e-9:
                stretch = slice(first, first + saving.argmax() + 1)
                path[stretch], order[stretch] = path[stretch][::-1], order[stretch][::-1]
                improved = True
        if not improved:
            return
