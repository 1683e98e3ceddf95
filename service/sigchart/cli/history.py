"""Commands for history, the stream and the audit trail."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import click

from sigchart.cli.arguments import OUTPUT_FILE
from sigchart.cli.output import echo_table, utc

_WHEN = "A date such as 2026-05-04T14:00+02:00 (UTC without an offset), or seconds since 1970."
_SINCE = click.option("--since", metavar="TIME", help=_WHEN)
_UNTIL = click.option("--until", metavar="TIME", help="Up to, but not including, this time.")
_DEVICE = click.option("--device", help="Only this device.")
_ZONE = click.option("--zone", help="Only this zone.")
_LIMIT = click.option("--limit", type=click.IntRange(1), default=100, help="Rows shown: 100.")


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    floor = click.option("--floor", type=int, help="Only this floor.")
    return click.argument("site")(_SINCE(_UNTIL(_DEVICE(floor(command)))))


@click.group()
def history() -> None:
    """Show where devices have been."""


@history.command()
@click.argument("site")
@click.argument("time")
@_DEVICE
def at(site: str, time: str, device: str | None) -> None:
    """Show where SITE's devices were at TIME, such as 2026-05-04T14:00+02:00."""
    from sigchart import Client

    with Client() as client:
        _echo_fixes(list(client.positions_at(site, time, device=device)))


@history.command()
@_filters
@_LIMIT
@click.option("--out", type=OUTPUT_FILE, help="Save the whole span, as .csv or .parquet.")
def fixes(site: str, out: Path | None, limit: int, **filters: Any) -> None:
    """List SITE's recorded fixes, oldest first, or save them."""
    from sigchart import Client

    with Client() as client:
        if out:
            client.save_fixes(site, out, **filters)
            click.echo(f"Wrote {out}")
        else:
            _echo_fixes(_first(client.fixes(site, **filters), limit))


@history.command()
@_filters
@_ZONE
@_LIMIT
def visits(site: str, limit: int, **filters: Any) -> None:
    """List the visits to SITE's zones, latest first."""
    from sigchart import Client

    with Client() as client:
        listed = _first(client.zone_visits(site, newest_first=True, **filters), limit)
    echo_table(
        ("zone", "device", "entered (UTC)", "left (UTC)", "dwell", "lost"),
        (
            (
                v.zone,
                v.device,
                utc(v.entered_at),
                utc(v.left_at),
                _long(v.dwell_s),
                _yes(v.lost),
            )
            for v in listed
        ),
    )


@history.command()
@_filters
@_ZONE
def dwell(site: str, **filters: Any) -> None:
    """Show how often each of SITE's zones was visited, and for how long."""
    from sigchart import Client

    with Client() as client:
        zones = client.dwell_times(site, **filters)
    echo_table(
        ("zone", "visits", "devices", "inside now", "total", "mean", "longest"),
        (
            (z.zone, z.visits, z.devices, z.inside, *map(_long, (z.total_s, z.mean_s, z.longest_s)))
            for z in zones
        ),
    )


@history.command()
@_filters
@click.option("--out", type=OUTPUT_FILE, required=True, help="The CSV file to write.")
def traffic(site: str, out: Path, **filters: Any) -> None:
    """Save the time that devices spent in each cell of a floor: columns x, y and time_s."""
    from sigchart import Client
    from sigchart.formats.writing import write_table

    with Client() as client:
        found = client.traffic(site, **filters)
    x, y = ([point[axis] for point in found.position] for axis in (0, 1))
    write_table(out, {"x": x, "y": y, "time_s": found.values})
    click.echo(f"Wrote {len(x)} cells of {found.spacing_m:g} m to {out}")


@click.command()
@click.argument("site")
@click.option("--device", multiple=True, help="Only this device. May be repeated.")
@click.option("--zone", multiple=True, help="Only what happens in this zone. May be repeated.")
@click.option("--event", multiple=True, help="Only this kind, such as zone.entered. Likewise.")
@click.option("--after", metavar="ID", type=int, help="Go on from this event.")
@click.option("--count", type=click.IntRange(1), help="Stop after this many events.")
def stream(site: str, count: int | None, **filters: Any) -> None:
    """Print SITE's fixes, zone events and alarms as they happen, as a line of JSON each."""
    from sigchart import Client

    with Client() as client, suppress(KeyboardInterrupt):
        for event in islice(client.stream(site, **filters), count):
            click.echo(event.model_dump_json(by_alias=True))


@click.command()
@click.option("--site", help="Only this site.")
@click.option("--key", "key_id", metavar="ID", type=int, help="Only this key.")
@click.option("--action", help="Only this action, such as activate_model.")
@_SINCE
@_UNTIL
@_LIMIT
def audit(limit: int, **filters: Any) -> None:
    """List which key changed what, latest first."""
    from sigchart import Client

    with Client() as client:
        entries = _first(client.audit(newest_first=True, **filters), limit)
    rows = []
    for entry in entries:
        who = "the service" if entry.key_id is None else f"{entry.key_id} ({entry.key_name})"
        unconfirmed = entry.key_id is not None and not 200 <= (entry.status or 0) < 300
        action = entry.action + " (may be unfinished)" * unconfirmed
        details = json.dumps(entry.details, ensure_ascii=False)
        rows.append((utc(entry.at), who, entry.site, action, details))
    echo_table(("time (UTC)", "key", "site", "action", "details"), rows)


def _first(items: Any, limit: int) -> list[Any]:
    shown = list(islice(items, limit + 1))
    if len(shown) > limit:
        click.echo(f"These are {limit} of more; narrow the span, or raise --limit.", err=True)
    return shown[:limit]


def _echo_fixes(listed: list[Any]) -> None:
    from sigchart.schemas.history import time_of

    echo_table(
        ("device", "time (UTC)", "x", "y", "floor", "90% within m", "state"),
        (
            (
                f.device,
                utc(time_of(f)),
                f"{f.x:.2f}",
                f"{f.y:.2f}",
                f.floor,
                f"{f.radius90_m:.2f}",
                f.state,
            )
            for f in listed
        ),
    )


def _long(seconds: float | None) -> timedelta | None:
    return None if seconds is None else timedelta(seconds=round(seconds))


def _yes(true: bool) -> str:
    return "yes" if true else "no"
