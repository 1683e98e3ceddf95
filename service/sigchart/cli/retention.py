"""Commands that delete data."""

from typing import Any

import click


@click.command()
@click.argument("site")
@click.option(
    "--unlabelled-days", metavar="DAYS|off", help="For measurements that never had a label."
)
@click.option("--fixes-days", metavar="DAYS|off", help="For devices' recorded fixes.")
def retention(site: str, **limits: Any) -> None:
    """Show or set how long SITE keeps data. Labelled measurements are always kept."""
    from sigchart import Client

    given = {name: None if days == "off" else days for name, days in limits.items() if days}
    with Client() as client:
        kept = client.change_retention(site, **given) if given else client.retention(site)
    for what, days in (
        ("Unlabelled measurements", kept.unlabelled_days),
        ("Fixes", kept.fixes_days),
    ):
        click.echo(f"{what} are kept " + (f"for {days:g} days" if days else "for ever"))


@click.command()
@click.argument("site")
@click.argument("device")
@click.confirmation_option(prompt="Erase the device's measurements, labels and fixes?")
def erase(site: str, device: str) -> None:
    """Erase all that SITE holds of DEVICE, labelled measurements included."""
    from sigchart import Client

    with Client() as client:
        erased = client.erase_device(site, device)
    counts = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in erased)
    click.echo(f"Erased {counts}")
    if erased.measurements:
        click.echo(f"Models keep what they learnt from it; run `sigchart train {site}` again.")
