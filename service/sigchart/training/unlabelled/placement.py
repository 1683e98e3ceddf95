"""Give every unlabelled row a position, and say how far it can be trusted."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.evaluation.metrics import errors_m
from sigchart.progress import Progress, portion, silent
from sigchart.site import spans_area
from sigchart.training.data import TrainingData
from sigchart.training.outline import inside
from sigchart.training.unlabelled.anchoring import anchor, station_places
from sigchart.training.unlabelled.kernels import guess_charts, terms_of
from sigchart.training.unlabelled.link_features import read_links
from sigchart.training.unlabelled.manifold import Manifold
from sigchart.training.unlabelled.metric import Metric
from sigchart.training.unlabelled.propagation import Ranging
from sigchart.training.unlabelled.regression import Regressed, regress
from sigchart.training.unlabelled.station_check import (
    MIN_PLACES,
    Verdict,
    check,
    places_of,
    station_fit,
)
from sigchart.training.unlabelled.timeline import Timeline

MIN_ROWS = 20
# Held-out groups that it takes to map a chart to metres, and to check the result.
MIN_GROUPS = 6
# Every row is compared with every node of the graph, so this keeps time linear in rows. Faults of
# stations are tried on a smaller graph.
MAX_NODES, CHECK_NODES = 8000, 600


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
    wrong_labels: Array  # bool: labels that the others contradict. They count as unlabelled here.
    warnings: list[str]  # sentences for whoever runs the site
    details: dict[str, JsonValue]

    def __getitem__(self, rows: Array) -> "Placement":
        *columns, warnings, details = vars(self).values()
        return Placement(*[*(each[rows] for each in columns), warnings, details])


def neighbour_graph(
    data: TrainingData, rng: np.random.Generator, progress: Progress
) -> tuple[Manifold, Metric, Timeline | None, Ranging, list[str]]:
    """The graph of rows that look alike, with what it was made from, and warnings on that."""
    metric, links, warnings = read_links(data, np.arange(len(data)), portion(progress, 0, 0.5))
    timeline = Timeline.of(data.timestamp, data.device, metric.values, metric.heard)
    metric = metric.learned(timeline, rng, portion(progress, 0.5, 0.75))
    manifold = Manifold.of(metric, timeline, rng, portion(progress, 0.75, 1), MAX_NODES)
    return manifold, metric, timeline, links, warnings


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
    stations, checked = station_places(data), data.folds.groups >= MIN_GROUPS
    if len(data) < MIN_ROWS or data.labelled.all() or not (checked or spans_area(stations)):
        return None
    graph = neighbour_graph(data, rng, portion(progress, 0, 0.4))
    manifold, metric, timeline, links, warnings = graph
    details: dict[str, JsonValue] = {
        "unlabelled_rows": int(np.sum(~data.labelled)),
        "time_order": timeline is not None,
        "station_evidence": None,
    }

    charts = []
    if guesses is not None and checked:
        charts = guess_charts(guesses, data.folds.fold, manifold, timeline)
    if spans_area(stations):
        if timeline is not None:
            gain_db = np.nan_to_num(links.gain_db)[..., None]
            gain_db, _ = timeline.averaged(gain_db, data.links.heard)
            links = replace(links, gain_db=np.where(data.links.heard, gain_db[..., 0], np.nan))
        verdict = _verdict(data, links, metric, timeline, portion(progress, 0.4, 0.4))
        anchoring = portion(progress, 0.5, 0.85)
        anchored = anchor(manifold, links, verdict.stations, data.site.outline, rng, anchoring)
        charts, warnings = anchored.stages + charts, warnings + verdict.warnings
        details["station_evidence"] = links.timing.replace("none", "gain")
    if checked:
        base = charts[0] if charts else np.zeros_like(data.position)
        terms = terms_of(charts, manifold, timeline)
        fit = regress(terms, base, data, rng, portion(progress, 0.85, 1))
    else:
        position, error_m = anchored.position, np.sqrt(anchored.error_m**2 + verdict.variance_m2)
        fit = Regressed(
            position, error_m, position * np.nan, position * 0, np.zeros(len(data), bool)
        )
        details["station_fit"] = round(station_fit(links, position, stations), 3)

    blocks = np.array_split(fit.position, 1 + len(data) // 1000)
    position = np.concatenate([inside(block, data.site.outline) for block in blocks])
    labelled, held_out_m = data.labelled & ~fit.wrong, errors_m(fit.held_out, data.position)
    position[labelled], error_m = data.position[labelled], np.where(labelled, 0, fit.error_m)
    if checked:
        details["held_out_mean_m"] = round(float(np.nanmean(held_out_m)), 2)
    else:
        details["expected_error_m"] = expected_error_m(fit.error_m)
    pulled = position + fit.pull
    return Placement(position, error_m, held_out_m, pulled, fit.wrong, warnings, details)


def expected_error_m(rms_m: Array) -> float:
    """For the card: the mean of Rayleigh errors, from each row's root mean square."""
    return round(float(rms_m.mean() * np.sqrt(np.pi) / 2), 2)


def position_warnings(data: TrainingData) -> list[str]:
    """Sentences on the stations whose given positions the labels contradict."""
    rows, stations = np.flatnonzero(data.labelled), station_places(data)
    if not spans_area(stations) or len(rows := rows[places_of(data.position[rows])]) < MIN_PLACES:
        return []
    links = read_links(data, rows)[1]
    return check(links, stations, data.site.station_names, data.position[rows]).warnings


def _verdict(
    data: TrainingData,
    links: Ranging,
    metric: Metric,
    timeline: Timeline | None,
    progress: Progress,
) -> Verdict:
    """By the labels if they are enough, and else by anchoring a small graph for each suspicion."""
    stations, names = station_places(data), data.site.station_names
    if len(places_of(labels := data.position[data.labelled])) >= MIN_PLACES:
        return check(links[data.labelled], stations, names, labels)
    small = Manifold.of(metric, timeline, np.random.default_rng(0), progress, CHECK_NODES)

    def locate(tried: Array) -> Array:
        # The same draws for each, so that they differ by the stations alone.
        rng = np.random.default_rng(0)
        return anchor(small, links, tried, data.site.outline, rng, progress).position[small.rows]

    return check(links[small.rows], stations, names, small.chart, locate)
