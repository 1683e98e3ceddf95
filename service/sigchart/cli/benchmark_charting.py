"""`sigchart benchmark charting`."""

from pathlib import Path
from typing import Any

import click

from sigchart.cli.arguments import INPUT_FILE, OUTPUT_FOLDER, recipe_options
from sigchart.cli.output import progress_bar
from sigchart.cli.reading import reading_options


@click.command()
@click.argument("data", type=INPUT_FILE, required=False)
@click.option("--quick", is_flag=True, help="Fewer samples, steps and draws.")
@click.option(
    "--out",
    type=OUTPUT_FOLDER,
    default="benchmark-charting",
    show_default=True,
    help="For the tables and the figure.",
)
@recipe_options
@reading_options
def charting(
    data: Path | None, quick: bool, out: Path, recipe: dict[str, Any], reading: dict[str, Any]
) -> None:
    """Compare charting methods on the file DATA, or on the simulated factory hall.

    Here --method takes a list, by default spca,cir-pca,fssn,pssn,cir-siamese. Test rows are those
    with `split` = 1 in an .npz file, or else the last quarter.
    """
    from sigchart import ReadOptions, read_dataset
    from sigchart.experiments import charting as experiment

    with progress_bar() as progress:
        if data:
            dataset = read_dataset(data, ReadOptions(**reading), progress=progress)
        else:
            dataset = experiment.simulated_hall(quick)
        tables = experiment.benchmark_charting(
            dataset,
            experiment.recipes_for(dataset.site, recipe),
            out,
            is_test=experiment.marked_test_rows(data) if data else None,
            quick=quick,
            progress=progress,
        )
    click.echo(f"{tables}\nWrote charting.md, charting.csv and charting.png to {out}")
