"""`signature`: the two slowest mixes of the signature map, from each link's first path on."""

from sigchart.features.signature import energy_shares, signatures
from sigchart.onnx.operators import Tensor, matmul, relu
from sigchart.training.default.fingerprints import Fingerprint, Reading
from sigchart.training.default.sample import Sample


def learn(sample: Sample) -> Fingerprint | None:
    if not sample.has_cirs:
        return None
    projection = sample.slow_features(_signatures(sample.reading), 1e-4)[0][:, :2].copy()
    return Fingerprint(lambda reading: matmul(_signatures(reading), projection))


def _signatures(reading: Reading) -> Tensor:
    above_noise = relu(reading.delays.echoes - reading.delays.noise * 3.0)
    return signatures(energy_shares(above_noise)[0])
