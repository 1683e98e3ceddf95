"""Training models. A method is one file here, and one entry in `METHODS`."""

from sigchart.training.fitting import METHODS, fit

__all__ = ["METHODS", "fit"]
