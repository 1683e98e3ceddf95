"""The default model's estimators. A new one is a module here, and a row in `ESTIMATORS`."""

from collections.abc import Callable
from typing import NamedTuple

from sigchart.radio_map.validation import Candidate
from sigchart.training.default.estimators import (
    arrival,
    beams,
    gain,
    neighbours,
    network,
    profiles,
    ranges,
    reception,
    scan_network,
    scan_regression,
    signature,
    spread,
    visits,
)
from sigchart.training.default.examples import Lesson
from sigchart.training.default.fingerprints import Fingerprint
from sigchart.training.default.sample import Sample


class Mapped(NamedTuple):
    """A fingerprint, which gets a radio map. `learn` gives None where the site cannot offer it."""

    weight: float  # where pooling starts from
    learn: Callable[[Sample], Fingerprint | None]
    monitored: bool = False  # stored with every model, since station monitoring reads it


class Direct(NamedTuple):
    """Scores cells in its own way. `learn` gives None where the site cannot offer it."""

    weight: float
    learn: Callable[[Lesson], Candidate | None]
    # Whether it is there for other devices and days than the survey's, which no fold holds.
    insures: bool = False


# The weights are about the mean of those that cross-validation gives on the benchmark sites. A
# profile's is low since its components err together, which its map does not know.
ESTIMATORS: dict[str, Mapped | Direct] = {
    "gain": Mapped(0.55, gain.learn, monitored=True),
    "arrival": Mapped(0.45, arrival.learn, monitored=True),
    "range": Mapped(0.7, ranges.learn, monitored=True),
    "spread": Mapped(0.3, spread.learn),
    "signature": Mapped(0.3, signature.learn),
    "echoes": Mapped(0.15, profiles.learn_echoes),
    "profile": Mapped(0.15, profiles.learn_profile),
    "beams": Mapped(0.5, beams.learn_beams),
    "capture": Mapped(0.02, beams.learn_capture, monitored=True),
    "network": Direct(0.5, network.Network.learn),
    "scan_network": Direct(0.7, scan_network.ScanNetwork.learn, insures=True),
    "scan_regression": Direct(4.8, scan_regression.ScanRegression.learn),
    "neighbours": Direct(0.3, neighbours.Neighbours.learn),
    "visits": Direct(0.3, visits.Visits.learn),
    "reception": Direct(0.3, reception.Reception.learn),
}
