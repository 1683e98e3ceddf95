"""The ways of seeing the rows among which the labels choose."""

from collections.abc import Mapping

import numpy as np

from sigchart.arrays import Array
from sigchart.training.unlabelled.graph import Graph
from sigchart.training.unlabelled.nodes import Nodes
from sigchart.training.unlabelled.regression import View
from sigchart.training.unlabelled.timeline import Timeline

# Lengths over which a chart's errors may be alike: in units of its own spread, and in paces.
LENGTHS = (0.06, 0.18, 0.6)
PACES = (1.0, 4.0, 16.0)
GUESS_PACES = (0.5, 2.0)
# Shares of the variance that charts are expected to explain, where another is already in metres.
CORRECTION_SHARE = 0.03
CHART_ALONE_SHARE = 0.001


def guess_charts(
    guesses: Array, fold: Array, graph: Graph, nodes: Nodes, timeline: Timeline | None
) -> dict[str, Array]:
    """Charts from (fold, row, 2) `guesses`, plain and smoothed, laid out as `View` says.

    A label's entry comes from the model that never saw it, and so do the entries it is smoothed
    with. `fold` is -1 for an unlabelled row, which gets the mean of all models.
    """
    columns = np.hstack(list(guesses))
    charts = {
        "labels alone": columns,
        "labels, over the graph": nodes.spread @ graph.smoothed(columns[nodes.rows], 1),
    }
    if timeline is not None:
        charts |= {
            f"labels, over {n:g} paces": timeline.averaging(n) @ columns for n in GUESS_PACES
        }

    def laid_out(chart: Array) -> Array:
        by_fold = np.stack(np.split(chart, len(guesses), axis=1))
        own = by_fold[fold, np.arange(len(fold))]
        return np.concatenate([np.where(fold[:, None] >= 0, own, by_fold.mean(axis=0)), *by_fold])

    return {name: laid_out(chart) for name, chart in charts.items()}


def views_of(
    in_metres: Mapping[str, Array], graph: Graph, nodes: Nodes, timeline: Timeline | None
) -> dict[str, View]:
    """Views that explain what the first of the charts `in_metres` leaves, if there is one.

    The first chart counts as it is, and each other one by how it differs from the first.
    """
    smooth = nodes.spread @ graph.smoothed(graph.chart, 2)
    charts = {**in_metres, "smooth chart": smooth, "chart": nodes.spread @ graph.chart}
    (lead, first), *others = ((name, _unit(chart)) for name, chart in charts.items())
    views = {lead: View(first, share=CORRECTION_SHARE if in_metres else 1.0)}
    for name, chart in others:
        repeated = np.resize(chart, first.shape)
        difference = _unit(repeated @ np.linalg.lstsq(repeated, first)[0] - first)
        views[name] = View(difference, share=CORRECTION_SHARE if in_metres else CHART_ALONE_SHARE)
    modes, roughness = graph.modes()
    views["broad modes"] = View(_unit(nodes.spread @ (modes / roughness)))
    views["fine modes"] = View(_unit(nodes.spread @ (modes / np.sqrt(roughness))))
    for name, chart in {lead: first, "smooth chart": _unit(smooth)}.items():
        views |= {f"{name}, within {length:g}": View(chart, length) for length in LENGTHS}
    if timeline is not None:
        clock = timeline.clock_s[:, None]
        views |= {f"time, within {n:g} paces": View(clock, n * timeline.pace_s) for n in PACES}
    return views


def _unit(points: Array) -> Array:
    """Centred, and scaled to a mean square norm of 1."""
    points = points - points.mean(axis=0)
    return points / (np.sqrt(np.vdot(points, points) / len(points)) + 1e-12)
