"""How badly each link of some snapshots fits every radio map, with their times and places."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from sigchart.arrays import Array, Columns
from sigchart.features.geometry import cell_of, extent_m
from sigchart.features.plane import Plane
from sigchart.fixes import Fixes
from sigchart.inference.model import LABELS, Model
from sigchart.inference.smoothing import Anchors, Tracks
from sigchart.measurements import Measurements
from sigchart.monitoring.drift import median
from sigchart.radio_map.estimators import heard_by
from sigchart.radio_map.map import Offset, residual_sizes
from sigchart.radio_map.stored import RadioMaps

USUAL = "usual_"  # before the names of the arrays in a model's labels.npz
# A place is a square of the floor. This many along its diagonal give about a hundred.
PLACES_ACROSS = 15
ROWS_PER_PLACE = 24  # two passes at walking speed and 4 Hz
# With fewer links, what they share cannot be told from what one of them has wrong.
MIN_LINKS = 3


@dataclass(frozen=True)
class Misfits(Columns):
    """Arrays have one entry per snapshot. What is unknown is NaN."""

    timestamp: Array
    position: Array  # (sample, 2) metres, on the plane of all floors
    floor: Array
    shift_m: Array  # (sample, 2) how far the plane has moved that floor
    # Bool: the position is a label or on a smoothed track. A lone fix is where the links fit best,
    # so its residuals are smaller.
    pinned: Array
    gain_db: Array  # (sample, station) as the gain map reads it; with ranges alone, the range
    # (sample, station, map) in standard deviations: signed for a scalar, and else the rms
    residual: Array
    deviation: Array  # (sample, station, map) that standard deviation

    @classmethod
    def at(
        cls,
        maps: RadioMaps,
        plane: Plane,
        fingerprints: Mapping[str, Array],
        position: Array,
        pinned: Array | bool,
        timestamp: Array,
    ) -> Self:
        """Of snapshots at known (sample, 2) points of the `plane`."""
        heard, residuals, deviations = fingerprints["heard"][..., None] > 0, [], []
        for name, radio_map in maps.maps.items():
            mean, deviation = radio_map.predict(position - maps.origin)
            known = (heard_by(fingerprints, name) * radio_map.spots.count.sum(axis=0) > 0)[
                ..., None
            ]
            miss = np.where(known, fingerprints[name] - mean, np.nan)
            if radio_map.offset is not Offset.NONE:
                miss -= median(miss, axis=1)[:, None]
                miss[known.sum(axis=(1, 2)) < MIN_LINKS] = np.nan
            miss /= deviation
            residuals.append(miss[..., 0] if miss.shape[2] == 1 else residual_sizes(miss))
            deviations.append(deviation[..., 0])
        gain_db = np.where(heard, fingerprints[telling_map(maps.maps)], np.nan)[..., 0]
        stacked = np.dstack(residuals), np.dstack(deviations)
        where = position, plane.floor(position), plane.shift(plane.index(position))
        return cls(timestamp, *where, np.broadcast_to(pinned, len(position)), gain_db, *stacked)

    @classmethod
    def of(cls, model: Model, batch: Measurements, fixes: Fixes | None = None) -> Self | None:
        """Of timestamped traffic, along its smoothed tracks. None if no row has a fix.

        The tracks follow the `fixes`, which by default are the model's from all links.
        """
        fixes = fixes or model.locate(batch)
        if not (fixed := ~np.isnan(fixes.radius90_m)).any():
            return None
        batch, fixes = batch[fixed], fixes[fixed]
        anchors = Anchors.of(model.plane.unrolled(fixes.position, fixes.floor), fixes.radius90_m)
        tracks = Tracks.of(anchors, batch.timestamp, batch.device, fixes.floor)
        place = tracks.smoothed([anchors]).position, tracks.pinned, batch.timestamp
        return cls.at(model.radio_maps, model.plane, model.fingerprints(batch), *place)

    @classmethod
    def usual(cls, model: Model) -> Self | None:
        """Those of the rows that training held out, if the model has them."""
        arrays = model.arrays(LABELS)
        return cls.from_arrays(arrays, USUAL) if f"{USUAL}floor" in arrays else None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> Self:
        columns = (arrays[prefix + each.name] for each in fields(cls))
        return cls(*(x.astype(np.float32) if x.dtype == np.float16 else x for x in columns))

    def arrays(self, prefix: str = "") -> dict[str, Array]:
        """For storing, with the links' values in half precision."""
        links = {k: x for k, x in vars(self).items() if k in ("gain_db", "residual", "deviation")}
        halved = {name: np.clip(x, -6e4, 6e4).astype(np.float16) for name, x in links.items()}
        return {prefix + name: column for name, column in (vars(self) | halved).items()}

    def __add__(self, later: Self) -> Self:
        return self.concatenate([self, later])

    def without(self, stations: Array) -> Self:
        """With nothing known of the (station,) bool `stations`."""
        gain_db = np.where(stations, np.nan, self.gain_db)
        residual = np.where(stations[:, None], np.nan, self.residual)
        return replace(self, gain_db=gain_db, residual=residual)

    @property
    def place_m(self) -> float:
        return extent_m(self.position - self.shift_m) / PLACES_ACROSS

    def thinned(self, place_m: float) -> Self:
        """The last few rows of each place, so that a parked device pushes no other place out."""
        return self[last_of_each(cell_of(self.position, place_m), ROWS_PER_PLACE)]


def telling_map(names: Container[str]) -> str:
    """The map that every model has, whose values tell places apart."""
    return "gain" if "gain" in names else "range"


def last_of_each(group: Array, count: int) -> Array:
    """(row,) bool: among the last `count` rows of their (row,) `group`."""
    order = np.argsort(group, kind="stable")
    to_end = np.searchsorted(group[order], group[order], "right") - np.arange(len(group))
    return (to_end <= count)[np.argsort(order)]
