"""The console says when a device's position, or a station's health, is not known."""

import time

from playwright.sync_api import expect

import placed
from browsing import control_clock, link
from sigchart.runtime.service import Service
from sigchart.workflows.ingest import tracking


def test_lost_devices_and_a_quiet_site_are_shown_as_such(server, trained_site, visit):
    site, now = trained_site(server), time.time()
    placed.record(server.service, site, "cart", [now - 1, now], [(10, 12), (12, 12)])
    placed.record(server.service, site, "worker", [now], (39, 8), off_survey=True)
    placed.record(server.service, site, "pallet", [now - 90], (22, 18))
    page = visit(link(server, site=site))
    expect(page.get_by_role("button", name="worker")).to_contain_text("Off survey")
    expect(page.get_by_role("button", name="pallet")).to_contain_text("no fix for over 30 s")
    expect(page.get_by_text("pallet (lost)")).to_be_visible()
    expect(page.get_by_text("1 live")).to_be_visible()
    page.goto(link(server, site=site, view="data"))
    expect(page.get_by_text("No live measurements are arriving")).to_be_visible()


def test_a_search_hides_no_device_once_its_field_has_gone(server, trained_site, visit):
    site = trained_site(server)
    for number in range(10):
        placed.record(server.service, site, f"cart-{number}", [time.time()], (10 + number, 12))
    page = visit(link(server, site=site))
    page.get_by_label("Find a device").fill("CART-3")
    expect(page.locator("ul.devices li")).to_have_count(1)
    server.client.erase_device(site, "cart-0")
    expect(page.locator("ul.devices li")).to_have_count(9)


def test_the_only_device_moves_by_the_stream_and_ages_when_it_stops(server, trained_site, visit):
    site = trained_site(server)
    page = visit("about:blank")
    control_clock(page)
    with page.expect_response("**/stream"):
        page.goto(link(server, site=site))
    expect(page.get_by_text("No device has been located")).to_be_visible()
    polls = []
    page.route("**/devices?*", polls.append)  # They get no answer.
    placed.record(server.service, site, "cart", [time.time() - 1], (10, 12))
    cart = page.get_by_role("button", name="cart")
    expect(cart).to_contain_text("x 10.0 m")

    # Any reply would set the console's clock right again.
    page.route("**/v1/**", polls.append)
    tracking.announce_silent(Service(server.settings.model_copy(update={"max_fix_age_s": 1e-3})))
    expect(cart).to_contain_text("Lost")
    for later, age in (("01:10", "1 min"), ("02:00", "3 min")):
        page.clock.fast_forward(later)
        expect(cart).to_contain_text(f"Stale: {age} ago")
