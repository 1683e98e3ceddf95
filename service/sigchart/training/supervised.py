"""Training a position network on the labels: once to validate, then on all of them."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.features.operators import Tensor
from sigchart.progress import Progress, portion
from sigchart.training.calibration import with_constant_radius
from sigchart.training.data import TrainingData
from sigchart.training.loop import Schedule, count_weights
from sigchart.training.method import Positioning
from sigchart.training.regressor import Architecture, Regressor
from sigchart.training.signals import Links

# Each fold costs a training run, so folds are used only until this many labels are scored.
ENOUGH_HELD_OUT = 30


def train_position_network(
    data: TrainingData,
    features: Callable[[Links], Tensor],
    architecture: Architecture,
    schedule: Schedule,
    seed: int,
    progress: Progress,
) -> tuple[Positioning, dict[str, JsonValue]]:
    """Train a network from `features` of the links to a position, and say how for the card."""

    def of_rows(rows: Array) -> Array:
        return data.compute(lambda links: {"inputs": features(links)}, rows)["inputs"]

    rng, rows = np.random.default_rng(seed), np.flatnonzero(data.labelled)
    inputs, targets = of_rows(rows), data.position[rows]
    splits = list(data.folds.splits())
    scored = np.cumsum([len(test) for _, test in splits])
    splits = splits[: np.searchsorted(scored, ENOUGH_HELD_OUT) + 1]

    def fitted(run: int, train: Array) -> Regressor:
        part = portion(progress, run / (len(splits) + 1), (run + 1) / (len(splits) + 1))
        places = np.searchsorted(rows, train)
        return Regressor.fit(architecture, inputs, targets, schedule, rng, part, places)

    held_out = np.full_like(data.position, np.nan)
    for run, (train, test) in enumerate(splits):
        held_out[test] = fitted(run, train).predict(inputs, np.searchsorted(rows, test))
    network = fitted(len(splits), rows)
    positioning = with_constant_radius(
        data,
        lambda links: network(features(links)),
        lambda rows: network.predict(of_rows(rows)),
        held_out,
    )
    return positioning, asdict(schedule) | {"parameters": count_weights(network.weights)}
