"""The rows that the default model learns from, and those on which it is checked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.training.data import TrainingData


@dataclass(frozen=True)
class Examples:
    """Each array has one entry per example."""

    rows: Array  # rising indices into the training data
    position: Array  # (example, 2) metres
    accuracy_m: Array  # 0: exact
    fold: Array
    group: Array  # the stretch or position, as in `Folds`
    scored: Array  # bool: fit to be held out and compared with `truth`
    truth: Array  # (example, 2) what a held-out fix is compared with
    calibrates: Array  # bool: scored, and as typical of later use as any

    @classmethod
    def labelled(cls, data: TrainingData) -> Self:
        rows, folds = np.flatnonzero(data.labelled), data.folds
        calibrates = np.isin(rows, folds.representative(np.flatnonzero(folds.scored)))
        position, accuracy_m = data.position[rows], np.nan_to_num(data.label_accuracy_m[rows])
        return cls(
            rows,
            position,
            accuracy_m,
            folds.fold[rows],
            folds.group[rows],
            folds.scored[rows],
            position,
            calibrates,
        )
