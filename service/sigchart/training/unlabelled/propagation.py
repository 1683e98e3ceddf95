"""What a link's gain and first path say of the distance to its station, learned without labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import rankdata

from sigchart.arrays import Array

# Free space, and the most that buildings are known to give.
EXPONENTS = (2.0, 6.0)
# A station's constant and a shift of all positions towards it look alike, so the constants are
# believed only in part.
STATION_CONSTANT_SHARE = 0.8
MIN_SHADOWING_DB = 2.0
# Strong links are more often direct, so each class of strength has a distribution of its own.
STRENGTH_CLASSES = 4
BINS_BELOW, BINS_ABOVE = 300, 500
# Mean detours, as shares of the stations' spread.
DETOURS = (1 / 15, 1 / 6, 2 / 5, 1.0)


@dataclass(frozen=True)
class PathLoss:
    """Gain falls with the logarithm of distance. Each row has an unknown transmit power."""

    gain_db: Array  # (row, station) less the stations' constants
    heard: Array  # (row, station) float32, 0 or 1
    exponent: float
    shadowing_db: float

    @classmethod
    def fit(cls, gain_db: Array, distance_m: Array) -> Self:
        """Both are (row, station); a gain is NaN where it was not heard."""
        heard = (~np.isnan(gain_db)).astype(np.float32)
        gain_db = np.nan_to_num(gain_db)
        fall, gain = (_less_mean(each, heard) for each in (-10 * np.log10(distance_m), gain_db))
        exponent = float(np.clip(np.vdot(fall, gain) / (np.vdot(fall, fall) + 1e-9), *EXPONENTS))
        rest = gain - exponent * fall
        constant = STATION_CONSTANT_SHARE * rest.sum(axis=0) / np.maximum(heard.sum(axis=0), 1)
        rest = _less_mean(rest - constant, heard)
        shadowing = np.sqrt(np.vdot(rest, rest) / max(heard.sum() - heard.any(axis=1).sum(), 1))
        shadowing_db = max(float(shadowing), MIN_SHADOWING_DB)
        return cls((gain_db - constant).astype(np.float32), heard, exponent, shadowing_db)

    def log_likelihood(self, rows: slice, distance_m: Array) -> Array:
        """(row, trial) for (row, station, trial) distances."""
        power_db = self.gain_db[rows, :, None] + 10 * self.exponent * np.log10(distance_m)
        rest = _less_mean(power_db, self.heard[rows, :, None])
        return np.square(rest).sum(axis=1) * (-0.5 / self.shadowing_db**2)


class Detours:
    """A first path is as long as the straight line, or longer, but never shorter.

    The excess follows a mixture of fixed shapes, whose weights are learned. As no shape lies below
    zero, the mixture cannot absorb a wrong scale of the positions.
    """

    def __init__(self, length_m: Array, gain_db: Array, tap_m: float, spread_m: float) -> None:
        """Arrays are (row, station), NaN where unknown. `spread_m` is that of the stations."""
        self._bin_m = max(tap_m / 6, spread_m / 200)
        self._length_m = np.nan_to_num(length_m).astype(np.float32)
        rank = rankdata(np.nan_to_num(gain_db, nan=-np.inf), axis=0) - 1
        strength = (rank * STRENGTH_CLASSES / len(rank)).astype(np.int32)
        # Links without a length have a class of their own, which says nothing.
        self._class = np.where(np.isnan(length_m), STRENGTH_CLASSES, strength)

        excess_m = np.arange(-BINS_BELOW, BINS_ABOVE) * self._bin_m
        late = np.maximum(excess_m, 0)
        shapes = [(excess_m == 0).astype(np.float64), (excess_m > 0) * np.exp(-2 * late / tap_m)]
        shapes += [late * np.exp(-2 * late / (share * spread_m)) for share in DETOURS]
        blurred = gaussian_filter1d(shapes, max(tap_m / 4, 0.1, self._bin_m) / self._bin_m)
        self._shapes = np.vstack([blurred, 1 / (1 + np.square(excess_m / spread_m))])
        self._shapes /= self._shapes.sum(axis=1, keepdims=True) + 1e-300
        self._weights = np.ones((STRENGTH_CLASSES, len(self._shapes))) / len(self._shapes)
        self._tabulate()

    def log_likelihood(self, rows: slice, length_m: Array) -> Array:
        """(row, trial) for the (row, station, trial) lengths of straight lines."""
        return self._table.take(self._bins(rows, length_m)).sum(axis=1)

    def learn(self, length_m: Array) -> None:
        """Fit the mixtures to (row, station, 1) lengths of straight lines."""
        bins = self._bins(slice(None), length_m).ravel()
        counts = np.bincount(bins, minlength=self._table.size).reshape(self._table.shape)[:-1]
        for _ in range(20):
            self._weights *= (counts / (self._weights @ self._shapes)) @ self._shapes.T
            self._weights = (self._weights + 1) / (self._weights + 1).sum(axis=1, keepdims=True)
        self._tabulate()

    def _tabulate(self) -> None:
        self._table = np.pad(np.log(self._weights @ self._shapes), ((0, 1), (0, 0))).astype(
            np.float32
        )

    def _bins(self, rows: slice, length_m: Array) -> Array:
        count = BINS_BELOW + BINS_ABOVE
        place = (self._length_m[rows, :, None] - length_m) / self._bin_m + (BINS_BELOW + 0.5)
        return np.clip(place, 0, count - 1).astype(np.int32) + count * self._class[rows, :, None]


def _less_mean(values: Array, heard: Array) -> Array:
    """Less the mean over the stations that heard, which are on axis 1; 0 for the others."""
    count = np.maximum(heard.sum(axis=1, keepdims=True), 1)
    return (values - (values * heard).sum(axis=1, keepdims=True) / count) * heard
