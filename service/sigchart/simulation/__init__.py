"""A simulated factory hall, after 3GPP TR 38.901 (scenario InF-DH)."""

from sigchart.simulation.hall import Hall

__all__ = ["Hall"]
