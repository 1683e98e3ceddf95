"""Noticing measurements that are unlike the survey, so that no fix is confidently wrong.

A measurement from unsurveyed floor, or from a site that has been rewired, fits no cell well. Its
best match is then usually a cell far from the labels, where the maps are least sure.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.features.delay import neighbour_sums
from sigchart.features.geometry import extent_m
from sigchart.fixes import Refusal
from sigchart.onnx.operators import Tensor, affine, matmul, namespace, rows_of, smallest
from sigchart.radio_map.grid import Grid
from sigchart.radio_map.pool import Posterior
from sigchart.radio_map.sparse import is_sparse
from sigchart.site import Site
from sigchart.training.default.fingerprints import Reading

# Two ranges meet in two points, so a fix needs three stations, unless the survey often had fewer.
MAX_REQUIRED_STATIONS = 3
# White noise's quietest stretch holds more than this share of its peak.
NOISE_LIKE = 0.025
# The least threshold of the novelty score, and its rise with the log of what a false mark costs:
# the floor's radius over a usual one. From sweeps on half-surveyed halls, where lower thresholds
# spoilt the radii of ordinary fixes, and higher ones missed swapped stations.
MIN_THRESHOLD, THRESHOLD_PER_LOG_COST = 5.5, 1.8
# The share of that threshold where gaps mean nothing, as with ranges. From the same kind of sweep.
FIT_ALONE = 0.5
# From the middle of a hall twice as long as wide, this share of its diagonal reaches 90% of it.
FLOOR_RADIUS = 0.4


@dataclass(frozen=True)
class SignalLimits:
    """What the surveyed CIRs were like, wherever they came from."""

    max_noise: float
    log_bandwidth: float
    bandwidth_limits: tuple[float, float]  # of `_bandwidth_deviation`

    @classmethod
    def of(cls, reading: Reading) -> Self:
        heard = reading.links.heard.astype(np.float32)
        noise = float(np.quantile(_least_noise(reading, heard), 0.995))
        usual = float(np.mean(_log_bandwidth(reading), where=reading.links.heard))
        deviation = _bandwidth_deviation(reading, heard, usual)
        # A tenth more or less bandwidth harms little, however alike the survey's rows were.
        least = 0.1 * math.sqrt(heard.shape[1])
        limits = _far_below(deviation) - least, least - _far_below(-deviation)
        return cls(max(1.5 * noise, NOISE_LIKE), usual, limits)

    def passed(self, reading: Reading, heard: Tensor) -> tuple[Tensor, Tensor]:
        """(sample, 1) bool: whether a link stands out of its noise, and the bandwidth is usual."""
        low, high = self.bandwidth_limits
        deviation = _bandwidth_deviation(reading, heard, self.log_bandwidth)
        return _least_noise(reading, heard) < self.max_noise, (deviation > low) & (deviation < high)


@dataclass(frozen=True)
class Novelty:
    """Which measurements get no fix, and which get one whose radius spans the floor."""

    min_stations: int
    min_fit: float
    signal: SignalLimits | None
    slopes: Array  # (2, 1) of the novelty score, in fit and in gap
    intercept: Array  # (1,) with the threshold taken off
    middle: Array  # (2,) of the floor, in grid coordinates
    floor_radius_m: float

    @classmethod
    def of(
        cls,
        held_out: Posterior,
        errors_m: Array,
        signal: SignalLimits | None,
        site: Site,
        grid: Grid,
        *,
        by_fit_alone: bool = False,
    ) -> Self:
        """The score is the sum of misfit and gap, each as (x - median) / (90% quantile - median).

        The quantiles are those of held-out labels, less the tenth whose fixes were worst.
        """
        sound = held_out[errors_m <= np.quantile(errors_m, 0.9)]
        median, high = np.quantile(np.c_[-sound.fit, sound.gap_m], [0.5, 0.9], axis=0)
        # A gap means nothing if it is smaller than an error. Few labels show too little spread.
        scale = np.maximum(high - median, [0.05, np.median(errors_m) + 1e-6])
        scale *= 1 + 10 / len(errors_m)
        outlines = [floor.outline - grid.origin for floor in site.every_floor if floor.outline]
        marks = np.vstack([*(outlines or [grid.stations]), grid.plane.folded(grid.points)])
        box = np.array([np.nanmin(marks, axis=0), np.nanmax(marks, axis=0)], np.float32)
        radius_m = FLOOR_RADIUS * extent_m(box)
        cost = radius_m / (np.quantile(errors_m, 0.9) + 1e-6)
        threshold = max(MIN_THRESHOLD, THRESHOLD_PER_LOG_COST * np.log(cost))
        threshold *= FIT_ALONE if by_fit_alone else 1
        # Among many stations, even one says which part of the site a device is in.
        most = 1 if is_sparse(len(site.stations)) else MAX_REQUIRED_STATIONS
        return cls(
            int(np.clip(np.ceil(np.quantile(held_out.stations, 0.01) / 2), 1, most)),
            _far_below(held_out.fit) - 0.1,
            signal,
            np.asarray([[-1], [1]] / scale[:, None], np.float32),
            np.asarray([-np.sum(median / scale) - threshold], np.float32),
            box.mean(axis=0),
            radius_m,
        )

    def off_survey(self, posterior: Posterior) -> Tensor:
        """(sample, 1) bool."""
        return self.score(posterior) > 0

    def score(self, posterior: Posterior) -> Tensor:
        """(sample, 1) with the threshold taken off."""
        both = namespace(posterior.fit).concat([posterior.fit, posterior.gap_m], axis=1)
        return affine(both, self.slopes, self.intercept)

    def floor_radius(self, posterior: Posterior) -> Tensor:
        """(sample, 1) metres from each fix that hold nearly all of the floor."""
        xp, away = namespace(posterior.fit), posterior.position - self.middle
        return xp.sqrt(xp.sum(away * away, axis=1, keepdims=True)) + self.floor_radius_m

    def refusal(self, posterior: Posterior, reading: Reading, heard: Tensor) -> Tensor:
        """(sample, 1) `Refusal` numbers."""
        xp = namespace(heard)
        # By the number of stations, and then by which check failed.
        codes = np.tile(
            [Refusal.UNFAMILIAR, Refusal.NONE, Refusal.BANDWIDTH], (heard.shape[1] + 1, 1)
        )
        codes[: self.min_stations], codes[0] = Refusal.TOO_FEW_STATIONS, Refusal.NO_SIGNAL
        # Written so that a NaN, from values beyond float32, is refused too.
        check = xp.astype(posterior.fit > self.min_fit, xp.float32)
        if self.signal:
            clear, usual_band = self.signal.passed(reading, heard)
            if reading.links.ranged is not None:  # Ranges may come without any CIR.
                clear = clear | (xp.sum(heard, axis=1, keepdims=True) == 0)
            check = xp.where(usual_band, check, 2.0) * xp.astype(clear, xp.float32)
        return rows_of(codes.ravel(), xp.astype(posterior.stations * 3.0 + check, xp.int64))


def _far_below(values: Array) -> float:
    """2.5 times as far below the median as the lowest hundredth is, or more if values are few."""
    low, median = np.quantile(values, [0.01, 0.5]).tolist()
    return median - (2.5 + 30 / len(values)) * (median - low)


def _least_noise(reading: Reading, heard: Tensor) -> Tensor:
    """(sample, 1) the cleanest link's noise, as a share of its peak."""
    noise = namespace(heard).reshape(reading.delays.noise, (-1, heard.shape[1]))
    return smallest(noise - heard, 1) + 1.0


def _log_bandwidth(reading: Reading) -> Tensor:
    """(sample, station) the log of each link's RMS bandwidth, up to a constant.

    By Parseval's theorem, its square is the energy of the taps' differences over that of the taps:
    2 - 2 r, for the correlation r of neighbouring taps.
    """
    cir, reader = reading.links.cir, reading.reader
    xp, (_, stations, taps, _) = namespace(cir), cir.shape
    parts = xp.reshape(cir, (-1, 2 * taps))
    products = xp.reshape(xp.sum(parts * neighbour_sums(parts), axis=1), (-1, stations))
    twice_r = products / xp.exp(reading.links.gain_db * (math.log(10) / 10))
    # A negative taper means that the band lies at the edge of the transform.
    ratio = 2.0 + twice_r if reader and reader.taper < 0 else 2.0 - twice_r
    return xp.log(xp.clip(ratio, min=1e-4)) * 0.5


def _bandwidth_deviation(reading: Reading, heard: Tensor, usual: float) -> Tensor:
    """(sample, 1) the links' summed deviations over the root of their number."""
    xp, ones = namespace(heard), np.ones((heard.shape[1], 1), np.float32)
    total = matmul((_log_bandwidth(reading) - usual) * heard, ones)
    return total / xp.sqrt(matmul(heard, ones) + 1e-6)
