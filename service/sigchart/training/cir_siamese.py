"""`cir-siamese`: the charting paper's baseline, the same Siamese network on CIR magnitudes."""

import numpy as np

from sigchart.progress import Progress, portion
from sigchart.recipes import Recipe
from sigchart.training.data import TrainingData
from sigchart.training.dissimilarity import NEIGHBOURS, geodesic_distance
from sigchart.training.loop import Schedule
from sigchart.training.method import Trained
from sigchart.training.siamese import Images, train_siamese

# A sample costs up to forty times what its signature map does, so it sees fewer.
SCHEDULE = Schedule(steps=1000, batch_size=24, learning_rate=1e-2)


def train(data: TrainingData, recipe: Recipe, progress: Progress) -> Trained:
    data.require_cirs(recipe.method)
    rng, neighbours = np.random.default_rng(recipe.seed), recipe.neighbours or NEIGHBOURS
    _, magnitudes = data.magnitude_sample(rng, portion(progress, 0, 0.01))
    distance = geodesic_distance(magnitudes, neighbours, rng, portion(progress, 0.01, 0.05))
    images = Images(data.signals.magnitudes, magnitudes)
    return train_siamese(data, images, distance, SCHEDULE, recipe, portion(progress, 0.05, 1))
