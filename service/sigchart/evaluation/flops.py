"""The cost of one sample in a network, counted as the charting paper's Table III does."""

from collections.abc import Iterable
from math import prod

# For each value: subtract the mean, divide by the deviation, scale and shift.
_NORMALISATION = 4


def network_flops(
    places: int, kernels: Iterable[tuple[int, ...]], dense: Iterable[tuple[int, ...]]
) -> int:
    """A multiply-add counts once.

    `kernels` are the (size, size, input, output) shapes of batch-normalised convolutions over an
    image of `places` pixels, and `dense` the (input, output) shapes of the layers after them.
    """
    per_place = sum(prod(shape) + _NORMALISATION * shape[-1] for shape in kernels)
    return places * per_place + sum(map(prod, dense))
