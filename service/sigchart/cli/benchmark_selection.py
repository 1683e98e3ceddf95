"""`sigchart benchmark selection`."""

from pathlib import Path
from typing import Any

import click

from sigchart.cli.arguments import INPUT_FILE, OUTPUT_FOLDER
from sigchart.cli.output import progress_bar
from sigchart.cli.reading import reading_options

_COUNT = click.IntRange(min=1)
# Rows simulated or read. CIRs are held in memory, so they are fewer.
GAIN_ROWS = 80_000
CIR_ROWS = 8000
QUICK_ROWS = 1500
QUICK: dict[str, dict[str, Any]] = {
    "curves": {"labels": 40, "repeats": 2},
    "paper": {"labels": 300, "repeats": 3, "steps": 200},
    "paper-cir": {"labels": 100, "repeats": 1, "steps": 20, "width": 8},
}


@click.command()
@click.argument("data", required=False, type=INPUT_FILE)
@click.option(
    "--out",
    type=OUTPUT_FOLDER,
    default="benchmark-selection",
    show_default=True,
    help="Folder for the tables and the figure.",
)
@click.option(
    "--protocol",
    type=click.Choice(list(QUICK)),
    default="curves",
    show_default=True,
    help="Learning curves of the default model, or the paper's Table 1 on gains or on CIRs.",
)
@click.option("--labels", type=click.IntRange(min=20), help="Curves: at the end. Paper: at first.")
@click.option("--repeats", type=_COUNT, help="Realisations. [default: 5 for curves, else 25]")
@click.option("--use-stations", type=_COUNT, help="Use only this many of the stations.")
@click.option("--gains-only", is_flag=True, help="Use path gains, although the data has CIRs.")
@click.option("--width", type=click.IntRange(1, 1024), help="Of the paper's network.")
@click.option("--steps", type=_COUNT, help="Of the first training of the paper's network.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--quick", is_flag=True, help="A small run, to see that everything works.")
@reading_options
def selection(
    data: Path | None,
    out: Path,
    protocol: str,
    use_stations: int | None,
    gains_only: bool,
    seed: int,
    quick: bool,
    reading: dict[str, Any],
    **given: int | None,
) -> None:
    """Compare ways of choosing labels, on DATA or on the built-in simulator."""
    import numpy as np

    from sigchart.experiments.charting import marked_test_rows
    from sigchart.experiments.selection_curves import Rounds, benchmark_curves
    from sigchart.experiments.selection_data import Truth
    from sigchart.experiments.selection_paper import Protocol, benchmark_paper
    from sigchart.formats import ReadOptions, read_dataset
    from sigchart.simulation import Hall

    if protocol == "curves" and (given["width"] or given["steps"]):
        raise click.UsageError("--width and --steps are for the paper's protocols")
    settings: dict[str, Any] = (QUICK[protocol] if quick else {}) | {
        k: v for k, v in given.items() if v
    }
    gains_only |= protocol == "paper"
    rows = QUICK_ROWS if quick else GAIN_ROWS if protocol == "paper" else CIR_ROWS
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar("reading") as progress:
        if data is None:
            # The paper's path gain is shadowing minus path loss, with no fading.
            noise_db = 0 if protocol == "paper" else Hall.gain_noise_db
            hall = Hall(taps=None if gains_only else Hall.taps, gain_noise_db=noise_db, seed=seed)
            rng = np.random.default_rng(seed)
            dataset, is_test = hall.dataset(hall.random_positions(rows, rng), rng), None
        else:
            dataset = read_dataset(data, ReadOptions(**reading), progress=progress)
            is_test = marked_test_rows(data)
        truth = Truth.read(
            dataset, is_test, max_rows=rows, stations=use_stations, gains_only=gains_only
        )
        if protocol == "curves":
            text = benchmark_curves(truth, Rounds(seed=seed, **settings), out, progress)
        else:
            paper = Protocol(cirs=protocol == "paper-cir", seed=seed, **settings)
            text = benchmark_paper(truth, paper, out, progress)
    click.echo(f"{text}\nWrote the tables and the figure to {out}")
