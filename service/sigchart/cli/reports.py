"""Commands."""

import click


@click.group()
def bridge() -> None:
    """Forward reports."""


@click.command()
def replay() -> None:
    """Replay."""
