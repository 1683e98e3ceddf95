"""Fingerprints: the few numbers of each link that change slowly, and surely, with position."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sigchart.arrays import Array
from sigchart.features.delay import DelayReader, Delays
from sigchart.onnx.operators import Tensor, namespace, smallest, top
from sigchart.radio_map.fitting import FittedMap
from sigchart.radio_map.map import Offset
from sigchart.radio_map.sparse import by_station, of_stations
from sigchart.training.signals import Links


@dataclass(frozen=True)
class Reading:
    """Links, with what several fingerprints need of them worked out once."""

    links: Links
    reader: DelayReader | None  # None: path gains alone, or one tap
    synchronised: Delays | None = None  # in place of those that the reader finds
    # Where `links` are only the strongest: all of them, and the (sample, link) station of each.
    whole: tuple[Links, Tensor] | None = None

    @cached_property
    def delays(self) -> Delays:
        assert self.reader is not None
        return self.synchronised or self.reader(self.links.cir, self.links.delay_ns)

    @cached_property
    def energy_shares(self) -> Tensor:
        return self.delays.spread()


class Fingerprint(NamedTuple):
    read: Callable[[Reading], Tensor]  # to (sample, station, component)
    offset: Offset = Offset.NONE
    # (tap, component), if it projects the profile at its own delays, which a device's delay shifts.
    timed_projection: Array | None = None
    heard: Callable[[Reading], Tensor] | None = None  # its own links, if not those that were heard
    fit: Callable[..., FittedMap] = FittedMap.fit


@dataclass(frozen=True)
class Fingerprinter:
    """Turns links into `Fingerprints`, as arrays or inside a graph."""

    usable: Array  # (station,) bool: heard in more than one fold, so that its map can be checked
    reader: DelayReader | None
    fingerprints: Mapping[str, Fingerprint]
    links: int | None = None  # on a sparse site, how many of the strongest are used

    def used(self, links: Links) -> Tensor:
        """(sample, station) bool."""
        heard = links.heard if self.usable.all() else links.heard & self.usable
        if not self.links:
            return heard
        strength, station = self._strongest(links)
        return heard & (strength >= smallest(of_stations(strength, station), axis=1))

    def narrowed(self, links: Links) -> tuple[Reading, dict[str, Tensor]]:
        """The links that are worked on, with the fingerprints `heard` and, if sparse, `station`."""
        xp, used = namespace(links.gain_db), self.used(links)
        if not self.links:
            return Reading(links, self.reader), {"heard": xp.astype(used, xp.float32)}
        station = self._strongest(links)[1]
        parts = {k: of_stations(x, station) for k, x in vars(links).items() if x is not None}
        heard = xp.astype(of_stations(used, station), xp.float32)
        reading = Reading(Links(**parts), self.reader, whole=(links, station))
        return reading, {"heard": heard, "station": station}

    def of(self, reading: Reading) -> dict[str, Tensor]:
        xp, every = namespace(reading.links.heard), self.fingerprints.items()
        own = {f"{k}_heard": xp.astype(x.heard(reading), xp.float32) for k, x in every if x.heard}
        return {name: each.read(reading) for name, each in every} | own

    def __call__(self, links: Links) -> dict[str, Tensor]:
        """With every station on the second axis."""
        xp = namespace(links.gain_db)
        heard = xp.astype(self.used(links), xp.float32)
        if self.links and self.reader:
            # Reading a CIR is costly, so those that a fix would not use are left at zero.
            reading, found = self.narrowed(links)
            every = self.of(reading).items()
            spread = {k: by_station(x, found["station"], len(self.usable)) for k, x in every}
            return {"heard": heard, **spread}
        return {"heard": heard, **self.of(Reading(links, self.reader))}

    def _strongest(self, links: Links) -> tuple[Tensor, Tensor]:
        xp = namespace(links.gain_db)
        # Gains are often whole decibels, and every runtime must break their ties alike.
        order = np.arange(len(self.usable), dtype=np.float32) * np.float32(1e-4)
        wanted = replace(links, heard=links.heard & self.usable).reported()
        strength = xp.where(wanted, links.gain_db + order, -1e9)
        return strength, xp.reshape(top(strength, self.links or 0), (-1, self.links))
