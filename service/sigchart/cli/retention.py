"""Commands."""

import click


@click.command()
def retention() -> None:
    """Retention."""


@click.command()
def erase() -> None:
    """Erase."""
