"""The surveyor's page: left alone, interrupted, with a wrong clock and a bad connection."""

import math
import time

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from browsing import PHONE, control_clock, draw, link, on_screen
from sigchart.storage import sites, surveys

HIDE = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def surveying(server, name, hall, visit):
    """`surveying()` is a phone on which Ada has started on a round of three tasks."""
    server.client.create_site(name, hall.site)
    server.client.start_round(name, 3, strategy="random")
    key = server.client.create_key("phones", "ingest").secret

    def start(record_s=300):
        phone = visit(link(server, key, site=name), PHONE)
        control_clock(phone)
        phone.get_by_label("Your name").fill("Ada")
        phone.get_by_label("Seconds to record").fill(str(record_s))
        phone.get_by_label("Device that you carry").fill("tag")
        tap(phone, "Start surveying")
        return phone

    return start


def tap(phone, name):
    """By the pointer, since touches at a test's pace would pass for double taps."""
    phone.get_by_role("button", name=name, exact=True).click()


def states(server, site):
    return [task.state for task in server.client.tasks(site, 1)]


def test_a_page_that_is_left_showing_lets_its_task_go(server, name, surveying):
    phone = surveying()
    expect(phone.get_by_role("heading", name="Go to task 1")).to_be_visible()
    task = next(server.client.tasks(name, 1))
    assert task.claim_expires_at == pytest.approx(time.time() + 600, abs=60)
    for _ in range(3):
        with phone.expect_response("**/approach?*"):
            phone.clock.fast_forward("04:00")
    assert next(server.client.tasks(name, 1)) == task

    with server.service.database.write() as connection:
        site = sites.get(connection, name)
        surveys.change_task(connection, site, task.id, claim_expires_at=time.time() - 1)
    phone.clock.fast_forward("00:03")
    expect(phone.get_by_role("alert")).to_contain_text("after ten idle minutes")
    with phone.expect_response("**/surveys?*"):
        phone.clock.fast_forward("04:00")
    assert states(server, name) == ["open"] * 3
    tap(phone, "Take a task")
    expect(phone.get_by_role("heading", name="Go to task 1")).to_be_visible()


def test_a_second_phone_with_the_same_name_is_warned(server, name, surveying, errors):
    first = surveying()
    expect(first.get_by_role("heading", name="Go to task 1")).to_be_visible()
    second = surveying()
    expect(second.get_by_role("alert")).to_contain_text("'Ada' is already surveying on another")
    assert "409" in errors.pop()

    # The first phone is still itself after a reload.
    first.reload()
    tap(first, "Start surveying")
    expect(first.get_by_role("heading", name="Go to task 1")).to_be_visible()
    second.get_by_label("Your name").fill("Grace")
    tap(second, "Start surveying")
    expect(second.get_by_role("heading", name="Go to task 3")).to_be_visible()


def test_an_interrupted_countdown_says_that_nothing_was_saved(server, name, surveying):
    phone, client = surveying(), server.client
    alert, standing = phone.get_by_role("alert"), phone.get_by_text("Stand still for")

    def stand():
        tap(phone, "I am here")
        expect(standing).to_be_visible()
        expect(phone.locator(".task .notice")).to_have_count(0)

    tap(phone, "Skip")
    expect(phone.get_by_text("Task 1 was skipped")).to_be_visible()
    phone.clock.pause_at(time.time() + 60)
    here = phone.get_by_role("button", name="I am here").bounding_box()
    phone.touchscreen.tap(here["x"] + 20, here["y"] + 20)
    cancel = phone.get_by_role("button", name="Cancel")
    cancel.tap(force=True)
    expect(standing).to_be_visible()
    phone.clock.resume()
    phone.clock.fast_forward("00:01")
    cancel.click()
    expect(alert).to_have_text("Nothing was saved: you cancelled the countdown.")

    stand()
    phone.evaluate(HIDE, True)
    phone.clock.fast_forward("06:00")
    phone.evaluate(HIDE, False)
    expect(alert).to_contain_text("Nothing was saved: the page was hidden")

    stand()
    client.free_task(name, next(client.tasks(name, 1, state="claimed")).id)
    phone.clock.fast_forward("00:03")
    expect(alert).to_contain_text("Nothing was saved: task 2 has been freed")

    tap(phone, "Take a task")
    stand()
    client.finish_round(name, 1)
    phone.clock.fast_forward("00:03")
    expect(phone.get_by_role("heading", name="The round is over")).to_be_visible()
    expect(alert).to_have_text("Nothing was saved: round 1 has been finished.")
    assert states(server, name) == ["skipped", "dropped", "dropped"]


def test_a_spot_off_the_floor_is_refused_before_the_countdown(
    server, name, surveying, errors, hall, rng
):
    phone, client = surveying(), server.client
    tap(phone, "Correct the spot")
    phone.get_by_label("x (m)").fill("250")
    tap(phone, "I am here")
    expect(phone.get_by_role("alert")).to_contain_text("Nothing was saved. The spot (250,")
    assert "422" in errors.pop()
    phone.locator("main").evaluate("main => main.scrollTo(0, 0)")
    phone.touchscreen.tap(*on_screen(phone, 31, 7))
    expect(phone.get_by_label("x (m)")).not_to_have_value("250")
    assert float(phone.get_by_label("x (m)").input_value()) == pytest.approx(31, abs=0.5)

    # A task that is done is drawn where it was visited.
    ids = client.upload(name, hall.measure([[9, 15]], rng, labelled=False)).ids
    client.complete_task(
        name, client.claim_task(name, 1, "Grace").id, "Grace", (9, 15), measurements=ids
    )
    phone.goto(link(server, site=name, view="survey"))
    done = phone.locator(".leaflet-marker-pane .stop.done").bounding_box()
    assert (done["x"] + 11, done["y"] + 11) == pytest.approx(on_screen(phone, 9, 15), abs=3)


def test_a_round_keeps_to_a_drawn_area_and_a_task_is_freed(server, name, visit, hall):
    client, wall = server.client, ((19, 0), (21, 0), (21, 20), (19, 20))
    client.create_site(name, hall.site.model_copy(update={"obstacles": (wall,)}))
    page = visit(link(server, site=name, view="survey"))
    page.get_by_label("Positions").fill("6")
    page.get_by_label("Where", exact=True).select_option("area")
    corners = [(10, 2), (30, 2), (30, 8), (10, 8)]
    draw(page, *(on_screen(page, *corner) for corner in [*corners, corners[0]]))
    page.get_by_role("button", name="Start a round").click()
    expect(page.locator(".leaflet-marker-pane .stop")).to_have_count(6)
    spots = shapely.points([(task.x, task.y) for task in client.tasks(name, 1)])
    assert shapely.Polygon(corners).dwithin(spots, 0.2).all()
    assert page.locator("path.route").bounding_box()["y"] < on_screen(page, 20, 20)[1]

    client.claim_task(name, 1, "Ada")
    page.get_by_role("button", name="Free task 1").click()
    expect(page.locator(".entries li")).to_have_count(0)
    assert set(states(server, name)) == {"open"}


def test_a_fast_clock_and_a_late_save_label_only_the_stop(
    server, name, surveying, errors, hall, rng
):
    client, standing = server.client, []

    def report():
        stamp = {"device": "tag", "timestamp": time.time() + 120}
        return client.upload(name, hall.measure(np.ones((1, 2)), rng, labelled=False, **stamp)).ids

    phone = surveying(record_s=1)
    phone.route("**/complete", lambda route: route.abort(), times=1)
    expect(phone.get_by_text("tag has not been heard")).to_be_visible()
    report()
    tap(phone, "I am here")
    expect(phone.get_by_text("Stand still for")).to_be_visible()
    while not phone.get_by_role("button", name="Save again").count():
        standing += report()
        phone.wait_for_timeout(150)
    assert "ERR_FAILED" in errors.pop()
    expect(phone.get_by_role("alert")).to_contain_text("Not saved yet")
    assert not phone.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    for _ in range(3):
        report()
    tap(phone, "Save again")
    expect(phone.get_by_text("Task 1 is done")).to_be_visible()
    assert set() < {label.measurement for label in client.labels(name)} <= set(standing)
    expect(phone.get_by_text("tag is heard")).to_be_visible()
    first, second, _ = client.tasks(name, 1)
    distance_m = math.dist((first.x, first.y), (second.x, second.y))
    expect(phone.get_by_text(f"{distance_m:.1f} m from your last stop")).to_be_visible()

    tap(phone, "Undo task 1")
    expect(phone.get_by_role("heading", name="Go to task 1")).to_be_visible()
    assert client.site(name).labels == 0
    assert states(server, name) == ["claimed", "open", "open"]
