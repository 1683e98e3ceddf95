"""`gain`: received power, less the fading that the delay profile explains."""

from sigchart.onnx.operators import Tensor, matmul, namespace
from sigchart.radio_map.map import Offset
from sigchart.training.default.fingerprints import Fingerprint, Reading
from sigchart.training.default.sample import Sample


def learn(sample: Sample) -> Fingerprint | None:
    if sample.reading.links.ranges_alone:
        return None
    if not sample.has_cirs:
        return Fingerprint(_gain_db, Offset.USUAL)
    fading = sample.fading(_gain_db(sample.reading))
    return Fingerprint(lambda x: _gain_db(x) - matmul(x.energy_shares, fading), Offset.USUAL)


def _gain_db(reading: Reading) -> Tensor:
    return namespace(reading.links.gain_db).expand_dims(reading.links.gain_db, axis=-1)
