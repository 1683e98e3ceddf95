"""`beams` and `capture`: each radio's power by angle and delay, and how well its beams fit.

A radio map has values for each link. So the slow features of a radio are dealt out among its
antennas, and each antenna gets its radio's captured share.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sigchart.arrays import Array
from sigchart.features.slow_features import second_moments, slow_features
from sigchart.onnx.operators import Tensor, matmul, namespace
from sigchart.radio_map.sparse import of_stations
from sigchart.training.antennas.beamformer import Beamformer
from sigchart.training.default.estimators.profiles import MAX_COMPONENTS_IN_ALL
from sigchart.training.default.fingerprints import Fingerprint, Reading
from sigchart.training.default.sample import Sample
from sigchart.training.signals import Links

# The components that are kept for each radio, and the least shrinkage of the noise's covariance.
# Both are from sweeps on hold-outs of simulated halls.
COMPONENTS, SHRINKAGE = 48, 1.0
# Slow features are sought among one principal component for so many places. Among more they learn
# the labels' fading by heart: with 400 for 300 places, held-out errors were 0.56 of the true ones.
PLACES_PER_DIMENSION = 8


@dataclass(frozen=True)
class ByAntenna:
    """Reads values of whole radios, and deals them out among their links."""

    beamformer: Beamformer
    values: Callable[[Links], Tensor]  # to (sample, radio, value)
    ranks: Array  # (radio, antenna, component) indices into each radio's values

    def __call__(self, reading: Reading) -> Tensor:
        """(sample, link, component); without meaning for a link that is not in an array."""
        links, station = reading.whole or (reading.links, None)
        xp, values, radios = namespace(links.cir), self.values(links), self.beamformer.radios
        _, count, each = values.shape
        dealt = np.zeros((links.heard.shape[1], self.ranks.shape[2]), np.int64)
        dealt[radios.stations] = (self.ranks + each * np.arange(count)[:, None, None])[
            radios.station >= 0
        ]
        values = xp.take(xp.reshape(values, (-1, count * each)), xp.asarray(dealt.ravel()), axis=1)
        values = xp.reshape(values, (-1, *dealt.shape))
        return values if station is None else of_stations(values, station)

    def fingerprint(self, stations: int) -> Fingerprint:
        antennas = np.isin(np.arange(stations), self.beamformer.radios.stations)

        def heard(reading: Reading) -> Tensor:
            links, station = reading.whole or (reading.links, None)
            own = links.heard & antennas
            return own if station is None else of_stations(own, station)

        return Fingerprint(self, heard=None if antennas.all() else heard)


def learn_beams(sample: Sample) -> Fingerprint | None:
    if (beamformer := sample.beamformer) is None:
        return None
    links, radios = sample.reading.links, beamformer.radios
    features, usable = beamformer(links)[0], radios.usable(links)
    count, antennas = radios.station.shape
    most = min(COMPONENTS, features.shape[2]) // antennas
    each = max(min(most, MAX_COMPONENTS_IN_ALL // sample.links), 2)
    projection = np.stack(
        [_slowest(features[:, x], usable[:, x], sample, antennas * each) for x in range(count)]
    )

    def components(links: Links) -> Tensor:
        xp = namespace(links.cir)
        values = xp.reshape(beamformer(links)[0], (-1, count, 1, projection.shape[1]))
        return xp.reshape(matmul(values, projection), (-1, count, antennas * each))

    ranks = np.arange(antennas)[:, None] + radios.size[:, None, None] * np.arange(each)
    return ByAntenna(beamformer, components, ranks).fingerprint(links.heard.shape[1])


def learn_capture(sample: Sample) -> Fingerprint | None:
    """It says little of position, but shows a step in an antenna's phase from anywhere."""
    if (beamformer := sample.beamformer) is None:
        return None
    ranks = np.zeros((*beamformer.radios.station.shape, 1), np.int64)
    shares = ByAntenna(beamformer, lambda links: beamformer(links)[1], ranks)
    return shares.fingerprint(len(sample.site.stations))


def _slowest(features: Array, usable: Array, sample: Sample, count: int) -> Array:
    """(feature, component) for one radio's (row, feature) values."""
    change = sample.changes(features[:, None], usable[:, None])
    centred = features[usable] - features[usable].sum(axis=0) / max(usable.sum(), 1)
    size = max(len(np.unique(sample.near[usable])) // PLACES_PER_DIMENSION, count)
    axes = np.asarray(np.linalg.eigh(second_moments(centred))[1][:, -size:], np.float32)
    shrinkage = SHRINKAGE + axes.shape[1] / (len(change) + 1)
    return axes @ slow_features(centred @ axes, change @ axes, shrinkage)[0][:, :count]
