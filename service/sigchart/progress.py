"""How long work reports where it is."""

from collections.abc import Callable

# Called with a stage's name and the share of the whole work that is done. It may raise
# `Cancelled`, so long work calls it every second or two.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Report a part's own 0 to 1 as `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)
