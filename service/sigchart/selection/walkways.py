"""The ways across a floor, inside its outline and round its obstacles.

They are shortest paths in a visibility graph of the floor's corners and the stops. On a large floor
each node is joined only to its nearest ones, and a triangulation's edges keep the graph connected.
"""

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from sigchart.arrays import Array
from sigchart.site import Floor

# Half a walker's width. It also closes the slits between racks that were drawn by hand.
CLEARANCE_M = 0.2
# These bound the work on a large floor: the lines of sight tested, and each stop's search.
_LINES, _FEWEST_NEIGHBOURS, _NEAR_STOPS = 200_000, 12, 200
_SOURCES_AT_ONCE = 200


class Walkways:
    """Between (stop, 2) metres. A stop in an obstacle is reached as nearly as possible."""

    def __init__(self, floor: Floor, stops: Array) -> None:
        free = _free(floor, stops)
        # A way runs along the edge of `free`, so lines of sight are tested in a little more.
        self._room = free.buffer(CLEARANCE_M / 2, join_style="mitre")
        shapely.prepare(self._room)
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(free))
        points = shapely.points(stops)
        nearest = shapely.STRtree(triangles).query_nearest(points, all_matches=False)[1]
        reached = shapely.get_coordinates(shapely.shortest_line(triangles[nearest], points))[::2]
        corners, corner_of = np.unique(
            shapely.get_coordinates(triangles), axis=0, return_inverse=True
        )
        rings = len(stops) + corner_of.reshape(-1, 4)
        self._stops, self._nodes = reached, np.concatenate([reached, corners])
        sides = np.c_[rings[:, :-1].ravel(), rings[:, 1:].ravel()]
        to_corners = np.c_[np.arange(len(stops)).repeat(3), rings[nearest, :3].ravel()]
        self._graph = self._visible(np.concatenate([sides, to_corners, self._near_pairs()]))
        near_m = KDTree(reached).query(reached, k=[_NEAR_STOPS])[0]
        self._reach_m = 2 * float(np.median(near_m))

    def distances_m(self) -> Array:
        """(stop, stop). One that is far off, or walled in, counts as farther than any other."""
        count, parts = len(self._stops), []
        for first in range(0, count, _SOURCES_AT_ONCE):
            rows = np.arange(first, min(first + _SOURCES_AT_ONCE, count))
            found = dijkstra(self._graph, indices=rows, limit=self._reach_m)
            parts.append(found[:, :count].astype(np.float32))
        walk_m, places = np.concatenate(parts), self._stops @ (1, 1j)
        longest_m = walk_m.max(where=np.isfinite(walk_m), initial=0)
        for row, place in zip(walk_m, places, strict=True):
            far = np.isinf(row)
            row[far] = longest_m + np.abs(places[far] - place)
        return walk_m

    def via(self, start: int, end: int) -> Array:
        """(corner, 2) metres at which the way between two stops turns. Empty if there is no way."""
        if self._sees(np.array([(start, end)]))[0]:
            return np.empty((0, 2))
        before = dijkstra(self._graph, indices=end, return_predecessors=True)[1]
        way = [start]
        while before[way[-1]] >= 0:
            way.append(before[way[-1]])
        # Pull the way taut, since a sparse graph lacks the long lines of sight.
        turns = []
        while len(way) > 1:
            seen = self._sees(np.array([(way[0], node) for node in way[1:]]))
            way = way[1 + np.flatnonzero(seen)[-1] :]
            turns.append(way[0])
        return self._nodes[turns[:-1]]

    def _near_pairs(self) -> Array:
        count = len(self._nodes)
        each = min(max(_LINES // count, _FEWEST_NEIGHBOURS), count)
        near = KDTree(self._nodes).query(self._nodes, k=each)[1]
        return np.c_[np.arange(count).repeat(each), near.ravel()]

    def _visible(self, pairs: Array) -> csr_array:
        """The graph of those (pair, 2) nodes that see each other, both ways."""
        pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
        pairs = pairs[self._sees(pairs)]
        one, other = np.concatenate([pairs, pairs[:, ::-1]]).T
        length_m = np.linalg.norm(self._nodes[one] - self._nodes[other], axis=1)
        return csr_array((length_m, (one, other)), shape=(len(self._nodes),) * 2)

    def _sees(self, pairs: Array) -> Array:
        lines = shapely.linestrings(self._nodes[pairs])
        return np.asarray(shapely.contains_properly(self._room, lines))


def _free(floor: Floor, stops: Array) -> BaseGeometry:
    """Where a walker's middle can be. If that is nowhere, nothing counts as in the way."""
    blocked = shapely.union_all([shapely.Polygon(corners) for corners in floor.obstacles])
    everything = shapely.GeometryCollection([blocked, shapely.MultiPoint(stops)])
    around = everything.envelope.buffer(4 * CLEARANCE_M).envelope
    ground = shapely.Polygon(floor.outline) if floor.outline else around
    free = (ground - blocked).buffer(-CLEARANCE_M, join_style="mitre")
    return around if free.is_empty else free
