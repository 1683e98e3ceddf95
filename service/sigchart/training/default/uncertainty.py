"""The 90% radius and ellipse of a fix: the posterior's own, calibrated on held-out labels."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sigchart.arrays import Array
from sigchart.evaluation.places import Places
from sigchart.onnx.operators import Tensor, namespace
from sigchart.radio_map.pool import Posterior
from sigchart.training.calibration import quantile90

# These come from a sweep on simulated surveys of 10 to 60 places. Maps of n places are surer than
# they should be: at a held-out label, the variance lacks this many mean errors squared, over n.
UNSURE_PLACES = 20
# This many places show no tail, so their bound is this multiple of their mean. That of Rayleigh
# errors is 1.7, which heavier tails and the mean's own error raise.
TAILLESS_PLACES, BOUND_PER_MEAN = 10, 2.1
# Tried in turn: the rise of the radius, for a fit that is one standard deviation worse than usual.
WIDENINGS = (0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1)


@dataclass(frozen=True)
class Uncertainty:
    """radius = scale sqrt(posterior variance + c gap + placing variance), and the ellipse likewise.

    The gap is the distance to the labels, with which a kriging variance grows linearly.
    """

    variance_per_gap_m: float  # c
    scale: float
    ellipse_scale: float  # of the ellipse, relative to the radius
    # Along one axis, of the estimated positions that the maps rest on. No posterior shows it.
    placing_m2: float = 0
    # The radius is multiplied by 1 + per_misfit x how far the fit is below the usual one.
    usual_fit: float = 0
    per_misfit: float = 0

    @classmethod
    def calibrate(
        cls, held_out: Posterior, misses: Array, places: Places, placing_m2: float = 0
    ) -> Self:
        """From the posteriors of held-out rows, and their (row, 2) errors."""
        errors_m = np.hypot(*misses.T) + 1e-9
        lacking_m2 = UNSURE_PLACES / places.count * places.mean(errors_m) ** 2
        per_gap_m = lacking_m2 / (places.mean(held_out.gap_m[:, 0]) + 1e-9)
        plain = cls(per_gap_m, 1, 1, placing_m2)
        plain = replace(plain, scale=_bound90(errors_m / plain.radius(held_out)[:, 0], places))
        major, minor, angle = plain.ellipse(held_out, plain.radius(held_out)).T
        turned = misses @ np.array([1, 1j]) * np.exp(-1j * np.radians(angle))
        distances = np.hypot(turned.real / major, turned.imag / minor) + 1e-9
        return replace(plain, ellipse_scale=_bound90(distances, places))

    def for_other_devices(
        self, held_out: Posterior, errors_m: Array, places: Places, others: tuple[Posterior, Array]
    ) -> Self:
        """With radii that grow where a measurement fits the maps worse than the survey's did.

        `others` are posteriors and errors of held-out rows as other devices would have heard them.
        The survey's own rows stay calibrated, and the quantile loss of both chooses the growth.
        """

        def bound(each: Self) -> float:
            return _bound90(errors_m / each.radius(held_out)[:, 0] + 1e-9, places)

        def loss(each: Self) -> float:
            both = (held_out, errors_m), others
            beyond = [error_m - each.radius(found)[:, 0] for found, error_m in both]
            return sum(float(np.maximum(0.9 * x, -0.1 * x).mean()) for x in beyond)

        usual, spread = float(np.median(held_out.fit)), float(held_out.fit.std()) + 1e-6
        tried = [replace(self, usual_fit=usual, per_misfit=x / spread) for x in WIDENINGS]
        return min((replace(x, scale=x.scale * bound(x) / bound(self)) for x in tried), key=loss)

    def radius(self, posterior: Posterior) -> Tensor:
        """(sample, 1) metres."""
        xp = namespace(posterior.fit)
        radius = xp.sqrt(self._variance(posterior)) * self.scale
        if not self.per_misfit:
            return radius
        return radius * (xp.clip(self.usual_fit - posterior.fit, min=0.0) * self.per_misfit + 1.0)

    def ellipse(self, posterior: Posterior, radius: Tensor) -> Tensor:
        """(sample, 3) as in `Fixes`."""
        xp = namespace(radius)
        along, across = posterior.moments[:, 1:2], posterior.moments[:, 2:3]
        # The covariance's eigenvalues are the variance plus and minus this.
        length = xp.sqrt(along * along + across * across) + 1e-20
        shares = length / self._variance(posterior) * np.array([[1, -1]], np.float32) + 1.0
        axes = radius * self.ellipse_scale * xp.sqrt(shares)
        angle = xp.acos(xp.clip(along / length, -1.0, 1.0)) * (90 / math.pi)
        angle = xp.abs(angle - xp.astype(across < 0, xp.float32) * 179.9999)
        # The radius of a refused row is NaN, and so must its angle be.
        return xp.concat([axes, angle + radius * 0.0], axis=1)

    def _variance(self, posterior: Posterior) -> Tensor:
        variance = posterior.moments[:, :1] + posterior.gap_m * self.variance_per_gap_m
        return variance + self.placing_m2 if self.placing_m2 else variance


def _bound90(values: Array, places: Places) -> float:
    """The conformal bound, drawn towards a multiple of the mean where places are few."""
    trust = max(1 - TAILLESS_PLACES / places.independent(values), 0)
    return trust * quantile90(values, places) + (1 - trust) * BOUND_PER_MEAN * places.mean(values)
