"""Every estimator that a site's evidence allows, ready to be made from any folds of its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from sigchart.arrays import Array
from sigchart.features.kernel import extent_m
from sigchart.progress import Progress
from sigchart.site import Site
from sigchart.training.auto import coverage
from sigchart.training.auto.estimators import Estimator, Evidence
from sigchart.training.auto.examples import Examples
from sigchart.training.auto.grid import Grid
from sigchart.training.auto.labels import Labels, neighbours
from sigchart.training.auto.network import HeatMap
from sigchart.training.auto.radio_map import Offset, RadioMap

FINGERPRINTS = ("gain", "arrival", "spread", "echoes", "profile")
# Where pooling starts from. Errors are alike along a profile, which its map does not know.
USUAL_WEIGHTS = {
    "gain": 0.7,
    "arrival": 0.6,
    "spread": 0.4,
    "echoes": 0.15,
    "profile": 0.15,
    "network": 0.6,
    "visits": 0.4,
    "reception": 0.4,
}
MAX_CELLS = 40_000
MAX_TABLE_VALUES = 10_000_000  # float32: with the rest of the graph, under 50 MB
# A cell is this share of the median error of a nearest-neighbour search.
CELL_PER_ERROR = 0.33
PILOT_ROWS = 300
# With fewer absent links than this, which stations were heard says nothing.
MIN_ABSENT = 0.02
# The network adds nothing with fewer examples than this, nor beside the maps of a CIR.
NETWORK_EXAMPLES = 1000


@dataclass(frozen=True)
class Candidates:
    labels: Labels
    heard: Array  # (example, station) bool
    maps: Mapping[str, RadioMap]
    heat_map: HeatMap | None

    @classmethod
    def fit(
        cls,
        site: Site,
        labels: Labels,
        evidence: Evidence,
        trusted: Array,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        """Only the `trusted` (bool) examples teach anything."""
        heard = (evidence["heard"] > 0) & trusted[:, None]
        stations = site.station_positions_m()[:, :2] - labels.grid.origin
        offsets = {"gain": Offset.USUAL}
        if site.timing == "tdoa":
            offsets["arrival"] = Offset.FREE
        names, maps = [name for name in FINGERPRINTS if name in evidence], {}
        for done, name in enumerate(names):
            progress(f"mapping {name}", done / len(names))
            offset = offsets.get(name, Offset.NONE)
            maps[name] = RadioMap.fit(name, labels, evidence[name], heard, offset, stations, rng)
        if len(maps) > 1 or len(heard) < NETWORK_EXAMPLES:
            return cls(labels, heard, maps, None)
        return cls(labels, heard, maps, HeatMap.of(labels, evidence["gain"][..., 0], heard, rng))

    def usual_weights(self) -> dict[str, float]:
        absent = 1 - self.heard[self.heard.any(axis=1)].mean()
        names = [*self.maps, "visits", *["reception"] * bool(absent > MIN_ABSENT)]
        names += ["network"] * bool(self.heat_map)
        return {name: USUAL_WEIGHTS[name] for name in names}

    def estimator(
        self, name: str, rows: Array, progress: Progress, without_fold: int | None = None
    ) -> Estimator:
        """Made from `rows` (bool). If they are all but one fold, naming it saves work."""
        rows = rows & self.heard.any(axis=1)
        if name == "network" and self.heat_map:
            return self.heat_map.estimator(rows, progress)
        if name == "visits":
            return coverage.visits(self.labels, rows)
        if name == "reception":
            return coverage.reception(self.labels, self.heard, rows)
        return self.maps[name].estimator(rows, without_fold)


def lay_out(site: Site, examples: Examples, evidence: Evidence, rng: np.random.Generator) -> Labels:
    """Put the examples on a grid that is as fine as their evidence is precise."""
    names = [name for name in FINGERPRINTS if name in evidence]
    values_per_cell = sum(evidence[name].shape[2] + 2 for name in names) * len(site.stations)
    if 1 - evidence["heard"].mean() > MIN_ABSENT:
        values_per_cell += 2 * len(site.stations)
    max_cells = min(MAX_CELLS, int(MAX_TABLE_VALUES / (1.07 * values_per_cell + 70)))
    extent = extent_m(examples.position)
    error_m = _pilot_error_m(examples, evidence, names, rng)
    cell_m = float(np.clip(CELL_PER_ERROR * error_m, extent / 2000, extent / 30))
    grid = Grid.over(examples.position, cell_m, max_cells, site)
    return Labels(grid, examples.position - grid.origin, examples.accuracy_m, examples.fold)


def _pilot_error_m(
    examples: Examples, evidence: Evidence, names: list[str], rng: np.random.Generator
) -> float:
    """The median distance from a label to the one of another fold that looks most like it."""
    near, heard = (
        neighbours(examples.position, examples.fold, 1)[:, 0],
        evidence["heard"][..., None],
    )
    asked = rng.permutation(len(near))[:PILOT_ROWS]
    unlikeness = np.where(np.equal.outer(examples.fold[asked], examples.fold), np.inf, 0)
    for name in names:
        values = evidence[name]
        for axis in (1, 0) if values.shape[2] == 1 else (0,):
            count = np.maximum(heard.sum(axis, keepdims=True), 1)
            values = (values - (values * heard).sum(axis, keepdims=True) / count) * heard
        values = values.reshape(len(values), -1)
        noise = np.median(np.square(values[asked] - values[near[asked]]).sum(axis=1)) + 1e-9
        unlikeness += cdist(values[asked], values, "sqeuclidean") / noise
    found = examples.position[unlikeness.argmin(axis=1)]
    return float(np.median(np.hypot(*(found - examples.position[asked]).T)))
