"""From examples to a locator: map, cross-validate, choose, calibrate, and map again from all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.evaluation.metrics import errors_m
from sigchart.progress import Progress, portion
from sigchart.radio_map.estimators import mapped
from sigchart.radio_map.pool import Pool, Posterior, blocks
from sigchart.training.data import TrainingData
from sigchart.training.default.array_radii import ArrayRadii, PlacedRadius
from sigchart.training.default.estimators import ESTIMATORS, Direct
from sigchart.training.default.estimators.ranges import FittedRanges
from sigchart.training.default.examples import Examples
from sigchart.training.default.floor_odds import FloorOdds
from sigchart.training.default.locator import Locator
from sigchart.training.default.novelty import Novelty, SignalLimits
from sigchart.training.default.study import MONITORED, Material, Study
from sigchart.training.default.synchronisation import Synchroniser
from sigchart.training.default.uncertainty import Uncertainty
from sigchart.training.default.weights import Choice, Trial
from sigchart.training.folds import FOLDS
from sigchart.training.method import StoredMaps

# These bound the cost: held-out examples that choose the weights, and that size the radii.
TRIAL_ROWS, HELD_OUT_ROWS = 1700, 6000
# Projections and weights learn fewer places by heart. In simulated halls with CIRs, held-out errors
# were 0.3 of the true ones at 10 places, 0.75 at 40, 0.4 on a track of 100, and true at 140.
FEW_PLACES = 200
# Held-out scans share the survey's phones and days, so they count as this many independent rows at
# most. On five Wi-Fi surveys, weights that they chose freely did no better, and worse after drift.
INSURED_ROWS = 40
# The maps are fitted again if more than this share of the labels is wrong, or if the maps that were
# dropped leave room for cells this much smaller.
FEW_WRONG, FINER = 0.004, 0.85


@dataclass(frozen=True)
class Learnt:
    """A locator, with what cross-validation found on the way to it."""

    locator: Locator
    examples: Examples
    held_out: Array  # indices of examples
    posterior: Posterior  # of each of them, without its fold
    details: dict[str, JsonValue]
    fold_pools: Mapping[int, Pool]  # each made without one fold
    maps: StoredMaps

    @classmethod
    def fit(
        cls, data: TrainingData, examples: Examples, rng: np.random.Generator, progress: Progress
    ) -> Self:
        material = Material.read(data, examples, ESTIMATORS, rng, portion(progress, 0, 0.2))
        study = Study.of(material, np.zeros(len(examples.rows)), rng, portion(progress, 0.2, 0.5))
        choice, reasons = _choose(study)
        material, wrong = material.keeping({**choice.weights, **MONITORED}), study.wrong
        cell_m = material.layout.labels(material.fingerprints).grid.cell_m
        if np.mean(wrong > 0) > FEW_WRONG or cell_m < FINER * study.validation.labels.grid.cell_m:
            del study  # to free its tables first
            study = Study.of(material, wrong, rng, portion(progress, 0.6, 0.8))
            choice, again = _choose(study)
            reasons |= again

        weights, validation = choice.weights, replace(study.validation, tiles=choice.tiles)
        grid, trusted = validation.labels.grid, study.trusted
        held_out = material.scored[trusted[material.scored]][:HELD_OUT_ROWS]
        posterior = validation.posterior(weights, held_out)
        fair, truth = examples.calibrates[held_out], data.plane.folded(examples.truth) - grid.origin
        # Ranges alone have no projection, and too few weights to learn by heart.
        few = examples.places.count < FEW_PLACES and not data.links.ranges_alone
        if few and len(np.unique(examples.fold)) > 2:
            nested = _nested(data, examples, rng, portion(progress, 0.8, 1))[held_out]
            position = np.asarray(nested.position - grid.origin, np.float32)
            posterior = replace(nested, position=position, fit=posterior.fit, gap_m=posterior.gap_m)
        by_rise = sorted(weights, key=lambda name: -(choice.rises[name] or np.inf))
        gaps_m = validation.labels.gaps_m(trusted)
        leading = next(validation.maps[name] for name in by_rise if name in validation.maps)
        if geometric := isinstance(leading, FittedRanges):
            # Geometry holds far from the labels too, and its posterior widens there by itself.
            gaps_m, posterior = gaps_m * 0 + 1, replace(posterior, gap_m=posterior.gap_m * 0 + 1)
        usual, places = posterior[fair], examples.places[held_out[fair]]
        misses = usual.position - truth[held_out[fair]]
        apart = np.unique(places.place, return_index=True)[1]
        familiar, rows = usual[apart], held_out[fair][apart]
        later_misses = misses * examples.error_factor[held_out[fair]]
        placing_m2 = places.mean(examples.error_m[held_out[fair]] ** 2) / 2
        uncertainty = Uncertainty.calibrate(usual, later_misses, places, placing_m2)
        if study.scans:
            # Scans come from any phone, and one that took no part in the survey is no novelty.
            later = study.scans.by_other_devices(rows, rng)
            familiar = replace(validation, fingerprints=later).posterior(weights, rows)
            others = familiar, errors_m(familiar.position, truth[rows])
            uncertainty = uncertainty.for_other_devices(
                usual, np.hypot(*later_misses.T), places, others
            )
        estimators = {name: validation.candidates[name].estimator(trusted) for name in weights}
        fingerprinter, survey = material.keeping(weights).fingerprinter, material.survey
        signal, synchroniser = SignalLimits.of(survey) if survey.reader else None, None
        for name, fingerprint in fingerprinter.fingerprints.items():
            if (projection := fingerprint.timed_projection) is not None and not fingerprinter.links:
                synchroniser = Synchroniser.fit(
                    validation.maps[name], projection, survey, material.survey_fold
                )
        locator = Locator(
            fingerprinter,
            Pool(grid, estimators, weights, gaps_m, choice.tiles, validation.correlations),
            uncertainty,
            FloorOdds.calibrate(usual, data.plane.index(examples.truth[held_out[fair]]), places),
            Novelty.of(
                familiar,
                errors_m(familiar.position, truth[rows]),
                signal,
                data.site,
                grid,
                by_fit_alone=geometric,
            ),
            synchroniser,
            tuple(data.site.outline_of(floor) for floor in data.plane.floors.tolist()),
        )
        if "beams" in weights:
            placed = examples.error_m.any() and PlacedRadius.of(examples, held_out, posterior, grid)
            usual_score = float(np.median(locator.novelty.score(familiar)))
            radii = ArrayRadii(locator.novelty, usual_score, placed or uncertainty.radius)
            locator = replace(locator, array_radii=radii)
        details: dict[str, JsonValue] = {
            "cell_m": round(grid.cell_m, 3),
            "cells": int(grid.on_floor.sum()),
            "estimators": reasons,
            "min_stations": locator.novelty.min_stations,
        }
        pools = {fold: validation.pool(weights, fold) for fold in np.unique(examples.fold).tolist()}
        maps = study.stored(dict.fromkeys(by_rise))
        return cls(locator, examples, held_out, posterior, details, pools, maps)

    def guesses(self, data: TrainingData, progress: Progress) -> Array:
        """(fold, row, 2) every row's position, by the estimators made without each fold."""
        fingerprints, found = data.compute(self.locator.fingerprinter), []
        for fold in range(FOLDS):
            pool, parts = self.fold_pools.get(fold, self.locator.pool), []
            for block in blocks(fingerprints, np.arange(len(data))):
                progress("locating unlabelled measurements", fold / FOLDS)
                parts.append(Posterior.of(pool, block).on(data.plane))
            found.append(np.concatenate(parts) + pool.grid.origin)
        return np.stack(found)

    def mean_error_m(self) -> float:
        """Of the held-out examples that calibrate."""
        truth = self.locator.plane.folded(self.examples.truth[self.held_out])
        misses = self.locator.position(self.posterior) - truth
        return float(np.hypot(*misses[self.examples.calibrates[self.held_out]].T).mean())


def _choose(study: Study) -> tuple[Choice, dict[str, JsonValue]]:
    """The weights, and the card's account of each estimator."""
    material, maps = study.material, study.validation.maps
    rows = material.scored[study.trusted[material.scored]][:TRIAL_ROWS]
    groups = material.examples.places[rows].groups
    trial = Trial.of(study.validation, study.weights, rows, groups)
    insured = any(isinstance(x := ESTIMATORS[name], Direct) and x.insures for name in study.weights)
    if insured:
        trial = replace(trial, worth=min(trial.worth, INSURED_ROWS / len(rows)))
    if isinstance(maps.get("range"), FittedRanges):
        # Held-out stretches of a repeated walk would have every device drawn to that walk.
        trial = replace(trial, capped=("visits",))
    choice = Choice.make(
        trial,
        study.weights,
        mapped(material.fingerprints),
        material.fingerprinter.links,
        keep_all=insured,
    )
    return choice, {
        name: choice.reason(name) | (maps[name].details() if name in maps else {})
        for name in study.weights
    }


def _nested(
    data: TrainingData, examples: Examples, rng: np.random.Generator, progress: Progress
) -> Posterior:
    """Nested cross-validation: each example by a model learnt from the start without its fold.

    Positions are in the site's coordinates, since each model has its own grid.
    """
    parts = []
    for fold in np.unique(examples.fold).tolist():
        own, waiting = examples.fold == fold, portion(progress, fold / FOLDS, fold / FOLDS)
        material = Material.read(data, examples[~own], ESTIMATORS, rng, waiting)
        study = Study.of(material, np.zeros(np.sum(~own)), rng, waiting)
        pool = study.validation.pool(_choose(study)[0].weights, None)
        fingerprints = data.compute(material.fingerprinter, examples.rows[own])
        found = [Posterior.of(pool, block) for block in blocks(fingerprints, np.arange(own.sum()))]
        parts += [replace(each, position=each.position + pool.grid.origin) for each in found]
    return Posterior.concatenate(parts)[np.argsort(np.argsort(examples.fold, kind="stable"))]
