"""Give every unlabelled row a position, and say how far it can be trusted."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue
from scipy.sparse import csr_array

from sigchart.arrays import Array
from sigchart.progress import Progress, portion, silent
from sigchart.training.data import TrainingData
from sigchart.training.unlabelled.anchoring import anchor, known_stations
from sigchart.training.unlabelled.echoes import Echoes
from sigchart.training.unlabelled.graph import Graph
from sigchart.training.unlabelled.likeness import Likeness
from sigchart.training.unlabelled.regression import View, regress
from sigchart.training.unlabelled.timeline import Timeline

MIN_ROWS = 20
# Held-out groups that it takes to map a chart to metres, and to check the result.
MIN_GROUPS = 6
# Further rows take their views from the nodes that they look like, so time stays linear.
MAX_NODES = 8000
NODES_PER_ROW = 5
# Lengths over which a view's errors may be alike: in units of its own spread, and in paces.
LENGTHS = (0.06, 0.18, 0.6)
PACES = (1.0, 4.0, 16.0)
# The share of the labels-only error that must go for unlabelled rows to be worth using.
MIN_GAIN = 0.05


@dataclass(frozen=True)
class Placement:
    """Each array has one entry per row of the training data."""

    position: Array  # (row, 2) metres: the label, or else the estimate
    error_m: Array  # root mean square error of `position`; 0 for a label
    # The error of a label's estimate when its group is held out. NaN where unlabelled, and
    # everywhere if labels are too few, in which case `error_m` is model-based.
    held_out_error_m: Array
    # A label draws the estimates around it towards itself, so a model trained on them is flattered
    # by it even without its row. This is the label plus that pull: score such a model against it.
    check_position: Array
    helps: bool  # whether the estimates beat `guesses` on held-out labels; true without those
    details: dict[str, JsonValue]


def place(
    data: TrainingData,
    rng: np.random.Generator,
    progress: Progress = silent,
    guesses: Array | None = None,
) -> Placement | None:
    """None if no row lacks a label, or neither labels nor stations tie the rows to metres.

    `guesses` are (fold, row, 2) positions of all rows, by a model of the labels outside each of
    `data.folds`.
    """
    known, checked = known_stations(data.site, data.links.heard), data.folds.groups >= MIN_GROUPS
    if len(data) < MIN_ROWS or data.labelled.all() or (known is None and not checked):
        return None
    echoes = Echoes.read(data, portion(progress, 0, 0.15))
    likeness = Likeness.plain(
        [data.links.gain_db[..., None], *echoes.fingerprints], data.links.heard
    )
    timeline = Timeline.of(data.timestamp, data.device, likeness.values, likeness.heard)
    likeness = likeness.learned(timeline, rng)
    progress("joining similar measurements", 0.2)
    nodes = _nodes(len(data), timeline, rng)
    graph, spread = Graph.of(likeness, timeline, nodes, rng), _spreading(likeness, nodes)
    details: dict[str, JsonValue] = {
        "unlabelled_rows": int(np.sum(~data.labelled)),
        "time_order": timeline is not None,
        "station_evidence": None,
    }

    charts, unknown = {}, np.full_like(data.position, np.nan)
    if known is not None:
        gain_db = data.gains_db()[nodes]
        length_m = None if echoes.length_m is None else echoes.length_m[nodes]
        during = portion(progress, 0.4, 0.8)
        anchored = anchor(data.site, known, graph, gain_db, length_m, echoes.tap_m, rng, during)
        details["station_evidence"] = anchored.evidence
        charts = {f"stations {n}": spread @ each for n, each in enumerate(anchored.stages[::-1])}
        if not checked:
            position, error_m = charts["stations 0"], spread @ anchored.error_m
            details["expected_error_m"] = round(float(np.mean(error_m)), 2)
            return _placement(data, position, error_m, unknown, True, details)
    if guesses is not None:
        charts = _guess_charts(data, guesses, graph, nodes, spread, timeline) | charts
    base = next(iter(charts.values()), np.zeros_like(unknown))
    charts["smooth chart"] = spread @ graph.smoothed(graph.chart, 2)
    charts["chart"] = spread @ graph.chart

    modes, roughness = graph.modes()
    views = _views(charts, spread @ modes, roughness, timeline)
    accuracy_m, during = np.nan_to_num(data.label_accuracy_m), portion(progress, 0.8, 1)
    fit = regress(
        views, data.position - base, data.folds.group, accuracy_m, data.position, rng, during
    )
    held_out, scored = base + fit.held_out, data.folds.representative(np.flatnonzero(data.labelled))
    ours_m, helps = _mean_error_m(held_out, data, scored), True
    details["held_out_mean_m"] = round(ours_m, 2)
    details["views_m"] = {name: round(size, 2) for name, size in fit.weights.items()}
    if guesses is not None:
        theirs_m = _mean_error_m(charts["labels alone"], data, scored)
        details["labels_alone_mean_m"], helps = (
            round(theirs_m, 2),
            ours_m < (1 - MIN_GAIN) * theirs_m,
        )
    return _placement(data, base + fit.mean, fit.error, held_out, helps, details)


def _placement(
    data: TrainingData,
    position: Array,
    error_m: Array,
    held_out: Array,
    helps: bool,
    details: dict[str, JsonValue],
) -> Placement:
    return Placement(
        np.where(data.labelled[:, None], data.position, position),
        np.where(data.labelled, 0, error_m),
        np.hypot(*(held_out - data.position).T),
        data.position + np.nan_to_num(position - held_out),
        helps,
        details,
    )


def _mean_error_m(position: Array, data: TrainingData, rows: Array) -> float:
    return float(np.hypot(*(position - data.position)[rows].T).mean())


def _nodes(rows: int, timeline: Timeline | None, rng: np.random.Generator) -> Array:
    """The rising rows that make up the graph; in time order they are evenly spaced."""
    order = rng.permutation(rows) if timeline is None else timeline.order
    return np.sort(order[np.linspace(0, rows - 1, min(rows, MAX_NODES)).round().astype(int)])


def _spreading(likeness: Likeness, nodes: Array) -> csr_array:
    """(row, node) gives a node its own value, and another row the mean of the likest nodes."""
    near = np.empty((len(likeness), NODES_PER_ROW), int)
    near[nodes] = np.arange(len(nodes))[:, None]
    if (others := np.setdiff1d(np.arange(len(likeness)), nodes)).size:
        near[others] = likeness[others].nearest(likeness[nodes], NODES_PER_ROW)
    starts = np.arange(len(near) + 1) * NODES_PER_ROW
    return csr_array((np.full(near.size, 1 / NODES_PER_ROW), near.ravel(), starts))


def _guess_charts(
    data: TrainingData,
    guesses: Array,
    graph: Graph,
    nodes: Array,
    spread: csr_array,
    timeline: Timeline | None,
) -> dict[str, Array]:
    """The guesses, plain and smoothed. A label's entry comes from the model that never saw it."""
    folds = np.hstack(list(guesses))
    charts = {
        "labels, smoothed by likeness": spread @ graph.smoothed(folds[nodes], 1),
        "labels alone": folds,
    }
    if timeline is not None:
        charts |= {
            f"labels, smoothed over {n:g} paces": timeline.averaging(n) @ folds for n in (0.5, 2)
        }

    def unseen(chart: Array) -> Array:
        chart = chart.reshape(len(data), -1, 2)
        own = chart[np.arange(len(data)), data.folds.fold]
        return np.where(data.labelled[:, None], own, chart.mean(axis=1))

    return {name: unseen(chart) for name, chart in charts.items()}


def _views(
    charts: dict[str, Array], modes: Array, roughness: Array, timeline: Timeline | None
) -> dict[str, View]:
    """The first chart counts as it is, and each other one by how it differs from the first."""
    (name, first), *others = ((name, _unit(chart)) for name, chart in charts.items())
    views = {name: View(first, share=1.0 if name == "smooth chart" else 0.03)}
    for other, chart in others:
        difference = chart @ np.linalg.lstsq(chart, first)[0] - first
        views[other] = View(
            _unit(difference), share=views[name].share / 30 + 0.03 * (name != "smooth chart")
        )
    views["broad modes"] = View(_unit(modes / roughness))
    views["fine modes"] = View(_unit(modes / np.sqrt(roughness)))
    for near in dict.fromkeys([name, "smooth chart"]):
        views |= {f"{near}, within {n:g}": View(_unit(charts[near]), n) for n in LENGTHS}
    if timeline is not None:
        clock = timeline.clock_s[:, None]
        views |= {f"time, within {n:g} paces": View(clock, n * timeline.pace_s) for n in PACES}
    return views


def _unit(points: Array) -> Array:
    """Centred, and scaled to a mean square norm of 1."""
    points = points - points.mean(axis=0)
    return points / (np.sqrt(np.vdot(points, points) / len(points)) + 1e-12)
