"""One round of cross-validation: fit every estimator on offer, and find the wrong labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.inference.model import FINGERPRINTS, RADIO_MAPS, npz
from sigchart.progress import Progress, portion
from sigchart.radio_map.estimators import Fingerprints, heard_by
from sigchart.radio_map.layout import Layout
from sigchart.radio_map.plain import checkable
from sigchart.radio_map.sparse import MAX_LINKS, is_sparse, reported
from sigchart.radio_map.stored import RadioMaps
from sigchart.radio_map.validation import Candidate, Validation
from sigchart.radio_map.wrong_labels import Rule
from sigchart.training.data import TrainingData
from sigchart.training.default.estimators import ESTIMATORS, Direct, Mapped, ranges
from sigchart.training.default.estimators.scans import LINK_WEIGHTS, Scans, for_any_device
from sigchart.training.default.examples import Examples, Lesson
from sigchart.training.default.fingerprints import Fingerprinter, Reading
from sigchart.training.default.sample import Sample
from sigchart.training.method import StoredMaps
from sigchart.training.station_checks import frozen_stations

SURVEY_ROWS = 600  # enough for a 1% quantile
MONITORED = {name: x for name, x in ESTIMATORS.items() if isinstance(x, Mapped) and x.monitored}


@dataclass(frozen=True)
class Material:
    """The examples' fingerprints, which every round of cross-validation shares."""

    data: TrainingData
    examples: Examples
    offered: Mapping[str, Mapped | Direct]
    fingerprinter: Fingerprinter
    fingerprints: Fingerprints
    layout: Layout
    survey: Reading  # of a few examples
    survey_fold: Array
    # The examples to hold out. Calibrating ones come first, so that any prefix is a fair sample.
    scored: Array

    @classmethod
    def read(
        cls,
        data: TrainingData,
        examples: Examples,
        offered: Mapping[str, Mapped | Direct],
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        rows, position, fold = examples.rows, examples.position, examples.fold
        heard = data.links.heard[rows]
        # A range needs no map, if its station's position is known.
        placed = ~np.isnan(data.site.station_positions_m()[:, 0]) & data.links.ranges_alone
        usable = (checkable(heard, fold) | placed) & ~frozen_stations(data)
        if not usable.any():
            raise InvalidInput(
                "no station reports changing values from more than one labelled place; "
                "check the stations, and add labels"
            )
        # A further CIR costs far more to serve than a further gain.
        share = 0.9 if data.signals.input == "cir" and data.site.taps != 1 else 0.99
        most = min(int(np.quantile(data.links.reported()[rows].sum(axis=1), share)), MAX_LINKS)
        plain = Fingerprinter(usable, None, {}, most if is_sparse(len(usable)) else None)
        sample = Sample.draw(data, rows, position, fold, plain, rng, portion(progress, 0, 0.5))
        learnt = {name: x.learn(sample) for name, x in offered.items() if isinstance(x, Mapped)}
        found = {name: x for name, x in learnt.items() if x}
        fingerprinter = replace(plain, reader=sample.reading.reader, fingerprints=found)
        some = np.arange(0, len(sample.fold), 1 + len(sample.fold) // SURVEY_ROWS)
        survey = Reading(sample.reading.links[some], fingerprinter.reader), sample.fold[some]
        del sample
        fingerprints = data.compute(fingerprinter, rows, portion(progress, 0.5, 1))
        accuracy_m = examples.accuracy_m
        layout = Layout.of(data.site, position, accuracy_m, fold, fingerprints, rng, data.plane)
        layout, has = ranges.laid_out(layout, fingerprints), reported(fingerprints).any(axis=1)
        scored = rng.permutation(np.flatnonzero(examples.scored & has))
        scored = scored[np.argsort(~examples.calibrates[scored], kind="stable")]
        return cls(data, examples, offered, fingerprinter, fingerprints, layout, *survey, scored)

    def keeping(self, names: Mapping[str, object]) -> Self:
        """With these estimators only."""
        kept = {k: x for k, x in self.fingerprinter.fingerprints.items() if k in names}
        return replace(
            self,
            offered={name: x for name, x in self.offered.items() if name in names},
            fingerprinter=replace(self.fingerprinter, fingerprints=kept),
            fingerprints={
                name: values
                for name, values in self.fingerprints.items()
                if name.removesuffix("_heard") in ("heard", *kept)
            },
        )


@dataclass(frozen=True)
class Study:
    material: Material
    validation: Validation
    weights: dict[str, float]  # the usual ones, of the estimators that the site allows
    rule: Rule
    scans: Scans | None
    wrong: Array  # (example,) each wrong label's score; 0 for the others

    @classmethod
    def of(
        cls, material: Material, wrong: Array, rng: np.random.Generator, progress: Progress
    ) -> Self:
        """Examples that are known to be `wrong` teach nothing."""
        fingerprints, mapped = material.fingerprints, material.fingerprinter.fingerprints
        heard = (fingerprints["heard"] > 0) & (wrong == 0)[:, None]
        labels, waiting = material.layout.labels(fingerprints), portion(progress, 1, 1)
        candidates: dict[str, Candidate] = {}
        for done, (name, fingerprint) in enumerate(mapped.items()):
            part = portion(progress, done / len(mapped), (done + 1) / len(mapped))
            values, offset = fingerprints[name], fingerprint.offset
            own = (heard_by(fingerprints, name) > 0) & (wrong == 0)[:, None]
            candidates[name] = fingerprint.fit(name, labels, values, own, offset, rng, part)
        lesson = Lesson(labels, fingerprints, heard, rng, waiting)
        for name, kind in material.offered.items():
            if isinstance(kind, Direct) and (candidate := kind.learn(lesson)):
                candidates[name] = candidate
        weights = {name: material.offered[name].weight for name in candidates}
        teach = reported(fingerprints).any(axis=1) & (wrong == 0)
        validation = Validation(labels, fingerprints, teach, candidates, waiting)
        if scans := Scans.of(lesson):
            validation = for_any_device(validation)
            weights = {name: LINK_WEIGHTS.get(name, x) for name, x in weights.items()}
        rule, found = validation.wrong_labels(weights, material.scored)
        return cls(material, validation, weights, rule, scans, np.maximum(wrong, found))

    @property
    def trusted(self) -> Array:
        return self.validation.trusted & (self.wrong == 0)

    def stored(self, served: Mapping[str, object]) -> StoredMaps:
        """The maps of the `served` estimators, in that order, and those that are monitored."""
        material, fitted = self.material.keeping({**served, **MONITORED}), self.validation.maps
        data, names = material.data, [name for name in {**served, **MONITORED} if name in fitted]
        maps = {name: fitted[name].of_rows(self.trusted) for name in names}
        files = {
            RADIO_MAPS: npz(
                RadioMaps(self.validation.labels.grid.origin, self.rule, maps).arrays()
            ),
            FINGERPRINTS: data.signals.export(material.fingerprinter),
        }
        wrong = np.zeros(len(data))
        wrong[material.examples.rows] = self.wrong
        return StoredMaps(files, wrong * data.labelled)


def monitored_maps(data: TrainingData, rng: np.random.Generator, progress: Progress) -> StoredMaps:
    """The radio maps of a method that serves none of its own."""
    examples = Examples.labelled(data)
    material = Material.read(data, examples, MONITORED, rng, portion(progress, 0, 0.3))
    study = Study.of(material, np.zeros(len(examples.rows)), rng, portion(progress, 0.3, 1))
    return study.stored({})
