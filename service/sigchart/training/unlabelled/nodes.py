"""Which rows make up the graph. Further rows borrow from the nodes that they look like."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from sigchart.arrays import Array
from sigchart.progress import Progress
from sigchart.training.unlabelled.likeness import Likeness
from sigchart.training.unlabelled.timeline import Timeline

# Every row is compared with every node, so this limit keeps time linear in rows.
MAX_NODES = 8000
NODES_PER_ROW = 5
BLOCK_ROWS = 5000


@dataclass(frozen=True)
class Nodes:
    rows: Array  # rising
    spread: csr_array  # (row, node) gives a node its own value, and another row a mean of a few

    @classmethod
    def choose(
        cls,
        likeness: Likeness,
        timeline: Timeline | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        """At random, or evenly spaced where rows are in time order."""
        count = len(likeness)
        order = rng.permutation(count) if timeline is None else timeline.order
        rows = np.sort(order[np.linspace(0, count - 1, min(count, MAX_NODES)).round().astype(int)])
        near = np.empty((count, NODES_PER_ROW), int)
        near[rows] = np.arange(len(rows))[:, None]
        others, nodes = np.setdiff1d(np.arange(count), rows), likeness[rows]
        for start in range(0, len(others), BLOCK_ROWS):
            progress("comparing measurements", start / len(others))
            block = others[start : start + BLOCK_ROWS]
            near[block] = likeness[block].nearest(nodes, NODES_PER_ROW)
        starts = np.arange(count + 1) * NODES_PER_ROW
        return cls(rows, csr_array((np.full(near.size, 1 / NODES_PER_ROW), near.ravel(), starts)))
