"""Commands for a service's model versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sigchart.cli.arguments import OUTPUT_FOLDER, recipe_options
from sigchart.cli.output import describe_model, describe_trust, echo_table, progress_bar

if TYPE_CHECKING:
    from sigchart.client import Client


@click.command()
@click.argument("site")
@click.option(
    "--activate",
    type=click.Choice(["if-no-worse", "always", "never"]),
    default="if-no-worse",
    show_default=True,
)
@recipe_options
def train(site: str, activate: str, recipe: dict[str, Any]) -> None:
    """Train SITE's next model, and wait for it. Ctrl-C cancels the job."""
    from sigchart import Client

    with Client() as client:
        job = client.start_training(site, **recipe | {"activate": activate})
        try:
            follow(client, job.id)
        except KeyboardInterrupt:
            client.cancel(job.id)
            raise


def follow(client: "Client", job_id: int) -> None:
    """Wait for a training job, and say what came of it."""
    with progress_bar() as progress:
        model = client.wait(job_id, progress=progress)
    click.echo(f"Model {model.version}: {describe_model(model.card)}")
    click.echo(
        f"{'Active' if model.promotion.promoted else 'Not active'}: {model.promotion.reason}"
    )


@click.group()
def models() -> None:
    """List, activate, roll back, delete and download a site's models."""


@models.command("list")
@click.argument("site")
def list_models(site: str) -> None:
    """List SITE's models with their held-out errors."""
    from sigchart import Client

    with Client() as client:
        listed = list(client.models(site))
    rows: list[tuple[object, ...]] = []
    for each in listed:
        trust, *warnings = describe_trust(each).splitlines()
        rows.append((each.version, each.method, each.labels, "active" * each.active, trust))
        rows += [("", "", "", "", warning) for warning in warnings]
    echo_table(("version", "method", "labels", "", ""), rows)


@models.command()
@click.argument("site")
@click.argument("version", type=int)
def activate(site: str, version: int) -> None:
    """Serve VERSION at SITE."""
    from sigchart import Client

    with Client() as client:
        click.echo(f"Model {client.activate(site, version).version} is active")


@models.command()
@click.argument("site")
@click.option("--to", type=int, metavar="VERSION", help="Refuse a step that leads elsewhere.")
def rollback(site: str, to: int | None) -> None:
    """Undo SITE's latest activation."""
    from sigchart import Client

    with Client() as client:
        click.echo(f"Model {client.roll_back(site, to).version} is active")


@models.command()
@click.argument("site")
@click.argument("version", type=int)
@click.confirmation_option(prompt="Delete the model for good?")
def delete(site: str, version: int) -> None:
    """Delete VERSION, unless it is active."""
    from sigchart import Client

    with Client() as client:
        client.delete_model(site, version)
    click.echo(f"Deleted model {version}")


@models.command()
@click.argument("site")
@click.argument("version", type=int)
@click.option("--out", type=OUTPUT_FOLDER, required=True, help="The model folder to write.")
def download(site: str, version: int, out: Path) -> None:
    """Save VERSION as a model folder."""
    from sigchart import Client

    with Client() as client:
        client.download_model(site, version).save(out)
    click.echo(f"Wrote {out}")
