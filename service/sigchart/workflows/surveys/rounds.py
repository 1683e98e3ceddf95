"""Starting and finishing survey rounds, and reporting what they achieved."""

from typing import Any, get_args

import sqlalchemy as sa

from sigchart.errors import Conflict
from sigchart.runtime.service import Service
from sigchart.schemas.common import Page, Paging
from sigchart.schemas.models import Training, Trust
from sigchart.schemas.surveys import NewRound, Round, RoundReport, TaskState
from sigchart.schemas.webhooks import EventKind
from sigchart.selection.route import short_walk
from sigchart.site import Site
from sigchart.storage import jobs, models, sites, surveys
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows import events
from sigchart.workflows.models.versions import summary
from sigchart.workflows.surveys.suggesting import Planner, explained


def start(service: Service, name: str, wanted: NewRound) -> Round:
    while True:
        serving = service.serving(name)
        with service.database.read() as connection:
            if earlier := surveys.requested_round(connection, serving.site, wanted.request_id):
                return _round(connection, serving.site, earlier)
            before = surveys.newest_round(connection, serving.site)
        with service.heavy_work(name):
            route = _plan(serving.site.definition, Planner.read(service, serving, wanted), wanted)
        with service.database.write() as connection:
            site = sites.get(connection, name, lock=True)
            # A round started meanwhile may hold the same positions, so then plan again.
            if surveys.newest_round(connection, site) == before:
                described = wanted.model_dump(include={"strategy", "request_id"})
                number = surveys.add_round(connection, site, route, **described)
                return _announce(connection, site, number, "survey.started")


def get(service: Service, name: str, number: int) -> Round:
    with service.database.read() as connection:
        site = sites.get(connection, name)
        found = _round(connection, site, surveys.get_round(connection, site, number))
    if found.report:
        # Whoever has seen the report expects its model to answer the very next request.
        service.sites.refresh(name)
    return found


def listed(service: Service, name: str, paging: Paging) -> Page[Round]:
    with service.database.read() as connection:
        site = sites.get(connection, name)
        rows = surveys.listed_rounds(connection, site, paging)
        return Page.of(rows, paging, lambda row: _round(connection, site, row))


def finish(service: Service, name: str, number: int) -> Round:
    with service.database.write() as connection:
        site = sites.get(connection, name, lock=True)
        row = surveys.get_round(connection, site, number)
        return _round(connection, site, row) if row.finished_at else end(connection, site, number)


def end(connection: sa.Connection, site: StoredSite, number: int) -> Round:
    """End an open round of a locked site, retraining as the active model was trained."""
    job = None
    if surveys.count_tasks(connection, site, number).get("done"):
        active = site.active_model and models.get(connection, site, site.active_model)
        job = jobs.add(connection, site, Training(**active.card["recipe"] if active else {})).id
    surveys.end_round(connection, site, number, job)
    return _announce(connection, site, number, "survey.finished")


def reopen(connection: sa.Connection, site: StoredSite, number: int) -> None:
    """Take back the end that a round came to by its last task."""
    if surveys.count_tasks(connection, site, number).get("dropped"):
        raise Conflict(f"round {number} has been finished; ask an administrator to retract labels")
    # Others may be waiting for the round's job too, so it goes on, without the undone labels.
    jobs.note_erasure(connection, site)
    surveys.change_round(connection, site, number, finished_at=None, job=None)


def _plan(site: Site, planner: Planner, wanted: NewRound) -> list[dict[str, Any]]:
    """The tasks in walking order, floor by floor. The rest allow for those picked at random."""
    at_random = int(wanted.count * wanted.evaluation_share + 0.5)
    tasks = []
    for count, strategy in ((at_random, "random"), (wanted.count - at_random, wanted.strategy)):
        left = len(planner.candidates.floor) and (planner.weights is None or planner.weights.any())
        if count and left:
            picks = planner.pick(count, strategy)
            planner = planner.after(picks)
            kind = {"for_evaluation": strategy == "random"}
            tasks += [each.model_dump(exclude={"measurement"}) | kind for each in explained(picks)]
    if not tasks:
        raise Conflict("no candidate is left: each is an open task already, or unreachable")
    route: list[dict[str, Any]] = []
    for floor in sorted({task["floor"] for task in tasks}):
        here = [task for task in tasks if task["floor"] == floor]
        start = (route[-1]["x"], route[-1]["y"]) if route else None
        walk = short_walk([(each["x"], each["y"]) for each in here], site.floor(floor), start)
        route += [here[at] | {"via": via.round(2).tolist()} for at, via in zip(*walk, strict=True)]
    return route


def _announce(connection: sa.Connection, site: StoredSite, number: int, kind: EventKind) -> Round:
    current = _round(connection, site, surveys.get_round(connection, site, number))
    events.emit(connection, site, kind, [current])
    return current


def _round(connection: sa.Connection, site: StoredSite, row: Row) -> Round:
    job = jobs.get(connection, row.job) if row.job else None
    counts = surveys.count_tasks(connection, site, row.number)
    return Round(
        **row._asdict(),
        tasks={state: counts.get(state, 0) for state in get_args(TaskState)},
        job_state=job.state if job else None,
        report=_report(connection, site, job.model) if job and job.model else None,
    )


def _report(connection: sa.Connection, site: StoredSite, version: int) -> RoundReport:
    model = summary(connection, site, version)
    both, alone = model.promotion.overall, model.held_out
    return RoundReport(
        **model.model_dump(include=set(Trust.model_fields)),
        model=version,
        promoted=model.promotion.promoted,
        reason=model.promotion.reason,
        labels=both.labels if both else alone and alone.labels,
        before_mean_m=both and both.active_mean_m,
        before_p90_m=both and both.active_p90_m,
        after_mean_m=both.new_mean_m if both else alone and alone.mean_m,
        after_p90_m=both.new_p90_m if both else alone and alone.p90_m,
    )
