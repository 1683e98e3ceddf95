"""`range`: multilateration under a skewed error, with a map of each station's NLOS range bias."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import JsonValue

from sigchart.arrays import Array
from sigchart.onnx.operators import Tensor, namespace
from sigchart.progress import Progress, portion
from sigchart.radio_map.estimators import Estimator, Fingerprints, Table, heard_by
from sigchart.radio_map.fitting import SIGMA_PER_MEAN_DEVIATION, FittedMap
from sigchart.radio_map.labels import Labels
from sigchart.radio_map.layout import Layout
from sigchart.radio_map.map import Offset
from sigchart.radio_map.trend import Trend
from sigchart.site import Site, spans_area
from sigchart.training.default.fingerprints import Fingerprint, Reading
from sigchart.training.default.sample import Sample
from sigchart.training.ranges.calibration import UNEXPLAINED, Calibration, believable, cell_size_m
from sigchart.training.ranges.geometry import Geometry, floor_lattice, floor_prior
from sigchart.training.ranges.multilateration import NAME, BiasMap, Multilateration

# Of a normal score. Tags, and the people who carry them, differ more than one survey shows.
LEAST_VARIANCE = 0.1


@dataclass(frozen=True, kw_only=True)
class FittedRanges(FittedMap):
    """The map of the ranges themselves, which monitoring reads, and the multilateration."""

    calibration: Calibration
    scores: FittedMap  # of the errors' normal scores
    prior: Array  # of the grid's points
    account: dict[str, JsonValue]

    def estimator(self, rows: Array, fold: int | None = None) -> Estimator:
        table, scale, levels = self.scores.tabulated(rows, fold), self.scores.whole.scale, []
        # A station that no label heard has no map.
        mapped = (self.scores.heard & rows[:, None]).any(axis=0)
        around = rows if fold is None else self.labels.apart_from(fold)
        width = self.scores.local_scale.table(around, table.cells) * SIGMA_PER_MEAN_DEVIATION
        for mean, variance in table.levels(np.where(mapped, width, 10 / scale), scale, 0):
            variance = variance * np.square(scale)
            # What the labels leave as open as it was without them, they must not shift either.
            mean = mean[:, :, 0] / np.maximum(variance, 1)
            levels.append((mean, (2 * np.clip(variance, LEAST_VARIANCE, 1)) ** -0.5))
        tables = [
            Table(*(x.astype(np.float32) for x in both)) for both in zip(*levels, strict=True)
        ]
        geometry, errors = self.calibration.geometry, self.calibration.errors
        return Multilateration.of(
            table.grid, geometry, errors, self.prior, BiasMap(tables[0], tables[1], table.cover)
        )

    def details(self) -> dict[str, JsonValue]:
        return {"length_m": self.scores.details()["length_m"], **self.account}


def learn(sample: Sample) -> Fingerprint | None:
    if (links := sample.reading.links).range_m is None:
        return None
    offset = Offset.FREE if sample.site.timing == "tdoa" else Offset.NONE
    heard = None if links.ranged is None else _ranged
    return Fingerprint(_range_m, offset, heard=heard, fit=partial(_fit, sample.site))


def laid_out(layout: Layout, fingerprints: Fingerprints) -> Layout:
    """Ranges locate between the labels and beyond them, so the grid is fine and covers the site."""
    if NAME not in fingerprints or not layout.site.locates_unmeasured:
        return layout
    range_m = np.where(heard_by(fingerprints, NAME), fingerprints[NAME][..., 0], np.nan)
    cell_m = cell_size_m(
        Geometry.of(layout.site, layout.plane, np.zeros(2)), range_m, layout.position
    )
    beyond = floor_lattice(layout.site, layout.plane)
    return replace(layout, cell_m=min(layout.cell_m, cell_m), beyond=beyond)


def misplaced_stations(site: Site, details: dict[str, Any]) -> list[str]:
    """A sentence on each station whose position the ranges contradict, from a card's details."""
    if (found := details["estimators"].get(NAME, {}).get("stations_found_at")) is None:
        return [UNEXPLAINED] * site.locates_unmeasured
    return [
        f"The ranges put station {each.name!r} at ({at[0]:.1f}, {at[1]:.1f}), "
        f"{math.dist(at, each.position_m[:2]):.1f} m from its given position, and fixes use that. "
        "Check where it stands."
        for each in site.stations
        if each.position_m and (at := found.get(each.name))
    ]


def _range_m(reading: Reading) -> Tensor:
    return namespace(reading.links.range_m).expand_dims(reading.links.range_m, axis=-1)


def _ranged(reading: Reading) -> Tensor:
    return reading.links.ranged


def _fit(
    site: Site,
    name: str,
    labels: Labels,
    values: Array,
    heard: Array,
    offset: Offset,
    rng: np.random.Generator,
    progress: Progress,
) -> FittedMap:
    """Ranges are a fingerprint like any other where the stations cannot be placed."""
    grid, range_m = labels.grid, np.where(heard, values[..., 0], np.nan)
    given = Geometry.of(site, grid.plane, grid.origin)
    calibration = None
    if site.locates_unmeasured or not given.free_offset:
        calibration = Calibration.fit(given, range_m, labels.position, rng)
    if (
        calibration is None
        or not spans_area(calibration.geometry.stations)
        or not believable(calibration.fits(range_m, labels.position, grid.cell_m / 2))
    ):
        return FittedMap.fit(name, labels, values, heard, offset, rng, progress)
    geometry, errors = calibration.geometry, calibration.errors
    trend = Trend.of_ranges(geometry.stations, geometry.rise_m, grid.plane)
    plain = FittedMap.fit(
        name, labels, values, heard, offset, rng, portion(progress, 0, 0.5), trend
    )
    misses = errors.misses(geometry, range_m, labels.position)
    normal, known = misses.of(errors.normal_scores())[..., None], ~np.isnan(misses.error_m)
    flat = replace(trend, slopes=trend.slopes * 0, rise_m=trend.rise_m[:0])
    scores = FittedMap.fit(
        name, labels, normal, known, Offset.NONE, rng, portion(progress, 0.5, 1), flat
    )
    plane, points = grid.plane.moved(grid.origin), (grid.points, labels.position)
    prior = floor_prior(site, plane, *(each + grid.origin for each in points))
    account = calibration.details(site.station_names, given, grid.origin)
    return FittedRanges(
        **vars(plain), calibration=calibration, scores=scores, prior=prior, account=account
    )
