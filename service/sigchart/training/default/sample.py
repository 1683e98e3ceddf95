"""The labels from which fingerprints learn their projections, with the neighbours of each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.features.delay import DelayReader
from sigchart.features.slow_features import second_moments, shrunk, slow_features
from sigchart.onnx.operators import Tensor
from sigchart.progress import Progress
from sigchart.radio_map.labels import neighbours
from sigchart.radio_map.sparse import MAX_LINKS, is_sparse, of_stations
from sigchart.site import Site
from sigchart.training.antennas.beamformer import Beamformer, teaching_rows
from sigchart.training.antennas.radios import Radios
from sigchart.training.data import TrainingData
from sigchart.training.default.fingerprints import Fingerprinter, Reading
from sigchart.training.signals import Links

# A sample holds about this many taps.
SAMPLE_TAPS = 8_000_000
BEAM_FEATURES = 400  # of each radio, by a sweep on hold-outs of simulated halls


@dataclass(frozen=True)
class Sample:
    """Some labels and their nearest ones, which differ mostly by noise. Stations are pooled."""

    site: Site
    reading: Reading
    station: Array  # (row, link) of each of the reading's links
    fold: Array
    near: Array  # (row, neighbour)
    radios: Radios | None

    @classmethod
    def draw(
        cls,
        data: TrainingData,
        rows: Array,
        position: Array,
        fold: Array,
        served: Fingerprinter,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        """`position` and `fold` are those of the rising `rows` of `data`.

        Of a sparse site's CIRs it holds those that are `served`, unless radios need all theirs.
        """
        stations, cirs = len(data.site.stations), data.signals.input == "cir"
        kept = served.links if cirs and not data.radios else None
        count = max(SAMPLE_TAPS // ((kept or stations) * (data.site.taps or 1)), 50)
        order = rng.permutation(len(rows))
        if is_sparse(stations):
            # So few rows fit that they are neighbours only if they come from one part of the site.
            order = np.argsort(np.hypot(*(position - position[order[0]]).T))
        some = np.sort(order[:count])
        links, reader = vars(data.links[rows[some]]), None
        station = np.broadcast_to(np.arange(stations), (len(some), stations))

        def strongest(links: Links) -> dict[str, Tensor]:
            reading, found = served.narrowed(links)
            return {"taps": reading.links.cir, **found}

        if kept:
            found = data.compute(strongest, rows[some], progress)
            station = found["station"]
            links = {name: of_stations(x, station) for name, x in links.items() if x is not None}
            links |= {"cir": found["taps"], "heard": found["heard"] > 0}
        elif cirs:
            links["cir"] = data.feature(lambda links: links.cir * 1.0, rows[some], progress)
        if cirs and links["cir"].shape[2] > 1:
            reader = DelayReader.of(data.site, np.asarray(data.probe.cir))
        near = neighbours(position[some], fold[some], 2)
        return cls(
            data.site, Reading(Links(**links), reader), station, fold[some], near, data.radios
        )

    @property
    def has_cirs(self) -> bool:
        return self.reading.reader is not None

    @property
    def links(self) -> int:
        """How many links a fix usually works on."""
        heard, sparse = self.reading.links.heard, is_sparse(len(self.site.stations))
        return min(round(heard.sum(axis=1).mean()), MAX_LINKS) if sparse else heard.shape[1]

    @cached_property
    def beamformer(self) -> Beamformer | None:
        if self.radios is None:
            return None
        links = self.reading.links
        some = links[teaching_rows(len(links.cir), links.cir[0, ..., 0].size)]
        return Beamformer.learn(self.radios, self.reading.reader, some, BEAM_FEATURES)

    def slow_features(self, values: Array, shrinkage: float) -> tuple[Array, Array]:
        """(feature, component) projections, and each one's variance over its noise's."""
        heard = self.reading.links.heard
        station, own = self.station[heard], values[heard]
        sums = np.zeros((len(self.site.stations), own.shape[1]), own.dtype)
        np.add.at(sums, station, own)
        own -= sums[station] / np.bincount(station)[station, None].astype(own.dtype)
        directions, variance, noise = slow_features(own, self.changes(values, heard), shrinkage)
        return directions, variance / (noise + 0.05)

    def fading(self, target: Array) -> Array:
        """(share, 1) ridge regression of the noise in `target` on that in the energy shares."""
        both = np.concatenate([target, self.reading.energy_shares], axis=2)
        heard = self.reading.links.heard
        noise = second_moments(self.changes(both, heard))
        slopes = np.linalg.solve(shrunk(noise[1:, 1:], 1e-3 + 20 / heard.sum()), noise[1:, :1])
        return np.asarray(slopes, np.float32)

    def changes(self, values: Array, heard: Array) -> Array:
        """(pair, value) each `heard` link less the same link of a neighbouring row."""
        (row, link), parts = np.nonzero(heard), []
        station = self.station[row, link]
        link_of = np.full((len(heard), len(self.site.stations)), -1)
        link_of[row, station] = link
        for other in self.near[row].T:
            both = (theirs := link_of[other, station]) >= 0
            parts.append(values[row[both], link[both]] - values[other[both], theirs[both]])
        return np.concatenate(parts)
