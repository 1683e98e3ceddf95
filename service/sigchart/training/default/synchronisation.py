"""Estimating a device's own delay, such as a UWB tag's antenna delay, before it is located.

`profile` reads each link at its own delays, so a few nanoseconds on all of them would spoil it.
The delay is the shift at which the profiles best match some surveyed place: a generalised
likelihood ratio test, on the slowest components only, against no delay at all.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from sigchart.arrays import Array
from sigchart.features.delay import Delays
from sigchart.onnx.operators import (
    Tensor,
    along,
    first_largest,
    largest,
    matmul,
    namespace,
    pad,
    rows_of,
)
from sigchart.radio_map.fitting import FittedMap
from sigchart.radio_map.map import RadioMap
from sigchart.training.default.fingerprints import Reading

# Antenna delays of one make of tag differ by a few nanoseconds, and those of two makes by more.
MAX_DELAY_NS = 20.0
# These bound the cost: shifts on each side, components compared, and places to compare with.
MAX_SHIFTS, COMPONENTS, PLACES = 20, 20, 1500
# Shares of the held-out labels that gain enough by a shift, and that fit too poorly for one.
FALSE_SHIFTS, MISSED_SHIFTS = 0.005, 0.01


@dataclass(frozen=True)
class Synchroniser:
    shifts: Array  # (shift,) taps, with 0 in the middle
    tap_ns: float
    projections: Array  # (tap, shift x component)
    form: Array  # (station x (component + 2), place) for [values, their sum of squares, 1]
    min_gain: float = 0.0  # log-likelihood that a shift must gain over none
    min_fit: float = 0.0  # log-likelihood that it must reach for each link

    @classmethod
    def fit(cls, profile: FittedMap, projection: Array, survey: Reading, fold: Array) -> Self:
        """`projection` (tap, component) makes the map's fingerprint.

        `survey` holds a few of the map's labels, each of which is in a `fold`.
        """
        assert survey.reader is not None
        labels = profile.labels
        tap_ns = float(np.median(np.diff(survey.reader.tap_delays)))
        reach = min(MAX_DELAY_NS / tap_ns, len(projection) / 4)
        side = int(np.clip(np.ceil(3 * reach), 1, MAX_SHIFTS))
        shifts = np.linspace(-reach, reach, 2 * side + 1, dtype=np.float32)
        scaled = (projection / profile.whole.scale)[:, :COMPONENTS].astype(np.float64)
        projections = np.hstack(
            [ndimage.shift(scaled, (each, 0), order=1, mode="grid-constant") for each in shifts]
        )

        gaps_m = labels.gaps_m(np.asarray(profile.heard.any(axis=1))).ravel()
        near = np.sort(np.argsort(gaps_m)[: max(2 * PLACES, len(profile.whole.spots.count))])
        places = labels.grid.points[near[:: -(-len(near) // PLACES)]]
        form = _form(profile.whole, places)
        untested = cls(shifts, tap_ns, projections.astype(np.float32), form)
        scores = np.zeros((len(fold), len(shifts)))
        for each in np.unique(fold):
            blind = replace(untested, form=_form(profile.of_rows(labels.fold != each), places))
            scores[fold == each] = blind._scores(Reading(survey.links[fold == each], survey.reader))
        gains, fits = (
            scores.max(axis=1) - scores[:, side],
            scores[:, side] / survey.links.heard.sum(1),
        )
        gain, fit = np.quantile(gains, 1 - FALSE_SHIFTS), np.quantile(fits, MISSED_SHIFTS)
        return replace(untested, min_gain=float(gain), min_fit=float(fit))

    def __call__(self, reading: Reading) -> Delays:
        """The reading's delays as a device without a delay of its own would have sent them."""
        delays, xp = reading.delays, namespace(reading.links.heard)
        scores, none = self._scores(reading), len(self.shifts) // 2
        links = xp.sum(xp.astype(reading.links.heard, xp.float32), axis=1, keepdims=True)
        # A device on unsurveyed floor gains by some shift too, but fits well at none.
        needed = xp.maximum(scores[:, none : none + 1] + self.min_gain, links * self.min_fit)
        best = xp.where(largest(scores, axis=1) > needed, first_largest(scores), none)
        best, margin = xp.reshape(best, (-1, 1, 1)), int(np.ceil(self.shifts[-1])) + 1
        (_, stations, taps), whole = delays.profile.shape, np.floor(self.shifts)
        places = margin + np.zeros((stations, 1), np.int64) + np.arange(taps + 1)
        padded = pad(delays.profile, (0, 0), (0, 0), (margin, margin))
        window = along(padded, rows_of(whole.astype(np.int64), best) + places)
        early = window[..., :-1]
        profile = early + (window[..., 1:] - early) * rows_of(self.shifts - whole, best)
        arrival = delays.arrival - rows_of(self.shifts * self.tap_ns, best)
        return replace(delays, profile=profile, arrival=arrival)

    def _scores(self, reading: Reading) -> Tensor:
        """(sample, shift) the Gaussian log-likelihood at the best place."""
        heard, delays = reading.links.heard, reading.delays
        xp, stations, shifts = namespace(heard), heard.shape[1], len(self.shifts)
        values = matmul(delays.fingerprint(delays.profile), self.projections)
        values = xp.reshape(values, (-1, stations, shifts, self.projections.shape[1] // shifts))
        squares = xp.sum(values * values, axis=3, keepdims=True)
        terms = xp.concat([values, squares, squares * 0.0 + 1.0], axis=3)
        terms = terms * xp.reshape(xp.astype(heard, xp.float32), (-1, stations, 1, 1))
        terms = xp.reshape(xp.permute_dims(terms, (0, 2, 1, 3)), (-1, len(self.form)))
        return xp.reshape(largest(matmul(terms, self.form), axis=1), (-1, shifts))


def _form(profile: RadioMap, places: Array) -> Array:
    mean, deviation = (
        x[..., :COMPONENTS] / profile.scale[:COMPONENTS] for x in profile.predict(places)
    )
    precision = deviation[..., :1] ** -2
    constant = precision * np.vecdot(mean, mean)[..., None] - mean.shape[2] * np.log(precision)
    form = np.concatenate([precision * mean, -precision / 2, -constant / 2], axis=2)
    return np.ascontiguousarray(form.reshape(len(places), -1).T, np.float32)
