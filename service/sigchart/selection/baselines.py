"""The strategies that the default is measured against."""

import numpy as np
from scipy.spatial import KDTree

from sigchart.errors import Conflict
from sigchart.selection.query import Picks, Query, highest


def round_trip(query: Query, rng: np.random.Generator) -> Picks:
    """The paper's practical selection: the largest round-trip errors, each judged alone."""
    if query.round_trip_error_m is None:
        raise Conflict("the round-trip strategy needs a model that answers in metres")
    # A place whose expected signals cannot be located at all is as bad as the worst.
    worst_m = np.nan_to_num(query.round_trip_error_m).max()
    error_m = np.nan_to_num(query.round_trip_error_m, nan=worst_m)
    return highest(query.weights * error_m, query.count)


def coverage(query: Query, rng: np.random.Generator) -> Picks:
    """Always the candidate farthest from every label and earlier pick. Scores are metres."""
    place = query.candidates @ np.array([1, 1j])
    if len(query.known):
        gap_m = KDTree(query.known).query(query.candidates)[0]
    else:
        gap_m = np.abs(place - place.mean())
    # Labels spread in proportion to the weight when their spacing goes with its inverse root.
    stretch = np.sqrt(query.weights)
    score = stretch * gap_m
    picks = Picks(np.empty(query.count, np.int64), np.empty(query.count))
    for number in range(query.count):
        row = score.argmax()
        picks.rows[number], picks.score[number] = row, score[row]
        from_pick = stretch * np.abs(place - place[row])
        score = np.minimum(score, from_pick) if number or len(query.known) else from_pick
        score[row] = -np.inf
    return picks


def random(query: Query, rng: np.random.Generator) -> Picks:
    """A draw without replacement, in proportion to the weights. Scores are those weights."""
    rows = highest(query.weights / rng.exponential(size=len(query.weights)), query.count).rows
    return Picks(rows, query.weights[rows])
