"""Prometheus metrics: this service's counts, and gauges read from the database when scraped.

A worker may run on any machine, so it hands its counts over through the database, and the next
replica to be scraped takes them for its own.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from prometheus_client import Metric

from sigchart.errors import Unavailable
from sigchart.fixes import Fixes, Refusal
from sigchart.runtime import counts
from sigchart.runtime.service import Service, Serving
from sigchart.schemas.keys import Key
from sigchart.storage import alarms, reports, webhooks
from sigchart.storage import metrics as stored
from sigchart.workflows.monitoring import station_health

_PREFIX = "sigchart_"
_TAKE_OVER_WAIT_S = 0.5
_GAUGES = {
    "measurements": "Measurements stored.",
    "labels": "Labels that stand.",
    "last_measurement_timestamp_seconds": "When the newest measurement was stored.",
    "active_model_version": "The model that answers; 0 if there is none.",
    "active_model_created_timestamp_seconds": "When the active model was trained.",
    "active_model_error_meters": "The active model's error on held-out labels.",
    "active_model_covered_ratio": "Held-out labels that lay within their 90% radius.",
    "reports_pending": "Reports that wait for the rest of their snapshot.",
    "jobs": "Training jobs, by state.",
    "oldest_queued_job_timestamp_seconds": "When the job that has waited longest was asked for.",
    "alarm_active": "1 for each alarm that has not cleared.",
    "station_last_heard_timestamp_seconds": "When the station last heard a live device.",
    "station_heard_ratio": "Recent snapshots in which the station heard the device.",
    "station_gain_offset_db": "Gain received, less what the model expects.",
    "station_timing_offset_seconds": "How much later than expected signals arrive.",
    "webhook_backlog": "Events that wait for a receiver.",
    "webhook_failures": "Failed attempts since a receiver's last success.",
}
# These are kept in the database too, so every replica shows the whole service's total.
_STORED_COUNTERS = {
    "reports": "Stations' reports, by what became of them.",
    "snapshots": "Snapshots that were put together from reports, or had too few.",
}
# From a station's stored figure to its gauge, and the factor to that one's unit.
_STATION_GAUGES = {
    "last_heard_at": ("station_last_heard_timestamp_seconds", 1),
    "heard_share": ("station_heard_ratio", 1),
    "gain_offset_db": ("station_gain_offset_db", 1),
    "timing_offset_ns": ("station_timing_offset_seconds", 1e-9),
}

_handed_over: dict[str, float] = {}

Reading = tuple[str, dict[str, str], float | None]


def watch(service: Service) -> None:
    """Start counting this process's fixes."""
    service.observers.append(_count_fixes)


def hand_over(service: Service) -> None:
    """A worker's chore: pass on what it has counted since the last time."""
    totals = {} if counts.SHARED else counts.totals()
    if totals != _handed_over:
        new = {
            series: total - _handed_over.get(series, 0)
            for series, total in totals.items()
            if total != _handed_over.get(series)
        }
        with service.database.write() as connection:
            stored.hand_over(connection, new)
        _handed_over.update(totals)


def collect(service: Service, key: Key) -> list[Metric]:
    """Every metric. A key that is limited to some sites gets only the series of those."""
    read = {name: Metric(_PREFIX + name, text, "gauge") for name, text in _GAUGES.items()}
    for name, text in _STORED_COUNTERS.items():
        read[f"{name}_total"] = Metric(_PREFIX + name, text, "counter")
    sites = set()
    with service.database.read() as connection:
        for name, labels, value in _readings(service, connection, key.sites):
            sites.add(labels.get("site"))
            if value is not None:
                read[name].add_sample(_PREFIX + name, labels, value)
        pending = stored.any_handed_over(connection)
    if pending:
        # Behind a long write, these counts wait for a later scrape rather than hold up this one.
        taking = threading.Thread(target=_take_over, args=(service,), daemon=True)
        taking.start()
        taking.join(_TAKE_OVER_WAIT_S)
    visible = sites | {None} if key.sites is None else sites
    return [*_counted(visible), *read.values()]


def _take_over(service: Service) -> None:
    with suppress(Unavailable):
        with service.database.write() as connection:
            taken = stored.take_handed_over(connection)
        for series, amount in taken:
            counts.FROM_WORKERS.labels(series).inc(amount)


def _count_fixes(serving: Serving, fixes: Fixes) -> None:
    site, radii, refusals = serving.site.name, fixes.radius90_m.tolist(), fixes.refusal.tolist()
    counts.FIXES.labels(site).inc(refusals.count(0))
    if off_survey := fixes.off_survey.tolist().count(True):
        counts.OFF_SURVEY.labels(site).inc(off_survey)
    observe = counts.RADIUS.labels(site).observe
    for radius, refusal in zip(radii, refusals, strict=True):
        if refusal:
            counts.REFUSALS.labels(site, Refusal(refusal).name.lower()).inc()
        else:
            observe(radius)


def _counted(visible: set[str | None]) -> list[Metric]:
    """The counters and histograms of the `visible` sites, where None stands for the service."""
    for site in filter(None, visible):
        counts.FIXES.labels(site)  # A counter that starts at zero shows its first increase.
    families = {each.name: each for counter in counts.ALL for each in counter.describe()}
    samples: list[Any] = [(*json.loads(series), total) for series, total in counts.totals().items()]
    for family, name, labels, total in sorted(samples, key=lambda each: _order(each[2])):
        # A worker of another release may count what this one does not know.
        if family in families and labels.get("site") in visible:
            families[family].add_sample(name, labels, total)
    return [*families.values()]


def _order(labels: dict[str, str]) -> tuple[list[str], float]:
    """The text format wants a histogram's buckets together, in rising order."""
    return [labels[name] for name in labels if name != "le"], float(labels.get("le", "inf"))


def _readings(
    service: Service, connection: sa.Connection, names: list[str] | None
) -> Iterator[Reading]:
    for row in stored.site_figures(connection, names):
        site = {"site": row.name}
        yield "measurements", site, row.measurements
        yield "labels", site, row.labels
        yield "last_measurement_timestamp_seconds", site, row.measured_at
        yield "active_model_version", site, row.active_model or 0
        yield "active_model_created_timestamp_seconds", site, row.trained_at
        if row.held_out:
            yield "active_model_covered_ratio", site, row.held_out["covered"]
            for statistic in ("mean", "median", "p90"):
                error_m = row.held_out[f"{statistic}_m"]
                yield "active_model_error_meters", site | {"statistic": statistic}, error_m
        for station, figures in station_health.current(service, row.stations).items():
            labels = site | {"station": station}
            for figure, (gauge, factor) in _STATION_GAUGES.items():
                if figures.get(figure) is not None:
                    yield gauge, labels, figures[figure] * factor
    for row in reports.counts(connection):
        if names is None or row.site in names:
            site = {"site": row.site}
            yield "reports_pending", site, row.pending
            for outcome in ("accepted", "duplicates", "late", "refused"):
                yield "reports_total", site | {"outcome": outcome}, getattr(row, outcome)
            for outcome in ("assembled", "below_quorum"):
                yield "snapshots_total", site | {"outcome": outcome}, getattr(row, outcome)
    for name, state, count, oldest in stored.job_figures(connection, names):
        yield "jobs", {"site": name, "state": state}, count
        if state == "queued":
            yield "oldest_queued_job_timestamp_seconds", {"site": name}, oldest
    for alarm in alarms.active(connection):
        if names is None or alarm.site in names:
            labels = {"site": alarm.site, "problem": alarm.problem, "station": alarm.station or ""}
            yield "alarm_active", labels | {"severity": alarm.severity.lower()}, 1
    for hook in webhooks.standing(connection, names):
        labels = {"webhook": str(hook.id)} | ({"site": hook.site} if hook.site else {})
        yield "webhook_backlog", labels, hook.backlog
        yield "webhook_failures", labels, hook.failures
