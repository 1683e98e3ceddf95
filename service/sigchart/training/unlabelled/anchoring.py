"""Metres without labels: lay the graph's chart on the floor so that it agrees with the stations.

Each step weighs trial positions around every row by its links, and moves the chart as a sheet
towards the weighted means. The sheet starts stiff, so that good links carry along the rows that
echoes would mislead, and is loosened stage by stage.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from sigchart.arrays import Array
from sigchart.progress import Progress
from sigchart.site import Site
from sigchart.training.unlabelled.graph import Graph
from sigchart.training.unlabelled.propagation import Detours, PathLoss

MIN_STATIONS = 3
DEVICE_HEIGHT_M = 1.5
STIFFNESS = (np.inf, 300.0, 30.0, 3.0)
STEPS = 6  # per stiffness
TRIALS = 64
BLOCK_LINKS = 2000
OVERSHOOT = 1.5
MARGIN = 0.3
# Trials reach this much further, in variance, than the links leave open.
REACH = 1.5
# Shadowing is alike at nearby stations, so gains count for less than independent ones would.
GAIN_WEIGHT = 0.25
GAIN_WEIGHT_ALONE = 0.5


@dataclass(frozen=True)
class Anchored:
    stages: list[Array]  # (node, 2) metres at each stiffness, the loosest last
    error_m: Array  # (node,) root mean square error that the model expects
    evidence: str


def known_stations(site: Site, heard: Array) -> Array | None:
    """(station,) bool: those with a position that hear anything; None if they span no area."""
    floor = site.station_positions_m()[:, :2]
    known = ~np.isnan(floor[:, 0]) & heard.any(axis=0)
    if known.sum() < MIN_STATIONS:
        return None
    return known if np.linalg.matrix_rank(floor[known] - floor[known][0], rtol=1e-3) == 2 else None


def anchor(
    site: Site,
    known: Array,
    graph: Graph,
    gain_db: Array,
    length_m: Array | None,
    tap_m: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Anchored:
    """`gain_db` and first paths' `length_m` are (node, station), NaN where unknown."""
    stations = site.station_positions_m()[known]
    origin = stations[:, :2].mean(axis=0)
    stations = np.float32(stations - [*origin, DEVICE_HEIGHT_M])
    spread_m = float(np.sqrt(stations[:, :2].var(axis=0).sum()))
    stations[:, 2] = np.maximum(np.abs(np.nan_to_num(stations[:, 2], nan=1)), spread_m / 100)
    gain_db = gain_db[:, known]

    affine = np.linalg.qr(np.column_stack([graph.chart, np.ones(len(gain_db))]))[0]

    def sheet(target: Array, stiffness: float) -> Array:
        flat = affine @ (affine.T @ target)
        return flat if np.isinf(stiffness) else flat + graph.smoothed(target - flat, stiffness)

    pull = softmax(np.nan_to_num(gain_db * np.log(10) / 10, nan=-1e3), axis=1)
    position, reach_m = sheet(pull @ stations[:, :2], np.inf), 0.3 * spread_m
    detours, clock_m, clocked = None, np.zeros(len(position), np.float32), site.timing == "tdoa"
    if length_m is not None and np.isfinite(length_m[:, known]).any():
        length_m = length_m[:, known]
        detours = Detours(length_m, gain_db, tap_m, spread_m)
        if clocked:
            excess_m = length_m - _distances(position, stations)
            clock_m = np.float32(np.nan_to_num(np.fmin.reduce(excess_m, axis=1)))

    stages, block = [], max(BLOCK_LINKS // len(stations), 1)
    for stage, stiffness in enumerate(STIFFNESS):
        progress("anchoring to the stations", stage / len(STIFFNESS))
        for step in range(STEPS):
            path_loss = PathLoss.fit(gain_db, _distances(position, stations))
            # A trial moves x, y and the clock.
            trials = qmc.MultivariateNormalQMC(np.zeros(3), rng=rng).random(TRIALS)
            trials = np.float32(trials * reach_m * [1, 1, clocked])
            score = np.empty((len(position), TRIALS), np.float32)
            for start in range(0, len(position), block):
                rows = slice(start, start + block)
                tried = position[rows, :, None] + trials.T[:2]
                distance_m = _distances(tried, stations[..., None])
                score[rows] = path_loss.log_likelihood(rows, distance_m)
                score[rows] *= GAIN_WEIGHT_ALONE if detours is None else GAIN_WEIGHT
                score[rows] -= 0.5 * np.square(_outside(tried, stations) / (MARGIN * spread_m))
                if detours is not None:
                    distance_m += clock_m[rows, None, None] + trials[:, 2]
                    score[rows] += detours.log_likelihood(rows, distance_m)
            if detours is not None:
                drawn = trials[np.argmax(score + rng.gumbel(size=score.shape), axis=1)]
                straight_m = _distances(position + drawn[:, :2], stations)
                detours.learn(straight_m + (clock_m + drawn[:, 2])[:, None])
            weight = softmax(score, axis=1)
            shift, move = weight @ trials[:, 2], weight @ trials[:, :2]
            open_m2 = weight @ np.square(trials[:, :2]).sum(axis=1) - np.square(move).sum(axis=1)
            wanted = position + move
            position = sheet(position + move * (OVERSHOOT if stage or step > 1 else 1), stiffness)
            clock_m += shift
            doubt_m2 = np.square(wanted - position).sum(axis=1) + REACH * np.maximum(open_m2, 0)
            reach_m = max(float(np.sqrt(doubt_m2.mean() / 2)), 1e-3 * spread_m)
        stages.append(position + origin)

    disagreement_m2 = np.square(stages[-1] - stages[1]).sum(axis=1)
    error_m2 = graph.smoothed(np.column_stack([doubt_m2 + disagreement_m2]), 10)[:, 0]
    evidence = "path loss" if detours is None else f"path loss and first paths ({site.timing})"
    return Anchored(stages, np.sqrt(np.maximum(error_m2, reach_m**2)), evidence)


def _outside(position: Array, stations: Array) -> Array:
    low, high = stations[:, :2, None].min(axis=0), stations[:, :2, None].max(axis=0)
    return np.linalg.norm(position - np.clip(position, low, high), axis=1)


def _distances(position: Array, stations: Array) -> Array:
    """(row, station, ...) from (row, 2, ...) positions and (station, 3, ...) ones."""
    x, y = np.float32(position[:, None, 0]), np.float32(position[:, None, 1])
    squares = np.square(x - stations[:, 0]) + np.square(y - stations[:, 1])
    return np.sqrt(squares + np.square(stations[:, 2]))
