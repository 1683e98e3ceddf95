"""Uploading files, the ways in which that goes wrong, and undoing it."""

import os

import pytest
from playwright.sync_api import expect

from browsing import link
from sigchart.site import Site, Station

BARE = "a,b,c\n-60,-70,-80\n-61,-72,-79\n"
PLACED = "x,y,a,b,c\n1,2,-60,-70,-80\n3,4,-61,-72,-79\n"
REFUSED = "x,y,a,b,c\n1,2,-60,-70,-80\n3,4,-61,weak,-79\n"


@pytest.fixture
def page(server, name, visit):
    server.client.create_site(name, Site(stations=tuple(Station(name=each) for each in "abc")))
    return visit(link(server, site=name, view="data"))


@pytest.fixture
def choose(page, tmp_path):
    """`choose(text)` picks a file with that text in the form."""

    def pick(text, name="rows.csv", field="File"):
        (file := tmp_path / name).write_text(text)
        page.get_by_label(field, exact=True).set_input_files(file)
        return file

    return pick


def send(page):
    page.get_by_role("button", name="Upload", exact=True).click()


def test_positions_attach_stations_are_placed_and_each_upload_is_undone(server, name, page, choose):
    def held():
        site = server.client.site(name)
        return site.measurements, site.labels, site.definition.stations[0].position_m

    choose(BARE, "bare.csv"), send(page)
    expect(page.get_by_text("Added 2 measurements and 0 labels")).to_be_visible()
    choose(PLACED, "placed.csv"), choose("name,x,y\na,5,6\n", "stations.csv", "Stations table")
    send(page)
    expect(page.get_by_text("Added 0 measurements and 2 labels. Placed 1 station.")).to_be_visible()
    assert held() == (2, 2, (5, 6))
    choose(PLACED), send(page)
    expect(page.get_by_text("Nothing has changed")).to_be_visible()

    page.get_by_role("button", name="Undo placed.csv").click()
    expect(page.get_by_text("Deleted 0 measurements and 2 labels")).to_contain_text(
        "1 station back"
    )
    assert held() == (2, 0, None)
    page.get_by_role("button", name="Undo bare.csv").click()
    expect(page.get_by_role("region", name="Uploads").get_by_text("Undone")).to_have_count(2)
    assert held() == (0, 0, None)


def test_a_stations_table_alone_sets_positions(server, name, page, choose, errors):
    table = "name,x,y,z\na,5,6,3\nb,7,8,3\n"
    choose(table, "stations.csv", "Stations table"), send(page)
    expect(page.get_by_role("status")).to_have_text("Placed 2 stations.")
    placed = [each.position_m for each in server.client.site(name).definition.stations]
    assert placed == [(5, 6, 3), (7, 8, 3), None]
    expect(page.get_by_role("button", name="Undo stations.csv")).to_be_visible()

    choose(table), send(page)
    expect(page.get_by_role("alert")).to_contain_text("Stations table")
    assert "422" in errors.pop()


def test_a_stations_table_that_would_not_arrive_whole_is_refused(
    server, name, page, choose, tmp_path
):
    rows = (f"station-{number},5,6" for number in range(4000))
    choose("\n".join(["name,x,y", *rows]), "many.csv", "Stations table"), send(page)
    expect(page.get_by_role("alert")).to_contain_text("too long to send here")
    (file := tmp_path / "stations.csv").write_text("name,x,y\nSüd,5,6\n", "cp1252")
    page.get_by_label("Stations table", exact=True).set_input_files(file)
    send(page)
    expect(page.get_by_role("alert")).to_contain_text("is not UTF-8 text")
    assert server.client.site(name).definition.station_names == tuple("abc")


def test_a_refusal_follows_the_user_to_another_view(page, choose, errors):
    held = []
    page.route("**/imports?*file_name*", lambda route: held.append(route))
    choose(REFUSED), send(page)
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_role("link", name="Models").click()
    earlier = page.get_by_role("list", name="Earlier actions")
    expect(earlier).to_contain_text("rows.csv")
    held.pop().continue_()
    expect(earlier.get_by_role("alert")).to_contain_text("weak")
    earlier.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert "422" in errors.pop()


def test_a_refused_file_is_mended_and_sent_again(page, choose, errors):
    file = choose(REFUSED)
    send(page)
    expect(page.get_by_role("alert")).to_contain_text("weak")
    file.write_text(PLACED)
    os.utime(file, (later := file.stat().st_mtime + 60, later))
    with page.expect_file_chooser() as chooser:
        send(page)
    expect(page.get_by_role("alert")).to_contain_text("“rows.csv” has changed since you chose it")
    chooser.value.set_files(file)
    expect(page.get_by_text("Added 2 measurements and 2 labels")).to_be_visible()
    assert "422" in errors.pop()


def test_a_button_sends_the_options_that_settle_a_refusal(page, choose, errors):
    rows = [f"{at},2,{-60 - at},{-70 - at},{100 if at % 2 else -80 - at}" for at in range(12)]
    choose("\n".join(["x,y,a,b,c", *rows])), send(page)
    expect(page.get_by_role("alert")).to_contain_text("“Value for not heard” to 100")
    page.get_by_role("button", name="Set it and send again").first.click()
    expect(page.get_by_text("Added 12 measurements")).to_be_visible()
    expect(page.get_by_label("Value for not heard")).to_have_value("100")
    assert "422" in errors.pop()
