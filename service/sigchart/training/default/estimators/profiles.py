"""`echoes` and `profile`: a link's whole power delay profile, reduced to its slow features."""

from collections.abc import Callable

import numpy as np

from sigchart.arrays import Array
from sigchart.features.delay import Delays
from sigchart.onnx.operators import Tensor, matmul
from sigchart.training.default.fingerprints import Fingerprint
from sigchart.training.default.sample import Sample

# These bound the tables' size: for one link, and for all of a fix's together.
MAX_COMPONENTS, MAX_COMPONENTS_IN_ALL = 48, 400
# A component is kept if it varies this much more over the site than between neighbouring labels.
MIN_SLOWNESS = 1.3
# Longer profiles are averaged down to this many taps before they are projected.
MAX_TAPS = 256


def learn_echoes(sample: Sample) -> Fingerprint | None:
    """Aligned to the link's own first path."""
    if not sample.has_cirs or (projection := _slowest(sample, _echoes)) is None:
        return None
    return Fingerprint(lambda reading: matmul(_echoes(reading.delays), projection))


def learn_profile(sample: Sample) -> Fingerprint | None:
    """At its own delays, which mean something only if tap 0 is the transmit time."""
    starts = sample.reading.links.delay_ns
    timed = (
        sample.has_cirs and sample.site.timing == "toa" and (starts is None or not np.ptp(starts))
    )
    if not timed or (projection := _slowest(sample, _profile)) is None:
        return None
    return Fingerprint(
        lambda x: matmul(_profile(x.delays), projection), timed_projection=projection
    )


def _echoes(delays: Delays) -> Tensor:
    return delays.fingerprint(delays.echoes)


def _profile(delays: Delays) -> Tensor:
    return delays.fingerprint(delays.profile)


def _slowest(sample: Sample, shape: Callable[[Delays], Tensor]) -> Array | None:
    """The (tap, component) projection, unless it would hold no more than `spread` does."""
    values = shape(sample.reading.delays)
    rows, _, taps = values.shape
    bins = np.arange(taps) * min(taps, MAX_TAPS) // taps
    averaging = np.asarray(np.equal.outer(bins, np.unique(bins)), np.float32)
    directions, slowness = sample.slow_features(values @ averaging, 0.1 + 50 / rows)
    slow = int(np.sum(slowness > MIN_SLOWNESS))
    count = min(slow, MAX_COMPONENTS, MAX_COMPONENTS_IN_ALL // sample.links)
    return averaging @ directions[:, :count] if count > 2 else None
