"""Commands for a site's changes and its healing."""

from typing import Any

import click

from sigchart.cli.arguments import polygon_option
from sigchart.cli.output import echo_table


@click.group()
def changes() -> None:
    """List, declare and withdraw changes to a site, and set its healing."""


@changes.command("list")
@click.argument("site")
def list_changes(site: str) -> None:
    """List what has changed at SITE, and whether its model has been repaired."""
    from sigchart import Client

    with Client() as client:
        rows = [(x.id, x.state, x.source, x.change.description) for x in client.changes(site)]
    echo_table(("id", "state", "source", "change"), rows)


@changes.command()
@click.argument("site")
@click.option("--since", metavar="DATE", required=True, help="ISO 8601, UTC unless it says not.")
@click.option("--station", metavar="NAME", help="The station that changed.")
@polygon_option("--region", "The corners of the changed area.")
@click.option("--floor", type=int, help="Of the region, if the site has several.")
@click.option(
    "--kind",
    type=click.Choice(
        ["station", "gain_step", "delay_step", "phase_step", "range_step", "new_station"]
    ),
    help="For a station. Default: `station`, which was moved, turned or replaced.",
)
@click.option(
    "--size", type=float, help="Of a step, in dB, ns, degrees or m. Default: training finds it."
)
def declare(site: str, kind: str | None, **change: Any) -> None:
    """Say that a station or a region of SITE has changed."""
    from sigchart import Client

    change = {name: value for name, value in change.items() if value is not None}
    with Client() as client:
        made = client.declare_change(
            site, kind=kind or ("region" if "region" in change else "station"), **change
        )
    click.echo(f"Change {made.id} is {made.state}. {made.change.description}")


@changes.command()
@click.argument("site")
@click.argument("change_id", metavar="ID", type=int)
def withdraw(site: str, change_id: int) -> None:
    """Take back a change that was declared or found in error."""
    from sigchart import Client

    with Client() as client:
        click.echo(f"Withdrawn: {client.withdraw_change(site, change_id).change.description}")


@changes.command()
@click.argument("site")
@click.option("--on/--off", "enabled", default=None, help="Retrain after a change, or do not.")
@click.option("--interval-s", type=float, help="The least time between two such trainings.")
def healing(site: str, **settings: Any) -> None:
    """Show or set whether SITE retrains by itself after a change."""
    from sigchart import Client

    given = {name: value for name, value in settings.items() if value is not None}
    with Client() as client:
        now = client.change_healing(site, **given) if given else client.healing(site)
    click.echo(
        f"Healing is on, every {now.interval_s:g} s at most" if now.enabled else "Healing is off"
    )
