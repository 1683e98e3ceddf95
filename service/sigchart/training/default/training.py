"""The default method's entry: which rows to learn from, and what to hand back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.changes import Change
from sigchart.evaluation.metrics import errors_m
from sigchart.monitoring.misfits import USUAL
from sigchart.progress import Progress, portion, silent
from sigchart.radio_map.wrong_labels import MISFIT_DEVIATIONS
from sigchart.recipes import Recipe
from sigchart.training.calibration import missing_labels
from sigchart.training.data import TrainingData
from sigchart.training.default.estimators.ranges import misplaced_stations
from sigchart.training.default.examples import Examples
from sigchart.training.default.learning import Learnt
from sigchart.training.default.placing import place_by_floor
from sigchart.training.method import Positioning, Trained
from sigchart.training.ranges.placing import place_by_ranges
from sigchart.training.repair.comparison import Comparison
from sigchart.training.repair.phase_steps import is_explained, phase_steps
from sigchart.training.repair.repairing import History, applicable, judged, outdated
from sigchart.training.repair.views import before, present
from sigchart.training.unlabelled import Placement, position_warnings
from sigchart.training.wrong_labels import without_labels

MIN_PLACES = 4
OR_STATIONS = "or give the positions of three or more stations"
# Unlabelled rows are not worth a second fit unless there are this many for each label.
MIN_UNLABELLED = 0.5
# The labels' own model helps to place the other rows, unless there are more rows than this.
MAX_GUESSED = 15_000


def train(data: TrainingData, recipe: Recipe, progress: Progress) -> Trained:
    """Model the site as the latest rows show it."""
    rng, given = np.random.default_rng(recipe.seed), applicable(data, recipe.changes)
    declared = [each for each in given if not is_explained(each, given, data.site)]
    if missing := missing_labels(data, MIN_PLACES):
        now, changes = present(data, declared)[0], declared
        semi = _with_unlabelled(now, None, rng, progress)
        trained = _trained(now, *semi) if semi else Trained(f"{missing}; {OR_STATIONS}")
    else:
        first = 0.25 if _has_traffic(data) else 0.9
        history = History.of(data, declared, rng, portion(progress, 0, first))
        steps, explained = phase_steps(history.comparison, history.pending)
        if explained:
            declared = [each for each in declared if each not in explained] + steps
            history = History.of(data, declared, rng, portion(progress, first, first))
        now, trained, changes = _after(data, history, declared, rng, progress, first)
    arrays = {**trained.label_arrays, "stale_id": data.id[before(changes, data, data.position)]}
    # A card answers for every change that was given, even one that proved to be a phase step.
    changes = [
        x.model_copy(update={"repaired": True}) for x in given if x not in declared
    ] + changes
    changes = sorted(changes, key=lambda each: each.since)
    return replace(trained, changes=tuple(changes), present=now, label_arrays=arrays)


def _after(
    data: TrainingData,
    history: History,
    declared: Sequence[Change],
    rng: np.random.Generator,
    progress: Progress,
    done: float,
) -> tuple[TrainingData, Trained, list[Change]]:
    """The data as it is now, its model, and the changes that the labels have not refuted."""
    now, learnt, pending = history.comparison.data, history.comparison.learnt, history.pending
    if pending:
        placing = portion(progress, done, 0.9)
        now, examples, placement, pending = history.repaired(declared, rng, placing)
        learnt = Learnt.fit(now, examples, rng, portion(progress, max(done, 0.5), 1))
    if history.unaware and history.is_refuted(now, learnt):
        return _after(data, history.unaware, declared, rng, progress, 1 if pending else done)
    settled = [judged(each, data, data.position, history.error_m) for each in history.settled]
    if pending:
        return now, _trained(now, learnt, placement, pending), settled + pending
    return now, _best(now, learnt, rng, portion(progress, done, 1)), settled


def _has_traffic(data: TrainingData) -> bool:
    return bool((~data.labelled).sum() >= MIN_UNLABELLED * data.labelled.sum())


def _best(
    data: TrainingData, alone: Learnt, rng: np.random.Generator, progress: Progress
) -> Trained:
    """The model of the labels `alone`, or one with the unlabelled rows placed if that is better."""
    if not _has_traffic(data):
        return _trained(data, alone)
    data, guesses = without_labels(data, alone.maps.wrong), None
    if len(data) <= MAX_GUESSED:
        guesses = alone.guesses(data, portion(progress, 0, 0.15))
    semi = _with_unlabelled(data, guesses, rng, portion(progress, 0.15, 1))
    if semi is None:
        return _trained(data, alone)
    errors_m = {"labels_alone": alone.mean_error_m(), "with_unlabelled": semi[0].mean_error_m()}
    better = semi if errors_m["with_unlabelled"] < errors_m["labels_alone"] else (alone,)
    trained, compared = _trained(data, *better), {k: round(v, 3) for k, v in errors_m.items()}
    assert trained.maps is not None
    maps = trained.maps._replace(wrong=np.maximum(alone.maps.wrong, trained.maps.wrong))
    details: dict[str, JsonValue] = {**trained.details, "held_out_mean_m": {**compared}}
    warnings = trained.warnings if data.links.range_m is not None else tuple(semi[1].warnings)
    return replace(trained, details=details, maps=maps, warnings=warnings)


def _with_unlabelled(
    data: TrainingData, guesses: Array | None, rng: np.random.Generator, progress: Progress
) -> tuple[Learnt, Placement] | None:
    placing = data, rng, portion(progress, 0, 0.3), guesses
    placement = place_by_ranges(*placing) or place_by_floor(*placing)
    if placement is None:
        return None
    examples = Examples.placed(without_labels(data, placement.wrong_labels), placement, rng)
    if not examples.calibrates.any():
        return None
    return Learnt.fit(data, examples, rng, portion(progress, 0.3, 1)), placement


def _traffic_ratio(data: TrainingData, learnt: Learnt, current: Array) -> float:
    """How much further held-out fixes lie from placed traffic than from the labels among it.

    Errors after a rearrangement have a long tail, which a few labels mostly miss (hence a ratio
    estimator). A placed row leans towards its own fix, so a ratio below 1 means nothing.
    """
    examples = learnt.examples[learnt.held_out]
    error_m = errors_m(learnt.locator.point(learnt.posterior), examples.position)
    labelled, calibrating = data.labelled[examples.rows], examples.calibrates
    traffic, labels = (error_m[current[examples.rows] & x] for x in (~labelled, calibrating))
    return max(traffic.mean() / labels.mean(), 1) if len(traffic) and len(labels) else 1


def _trained(
    data: TrainingData,
    learnt: Learnt,
    placement: Placement | None = None,
    changes: Sequence[Change] = (),
) -> Trained:
    locator, examples, held_out = learnt.locator, learnt.examples, learnt.held_out
    position, radius_m = np.full((len(data), 2), np.nan), np.full(len(data), np.nan)
    rows = examples.rows[held_out]
    # Each fix is given where it lies from its label, since `truth` may differ from the label.
    position[rows] = (
        locator.point(learnt.posterior) + data.position[rows] - examples.truth[held_out]
    )
    radius_m[rows] = locator.uncertainty.radius(learnt.posterior)[:, 0]
    # A label from before a change says nothing of today's error.
    stale = outdated(data, changes, data.position)
    position[stale], radius_m[stale] = np.nan, np.nan
    if any(each.region for each in changes):
        position += (position - data.position) * (_traffic_ratio(data, learnt, ~stale) - 1)

    def trainer(probed: Array) -> Array:
        return locator(data.signals.links(**data.signals.feeds(data.probe[probed])))["position"]

    positioning = Positioning(locator, trainer, "calibrated", position, radius_m)
    usual = Comparison(data, learnt, silent).usual().arrays(USUAL)
    trained = Trained(positioning, details=learnt.details, maps=learnt.maps, label_arrays=usual)
    if data.links.range_m is not None:
        trained = replace(trained, warnings=tuple(misplaced_stations(data.site, learnt.details)))
    elif (placement is None or changes) and len(data.plane.floors) == 1:
        faults = position_warnings(without_labels(data, learnt.maps.wrong))
        trained = replace(trained, warnings=tuple(faults))
    if placement is None or data.labelled.all():
        return trained
    positioning = replace(positioning, estimated_position=placement.position)
    if np.isnan(placement.held_out_error_m).all():
        position[:], radius_m[:] = np.nan, np.nan
        positioning = replace(positioning, uncertainty="model-based")
    details = learnt.details | {"unlabelled": placement.details}
    # The placement has no misfit to score its wrong labels by, so they get the least that counts.
    wrong = np.maximum(learnt.maps.wrong, MISFIT_DEVIATIONS * placement.wrong_labels)
    maps, warnings = (
        learnt.maps._replace(wrong=wrong),
        tuple(dict.fromkeys([*trained.warnings, *placement.warnings])),
    )
    return replace(trained, positioning=positioning, details=details, maps=maps, warnings=warnings)
