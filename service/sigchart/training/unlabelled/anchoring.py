"""Metres without labels: lay the graph's chart on the floor so that it agrees with the stations.

Each step weighs trial positions around every node by its links, and moves the chart as a sheet
towards the weighted means. The sheet starts stiff, so that good links carry along the nodes that
echoes would mislead, and is loosened stage by stage.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from sigchart.arrays import Array
from sigchart.progress import Progress
from sigchart.site import Site
from sigchart.training.unlabelled.graph import Graph
from sigchart.training.unlabelled.propagation import Detours, PathLoss

Evidence = Literal["toa", "tdoa", "gain"]

DEVICE_HEIGHT_M = 1.5
STIFFNESS = (np.inf, 300.0, 30.0, 3.0)
STEPS = 6  # per stiffness
TRIALS = 64
BLOCK_LINKS = 2000
OVERSHOOT = 1.5
# Trials reach this much further, in variance, than the links leave open.
REACH = 1.5
# From far away all stations look alike, so positions are held near the outline, or else near the
# stations. These are the deviations allowed, as shares of the stations' spread.
OUTLINE_MARGIN, STATION_MARGIN = 0.05, 0.3
# Shadowing is alike at nearby stations, so gains count for less than independent ones would.
GAIN_WEIGHT: dict[Evidence, float] = {"toa": 0.25, "tdoa": 0.25, "gain": 0.5}
# An unknown clock or power hides part of the error. Set so that 90% radii hold on the median
# benchmark site of each kind.
ERROR_FACTOR: dict[Evidence, float] = {"toa": 0.7, "tdoa": 1.3, "gain": 1.15}


@dataclass(frozen=True)
class Anchored:
    position: Array  # (node, 2) metres
    error_m: Array  # (node,) root mean square error that the model expects
    stages: list[Array]  # the positions at each stiffness, for labels to choose among
    evidence: Evidence


def known_stations(site: Site, heard: Array) -> Array | None:
    """(station,) bool: those with a position that hear anything; None if they span no area."""
    floor = site.station_positions_m()[:, :2]
    known = ~np.isnan(floor[:, 0]) & heard.any(axis=0)
    if known.sum() < 3:
        return None
    return known if np.linalg.matrix_rank(floor[known] - floor[known][0], rtol=1e-3) == 2 else None


class Ranging:
    """The nodes' links to the `known` stations. Coordinates count from the stations' middle."""

    def __init__(
        self, site: Site, known: Array, gain_db: Array, length_m: Array, tap_m: float
    ) -> None:
        """`gain_db` and the first paths' `length_m` are (node, station), NaN where unknown."""
        stations = site.station_positions_m()[known]
        self.origin = stations[:, :2].mean(axis=0)
        self._floor = (stations[:, :2] - self.origin).astype(np.float32)
        self.spread_m = float(np.sqrt(np.var(self._floor, axis=0).sum()))
        height_m = np.abs(np.nan_to_num(stations[:, 2] - DEVICE_HEIGHT_M, nan=1))
        self._height_m = np.maximum(height_m, self.spread_m / 100).astype(np.float32)
        corners = self._floor if site.outline is None else site.outline - self.origin
        self._box = np.array([corners.min(axis=0), corners.max(axis=0)], np.float32)[..., None]
        self._margin_m = self.spread_m * (OUTLINE_MARGIN if site.outline else STATION_MARGIN)
        self._gain_db, self._length_m = gain_db[:, known], length_m[:, known]
        self.evidence: Evidence = "gain"
        self._detours = None
        if np.isfinite(self._length_m).any():
            self.evidence = site.timing
            self._detours = Detours(self._length_m, self._gain_db, tap_m, self.spread_m)

    def first_guess(self) -> Array:
        """(node, 2) the stations' mean, weighted by received power."""
        log_power = np.nan_to_num(self._gain_db * np.log(10) / 10, nan=-1e3)
        return softmax(log_power, axis=1) @ self._floor

    def clock_m(self, position: Array) -> Array:
        """(node,) the offset at which no first path is shorter than the straight line."""
        excess_m = self._length_m - self._distances(position[..., None])[..., 0]
        return np.nan_to_num(np.fmin.reduce(excess_m, axis=1)) * (self.evidence == "tdoa")

    def weigh(self, state: Array, trials: Array, rng: np.random.Generator) -> Array:
        """(node, trial) weights of (trial, 3) moves of the (node, 3) x, y and clock, in metres.

        The distribution of detours is learned anew from the result.
        """
        path_loss = PathLoss.fit(self._gain_db, self._distances(state[..., None])[..., 0])
        score = np.empty((len(state), len(trials)), np.float32)
        block = max(BLOCK_LINKS // len(self._floor), 1)
        for start in range(0, len(state), block):
            rows = slice(start, start + block)
            tried = (state[rows, :, None] + trials.T).astype(np.float32)
            distance_m = self._distances(tried)
            outside = (tried[:, :2] - np.clip(tried[:, :2], *self._box)) / self._margin_m
            score[rows] = GAIN_WEIGHT[self.evidence] * path_loss.log_likelihood(rows, distance_m)
            score[rows] -= np.square(outside).sum(axis=1) / 2
            if self._detours is not None:
                score[rows] += self._detours.log_likelihood(rows, distance_m + tried[:, 2:])
        if self._detours is not None:
            chosen = np.argmax(score + rng.gumbel(size=score.shape), axis=1)
            drawn = (state + trials[chosen])[..., None]
            self._detours.learn(self._distances(drawn) + drawn[:, 2:])
        return softmax(score, axis=1)

    def _distances(self, position: Array) -> Array:
        """(node, station, trial) from (node, 2 or more, trial) positions."""
        x, y = (position[:, axis, None] - self._floor[:, axis, None] for axis in (0, 1))
        return np.sqrt(np.square(x) + np.square(y) + np.square(self._height_m)[:, None])


def anchor(
    graph: Graph, ranging: Ranging, rng: np.random.Generator, progress: Progress
) -> Anchored:
    affine = np.linalg.qr(np.column_stack([graph.chart, np.ones(len(graph.chart))]))[0]

    def sheet(target: Array, stiffness: float) -> Array:
        flat = affine @ (affine.T @ target)
        return flat if np.isinf(stiffness) else flat + graph.smoothed(target - flat, stiffness)

    position, reach_m = sheet(ranging.first_guess(), np.inf), 0.3 * ranging.spread_m
    clock_m, stages = ranging.clock_m(position), []
    for stage, stiffness in enumerate(STIFFNESS):
        for step in range(STEPS):
            progress("anchoring to the stations", (stage + step / STEPS) / len(STIFFNESS))
            trials = qmc.MultivariateNormalQMC(np.zeros(3), rng=rng).random(TRIALS) * reach_m
            trials[:, 2] *= ranging.evidence == "tdoa"
            weight = ranging.weigh(np.column_stack([position, clock_m]), trials, rng)
            move = weight @ trials[:, :2]
            open_m2 = weight @ np.square(trials[:, :2]).sum(axis=1) - np.square(move).sum(axis=1)
            wanted, clock_m = position + move, clock_m + weight @ trials[:, 2]
            position = sheet(position + move * (OVERSHOOT if stage or step > 1 else 1), stiffness)
            doubt_m2 = np.square(wanted - position).sum(axis=1) + REACH * np.maximum(open_m2, 0)
            reach_m = max(float(np.sqrt(doubt_m2.mean() / 2)), 1e-3 * ranging.spread_m)
        stages.append(position + ranging.origin)

    # Echoes bias whole areas alike, so errors do not average out over nodes. Where the stiff sheet
    # and the loose one disagree, one of them is wrong.
    doubt_m2 += np.square(stages[-1] - stages[1]).sum(axis=1)
    error_m = np.sqrt(np.maximum(graph.smoothed(doubt_m2[:, None], 10)[:, 0], doubt_m2.mean() / 2))
    error_m *= ERROR_FACTOR[ranging.evidence]
    return Anchored(np.mean(stages[-2:], axis=0), error_m, stages, ranging.evidence)
