"""The default method's entry: which rows to learn from, and what to hand back."""

import numpy as np

from sigchart.arrays import Array
from sigchart.progress import Progress
from sigchart.recipes import Recipe
from sigchart.training.auto.examples import Examples
from sigchart.training.auto.locator import Learnt
from sigchart.training.calibration import missing_labels
from sigchart.training.data import TrainingData
from sigchart.training.method import Positioning, Trained

MIN_PLACES = 4


def train(data: TrainingData, recipe: Recipe, progress: Progress) -> Trained:
    if missing := missing_labels(data, MIN_PLACES):
        return Trained(missing)
    rng, examples = np.random.default_rng(recipe.seed), Examples.labelled(data)
    learnt = Learnt.fit(data, examples, rng, progress)
    return Trained(_positioning(data, examples, learnt), details=learnt.details)


def _positioning(data: TrainingData, examples: Examples, learnt: Learnt) -> Positioning:
    locator, rows = learnt.locator, examples.rows[learnt.held_out]
    position, radius_m = np.full((len(data), 2), np.nan), np.full(len(data), np.nan)
    position[rows] = locator.position(learnt.posterior)
    radius_m[rows] = locator.uncertainty.radius(learnt.posterior)[:, 0]

    def trainer(probed: Array) -> Array:
        return locator(data.signals.links(**data.signals.feeds(data.probe[probed])))["position"]

    return Positioning(locator, trainer, "calibrated", position, radius_m)
