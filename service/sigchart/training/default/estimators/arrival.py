"""`arrival`: the first path's time of arrival, less the error that the delay profile explains."""

from sigchart.onnx.operators import matmul
from sigchart.radio_map.map import Offset
from sigchart.training.default.fingerprints import Fingerprint
from sigchart.training.default.sample import Sample

# Under ToA timing, the offset is the device's antenna delay.
_OFFSETS = {"toa": Offset.USUAL, "tdoa": Offset.FREE}


def learn(sample: Sample) -> Fingerprint | None:
    if not sample.has_cirs or sample.site.timing not in _OFFSETS:
        return None
    fading = sample.fading(sample.reading.delays.arrival)
    return Fingerprint(
        lambda x: x.delays.arrival - matmul(x.energy_shares, fading), _OFFSETS[sample.site.timing]
    )
