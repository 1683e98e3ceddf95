"""What snapshots say about each station, set against what the model expects at their fixes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from sigchart.arrays import Array, Columns
from sigchart.inference.model import Model
from sigchart.links import METRES_PER_NS
from sigchart.measurements import Measurements
from sigchart.monitoring.excess import BEAMS
from sigchart.monitoring.misfits import telling_map
from sigchart.radio_map.estimators import heard_by
from sigchart.site import Site

_LEAST_PLACE_M = 1.5
# The least drift in dB, and in standard errors. A fix from gains alone absorbs half of a drift,
# and its own error shows as a small one.
_LEAST_DRIFT = {"cir": (3.0, 7.0), "path_gain_db": (2.0, 9.0), "range_m": (np.inf, 7.0)}
_LEAST_DRIFT_M = 0.5  # of ranges: more than a UWB anchor drifts with temperature
_LEAST_DRIFT_TAPS = 2.2
_LEAST_DRIFT_NS = (10.0, 18.0)
# A station is due where it heard this share of the training rows at so many of the nearest spots.
_DUE_SHARE, _DUE_SPOTS = 0.75, 5
_EVERYWHERE_SHARE, _EVERYWHERE_SPOTS = 0.99, 50


@dataclass(frozen=True)
class Residuals(Columns):
    """Arrays are (sample, station) unless noted. What is unknown is NaN."""

    place: Array  # (sample,) int64 the square of the floor that the fix is in; 0 without a fix
    gain_db: Array  # as received; with ranges alone, the range as a delay in ns
    mark: Array  # uint32; equal where a link's values are equal, and 0 where it is absent
    due: Array  # bool: whether it should have been heard
    gain_error_db: Array  # with the device's own transmit power still in it
    delay_error_ns: (
        Array  # of the range or else the first path, with the device's own clock still in it
    )
    delay_spread_ns: Array  # the standard deviation that the map gives that error

    @property
    def own_errors(self) -> Array:
        """Those of `gain_db`, in its unit."""
        return self.delay_error_ns if np.isnan(self.gain_error_db).all() else self.gain_error_db

    def __add__(self, later: Self) -> Self:
        return self.concatenate([self, later])


class Expectations:
    """What a model expects of the stations in service. Of others than its own, it knows nothing."""

    def __init__(self, site: Site, model: Model | None) -> None:
        self.stations = stations = site.station_names
        # Complex taps hold noise, so they never repeat by chance. Whole-dB gains often do.
        takes_taps = model.card.input == "cir" if model else site.taps is not None
        self.noisy = takes_taps and site.values == "complex"
        self._model = model if model and model.locates and model.card.measurements else None
        maps = self._model.radio_maps.maps if self._model else {}
        self.ranged = "range" in maps
        self.beams = bool(self._model and BEAMS in self._model.radio_maps.maps)
        known = self._model.station_names if self._model else ()
        self._ours = np.flatnonzero([name in known for name in stations])
        self._theirs = [known.index(stations[at]) for at in self._ours]
        self.everywhere = np.zeros(len(stations), bool)
        # The model's own errors are alike over about the distance between its labels.
        self._place_m = _LEAST_PLACE_M
        if self._model:
            spots = maps[telling_map(maps)].spots
            self._spots = KDTree(spots.position)
            # A spot has at least as many rows as any one station heard there.
            self._heard = (spots.count / spots.count.max(axis=1, keepdims=True))[:, self._theirs]
            enough = max(_EVERYWHERE_SHARE * self._spots.n, _EVERYWHERE_SPOTS)
            self.everywhere[self._ours] = self._heard.sum(axis=0) >= enough
            gaps_m = self._spots.query(spots.position, [min(4, self._spots.n)])[0]
            self._place_m = max(float(np.median(gaps_m)), _LEAST_PLACE_M)
        tap_delays_ns = model.card.site.tap_delays_ns() if model else None
        self._tap_ns = tap_ns = 0 if tap_delays_ns is None else tap_delays_ns[1]
        self.least_drift_ns = float(np.clip(_LEAST_DRIFT_TAPS * tap_ns, *_LEAST_DRIFT_NS))
        if self.ranged:
            self.least_drift_ns = _LEAST_DRIFT_M / METRES_PER_NS
        self.least_drift_db, self.significance = _LEAST_DRIFT[model.card.input if model else "cir"]

    def residuals(self, batch: Measurements, position: Array) -> Residuals:
        """`batch` is over `stations`, and `position` is its fixes by the model, or NaN."""
        gain_db, heard = batch.gains_db(), batch.heard_links()
        words = np.ascontiguousarray(gain_db[..., None] if batch.cir is None else batch.cir)
        mark = words.view(np.uint32).sum(axis=-1, dtype=np.uint32)
        if batch.range_m is not None:
            mark += np.nan_to_num(batch.range_m).astype(np.float32).view(np.uint32)
            gain_db = batch.range_m / METRES_PER_NS if np.isnan(gain_db).all() else gain_db
        x, y = np.floor(np.nan_to_num(position) / self._place_m).astype(np.int64).T
        fixed = ~np.isnan(position[:, 0])
        found = Residuals(
            np.where(fixed, (x << 32) + 2 * y + 1, 0),
            gain_db,
            np.maximum(mark, 1) * heard,
            np.tile(self.everywhere, (len(batch), 1)),
            *np.full((3, *gain_db.shape), np.nan, np.float32),
        )
        if self._model and fixed.any():
            self._compare(self._model, batch[fixed], position[fixed], fixed, found)
        return found

    def scatter_m(self, place: Array) -> float:
        """The root mean square distance of some `Residuals.place` from their middle."""
        x, y = np.divmod(place[place != 0] + 2**31, 2**32)
        return float(np.std(x + 0.5j * y)) * self._place_m if len(x) else 0

    def _compare(
        self, model: Model, batch: Measurements, position: Array, rows: Array, found: Residuals
    ) -> None:
        """Fill in the `rows` (bool) that have a fix, for the stations that the model knows."""
        links, fingerprints = np.ix_(rows, self._ours), model.fingerprints(batch)
        maps, position = model.radio_maps.maps, position - model.radio_maps.origin

        def error(name: str) -> tuple[Array, Array]:
            mean, deviation = maps[name].predict(position)
            known = heard_by(fingerprints, name) * maps[name].spots.count.any(axis=0)
            miss = np.where(known, (fingerprints[name] - mean)[..., 0], np.nan)
            return miss[:, self._theirs], deviation[:, self._theirs, 0]

        near = self._spots.query(position, range(1, min(_DUE_SPOTS, self._spots.n) + 1))[1]
        found.due[links] |= self._heard[near].mean(axis=1) >= _DUE_SHARE
        if "gain" in maps:
            found.gain_error_db[links] = error("gain")[0]
        if self.ranged:
            error_ns, spread_ns = np.divide(error("range"), METRES_PER_NS)
            found.delay_error_ns[links], found.delay_spread_ns[links] = error_ns, spread_ns
        # Without tap times, arrivals are not in nanoseconds.
        elif "arrival" in maps and self._tap_ns:
            found.delay_error_ns[links], found.delay_spread_ns[links] = error("arrival")
