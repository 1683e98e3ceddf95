"""What snapshots say about each station, set against what the model expects at their fixes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from sigchart.arrays import Array
from sigchart.features.signature import path_times
from sigchart.inference.model import Model
from sigchart.measurements import Measurements
from sigchart.site import Site

# A station is due where this many of the nearest labelled measurements heard it.
_NEIGHBOURS, _NEEDED = 5, 4
_EVERYWHERE_SHARE = 0.99
_EVERYWHERE_LABELS = 50


class Coverage:
    """Where each station is in range. The model's gains cannot say: it learnt only heard ones."""

    def __init__(self, position: Array, heard: Array) -> None:
        """From labelled measurements: (label, 2) metres and (label, station) bool."""
        self._heard = heard
        self._tree = KDTree(position) if len(position) >= _NEIGHBOURS else None
        enough = max(_EVERYWHERE_SHARE * len(heard), _EVERYWHERE_LABELS)
        self.everywhere: Array = heard.sum(axis=0) >= enough

    def due(self, position: Array, heard: Array, expected_db: Array) -> Array:
        """(sample, station) whether the station should have heard a device at each fix."""
        if self._tree is None:
            return expected_db >= np.where(heard, expected_db, np.inf).min(axis=1, keepdims=True)
        near = self._tree.query(position, _NEIGHBOURS)[1]
        return self._heard[near].sum(axis=1) >= _NEEDED


@dataclass(frozen=True)
class Evidence:
    """Arrays are (sample, station) unless noted. What is unknown is NaN."""

    position: Array  # (sample, 2) the fix
    gain_db: Array  # as received
    mark: Array  # uint32; equal where a link's values are equal, and 0 where it is absent
    due: Array  # bool
    gain_error_db: Array  # with the device's own transmit power still in it
    delay_error_ns: Array  # of the mean delay, with the device's own clock still in it

    @classmethod
    def of(
        cls, batch: Measurements, position: Array, model: Model | None, coverage: Coverage
    ) -> Self:
        """`batch` has named stations, and `position` is its fixes by `model`."""
        gain_db = batch.gains_db()
        heard = ~np.isnan(gain_db)
        due = np.broadcast_to(coverage.everywhere, heard.shape).copy()
        gain_error, delay_error = np.full((2, *heard.shape), np.nan, np.float32)
        fixed = ~np.isnan(position[:, 0])
        if model and fixed.any():
            expected_db, expected_ns = _expected(model, position[fixed], batch.stations or ())
            due[fixed] |= coverage.due(position[fixed], heard[fixed], expected_db)
            received_db = gain_db
            if batch.cir is not None and model.card.input == "cir":
                received_db, delay_ns = _moments(batch, model.card.site)
                delay_error[fixed] = delay_ns[fixed] - expected_ns
            gain_error[fixed] = received_db[fixed] - expected_db
        values = gain_db[..., None] if batch.cir is None else batch.cir
        words = np.ascontiguousarray(values).view(np.uint32)
        mark = np.where(heard, np.maximum(words.sum(axis=-1, dtype=np.uint32), 1), 0)
        return cls(position, gain_db, mark, due, gain_error, delay_error)

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def __add__(self, later: Self) -> Self:
        columns = zip(vars(self).values(), vars(later).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))


def _expected(model: Model, position: Array, stations: tuple[str, ...]) -> tuple[Array, Array]:
    """Gains in dB and mean delays in ns; NaN for a station that the model does not know."""
    signals, delays = model.expected_signals(position), model.card.site.tap_delays_ns()
    gain_db = signals["path_gain_db"]
    span_ns = np.nan if delays is None else delays[-1] + delays[1]
    if model.card.uses_first_tap_delay:
        span_ns = model.card.horizon_ns or np.nan
    # The first signature feature is a half, less the mean delay as a share of the time axis.
    first = signals["signatures"][..., 0] if "signatures" in signals else gain_db * np.nan
    place = {name: at for at, name in enumerate(model.station_names)}
    source = np.array([place.get(name, -1) for name in stations])
    gain_db, delay_ns = np.where(
        source < 0, np.nan, np.stack([gain_db, (0.5 - first) * span_ns])[..., source]
    )
    return gain_db, delay_ns


def _moments(batch: Measurements, site: Site) -> tuple[Array, Array]:
    """Each link's energy in dB and mean delay in ns, as the model's signatures count them."""
    parts, delays = np.ascontiguousarray(batch.cir).view(np.float32), site.tap_delays_ns()
    corners = path_times(parts.shape[-1] // 2, delays)
    middles = ((corners[1:] + corners[:-1]) / 2).repeat(2)
    weights = np.stack([np.ones_like(middles), middles], axis=1, dtype=np.float32)
    energy, moment = np.moveaxis(np.square(parts) @ weights, -1, 0)
    energy = np.where(energy > 0, energy, np.nan)
    delay_ns = moment / energy * (np.nan if delays is None else delays[-1] + delays[1])
    start_ns = 0 if batch.first_tap_delay_ns is None else batch.first_tap_delay_ns
    return 10 * np.log10(energy), delay_ns + start_ns
