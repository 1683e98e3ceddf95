"""Causal filtering of a device's fixes, with nothing to tune.

Kalman filters for several paces, from a parked pallet to a car, run side by side and are mixed
by how well each has predicted (interacting multiple models). Part of a fix's error belongs to
the place and never averages away, so the uncertainty keeps a share of the unfiltered fixes':
the less those scatter about the track, the more of their error must be of that kind.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.fixes import Fixes, Refusal
from sigchart.site import Site

# Per pace: the standard deviation of a velocity component, and how long a velocity lasts.
_SPEED_M_S = np.array([0.02, 0.4, 1.2, 8.0])
_STEADY_S = np.array([60.0, 20.0, 8.0, 10.0])
_PACE_SHARE = np.array([0.15, 0.5, 0.3, 0.05])
_PACE_LASTS_S = 60.0
_PERSISTENT_SHARE = 0.85  # of a fix's error variance, where fixes do not scatter at all
_USUAL_FIXES = 5
_TAIL_DEGREES = 6.0  # of the Student-t that keeps one wild fix from dragging the track
_RESTART_AFTER_S = 30.0

_PACES = len(_SPEED_M_S)
_CHI2_90 = -2 * np.log(0.1)
_STORED = np.dtype(f"<f8, <f8, (2, 2)<f8, ({_PACES},)<f8, ({_PACES}, 4)<f8, ({_PACES}, 4, 4)<f8")


@dataclass(frozen=True)
class Tracker:
    """One device's state: position and velocity, for each pace."""

    time_s: float
    scatter: float  # of its recent fixes about the track, as a share of their error variance
    usual_error: Array  # (2, 2) the covariance of its recent unfiltered fixes
    weight: Array  # (pace,)
    mean: Array  # (pace, 4)
    covariance: Array  # (pace, 4, 4)

    @classmethod
    def start(cls, time_s: float, position: Array, error: Array) -> Self:
        """Begin at a fix with the (2, 2) covariance `error`."""
        covariance = np.zeros((_PACES, 4, 4))
        covariance[:, :2, :2] = error
        covariance[:, 2:, 2:] = _SPEED_M_S[:, None, None] ** 2 * np.eye(2)
        mean = np.tile(np.r_[position, 0, 0], (_PACES, 1))
        return cls(time_s, 0.0, error, _PACE_SHARE, mean, covariance)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self | None:
        """None for the state of another filter design; the track then starts afresh."""
        if len(stored) != _STORED.itemsize:
            return None
        return cls(*np.frombuffer(stored, _STORED)[0].item())

    def to_bytes(self) -> bytes:
        return np.array(tuple(vars(self).values()), _STORED).tobytes()

    def advanced(self, time_s: float, position: Array, error: Array) -> Self:
        """Take in a later fix."""
        elapsed = time_s - self.time_s
        if elapsed > _RESTART_AFTER_S:
            return self.start(time_s, position, error)
        stay = np.exp(-elapsed / _PACE_LASTS_S)
        flow = (stay * np.eye(_PACES) + (1 - stay) * _PACE_SHARE[:, None]) * self.weight
        weight = flow.sum(1)
        mean, covariance = _mixed(flow / weight[:, None], self.mean, self.covariance)

        move, noise = _motion(elapsed)
        mean = (move @ mean[..., None])[..., 0]
        covariance = move @ covariance @ move.mT + noise

        surprise, cross = (position - mean[:, :2])[..., None], covariance[..., :2]
        expected = cross[:, :2] + error
        distance2 = (surprise.mT @ np.linalg.solve(expected, surprise))[:, 0, 0]
        fit = (1 + distance2 / _TAIL_DEGREES) ** (-_TAIL_DEGREES / 2 - 1)
        weight = weight * fit / np.sqrt(np.linalg.det(expected)) + 1e-300
        doubt = np.maximum((_TAIL_DEGREES + distance2) / (_TAIL_DEGREES + 2) - 1, 0)
        gain = cross @ np.linalg.inv(expected + doubt[:, None, None] * error)
        covariance = covariance - gain @ cross.mT
        weight, mean = weight / weight.sum(), mean + (gain @ surprise)[..., 0]
        off_track = min(np.square(position - weight @ mean[:, :2]).sum() / np.trace(error), 2)
        return replace(
            self,
            time_s=time_s,
            scatter=self.scatter + (off_track - self.scatter) / (2 * _USUAL_FIXES),
            usual_error=self.usual_error + (error - self.usual_error) / _USUAL_FIXES,
            weight=weight,
            mean=mean,
            covariance=(covariance + covariance.mT) / 2,
        )

    def estimate(self) -> tuple[Array, Array]:
        """The position and its (2, 2) covariance."""
        mean, spread = _mixed(self.weight[None], self.mean[:, :2], self.covariance[:, :2, :2])
        kept = _PERSISTENT_SHARE / (1 + 2 * self.scatter)
        return mean[0], kept * self.usual_error + (1 - kept) * spread[0]


def track(
    fixes: Fixes,
    timestamp: Array,
    device: Array,
    site: Site,
    trackers: dict[str, Tracker] | None = None,
) -> Fixes:
    """Filter each device's fixes in time order, going on from `trackers` and updating them.

    A refused fix stays refused, and one that is not later than its device's last stays as it is.
    """
    if np.isnan(timestamp).any():
        raise InvalidInput(
            f"tracking needs times, and sample {np.isnan(timestamp).argmax()} has none"
        )
    trackers = {} if trackers is None else trackers
    position = fixes.position.copy()
    error = _covariance(fixes.ellipse90)
    covariance = error.copy()
    filtered = np.zeros(len(fixes), bool)
    found = np.flatnonzero(fixes.refusal == Refusal.NONE)
    for row in found[np.argsort(timestamp[found], kind="stable")]:
        name, fix = str(device[row]), (float(timestamp[row]), fixes.position[row], error[row])
        if name not in trackers:
            trackers[name] = Tracker.start(*fix)
        elif timestamp[row] > trackers[name].time_s:
            trackers[name] = trackers[name].advanced(*fix)
            position[row], covariance[row] = trackers[name].estimate()
            filtered[row] = True
    ellipse, radius = fixes.ellipse90.copy(), fixes.radius90_m.copy()
    ellipse[filtered] = _ellipse(covariance[filtered])
    # Keep the model's own ratio of radius to ellipse, which it calibrated.
    before, after = (np.hypot(*each[filtered, :2].T) for each in (fixes.ellipse90, ellipse))
    radius[filtered] *= after / np.maximum(before, 1e-9)
    if site.outline is not None:
        ways_in = shapely.shortest_line(
            shapely.Polygon(site.outline), shapely.points(position[filtered])
        )
        position[filtered] = shapely.get_coordinates(ways_in)[::2]
    return replace(fixes, position=position, radius90_m=radius, ellipse90=ellipse)


def _motion(elapsed_s: float) -> tuple[Array, Array]:
    """(pace, 4, 4) transition and noise, for a velocity that fades (Ornstein-Uhlenbeck)."""
    share = elapsed_s / _STEADY_S
    lost = -np.expm1(-share)
    move, noise = np.zeros((2, _PACES, 2, 2))
    move[:, 0, 0], move[:, 0, 1], move[:, 1, 1] = 1, _STEADY_S * lost, 1 - lost
    noise[:, 0, 0] = _STEADY_S**2 * np.maximum(2 * (share - lost) - lost**2, 0)
    noise[:, 0, 1] = noise[:, 1, 0] = _STEADY_S * lost**2
    noise[:, 1, 1] = lost * (2 - lost)
    both = np.zeros((2, _PACES, 4, 4))
    both[..., ::2, ::2] = both[..., 1::2, 1::2] = move, noise * _SPEED_M_S[:, None, None] ** 2
    return both[0], both[1]


def _mixed(share: Array, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """The mean and covariance of each (mixture, pace) weighting of the paces."""
    centre = share @ mean
    offset = mean - centre[:, None]
    spread = covariance + offset[..., None] * offset[..., None, :]
    return centre, (share[..., None, None] * spread).sum(1)


def _covariance(ellipse90: Array) -> Array:
    """(sample, 2, 2) covariances of the Gaussians with these 90% ellipses."""
    ellipse = ellipse90.astype(np.float64)
    sigma = np.maximum(ellipse[:, None, :2], 1e-3) / np.sqrt(_CHI2_90)
    cos, sin = np.cos(np.radians(ellipse[:, 2])), np.sin(np.radians(ellipse[:, 2]))
    axes = np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)
    return (axes * sigma**2) @ axes.mT


def _ellipse(covariance: Array) -> Array:
    variance, axes = np.linalg.eigh(covariance)
    minor, major = np.sqrt(_CHI2_90 * np.maximum(variance, 0)).T
    angle = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1])) % 180
    return np.column_stack([major, minor, angle])
