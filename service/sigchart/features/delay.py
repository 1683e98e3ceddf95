"""What a link's delay profile says about position: when it starts, and its shape from there."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.features.signature import tap_power
from sigchart.onnx.operators import (
    Tensor,
    along,
    first_largest,
    largest,
    matmul,
    namespace,
    pad,
    relu,
    rows_of,
    smallest,
)
from sigchart.site import Site

TAPER = 0.5
# The first path is the first tap above both this share of the peak and this multiple of the noise.
FIRST_PATH_SHARE = 0.012
FIRST_PATH_NOISE = 12.0
# The noise is the mean power of the quietest of this many stretches of taps.
NOISE_STRETCHES = 8
LEAD_TAPS = 2  # kept before the first path
MAX_ECHO_TAPS = 160
TAILS, HEADS = 14, 6


@dataclass(frozen=True)
class Delays:
    """Powers are shares of the link's peak. An absent link holds finite values."""

    profile: Tensor  # (sample, station, tap)
    noise: Tensor  # (sample, station, 1)
    arrival: Tensor  # (sample, station, 1) of the first path, in ns if the site gives tap times
    echoes: Tensor  # (sample, station, echo tap) the profile, from just before the first path
    first: Tensor  # (sample, station, 1) the tap at which `echoes` were cut
    early: Tensor  # (sample, station, 1) the share of a tap by which they were then moved

    def spread(self) -> Tensor:
        """(sample, station, statistic) logs of the energy's share after, and before, set delays."""
        xp, taps = namespace(self.echoes), self.echoes.shape[-1]
        delay = np.arange(taps)[:, None] - LEAD_TAPS
        edges = np.geomspace(1, 0.63 * taps, TAILS)
        parts = np.asarray(
            np.clip(np.c_[delay - edges, edges[:HEADS] + 1 - delay], 0, 1), np.float32
        )
        clean = relu(self.echoes - self.noise * 3.0)
        total = xp.sum(clean, axis=-1, keepdims=True) + 1e-6
        return xp.log(matmul(clean, parts) / total + 1e-3)

    def fingerprint(self, power: Tensor) -> Tensor:
        """`profile` or `echoes` at unit length, compressed so that weak paths count too."""
        xp = namespace(power)
        floor = self.noise * 4.0 + 1e-6
        level = xp.sqrt(xp.sqrt(power + floor)) - xp.sqrt(xp.sqrt(floor))
        return level / xp.sqrt(xp.sum(level * level, axis=-1, keepdims=True) + 1e-12)


@dataclass(frozen=True)
class DelayReader:
    """Finds `Delays` in a site's CIRs."""

    tap_delays: Array  # (tap,)
    # Of a tap's two neighbours in its smoothed value. Smoothing the complex taps lowers the
    # pulse's side lobes, which would hide the first path and the weak late ones.
    taper: float

    @classmethod
    def of(cls, site: Site, cir: Array) -> Self:
        """`cir` is a few of the site's (sample, station, tap) complex CIRs."""
        delays = site.tap_delays_ns()
        if site.tap_times_ns is not None or site.values != "complex" or not cir.imag.any():
            taper = 0.0
        else:
            # Taps alternate in sign where the band lies at the edge of the transform.
            cir = cir / (np.abs(cir).max(axis=-1, keepdims=True) + 1e-30)
            correlation = np.vdot(cir[..., :-1], cir[..., 1:]).real / np.vdot(cir, cir).real
            taper = -TAPER if correlation < -0.1 else TAPER
        return cls(
            np.asarray(np.arange(cir.shape[-1]) if delays is None else delays, np.float32), taper
        )

    def __call__(self, cir: Tensor, first_tap_delay_ns: Tensor = None) -> Delays:
        """`cir` is (sample, station, tap, 2); the delays, if any, are (sample, station)."""
        return self.of_power(tap_power(self.tapered(cir)), first_tap_delay_ns)

    def of_power(self, power: Tensor, first_tap_delay_ns: Tensor = None) -> Delays:
        """From the (sample, station, tap) powers of `tapered` CIRs."""
        xp, taps = namespace(power), len(self.tap_delays)
        profile = power / (largest(power, axis=-1) + 1e-44)
        stretch = np.arange(taps) * min(NOISE_STRETCHES, taps) // taps
        stretches = np.equal.outer(stretch, np.unique(stretch))
        noise = smallest(
            matmul(profile, np.asarray(stretches / stretches.sum(axis=0), np.float32)), axis=-1
        )

        threshold = xp.clip(noise * FIRST_PATH_NOISE, FIRST_PATH_SHARE, 0.5)
        first = first_largest(xp.minimum(profile, threshold))
        width = min(max(3 * taps // 4, LEAD_TAPS + 2), MAX_ECHO_TAPS)
        padded = pad(profile, (0, 0), (0, 0), (LEAD_TAPS + 1, width))
        window = along(padded, first + np.arange(width + 1))
        below, above = (xp.sqrt(window[..., at : at + 1]) for at in (LEAD_TAPS, LEAD_TAPS + 1))
        # How far before that tap the amplitude crosses the threshold.
        early = relu(above - xp.sqrt(threshold)) / (above - below + 1e-6)
        later = window[..., 1:]
        echoes = later + (window[..., :-1] - later) * early

        steps = np.diff(self.tap_delays, prepend=-self.tap_delays[1])
        arrival = rows_of(self.tap_delays, first) - early * rows_of(steps, first)
        if first_tap_delay_ns is not None:
            arrival = arrival + xp.expand_dims(first_tap_delay_ns, axis=-1)
        return Delays(profile, noise, arrival, echoes, first, early)

    def tapered(self, cir: Tensor) -> Tensor:
        if not self.taper:
            return cir
        xp, (_, stations, taps, _) = namespace(cir), cir.shape
        parts = xp.reshape(cir, (-1, 2 * taps))
        return xp.reshape(parts + neighbour_sums(parts) * self.taper, (-1, stations, taps, 2))


def neighbour_sums(parts: Tensor) -> Tensor:
    """The tap before plus the tap after, of (link, 2 x tap) real and imaginary parts."""
    padded = pad(parts, (0, 0), (2, 2))
    return padded[:, 4:] + padded[:, :-4]
