"""A kernel density over known places, which a scan weights by its similarity to theirs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.onnx.operators import Tensor, matmul, namespace, rows_of
from sigchart.radio_map.estimators import Fingerprints, Scorer, Table
from sigchart.radio_map.grid import Grid

# The places that a fix leans on. All of them together did no better on five Wi-Fi surveys.
NEAREST = 24

# From fingerprints to (sample, nearest) indices of places, and their weights.
Weighing = Callable[[Fingerprints], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Density:
    weighing: Weighing
    position: Array  # (place, 2)
    cells: list[Table]  # (tile, 1, cell) the x and the y of their centres
    widths_m: list[float]  # of the kernel: for tiles, and for cells
    elsewhere: float  # the density far from all of the places

    @classmethod
    def of(
        cls, weighing: Weighing, position: Array, grid: Grid, width_m: float, elsewhere: float
    ) -> Self:
        cells = [Table.of(grid, axis[:, None]) for axis in grid.points.T]
        widths_m = np.hypot(width_m, [np.ptp(grid.cells[0, :, 0]) / 3, 0]).tolist()
        return cls(weighing, position.astype(np.float32), cells, widths_m, elsewhere)

    def scorer(self, fingerprints: Fingerprints, weight: float) -> Scorer:
        nearest, shares = self.weighing(fingerprints)
        xp, count = namespace(shares), min(NEAREST, len(self.position))
        shares = xp.reshape(shares, (-1, 1, 1, count))
        x, y = (xp.reshape(rows_of(axis, nearest), (-1, 1, count, 1)) for axis in self.position.T)

        def score(tiles: Tensor | None) -> Tensor:
            cells = [axis.at(tiles) for axis in self.cells]
            shape = cells[0].shape[1:] if tiles is not None else (1, *cells[0].shape[1:])
            if tiles is not None:
                # Runtimes broadcast along one long axis several times faster than along each tile.
                cells = [xp.reshape(axis, (-1, 1, 1, math.prod(shape))) for axis in cells]
            dx, dy = x - cells[0], y - cells[1]
            width_m = self.widths_m[tiles is not None]
            # Student's t with four degrees of freedom.
            falloff = 1.0 / ((dx * dx + dy * dy) * (0.25 / width_m**2) + 1.0)
            density = xp.clip(matmul(shares, falloff * falloff * falloff), min=0.0)
            return xp.reshape(xp.log(density + self.elsewhere) * weight, (-1, *shape))

        return score
