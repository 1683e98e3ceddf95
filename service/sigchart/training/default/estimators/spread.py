"""`spread`: the two slowest mixes of the energy's shares before and after set delays."""

from sigchart.onnx.operators import matmul
from sigchart.training.default.fingerprints import Fingerprint
from sigchart.training.default.sample import Sample


def learn(sample: Sample) -> Fingerprint | None:
    if not sample.has_cirs:
        return None
    projection = sample.slow_features(sample.reading.energy_shares, 1e-3)[0][:, :2].copy()
    return Fingerprint(lambda reading: matmul(reading.energy_shares, projection))
