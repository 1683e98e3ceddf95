"""Running trained models. Nothing here imports JAX."""

from sigchart.inference.model import Model

__all__ = ["Model"]
