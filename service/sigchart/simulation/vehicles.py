"""Vehicles that roam the hall on smooth paths, each a closed-form function of time."""

import numpy as np

from sigchart.arrays import Array

SPEED_M_PER_S = 1.0
SWERVE_PERIODS_S = (20.0, 90.0)
SWERVES = 3
# 1 would turn at a wall in an instant, as a ball does.
TURN_SHARPNESS = 0.98
WALL_CLEARANCE_M = 0.5


def drive(size_m: tuple[float, float], time_s: Array, rng: np.random.Generator) -> Array:
    """(sample, 2) metres at (sample,) seconds, on the path that `rng` picks."""
    half_m = np.array(size_m) / 2
    start_m = rng.uniform(0, 4 * half_m)
    heading = rng.uniform(np.pi / 8, 3 * np.pi / 8)
    velocity = SPEED_M_PER_S * np.array([np.cos(heading), np.sin(heading)]) * rng.choice([-1, 1], 2)
    rate = 2 * np.pi / rng.uniform(*SWERVE_PERIODS_S, (2, SWERVES))
    phase = rng.uniform(0, 2 * np.pi, (2, SWERVES))
    swerve_m = np.sin(rate * time_s[:, None, None] + phase) * 0.25 * SPEED_M_PER_S / rate
    unfolded_m = start_m + velocity * time_s[:, None] + swerve_m.sum(-1)
    # A triangle wave with rounded corners folds the line into the hall and covers it evenly.
    folded = np.arcsin(TURN_SHARPNESS * np.sin(unfolded_m * np.pi / (2 * half_m)))
    return half_m + (half_m - WALL_CLEARANCE_M) * folded / np.arcsin(TURN_SHARPNESS)
