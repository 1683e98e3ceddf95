"""Figures of charts and errors. Positions are (sample, 2) metres."""

from collections.abc import Mapping
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sigchart.arrays import Array
from sigchart.evaluation.metrics import affine_positions

DPI = 110
_PANEL_INCHES = 4.6
_MAX_POINTS = 10_000


def charts_figure(position: Array, charts: Mapping[str, Array]) -> Figure:
    """The true positions, then each chart after an affine fit, in the same colours."""
    panels = {name: affine_positions(chart, position) for name, chart in charts.items()}
    columns = min(len(panels) + 1, 3)
    rows = ceil((len(panels) + 1) / columns)
    figure = _floor_figure(position, rows, columns)
    shown = slice(None, None, ceil(len(position) / _MAX_POINTS))
    colours, first = _colours(position)[shown], None
    for place, (name, points) in enumerate([("True positions", position), *panels.items()], 1):
        axes = figure.add_subplot(rows, columns, place, sharex=first, sharey=first)
        x, y = points[shown].T
        axes.scatter(x, y, c=colours, s=np.clip(12_000 / len(colours), 2, 30), lw=0)
        _label_floor(axes, name)
        first = first or axes
    return figure


def error_distribution_figure(error_m: Array) -> Figure:
    """The share of errors under each distance."""
    figure = Figure((_PANEL_INCHES * 1.3, _PANEL_INCHES * 0.85), DPI, layout="constrained")
    axes, p90 = figure.add_subplot(), np.quantile(error_m, 0.9)
    axes.ecdf(error_m)
    axes.plot(p90, 0.9, "o", color="C0")
    axes.annotate(f"90% within {p90:.2f} m", (p90, 0.9), (8, -14), textcoords="offset points")
    axes.set(xlabel="Error (m)", ylabel="Share of measurements", title="Error distribution")
    axes.set_xlim(0, 1.1 * np.quantile(error_m, 0.995) or 1)
    axes.grid(alpha=0.3)
    return figure


def error_map_figure(position: Array, error_m: Array) -> Figure:
    """The mean error around each true position."""
    figure = _floor_figure(position, 1, 1, scale=1.5)
    axes, size = figure.add_subplot(), np.maximum(np.ptp(position, axis=0), 1e-3)
    # About six measurements to a cell, in cells that are regular hexagons.
    across = int(np.clip(np.sqrt(len(position) / 12 * size[0] / size[1]), 4, 60))
    down = int(np.clip(across * size[1] / size[0] / np.sqrt(3), 1, 60))
    x, y = position.T
    cells = axes.hexbin(x, y, C=error_m, gridsize=(across, down), cmap="magma_r", vmin=0)
    figure.colorbar(cells, label="Mean error (m)", shrink=0.8)
    _label_floor(axes, "Error by true position")
    return figure


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def _floor_figure(position: Array, rows: int, columns: int, scale: float = 1) -> Figure:
    width, height = np.maximum(np.ptp(position, axis=0), 1e-3)
    panel = _PANEL_INCHES * scale
    size = (columns * panel, rows * (0.85 * panel * np.clip(height / width, 0.3, 1.3) + 1.1))
    return Figure(size, DPI, layout="compressed")


def _label_floor(axes: Axes, title: str) -> None:
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.set_title(title, parse_math=False)


def _colours(position: Array) -> Array:
    x, y = ((position - position.min(axis=0)) / np.maximum(np.ptp(position, axis=0), 1e-9)).T
    return np.column_stack([x, 0.15 + 0.7 * y, 1 - x])
