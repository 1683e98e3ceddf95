"""Gaussian random fields over the floor, as sums of plane waves.

Any position can be asked for on its own, in any order, at constant cost. Drawing the same
fields by factorising their covariance costs the cube of the number of positions.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sigchart.arrays import Array

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
# Finer ripples hold almost no variance, and their phases would overflow float32's precision.
MAX_WAVENUMBER_PER_M = 100.0


@dataclass(frozen=True)
class Fields:
    """Independent fields of zero mean and unit variance that share their plane waves."""

    wavevector: Array  # (wave, 2) float32 radians per metre
    weight: Array  # (2 * wave, field) float32; cosines, then sines
    shape: tuple[int, ...]

    @classmethod
    def exponential(cls, length_m: float, normal: Array) -> Self:
        """Fields with correlation exp(-distance / length), equation 7.4-5.

        `normal` is (2 * wave, ...) standard normal draws; its other axes are the fields'.
        """
        waves = len(normal) // 2
        # The share of variance above wavenumber k is 1 / sqrt(1 + (k length)^2). Stepping through
        # its square root spends more waves on the fine detail, which needs them.
        root = (np.arange(waves) + 0.5) / waves
        wavenumber = np.minimum(np.sqrt(root**-4 - 1) / length_m, MAX_WAVENUMBER_PER_M)
        return cls._of(wavenumber, 2 * root / waves, normal)

    @classmethod
    def fading(cls, wavelength_m: float, normal: Array) -> Self:
        """Fields of rays that arrive from all sides, with correlation J0(2 pi d / wavelength)."""
        waves = len(normal) // 2
        return cls._of(np.full(waves, 2 * np.pi / wavelength_m), np.full(waves, 1 / waves), normal)

    @classmethod
    def _of(cls, wavenumber: Array, variance: Array, normal: Array) -> Self:
        angle = GOLDEN_ANGLE * np.arange(len(wavenumber))
        wavevector = wavenumber[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
        weight = np.sqrt(np.tile(variance, 2))[:, None] * normal.reshape(len(normal), -1)
        return cls(wavevector.astype(np.float32), weight.astype(np.float32), normal.shape[1:])

    def __call__(self, position: Array) -> Array:
        """(sample, *shape) float32 values at (sample, 2) metres."""
        x, y = position.astype(np.float32).T[:, :, None]
        phase = x * self.wavevector[:, 0] + y * self.wavevector[:, 1]
        waves = np.concatenate([np.cos(phase), np.sin(phase)], axis=1)
        return (waves @ self.weight).reshape(len(position), *self.shape)
