"""The graph of rows that look alike or follow each other, and the shapes that it has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import cg
from scipy.spatial.distance import cdist

from sigchart.arrays import Array
from sigchart.training.unlabelled.likeness import Likeness
from sigchart.training.unlabelled.timeline import Timeline

PATH_NEIGHBOURS = 20
SMOOTHING_NEIGHBOURS = 6
# Fewer rows need fewer neighbours, or each would reach across the site.
ROWS_PER_NEIGHBOUR = 25
# Rows that share fewer of their neighbours look alike by chance, and would be a short cut.
SHARED = 0.2
BRIDGES = 4  # from each separate part of the graph
LANDMARKS = 150
# Unlikeness levels off with distance, and this power of it is nearer to a length.
LENGTH_POWER = 1.5
STRESS_STEPS = 30
MODES = 100
DIFFUSION_STEPS = 12
TIME_WEIGHT = 3.0  # of an edge between successive rows, against one between similar rows


@dataclass(frozen=True)
class Graph:
    """Always connected. Arrays that it takes and gives have one row per node."""

    laplacian: csr_array  # scaled to a mean degree of 1
    landmarks: Array  # nodes
    paths: Array  # (node, landmark) lengths of the shortest paths, without a unit

    @classmethod
    def of(
        cls, likeness: Likeness, timeline: Timeline | None, rows: Array, rng: np.random.Generator
    ) -> Self:
        """The graph whose nodes are `rows`."""
        nodes, count = likeness[rows], len(rows)
        neighbours = int(
            np.clip(count // ROWS_PER_NEIGHBOUR, SMOOTHING_NEIGHBOURS, PATH_NEIGHBOURS)
        )
        near = nodes.nearest(nodes, min(neighbours, count - 1), np.arange(count))
        rank = np.tile(np.arange(near.shape[1]), count)
        ends = np.stack([np.repeat(np.arange(count), near.shape[1]), near.ravel()])
        weight = (rank < SMOOTHING_NEIGHBOURS).astype(np.float64)
        joined = _symmetric(ends, np.ones(len(rank)), count)
        shared = joined[ends[0]].multiply(joined[ends[1]]).sum(axis=1)
        sound = (shared >= SHARED * neighbours) | (rank < 1)
        ends, weight = ends[:, sound], weight[sound]
        weights = _symmetric(ends, weight, count)
        if timeline is not None:
            steps = np.stack(timeline.steps(rows))
            weights += TIME_WEIGHT * _symmetric(steps, np.ones(steps.shape[1]), count)
            ends = np.hstack([ends, steps])
        while (bridges := _bridges(nodes, weights)).size:
            weights += _symmetric(bridges, np.ones(bridges.shape[1]), count)
            ends = np.hstack([ends, bridges])
        ends = np.unique(ends, axis=1)
        length = nodes.between(*ends).astype(np.float64) ** LENGTH_POWER
        lengths = _symmetric(ends, length / (length.mean() or 1) + 1e-3, count)
        landmarks, degree = rng.permutation(count)[:LANDMARKS], weights.sum(axis=1)
        laplacian = csr_array((diags_array(degree) - weights) / degree.mean())
        return cls(laplacian, landmarks, dijkstra(lengths, indices=landmarks).T)

    @cached_property
    def chart(self) -> Array:
        """(node, 2) points as far apart as the paths are long: Isomap, then weighted stress."""
        squares = np.square(self.paths)
        usual = squares[self.landmarks].mean(axis=0)
        inner = -0.5 * (squares[self.landmarks] - usual - usual[:, None] + usual.mean())
        spread, axes = (part[..., -2:] for part in eigh(inner))
        chart = -0.5 * (squares - usual) @ axes / np.sqrt(np.maximum(spread, 1e-6 * spread[-1]))
        # Long paths go round obstacles, so short ones count for more.
        weight = 1 / (self.paths + np.quantile(self.paths, 0.02) + 1e-3)
        weight /= weight.sum(axis=1, keepdims=True)
        for _ in range(STRESS_STEPS):
            anchors = chart[self.landmarks]
            push = weight * self.paths / (cdist(chart, anchors) + 1e-9)
            chart = (weight - push) @ anchors + push.sum(axis=1, keepdims=True) * chart
        return chart

    def modes(self) -> tuple[Array, Array]:
        """The smoothest functions on the graph, (node, mode), and how rough each is.

        They are the Laplacian's lowest eigenvectors within the span of a bump at each landmark,
        which takes a fixed time however the graph is shaped.
        """
        width = np.partition(self.paths, 2, axis=1)[:, 2:3]
        bumps = np.exp(-np.minimum(2 * np.square(self.paths / (width + 1e-3)), 30))
        bumps /= bumps.sum(axis=1, keepdims=True)
        step = diags_array(0.8 / self.laplacian.diagonal()) @ self.laplacian
        for _ in range(DIFFUSION_STEPS):
            bumps -= step @ bumps
        bumps -= bumps.mean(axis=0)
        size, axes = eigh(bumps.T @ bumps)
        kept = size > 1e-9 * size[-1]
        basis = bumps @ (axes[:, kept] / np.sqrt(size[kept]))
        roughness, modes = eigh(basis.T @ (self.laplacian @ basis))
        return basis @ modes[:, :MODES], np.maximum(roughness[:MODES], 1e-9)

    def smoothed(self, values: Array, stiffness: float) -> Array:
        """(node, column) values, averaged over about the root of `stiffness` edges."""
        system = eye_array(len(values), format="csr") + stiffness * self.laplacian
        mean = values.mean(axis=0)
        columns = [cg(system, each, rtol=1e-4, maxiter=300)[0] for each in (values - mean).T]
        return np.column_stack(columns) + mean


def _symmetric(ends: Array, values: Array, count: int) -> csr_array:
    matrix = csr_array((values, tuple(ends.astype(np.int32))), (count, count))
    matrix.eliminate_zeros()
    return matrix.maximum(matrix.T)


def _bridges(nodes: Likeness, weights: csr_array) -> Array:
    """(2, edge) the shortest edges from each separate part to a few others; none if it is whole."""
    parts, part = connected_components(weights, directed=False)
    if parts == 1:
        return np.empty((2, 0), int)
    near = nodes.nearest(nodes, BRIDGES, part)
    ends = np.stack([np.repeat(np.arange(len(nodes)), near.shape[1]), near.ravel()])
    ends = ends[:, part[ends[0]] != part[ends[1]]]
    ends = ends[:, np.argsort(nodes.between(*ends))]
    ends = ends[:, np.sort(np.unique(part[ends], axis=1, return_index=True)[1])]
    ends = ends[:, np.argsort(part[ends[0]], kind="stable")]
    rank = np.arange(ends.shape[1]) - np.searchsorted(part[ends[0]], part[ends[0]])
    return ends[:, rank < BRIDGES]
