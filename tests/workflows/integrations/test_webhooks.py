"""Webhooks, against receivers on loopback that verify with `standardwebhooks`."""

import threading
import time

import numpy as np
import pytest
import sqlalchemy as sa
from alembic import command
from standardwebhooks import Webhook, WebhookVerificationError

from servers import eventually
from sigchart import Client
from sigchart.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from sigchart.runtime.service import Service
from sigchart.runtime.startup import prepare
from sigchart.schemas.audit import AuditQuery
from sigchart.schemas.common import Paging
from sigchart.schemas.keys import Key, NewKey
from sigchart.schemas.models import Promotion
from sigchart.schemas.surveys import Task
from sigchart.schemas.webhooks import NewWebhook
from sigchart.settings import Settings
from sigchart.site import Zone
from sigchart.storage import models, sites, surveys
from sigchart.storage import webhooks as stored
from sigchart.storage.keys import table as key_table
from sigchart.storage.migration import alembic_config
from sigchart.workflows import events, keys
from sigchart.workflows.history import audit
from sigchart.workflows.ingest import retention
from sigchart.workflows.integrations import deliveries, webhooks
from sigchart.workflows.models import versions

DOCK = Zone(name="dock", outline=((0, 0), (12, 0), (12, 24), (0, 24)))
OWNER = Key(id=0, name="owner", role="admin", sites=None, created_at=0)


@pytest.fixture
def service(tmp_path, database_url, hall):
    """A service with one site and no worker, so that tests take the turns themselves."""
    settings = Settings(data_dir=tmp_path, database_url=database_url, webhook_hosts="127.0.0.1")
    service = Service(settings)
    prepare(service, make_admin_key=False)
    with service.database.write() as connection:
        sites.add(connection, "hall", hall.site.model_copy(update={"zones": (DOCK,)}))
    yield service
    service.database.close()


def subscribe(service, receiver, events=("device.located",), **pace):
    new = NewWebhook(url=receiver.url, events=list(events), **pace)
    return webhooks.subscribe(service, OWNER, new)


def turn(service, hook):
    """Send now, however long the pause after a failure still is."""
    with service.database.write() as connection:
        [claimed] = stored.claim(connection, [hook.id], time.time() + 3600, 0)
    deliveries.take_turn(service, claimed)
    return webhooks.get(service, OWNER, hook.id)


def test_events_outlast_a_receivers_outage_and_a_killed_worker(service, model, place, new_receiver):
    receiver, kinds = new_receiver(), ["device.located", "zone.entered", "zone.exited"]
    hook = subscribe(service, receiver, [*kinds, "model.activated"])
    x = np.r_[np.linspace(22, 3, 20), np.linspace(4, 23, 20)]
    walk = "hall", "cart", time.time() - 40 + np.arange(40), np.c_[x, np.full(40, 12)]
    fixes = place(service, *walk)
    place(service, *walk)  # a retry is not news
    with service.database.write() as connection:
        site = sites.get(connection, "hall")
        version = models.add(connection, site, model, Promotion(promoted=True, reason="given"))
        versions.switch(connection, site, version)
    assert "cannot connect" in turn(service, hook).last_error
    with service.database.write() as connection:  # by a worker that dies with the turn
        assert stored.claim(connection, [hook.id], time.time() + 60, time.time() + 0.1)
    receiver.open()
    restarted = Service(service.settings)
    eventually(
        lambda: deliveries.deliver(restarted) or not webhooks.get(service, OWNER, hook.id).backlog
    )
    restarted.database.close()

    events = list({event["id"]: event for event in receiver.accepted(hook.secret)}.values())
    assert [event["type"].removeprefix("sigchart.") for event in events[:3]] == [
        "model.activated",
        "zone.entered",
        "zone.exited",
    ]
    assert events[0]["data"]["version"] == 1
    assert (events[1]["subject"], events[1]["data"]["zone"]) == ("cart", "dock")
    sent = [(event["data"]["x"], event["data"]["y"]) for event in events[3:]]
    np.testing.assert_allclose(sent, fixes.position[fixes.refusal == 0])
    headers, body, _ = receiver.requests[0]
    assert headers["content-type"] == "application/cloudevents+json"
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(body + b" ", headers)


def test_events_are_cloudevents(server, name, hall, place, new_receiver, conforms):
    server.client.create_site(name, hall.site)
    receiver = new_receiver().open()
    hook = server.client.create_webhook(receiver.url, ["device.located"], name)
    place(server.service, name, "cart", [1.0], (3, 4))
    [event] = eventually(lambda: receiver.accepted(hook.secret))
    conforms(event, "cloudevents/cloudevents.json")
    assert event["source"] == f"/v1/sites/{name}"
    assert "cart" not in server.log.read_text()


def test_batches_keep_order_and_give_up_only_the_refused_event(service, place, new_receiver):
    receiver = new_receiver().open()
    receiver.url += "?to=a%2Fb"
    hook = subscribe(service, receiver, batch=4)
    place(service, "hall", "cart", np.arange(10.0), (3, 4))
    assert turn(service, hook).delivered == 10
    batches = receiver.accepted(hook.secret)
    times = [[event["data"]["timestamp"] for event in batch] for batch in batches]
    assert times == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert receiver.requests[0][0]["content-type"] == "application/cloudevents-batch+json"
    assert receiver.paths == {"/events?to=a%2Fb"}

    receiver.answer = lambda body: 500 if b"awkward" in body else 200
    for device in ("before", "awkward", "after"):
        place(service, "hall", device, [1.0], (20, 4))
    assert [turn(service, hook) for _ in range(10)][-1].backlog == 1
    later = [event["subject"] for batch in receiver.accepted(hook.secret)[3:] for event in batch]
    assert later == ["before", "after"]


def test_several_connections_keep_each_devices_order_through_a_failure(
    service, place, new_receiver
):
    receiver, together = new_receiver().open(), threading.Barrier(3, timeout=30)
    hook = subscribe(service, receiver, connections=3)
    for device in "abc":
        place(service, "hall", device, np.arange(4.0), (3, 4))

    def answer(body):
        if b'"timestamp":0.0' in body:
            together.wait()
        return 503 if b'"device":"b","timestamp":1.0' in body else 204

    receiver.answer = answer
    assert turn(service, hook).last_error == "HTTP 503"
    receiver.answer = lambda body: 204
    assert turn(service, hook).delivered == 12
    seen = [(each["subject"], each["data"]["timestamp"]) for each in receiver.accepted(hook.secret)]
    assert sorted(seen, key=lambda each: each[0]) == [(name, t) for name in "abc" for t in range(4)]


def test_a_hanging_receiver_holds_up_nobody(each_server, name, hall, place, new_receiver):
    client, release, hanging = each_server.client, threading.Event(), threading.Event()
    client.create_site(name, hall.site)
    stuck, healthy = new_receiver().open(), new_receiver().open()
    stuck.answer = lambda body: hanging.set() or (release.wait(60) and 204)
    waiting = client.create_webhook(stuck.url, ["device.located"], name)
    hook = client.create_webhook(healthy.url, ["device.located"], name)
    place(each_server.service, name, "cart", [1.0], (3, 4))
    assert hanging.wait(60)
    place(each_server.service, name, "cart", [2.0, 3.0], (3, 4))
    eventually(lambda: len(healthy.accepted(hook.secret)) == 3)
    still = client.webhook(waiting.id)
    assert (still.backlog, still.failures) == (3, 0)
    release.set()
    eventually(lambda: client.webhook(waiting.id).backlog == 0)


def test_only_admins_subscribe_and_only_within_their_sites(server, name, hall, new_receiver):
    url, events, other = new_receiver().url, ["alarm.raised"], f"{name}-other"
    for site in (name, other):
        server.client.create_site(site, hall.site)
    foreign = server.client.create_webhook(url, events, other)
    for role in ("read", "ingest"):
        with pytest.raises(Forbidden):
            key = server.client.create_key(role, role).secret
            Client(server.url, key).create_webhook(url, events, name)
    local = Client(server.url, server.client.create_key("local", "admin", [name]).secret)
    for site in (other, None):
        with pytest.raises(Forbidden):
            local.create_webhook(url, events, site)
    for call in (local.webhook, local.delete_webhook):
        with pytest.raises(NotFound):
            call(foreign.id)
    own = [local.create_webhook(url, events, name) for _ in range(webhooks.MAX_WEBHOOKS)]
    with pytest.raises(Conflict):
        local.create_webhook(url, events, name)
    local.delete_webhook(own[0].id)
    assert [hook.id for hook in local.webhooks()] == [hook.id for hook in own[1:]]
    assert "whsec_" not in server.http.get("/v1/webhooks").text


def test_a_url_must_be_plain_and_listed(new_receiver):
    port, other = new_receiver().server_port, new_receiver().server_port
    settings = Settings(webhook_hosts=f"127.0.0.1:{port}")
    assert webhooks.allowed_url(settings, f"HTTP://127.0.0.1:{port}/a?b").port == port
    for url in (f"http://127.0.0.1:{other}/", f"http://localhost:{port}/"):
        with pytest.raises(Forbidden, match="SIGCHART_WEBHOOK_HOSTS"):
            webhooks.allowed_url(settings, url)
    with pytest.raises(Forbidden):
        webhooks.allowed_url(Settings(), f"http://127.0.0.1:{port}/")
    for url in (
        "",
        "http://",
        "http://127.0.0.1:x",
        f"ftp://127.0.0.1:{port}",
        f"http://a@127.0.0.1:{port}",
    ):
        with pytest.raises(InvalidInput):
            webhooks.allowed_url(settings, url)


def test_nothing_goes_to_a_redirect_a_proxy_or_a_host_no_longer_listed(
    service, place, new_receiver, monkeypatch
):
    receiver, elsewhere = new_receiver().open(), new_receiver().open()
    receiver.answer, receiver.location = lambda body: 307, elsewhere.url
    for variable in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(variable, elsewhere.url)
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    hook = subscribe(service, receiver)
    place(service, "hall", "cart", [1.0], (20, 4))
    assert turn(service, hook).last_error == "HTTP 307"
    service.settings.webhook_hosts = ()
    assert "not listed" in turn(service, hook).last_error
    assert (len(receiver.requests), elsewhere.requests) == (1, [])


def test_failures_back_off_and_gone_ends_the_subscription(service, place, new_receiver):
    receiver = new_receiver().open()
    receiver.answer = lambda body: 503
    hook = subscribe(service, receiver)
    place(service, "hall", "cart", [1.0], (20, 4))
    for failures in range(1, 7):
        before = time.time()
        assert turn(service, hook).failures == failures
    with service.database.read() as connection:
        assert not stored.due(connection, before + 20)
        assert stored.due(connection, time.time() + 60) == [hook.id]
    assert len({headers["webhook-id"] for headers, *_ in receiver.requests}) == 1

    receiver.answer = lambda body: 410
    assert turn(service, hook).ended_at
    [entry] = audit.listed(service, OWNER, AuditQuery()).items
    assert (entry.action, entry.details) == ("end_webhook", {"webhook_id": hook.id})
    deliveries.trim(service)
    place(service, "hall", "cart", [2.0], (20, 4))
    assert webhooks.get(service, OWNER, hook.id).backlog == 0


def test_a_turn_is_one_workers_until_it_runs_out(service, place, new_receiver):
    hook = subscribe(service, new_receiver())
    with service.database.write() as connection:
        taken = [len(stored.claim(connection, [hook.id], now, now + 15)) for now in (1, 10, 17)]
    assert taken == [1, 0, 1]


def test_one_refused_event_does_not_block_the_rest(service, place, new_receiver):
    receiver = new_receiver().open()
    receiver.answer = lambda body: 500 if b"awkward" in body else 200
    hook = subscribe(service, receiver)
    for device in ("awkward", "cart"):
        place(service, "hall", device, [1.0], (20, 4))
    states = [turn(service, hook) for _ in range(6)]
    assert [event["subject"] for event in receiver.accepted(hook.secret)] == ["cart"]
    assert (states[-1].backlog, states[-1].failures) == (1, 0)


def test_a_backlog_keeps_the_newest_fixes_and_every_rarer_event(
    service, place, new_receiver, monkeypatch
):
    monkeypatch.setattr(deliveries, "MAX_BACKLOG", 5)
    receiver = new_receiver().open()
    hook = subscribe(service, receiver, ["device.located", "zone.entered"])
    place(service, "hall", "cart", np.arange(20.0), (3, 4))
    deliveries.trim(service)
    state = turn(service, hook)
    assert (state.delivered, state.dropped, state.backlog) == (6, 15, 0)
    times = [event["data"]["timestamp"] for event in receiver.accepted(hook.secret)]
    assert times == [0, 15, 16, 17, 18, 19]

    place(service, "hall", "cart", [21.0], (3, 4))
    monkeypatch.setattr(deliveries, "MAX_AGE_S", -1)
    deliveries.trim(service)
    assert webhooks.get(service, OWNER, hook.id).dropped == 16


def test_late_fixes_cross_no_zone_and_erasing_a_device_erases_its_events(
    service, place, new_receiver
):
    receiver = new_receiver().open()
    hook = subscribe(service, receiver, ["zone.entered", "zone.exited"])
    for device in ("kept", "erased"):
        place(service, "hall", device, [100.0], (3, 4))
    place(service, "hall", "kept", [50.0], (30, 4))
    place(service, "hall", "kept", [101.0], (3, 4))
    assert retention.erase_device(service, "hall", "erased").queued_events == 1
    place(service, "hall", "erased", [200.0], (30, 4))
    turn(service, hook)
    seen = [(event["type"], event["subject"]) for event in receiver.accepted(hook.secret)]
    assert seen == [("sigchart.zone.entered", "kept")]


def test_what_a_sender_has_read_is_not_sent_after_an_erasure(service, place, new_receiver):
    receiver = new_receiver().open()
    hook = subscribe(service, receiver)
    for at, device in enumerate(("kept", "erased", "kept")):
        place(service, "hall", device, [100.0 + at], (3, 4))
    receiver.answer = lambda _: retention.erase_device(service, "hall", "erased") and 204
    turn(service, hook)
    assert turn(service, hook).delivered == 2
    assert [event["subject"] for event in receiver.accepted(hook.secret)] == ["kept", "kept"]


def test_an_erased_surveyors_task_events_are_not_sent(service, new_receiver):
    receiver = new_receiver().open()
    hook = subscribe(service, receiver, ["survey.task-completed"])
    with service.database.write() as connection:
        site = sites.get(connection, "hall")
        route = [
            {"x": 1, "y": 1, "for_evaluation": True, "surveyor": who} for who in ("Ada", "Eve")
        ]
        surveys.add_round(connection, site, route, strategy="random")
        done = [Task.model_validate(row) for row in surveys.route(connection, site, 1)]
        events.emit(connection, site, "survey.task-completed", done)
    assert retention.erase_device(service, "hall", "Ada").queued_events == 1
    turn(service, hook)
    assert [event["data"]["surveyor"] for event in receiver.accepted(hook.secret)] == ["Eve"]


def test_a_webhook_ends_with_its_key(service, place, new_receiver):
    receiver = new_receiver().open()
    key = keys.issue(service, NewKey(name="leaver", role="admin"))
    new = NewWebhook(url=receiver.url, events=["device.located"])
    hook, other = webhooks.subscribe(service, key, new), subscribe(service, receiver)
    place(service, "hall", "cart", [100.0, 101.0], (3, 4))
    # The revocation comes during a turn, which must neither go on nor revive the webhook.
    receiver.answer = lambda _: keys.revoke(service, key.id) and 204
    assert "revoked" in turn(service, hook).last_error
    place(service, "hall", "cart", [102.0], (3, 4))
    assert turn(service, hook).ended_at
    assert len(receiver.requests) == 1
    assert turn(service, other).delivered == 3
    with pytest.raises(Unauthorized):
        webhooks.subscribe(service, key, new)


def test_a_webhook_of_an_unknown_maker_ends_with_any_key_that_could_have_made_it(
    tmp_path, database_url
):
    service = Service(Settings(data_dir=tmp_path, database_url=database_url))
    with service.database.write() as connection:
        command.upgrade(alembic_config(connection), "0001")
        for at, (role, limit, made, revoked) in enumerate(
            [
                ("admin", None, 0, 15),
                ("admin", None, 25, None),
                ("read", None, 0, 99),
                ("admin", ["other"], 0, 99),
            ]
        ):
            key = {"role": role, "sites": limit, "created_at": made, "revoked_at": revoked}
            connection.execute(sa.insert(key_table).values(digest=bytes(at), name="key", **key))
        for made in (10, 20, 30):
            connection.execute(
                stored.table.insert().values(url="", events=[], secret="", created_at=made)
            )

    def ended():
        return [bool(hook.ended_at) for hook in webhooks.listed(service, OWNER, Paging()).items]

    prepare(service, make_admin_key=False)
    assert ended() == [True, False, False]
    for key_id in (2, 3, 4):
        keys.revoke(service, key_id)
    assert ended() == [True, False, True]
    service.database.close()
