"""Commands for a service's survey rounds."""

from pathlib import Path
from typing import Any

import click

from sigchart.cli.arguments import FLOOR, INPUT_FILE, OUTPUT_FILE, STRATEGY, polygon_option
from sigchart.cli.models import follow
from sigchart.cli.output import describe_trust, echo_table
from sigchart.cli.reading import reading_options


@click.group()
def survey() -> None:
    """Start, list, walk and finish survey rounds."""


@survey.command()
@click.argument("site")
@click.option("--count", type=int, required=True, help="How many positions to visit.")
@click.option("--candidates", type=INPUT_FILE, help="A table of x, y. Default: a grid.")
@polygon_option("--area", "The corners of the part to survey.")
@click.option("--follow-traffic", is_flag=True, help="Favour where devices really go.")
@FLOOR
@STRATEGY
@reading_options
def start(site: str, candidates: Path | None, reading: dict[str, Any], **choice: Any) -> None:
    """Plan a round of tasks for SITE."""
    from sigchart import Client, ReadOptions
    from sigchart.formats import read_candidates

    with Client() as client:
        if candidates:
            definition = client.site(site).definition
            table = read_candidates(candidates, ReadOptions(**reading), definition)
            choice["candidates"], choice["weights"], floors = table
            choice |= {} if floors is None else {"floor": floors}
        started = client.start_round(site, **choice)
    click.echo(f"Round {started.number} has {started.tasks['open']} tasks")


@survey.command("list")
@click.argument("site")
def list_rounds(site: str) -> None:
    """List SITE's rounds, with the mean error before and after each."""
    from sigchart import Client

    with Client() as client:
        rounds = list(client.rounds(site))
    rows = []
    for each in rounds:
        errors = (
            (each.report.before_mean_m, each.report.after_mean_m) if each.report else (None,) * 2
        )
        rows.append((each.number, *each.tasks.values(), *(m and f"{m:.2f}" for m in errors)))
    header = ("round", "open", "claimed", "done", "skipped", "dropped", "before_m", "after_m")
    echo_table(header, rows)
    if rounds and (report := rounds[-1].report):
        click.echo(f"Model {report.model}: {describe_trust(report)}")


@survey.command()
@click.argument("site")
@click.argument("number", metavar="ROUND", type=int)
@click.option("--out", type=OUTPUT_FILE, help="Write a .csv table in place of printing.")
def tasks(site: str, number: int, out: Path | None) -> None:
    """Show a round's tasks in the route's order."""
    from sigchart import Client
    from sigchart.formats import write_table

    with Client() as client:
        route = list(client.tasks(site, number))
    header = ("order", "id", "x", "y", "state", "floor")
    if out:
        write_table(out, {name: [getattr(task, name) for task in route] for name in header})
    else:
        echo_table(
            header, [(t.order, t.id, f"{t.x:.2f}", f"{t.y:.2f}", t.state, t.floor) for t in route]
        )


@survey.command()
@click.argument("site")
@click.argument("number", metavar="ROUND", type=int)
@click.option("--surveyor", required=True, help="Your name.")
@click.option("--device", required=True, help="The device that you carry.")
@click.option("--record-s", type=float, default=5.0, show_default=True, help="At each stop.")
def walk(site: str, number: int, surveyor: str, device: str, record_s: float) -> None:
    """Be led from task to task, and label what the device measures at each."""
    from sigchart import Client
    from sigchart.errors import Conflict, InvalidInput

    def position(text: str) -> tuple[float, ...] | None:
        if text == "skip":
            return None
        if len(parts := text.replace(",", " ").split()) != 2:
            raise click.BadParameter("type x and y in metres, or `skip`")
        return tuple(map(click.FLOAT, parts))

    with Client() as client:
        floors = client.site(site).definition.floors
        named = {each.number: f" on {each.name or f'floor {each.number}'}" for each in floors}
        while task := client.claim_task(site, number, surveyor):
            question = f"Task {task.order}{named.get(task.floor, '')}: "
            question += "press Enter when you are there, or type x y, or `skip`"
            place = click.prompt(question, f"{task.x:.2f} {task.y:.2f}", value_proc=position)
            try:
                if place is None:
                    client.skip_task(site, task.id, surveyor)
                    continue
                click.echo("Stand still ...")
                stop = client.stand(site, task.id, surveyor, device, record_s)
                done = client.complete_task(site, task.id, surveyor, place, stop=stop)
                click.echo(f"Done, with {done.labels} labels")
            except (Conflict, InvalidInput) as error:
                click.echo(f"Nothing was labelled: {error}", err=True)
    click.echo("No task is free")


@survey.command()
@click.argument("site")
@click.argument("task_id", metavar="ID", type=int)
def free(site: str, task_id: int) -> None:
    """End the claim on a task, whoever holds it. `survey tasks` shows its ID."""
    from sigchart import Client

    with Client() as client:
        task = client.free_task(site, task_id)
    click.echo(f"Task {task.order} of round {task.round} is {task.state}")


@survey.command()
@click.argument("site")
@click.argument("task_id", metavar="ID", type=int)
@click.option("--surveyor", required=True, help="Who visited or skipped it.")
def undo(site: str, task_id: int, surveyor: str) -> None:
    """Take back a visit of the last ten minutes with its labels, or a skip."""
    from sigchart import Client

    with Client() as client:
        task = client.undo_task(site, task_id, surveyor)
    click.echo(f"Task {task.order} of round {task.round} is to be visited again")


@survey.command()
@click.argument("site")
@click.argument("number", metavar="ROUND", type=int)
def finish(site: str, number: int) -> None:
    """End a round, and wait for its retraining."""
    from sigchart import Client

    with Client() as client:
        if job := client.finish_round(site, number).job:
            follow(client, job)
        else:
            click.echo("No task was completed, so nothing was retrained")
