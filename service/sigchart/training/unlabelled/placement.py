"""Give every unlabelled row a position, and say how far it can be trusted."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.progress import Progress, portion, silent
from sigchart.training.data import TrainingData
from sigchart.training.outline import inside
from sigchart.training.unlabelled.anchoring import Ranging, anchor, known_stations
from sigchart.training.unlabelled.echoes import Echoes
from sigchart.training.unlabelled.graph import Graph
from sigchart.training.unlabelled.likeness import Likeness
from sigchart.training.unlabelled.nodes import Nodes
from sigchart.training.unlabelled.regression import Regressed, regress
from sigchart.training.unlabelled.timeline import Timeline
from sigchart.training.unlabelled.views import guess_charts, views_of

MIN_ROWS = 20
# Held-out groups that it takes to map a chart to metres, and to check the result.
MIN_GROUPS = 6


@dataclass(frozen=True)
class Placement:
    """Each array has one entry per row of the training data."""

    position: Array  # (row, 2) metres: the label, or else the estimate
    error_m: Array  # root mean square error of `position`; 0 for a label
    # The error of a label's estimate when its group is held out. NaN where unlabelled or not
    # checked, and everywhere if labels are too few, in which case `error_m` is model-based.
    held_out_error_m: Array
    # A label draws the estimates around it towards itself, so a model trained on them is flattered
    # by it even without its row. This is the label plus that pull: score such a model against it.
    check_position: Array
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
    echoes = Echoes.read(data, portion(progress, 0, 0.2))
    likeness = Likeness.plain(echoes.features, data.links.heard)
    timeline = Timeline.of(data.timestamp, data.device, likeness.values, likeness.heard)
    likeness = likeness.learned(timeline, rng, portion(progress, 0.2, 0.35))
    nodes = Nodes.choose(likeness, timeline, rng, portion(progress, 0.35, 0.4))
    progress("joining similar measurements", 0.4)
    graph = Graph.of(likeness, timeline, nodes.rows, rng)
    details: dict[str, JsonValue] = {
        "unlabelled_rows": int(np.sum(~data.labelled)),
        "time_order": timeline is not None,
        "station_evidence": None,
    }

    charts = {}
    if guesses is not None and checked:
        charts = guess_charts(guesses, data.folds.fold, graph, nodes, timeline)
    if known is not None:
        links = _steady_gains_db(data, timeline)[nodes.rows], echoes.length_m[nodes.rows]
        ranging = Ranging(data.site, known, *links, echoes.tap_m)
        anchored = anchor(graph, ranging, rng, portion(progress, 0.5, 0.85))
        details["station_evidence"] = anchored.evidence
        if not checked:
            position, error_m = nodes.spread @ anchored.position, nodes.spread @ anchored.error_m
            details["expected_error_m"] = round(float(error_m.mean()), 2)
            unchecked = np.full_like(position, np.nan)
            return _placement(data, Regressed(position, unchecked, unchecked, error_m, {}), details)
        for stiffer, stage in enumerate(reversed(anchored.stages)):
            charts[f"stations, stiffness {stiffer}"] = nodes.spread @ stage

    views = views_of(charts, graph, nodes, timeline)
    base = next(iter(charts.values()), np.zeros_like(data.position))
    fit = regress(views, base, data, rng, portion(progress, 0.85, 1))
    held_out_m = np.nanmean(np.hypot(*(fit.held_out - data.position).T))
    details["held_out_mean_m"] = round(float(held_out_m), 2)
    details["explained_m"] = {name: round(size, 2) for name, size in fit.explained_m.items()}
    return _placement(data, fit, details)


def _steady_gains_db(data: TrainingData, timeline: Timeline | None) -> Array:
    gain_db = data.gains_db()
    if timeline is None:
        return gain_db
    averaged = timeline.averaged(np.nan_to_num(gain_db)[..., None], data.links.heard)[0]
    return np.where(data.links.heard, averaged[..., 0], gain_db)


def _placement(data: TrainingData, fit: Regressed, details: dict[str, JsonValue]) -> Placement:
    blocks = np.array_split(fit.position, 1 + len(data) // 1000)
    within = np.concatenate([inside(block, data.site.outline) for block in blocks])
    return Placement(
        np.where(data.labelled[:, None], data.position, within),
        np.where(data.labelled, 0, fit.error_m),
        np.hypot(*(fit.held_out - data.position).T),
        data.position + np.nan_to_num(fit.pull),
        details,
    )
