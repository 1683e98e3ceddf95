"""What commands show: progress bars, tables and JSON."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from sigchart.progress import Progress

if TYPE_CHECKING:
    from sigchart.card import Card
    from sigchart.schemas.models import Trust


@contextmanager
def progress_bar(label: str = "starting") -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:30}| {elapsed} {desc}"
    with tqdm(desc=label, total=1.0, bar_format=layout, disable=None, leave=False) as bar:

        def show(stage: str, done: float) -> None:
            bar.n = min(done, 1.0)
            bar.set_description_str(stage)

        yield show


def utc(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A cell may be another user's text, which must not break a line or steer the terminal."""
    cells = [list(header), *([*map(_cell, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _cell(value: object) -> str:
    return "-" if value is None else "".join(x if x.isprintable() else " " for x in str(value))


def describe_model(card: "Card") -> str:
    """What a model was trained on and how well it does, and then a line for each warning."""
    trained = f"{card.recipe.method} on {card.measurements} measurements, {card.labels} labelled"
    return f"{trained}; {describe_trust(card)}"


def describe_trust(model: "Card | Trust") -> str:
    if error := model.held_out:
        text = f"held-out error {error.mean_m:.2f} m mean, {error.p90_m:.2f} m at 90%"
        if error.mean_interval_m:
            low, high = error.mean_interval_m
            text += f"; from {error.places} places, the mean is within {low:.2f} to {high:.2f} m"
        if error.floor_hits is not None:
            text += f"; {error.floor_hits:.1%} on the right floor"
    else:
        text = f"error unknown: {model.error_unknown or 'no label was held out'}"
    if model.missing_for_positions:
        text = f"charts only: {model.missing_for_positions}; {text}"
    return "\nWarning: ".join([text, *model.warnings])
