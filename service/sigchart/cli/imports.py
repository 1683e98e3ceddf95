"""Commands for the files that a site has taken in."""

import click

from sigchart.cli.output import echo_table, utc


@click.group()
def imports() -> None:
    """List a site's imported files, and undo one."""


@imports.command("list")
@click.argument("site")
def list_imports(site: str) -> None:
    """List the files that SITE took in."""
    from sigchart import Client

    with Client() as client:
        rows = [
            (
                *(each.id, each.file_name, utc(each.created_at)),
                *(each.key_name, each.added, each.labels, "undone" if each.undone_at else ""),
            )
            for each in client.imports(site)
        ]
    echo_table(("id", "file", "time (UTC)", "key", "measurements", "labels", ""), rows)


@imports.command()
@click.argument("site")
@click.argument("import_id", metavar="ID", type=int)
@click.confirmation_option(prompt="Delete the measurements and labels that the file brought?")
def undo(site: str, import_id: int) -> None:
    """Take out of SITE what the import ID brought."""
    from sigchart import Client

    with Client() as client:
        undone = client.undo_import(site, import_id)
    click.echo(f"Deleted {undone.measurements} measurements and {undone.labels} labels")
    if undone.kept:
        click.echo(f"Kept {undone.kept} that another file has too, or that were labelled since")
    if undone.restored_stations:
        click.echo(f"Put back the stations {', '.join(undone.restored_stations)}")
    if undone.models:
        versions = ", ".join(map(str, undone.models))
        click.echo(f"Models trained since: {versions}. Run `sigchart train {site}` again.")
