"""Commands for a service's keys."""

from typing import TYPE_CHECKING

import click

from sigchart.cli.output import echo_table

if TYPE_CHECKING:
    from sigchart.schemas.keys import Role


@click.group()
def keys() -> None:
    """Create, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["read", "ingest", "admin"]), required=True)
@click.option("--site", "sites", multiple=True, help="Limit the key to a site. May be repeated.")
def create(name: str, role: "Role", sites: tuple[str, ...]) -> None:
    """Print a new key. It cannot be shown again."""
    from sigchart import Client

    with Client() as client:
        click.echo(client.create_key(name, role, list(sites) or None).secret)


@keys.command("list")
def list_keys() -> None:
    """List the keys, without their secrets."""
    from sigchart import Client

    with Client() as client:
        rows = [
            (key.id, key.name, key.role, ",".join(key.sites or ["all"]), key.revoked_at and "yes")
            for key in client.api_keys()
        ]
    echo_table(("id", "name", "role", "sites", "revoked"), rows)


@keys.command()
@click.argument("key_id", metavar="ID", type=int)
def revoke(key_id: int) -> None:
    """Revoke a key."""
    from sigchart import Client

    with Client() as client:
        click.echo(f"Revoked {client.revoke_key(key_id).name}")
