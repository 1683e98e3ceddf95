"""`sigchart evaluate`."""

from pathlib import Path
from typing import Any

import click

from sigchart.cli.arguments import INPUT_FILE, MODEL_FOLDER, OUTPUT_FOLDER
from sigchart.cli.offline import load_pair
from sigchart.cli.output import progress_bar
from sigchart.cli.reading import reading_options


@click.command()
@click.argument("model", type=MODEL_FOLDER)
@click.argument("data", type=INPUT_FILE)
@click.option(
    "--out", type=OUTPUT_FOLDER, default="evaluation", show_default=True, help="For the figures."
)
@reading_options
def evaluate(model: Path, data: Path, out: Path, reading: dict[str, Any]) -> None:
    """Score MODEL on the labelled samples of DATA, and draw its chart and its errors."""
    from sigchart.experiments.assessment import assess

    with progress_bar() as progress:
        report = assess(*load_pair(model, data, reading), out, progress)
    click.echo("\n".join(report))
