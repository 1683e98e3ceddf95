"""The default method's entry: which rows to learn from, and what to hand back."""

from dataclasses import replace

import numpy as np

from sigchart.arrays import Array
from sigchart.progress import Progress, portion
from sigchart.recipes import Recipe
from sigchart.training.auto.examples import Examples
from sigchart.training.auto.learning import Learnt
from sigchart.training.calibration import missing_labels
from sigchart.training.data import TrainingData
from sigchart.training.method import Positioning, Trained
from sigchart.training.unlabelled import Placement, place

MIN_PLACES = 4
# With fewer labels than this, unlabelled rows are always used. With more, they must prove it.
FEW_LABELS = 300
# Unlabelled rows are not worth a second fit unless there are this many for each label.
MIN_UNLABELLED = 0.5


def train(data: TrainingData, recipe: Recipe, progress: Progress) -> Trained:
    rng, labels = np.random.default_rng(recipe.seed), int(data.labelled.sum())
    missing, alone, done = missing_labels(data, MIN_PLACES), None, 0.0
    may_help = bool(missing) or len(data) - labels >= MIN_UNLABELLED * labels
    if not missing and (labels >= FEW_LABELS or not may_help):
        done = 0.3 if may_help else 1.0
        alone = Learnt.fit(data, Examples.labelled(data), rng, portion(progress, 0, done))

    placement = place(data, rng, portion(progress, done, 0.5)) if may_help else None
    rest = portion(progress, 0.5, 1)
    if placement and (alone is None or _error_m(placement) < alone.mean_error_m()):
        examples = Examples.placed(data, placement, rng)
        if examples.calibrates.any():
            return _trained(data, Learnt.fit(data, examples, rng, rest), placement)
    if missing:
        return Trained(f"{missing}; or give the positions of three or more stations")
    return _trained(data, alone or Learnt.fit(data, Examples.labelled(data), rng, rest), None)


def _error_m(placement: Placement) -> float:
    return float(np.ma.masked_invalid(placement.held_out_error_m).mean().item() or np.inf)


def _trained(data: TrainingData, learnt: Learnt, placement: Placement | None) -> Trained:
    locator, examples, held_out = learnt.locator, learnt.examples, learnt.held_out
    position, radius_m = np.full((len(data), 2), np.nan), np.full(len(data), np.nan)
    rows = examples.rows[held_out]
    # Each fix is given where it lies from its label, since `truth` may differ from the label.
    position[rows] = (
        locator.position(learnt.posterior) + data.position[rows] - examples.truth[held_out]
    )
    radius_m[rows] = locator.uncertainty.radius(learnt.posterior)[:, 0]

    def trainer(probed: Array) -> Array:
        return locator(data.signals.links(**data.signals.feeds(data.probe[probed])))["position"]

    positioning = Positioning(locator, trainer, "calibrated", position, radius_m)
    if placement is None:
        return Trained(positioning, details=learnt.details)
    positioning = replace(positioning, estimated_position=placement.position)
    if np.isnan(placement.held_out_error_m).all():
        unchecked = np.full_like(position, np.nan)
        positioning = replace(positioning, uncertainty="model-based", held_out_position=unchecked)
    return Trained(positioning, details=learnt.details | {"unlabelled": placement.details})
