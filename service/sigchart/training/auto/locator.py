"""The default model, from links to fixes, and how it is put together."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.features.operators import Tensor, namespace
from sigchart.progress import Progress, portion
from sigchart.site import Polygon
from sigchart.training.auto.candidates import Candidates
from sigchart.training.auto.estimators import Evidence
from sigchart.training.auto.examples import Examples
from sigchart.training.auto.fingerprints import FINGERPRINTS, Fingerprints
from sigchart.training.auto.head import Limits, Posterior, Uncertainty, fixes
from sigchart.training.auto.layout import lay_out
from sigchart.training.auto.pool import Pool
from sigchart.training.auto.validation import Validation, choose
from sigchart.training.data import TrainingData
from sigchart.training.outline import inside
from sigchart.training.signals import Links

# How many held-out examples choose the weights, and how many get a fix and size the radii.
TRIAL_ROWS = 1700
HELD_OUT_ROWS = 6000
THINNED_ROWS = 800
# With a larger share of wrong labels than this, the maps are fitted again without them.
FEW_WRONG = 0.004
# Weights are chosen for the posterior's mean, and its median does best on a softer posterior.
TEMPER = 0.8


@dataclass(frozen=True)
class Locator:
    fingerprints: Fingerprints
    pool: Pool
    uncertainty: Uncertainty
    limits: Limits
    outline: Polygon | None

    def __call__(self, links: Links) -> Mapping[str, Tensor]:
        """The fields of `Fixes`, as arrays or inside a graph."""
        posterior = Posterior.of(self.pool, FINGERPRINTS, self.fingerprints(links))
        return fixes(
            posterior,
            self.position(posterior),
            self.fingerprints.used(links),
            self.uncertainty,
            self.limits,
        )

    def position(self, posterior: Posterior) -> Tensor:
        """(sample, 2) float64 in the site's coordinates."""
        xp = namespace(posterior.position)
        return inside(
            xp.astype(posterior.position, xp.float64) + self.pool.grid.origin, self.outline
        )


@dataclass(frozen=True)
class Learnt:
    """A locator, with what cross-validation found on the way to it."""

    locator: Locator
    examples: Examples
    held_out: Array  # indices of examples
    posterior: Posterior  # of each of them, without its fold
    details: dict[str, JsonValue]

    @classmethod
    def fit(
        cls,
        data: TrainingData,
        examples: Examples,
        rng: np.random.Generator,
        progress: Progress,
        without: Collection[str] = (),
    ) -> Self:
        """`without` names estimators to leave out, to measure what they contribute."""
        rows, reading = examples.rows, portion(progress, 0, 0.1)
        fingerprints = Fingerprints.fit(data, rows, examples.position, examples.fold, rng, reading)
        evidence = data.compute(fingerprints, rows, portion(progress, 0.1, 0.2))
        labels, trusted = lay_out(data.site, examples, evidence, rng)

        def validated(trusted: Array, start: float, end: float) -> Validation:
            part = portion(progress, start, end)
            candidates = Candidates.fit(data.site, labels, evidence, trusted, rng, part)
            return Validation(candidates, evidence, portion(progress, end, end))

        validation = validated(trusted, 0.2, 0.55)
        usual = validation.candidates.usual_weights()
        start = {name: weight for name, weight in usual.items() if name not in without}
        # Calibrating rows come first, in random order, so that any prefix is a fair sample.
        scored = rng.permutation(np.flatnonzero(examples.scored & evidence["heard"].any(axis=1)))
        scored = scored[np.argsort(~examples.calibrates[scored], kind="stable")]
        wrong = validation.wrong_labels(start, scored[:200])
        trusted[wrong] = False
        if len(wrong) > FEW_WRONG * len(rows):
            del validation
            validation = validated(trusted, 0.55, 0.8)

        tried = scored[trusted[scored]][:TRIAL_ROWS]
        trial = validation.trial(start, tried, len(np.unique(examples.group[tried])))
        weights, reasons = choose(trial, start)
        tiles = trial.enough_tiles(weights)
        validation = replace(validation, tiles=tiles)
        weights = {name: TEMPER * weight for name, weight in weights.items()}
        held_out = scored[:HELD_OUT_ROWS]
        posterior = validation.posterior(weights, held_out)
        fair = np.flatnonzero((trusted & examples.calibrates)[held_out])
        uncertainty, limits = _calibrate(
            validation,
            weights,
            examples.truth - labels.grid.origin,
            held_out[fair],
            posterior[fair],
            rng,
        )

        candidates = validation.candidates
        estimators = {
            name: candidates.estimator(name, trusted, portion(progress, 0.9, 0.9))
            for name in weights
        }
        pool = Pool(labels.grid, estimators, weights, tiles)
        for name, radio_map in candidates.maps.items():
            reasons.get(name, {}).update(radio_map.details())
        details: dict[str, JsonValue] = {
            "cell_m": round(labels.grid.cell_m, 3),
            "cells": int(labels.grid.on_floor.sum()),
            "estimators": dict(reasons),
            "min_stations": limits.min_stations,
            "ignored_labels": data.id[rows[~trusted & data.labelled[rows]]].tolist(),
        }
        locator = Locator(fingerprints, pool, uncertainty, limits, data.site.outline)
        return cls(locator, examples, held_out, posterior, details)

    def mean_error_m(self) -> float:
        """Of the held-out examples that calibrate."""
        misses = self.locator.position(self.posterior) - self.examples.truth[self.held_out]
        return float(np.hypot(*misses[self.examples.calibrates[self.held_out]].T).mean())


def _calibrate(
    validation: Validation,
    weights: Mapping[str, float],
    truth: Array,
    rows: Array,
    usual: Posterior,
    rng: np.random.Generator,
) -> tuple[Uncertainty, Limits]:
    """Size radii on `rows`, also with stations taken away, as they may be after training."""
    some = rows[:THINNED_ROWS]
    thinned = validation.posterior(weights, some, _thinned(validation.evidence, rng))
    misses = usual.position - truth[rows], thinned.position - truth[some]
    return Uncertainty.calibrate(usual, misses[0], thinned, misses[1]), Limits.of(usual, thinned)


def _thinned(evidence: Evidence, rng: np.random.Generator) -> Array:
    """`heard`, less up to 60% of each row's links."""
    heard = evidence["heard"]
    rank = np.argsort(np.argsort(rng.random(heard.shape) - heard))
    kept = np.ceil(heard.sum(axis=1) * rng.uniform(0.4, 0.8, len(heard)))
    return np.float32(rank < kept[:, None])
