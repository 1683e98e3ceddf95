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
        trusted = squares <= chdtri(links, FALSE_ALARMS)
        if trusted.all():
            break
    score = np.sqrt(np.nansum(deviations**2, axis=1) / links)
    rows = np.flatnonzero(~trusted)
    rows = rows[np.argsort(-score[rows])]
    return Contradictions(rows, score[rows])


def _deviations(position: Array, gains_db: Array, trusted: Array) -> Array:
    """(label, station) standard deviations between each gain and the trusted labels' map."""
    kernel = Kernel.from_arrays(fit_kernel(position[trusted], gains_db[trusted]))
    heard, deviations = np.isfinite(gains_db), np.full(gains_db.shape, np.nan)
    for stations in heard_together(heard):
        rows = np.flatnonzero(heard[:, stations[0]])
        kept, links = trusted[rows], np.ix_(rows, stations)
        if kept.sum() < MIN_LABELS:
            continue
        gains = gains_db[links] - gains_db[links][kept].mean(0)
        places = Places(position[rows[kept]], kernel)
        mapped = np.pad(cell_means(places.of_label, gains[kept]), ((0, 1), (0, 0)))
        found = np.empty(gains.shape)
        for judged, near, centre in (
            (kept, places.around_each_other(), places.of_label),
            (~kept, places.around(position[rows[~kept]]), slice(None)),
        ):
            weights, variance = near.predict()
            mean = sum(w[:, None] * mapped[p] for w, p in zip(weights.T, near.place.T, strict=True))
            spread = np.sqrt(variance + kernel.noise_variance_db2)[:, None]
            found[judged] = (gains[judged] - np.asarray(mean)[centre]) / spread[centre]
        # One kernel serves all stations, but some are noisier than others.
        usual = np.median(np.abs(found), axis=0) / MEDIAN_ABSOLUTE_NORMAL
        deviations[links] = found / np.maximum(usual, 1)
    return deviations
