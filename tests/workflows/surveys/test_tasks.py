"""Claims, spots, undoing a visit, and rounds in an area."""

import time
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
import shapely
import sqlalchemy as sa

from replicas import ADMIN, add_site, stored_site
from sigchart import Client
from sigchart.errors import Conflict, Forbidden, InvalidInput
from sigchart.schemas.keys import NewKey
from sigchart.schemas.labels import LabelPaging, LabelQuery, NewLabel
from sigchart.schemas.sites import SiteChange
from sigchart.schemas.surveys import ApproachQuery, Arrival, Claim, NewRound, Surveyor, Visit
from sigchart.storage import jobs, labels, retention
from sigchart.workflows import keys, sites
from sigchart.workflows.ingest import collecting
from sigchart.workflows.surveys import claims, labelling, rounds, spots, tasks

ADA = {"surveyor": "Ada", "client_id": "one"}
TWIN = {"surveyor": "Ada", "client_id": "another"}
RACK = ((10, 2), (12, 2), (12, 22), (10, 22))


class Survey:
    """A round of tasks along y = 5 m, and a phone's key."""

    def __init__(self, service, hall, site, model=None):
        self.service, self.hall, self.rng = service, hall, np.random.default_rng(0)
        add_site(service, "hall", site, model)
        self.key = keys.issue(service, NewKey(name="phones", role="ingest"))
        wanted = NewRound(count=3, candidates=[(5, 5), (8, 5), (20, 5)], strategy="random")
        rounds.start(service, "hall", wanted)

    def do(self, step, *what, key=None):
        return step(self.service, key or self.key, "hall", *what)

    def claim(self, who=ADA, **more):
        return self.do(claims.claim, 1, Claim(**who, **more)).task

    def measure(self, x, y, locate=False):
        stamps = {"device": "tag", "timestamp": time.time() - np.array([0.002, 0.001])}
        batch = self.hall.measure([(x, y)] * 2, self.rng, labelled=False, **stamps)
        serving = self.service.serving("hall")
        return collecting.upload(self.service, ADMIN, serving, batch, locate=locate).ids

    def visit(self, task, who=ADA, **spot):
        taken = {"x": task.x, "y": task.y, "measurements": self.measure(task.x, task.y)}
        return self.do(tasks.complete, task.id, Visit(**who, **taken | spot), time.time())

    def approach(self, task, key=None):
        return self.do(spots.approach, task.id, ApproachQuery(**ADA, device="tag"), key=key)

    @property
    def labels(self):
        return labelling.listed(self.service, "hall", LabelQuery()).items


@pytest.fixture
def survey(pair, hall):
    return Survey(pair[0], hall, hall.site.model_copy(update={"outline": None}))


def test_two_phones_cannot_share_a_name(survey):
    task = survey.claim()
    for attempt in (lambda: survey.claim(TWIN), lambda: survey.visit(task, TWIN)):
        with pytest.raises(Conflict, match="'Ada' is already surveying on another phone"):
            attempt()
    survey.visit(task)
    # Whatever it calls itself, other measurements are no retry.
    with pytest.raises(Conflict, match="done already"):
        survey.visit(task)
    assert survey.claim(TWIN).id != task.id


def test_only_work_renews_a_claim_and_an_admin_frees_it(survey):
    task = survey.claim(lease_s=5)
    assert survey.approach(task).task.claim_expires_at == task.claim_expires_at
    survey.do(tasks.arrive, task.id, Arrival(**ADA, device="tag", record_s=600))
    with patch("time.time", return_value=time.time() + 700):
        assert survey.approach(task).held
    with pytest.raises(Forbidden):
        survey.do(claims.free, task.id, None)
    with pytest.raises(Conflict, match="claimed by 'Ada'"):
        survey.do(claims.free, task.id, Surveyor(surveyor="Eve"))
    assert survey.do(claims.free, task.id, None, key=ADMIN).state == "open"
    assert not survey.approach(task).held


def test_a_slipped_digit_is_refused_without_an_outline(survey):
    task = survey.claim()
    with pytest.raises(InvalidInput, match=r"spot \(250, 5\) is well outside"):
        survey.do(tasks.arrive, task.id, Arrival(**ADA, device="tag", position=(250, 5)))
    with pytest.raises(InvalidInput, match=r"spot \(250, 5\) is well outside"):
        survey.visit(task, x=250)
    assert survey.visit(task, x=39).labels == len(survey.labels) == 2


def test_a_spot_keeps_close_to_a_drawn_outline_or_to_its_task(survey):
    task = survey.claim()
    outline = [(25, 0), (40, 0), (40, 20), (25, 20)]
    sites.change(survey.service, "hall", SiteChange(outline=outline))
    with pytest.raises(InvalidInput, match="outside the floor's outline"):
        survey.do(tasks.arrive, task.id, Arrival(**ADA, device="tag", position=(45, 5)))
    for spot in ((41.5, 5), (task.x + 1, task.y)):
        survey.do(tasks.arrive, task.id, Arrival(**ADA, device="tag", position=spot))


def test_undoing_takes_back_just_that_visit_and_the_rounds_end(survey):
    service, ada = survey.service, Surveyor(**ADA)
    survey.visit(survey.claim(), x=7)
    second = survey.visit(survey.claim(), x=7)
    third = survey.claim()
    corrected = NewLabel(measurement=survey.labels[-1].measurement, x=9, y=5)
    labelling.put(service, ADMIN, "hall", [corrected])
    with pytest.raises(Conflict, match="not visited by 'Eve'"):
        survey.do(tasks.undo, second.id, Surveyor(surveyor="Eve"))
    with patch("time.time", return_value=time.time() + 601), pytest.raises(Conflict, match="ago"):
        survey.do(tasks.undo, second.id, ada)
    for _ in "12":
        assert survey.do(tasks.undo, second.id, ada).state == "claimed"
    assert [label.x for label in survey.labels] == [7, 7, 9]
    assert stored_site(service, "hall").labels == 3
    replaced = sa.select(labels.replaced.c.measurement)
    assert len(labelling.listed_replaced(service, "hall", LabelPaging()).items) == 2
    with service.database.write() as connection:
        site, ids = stored_site(service, "hall"), connection.scalars(replaced).all()
        assert retention.delete_unlabelled(connection, site, ids) == 0
    assert (survey.claim().id, survey.approach(third).task.state) == (second.id, "open")

    survey.visit(second)
    survey.do(tasks.skip, third.id, ada)
    job = rounds.get(service, "hall", 1).job
    survey.do(tasks.undo, third.id, ada)
    with service.database.read() as connection:
        job = jobs.get(connection, job)
    assert (job.state, job.erasures) == ("queued", 1)
    assert rounds.get(service, "hall", 1).finished_at is None
    rounds.finish(service, "hall", 1)
    with pytest.raises(Conflict, match="has been finished"):
        survey.do(tasks.undo, second.id, ada)


def test_the_distance_tells_an_ingest_key_no_position(pair, hall, model):
    survey = Survey(pair[0], hall, hall.site, model)
    task = survey.claim()
    assert (survey.approach(task).heard_at, survey.approach(task).distance_m) == (None, None)
    survey.visit(task, y=9)
    task = survey.claim()
    survey.measure(30, 15, locate=True)
    own, admins = survey.approach(task), survey.approach(task, ADMIN)
    assert (own.origin, own.distance_m) == ("last_stop", pytest.approx(np.hypot(12, 4)))
    assert (admins.origin, admins.distance_m) == ("device", pytest.approx(24.2, abs=3))
    assert time.time() - own.heard_at < 30


def test_a_round_keeps_to_its_area_and_goes_round_the_rack(server, name, command, hall):
    client, area = server.client, "-9,8 15,8 15,18 -9,18"
    client.create_site(name, hall.site.model_copy(update={"obstacles": (RACK,)}))
    run = partial(command, "survey")
    refusal = run("start", name, "--count", 1, "--area", "50,0 60,0 60,9", code=1)
    assert "outside the outline" in refusal
    assert "12 tasks" in run("start", name, "--count", 12, "--area", area)
    route = list(client.tasks(name, 1))
    assert all(0 < task.x < 15 and 8 < task.y < 18 for task in route)
    assert any(task.via for task in route)
    for last, task in pairwise(route):
        leg = shapely.LineString([(last.x, last.y), *task.via, (task.x, task.y)])
        assert not leg.crosses(shapely.Polygon(RACK))

    phone = Client(server.url, client.create_key("phone", "ingest").secret)
    task = phone.skip_task(name, phone.claim_task(name, 1, "Ada").id, "Ada")
    assert "visited again" in run("undo", name, task.id, "--surveyor", "Ada")
    assert phone.approach(name, task.id, "Ada", "tag").held
    assert "is open" in run("free", name, task.id)
