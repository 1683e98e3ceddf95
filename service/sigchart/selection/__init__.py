"""Where to label next, and which labels to doubt. Everything here works on arrays."""

from sigchart.selection.candidates import MAX_CANDIDATES, candidate_grid, traffic_weights
from sigchart.selection.contradictions import Contradictions, contradicting_labels
from sigchart.selection.expected_error import expected_error_m
from sigchart.selection.reference_track import positions_on_track
from sigchart.selection.route import short_route
from sigchart.selection.stored import rank_measurements
from sigchart.selection.strategies import (
    DEFAULT_STRATEGY,
    MAX_COUNT,
    STRATEGIES,
    Suggestions,
    suggest,
)

__all__ = [
    "DEFAULT_STRATEGY",
    "MAX_CANDIDATES",
    "MAX_COUNT",
    "STRATEGIES",
    "Contradictions",
    "Suggestions",
    "candidate_grid",
    "contradicting_labels",
    "expected_error_m",
    "positions_on_track",
    "rank_measurements",
    "short_route",
    "suggest",
    "traffic_weights",
]
