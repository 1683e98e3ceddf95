"""Labels whose gains do not fit the place that they claim."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from sigchart.arrays import Array
from sigchart.features.kernel import Kernel, fit_kernel, heard_together
from sigchart.selection.kriging import Places, cell_means

MIN_LABELS = 10
# The share of right labels that would be listed if the map's errors were Gaussian.
FALSE_ALARMS = 1e-4
# Fading has heavy tails, so one link counts for no more than this many standard deviations.
MAX_DEVIATIONS = 5.0
MEDIAN_ABSOLUTE_NORMAL = 0.6745


@dataclass(frozen=True)
class Contradictions:
    """Labels to review, the worst first."""

    index: Array  # (label,) rows of the labels given
    score: Array  # (label,) RMS over stations of the gain's standard deviations from the map

    def __len__(self) -> int:
        return len(self.index)


def contradicting_labels(position: Array, gains_db: Array) -> Contradictions:
    """Test each label against the radio map of the labels at other places.

    `position` is (label, 2) metres and `gains_db` is (label, station), NaN where not heard.
    """
    if len(position) < MIN_LABELS:
        return Contradictions(np.empty(0, np.int64), np.empty(0))
    trusted = np.ones(len(position), bool)
    # A wrong label makes its neighbours look wrong too, so they are judged again without it.
    for _ in range(2):
        deviations = _deviations(position, np.asarray(gains_db, np.float64), trusted)
        links = np.maximum(np.isfinite(deviations).sum(1), 1)
        squares = np.nansum(np.minimum(deviations**2, MAX_DEVIATIONS**2), axis=1)
        # One degree of freedom went into the device's power.
        trusted = squares <= chdtri(np.maximum(links - 1, 1), FALSE_ALARMS)
        if trusted.all():
            break
    score = np.sqrt(np.nansum(deviations**2, axis=1) / links)
    rows = np.flatnonzero(~trusted)
    rows = rows[np.argsort(-score[rows])]
    return Contradictions(rows, score[rows])


def _deviations(position: Array, gains_db: Array, trusted: Array) -> Array:
    """(label, station) standard deviations between each gain and the trusted labels' map."""
    kernel = Kernel.from_arrays(fit_kernel(position[trusted], gains_db[trusted]))
    heard = np.isfinite(gains_db)
    miss_db, spread_db = np.full((2, *gains_db.shape), np.nan)
    for stations in heard_together(heard):
        rows = np.flatnonzero(heard[:, stations[0]])
        if trusted[rows].sum() >= MIN_LABELS:
            links = np.ix_(rows, stations)
            miss_db[links], spread_db[links] = _misses_db(
                position[rows], gains_db[links], trusted[rows], kernel
            )
    # A device that transmits more loudly is not in the wrong place.
    count = np.isfinite(miss_db).sum(1, keepdims=True)
    miss_db -= np.nansum(miss_db, axis=1, keepdims=True) / np.maximum(count, 1)
    deviations = miss_db / spread_db
    # One kernel serves all stations, but some are noisier than others.
    mapped = np.isfinite(deviations).any(0)
    usual = np.nanmedian(np.abs(deviations[:, mapped]), axis=0) / MEDIAN_ABSOLUTE_NORMAL
    return deviations[:, mapped] / np.maximum(usual, 1)


def _misses_db(
    position: Array, gains_db: Array, trusted: Array, kernel: Kernel
) -> tuple[Array, Array]:
    """(label, station) gains less the map's, and (label, 1) their standard deviations."""
    miss_db, variance_db2 = gains_db - gains_db[trusted].mean(0), np.empty(len(position))
    places = Places(position[trusted], kernel)
    mapped = np.pad(cell_means(places.of_label, miss_db[trusted]), ((0, 1), (0, 0)))
    for rows, near, centre in (
        (trusted, places.around_each_other(), places.of_label),
        (~trusted, places.around(position[~trusted]), slice(None)),
    ):
        weights, variance = near.predict()
        mean = np.column_stack([np.vecdot(weights, station[near.place]) for station in mapped.T])
        miss_db[rows] -= mean[centre]
        variance_db2[rows] = variance[centre]
    return miss_db, np.sqrt(variance_db2 + kernel.noise_variance_db2)[:, None]
