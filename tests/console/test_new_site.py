"""Creating a site: pasted stations, and a name that a colleague takes first."""

from playwright.sync_api import expect

from browsing import control_clock, link
from sigchart.site import Site, Station

STATIONS = (
    Station(name="north", position_m=(10.5, 20, 8)),
    Station(name="south", position_m=(10, 0.25, 8)),
)
PASTED = {
    "header": "Station\tX\tY\tZ\nnorth\t10.5\t20\t8\nsouth\t10\t0.25\t8\n",
    "spaces": "north 10.5 20 8\nsouth  10  0.25  8",
    "semicolons and decimal commas": "north;10,5;20;8\n\nsouth;10;0,25;8",
}


def test_pasted_stations_are_read_as_a_stations_file(server, name, visit, errors):
    page = visit(link(server, view="new"))
    control_clock(page)
    form = page.get_by_role("region", name="From its stations")
    field, preview = (
        form.get_by_label("Stations", exact=True),
        form.get_by_role("list", name="As read"),
    )
    form.get_by_label("Site name").fill(name)
    field.fill("north, 10\nsouth, 10, 0")
    form.get_by_role("button", name="Create").click()
    expect(form.get_by_role("alert")).to_contain_text("In the stations table")
    for text in PASTED.values():
        field.fill("")
        page.clock.fast_forward(1000)
        expect(preview).to_have_count(0)
        field.fill(text)
        page.clock.fast_forward(1000)
        expect(preview).to_have_text("northx 10.5, y 20, z 8southx 10, y 0.25, z 8")
    form.get_by_role("button", name="Create").click()
    expect(page.get_by_text("The site is created")).to_be_visible()
    assert server.client.site(name).definition.stations == STATIONS
    errors[:] = [error for error in errors if "422" not in error]

    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_role("button", name="Stations").click()
    page.get_by_role("button", name="Paste a table").click()
    page.get_by_label("Stations", exact=True).fill("name;x;y;floor\nNorth;11;21;0\nloft;3;4;1")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("button", name="Floor 1")).to_be_visible()
    stations = server.client.site(name).definition.stations
    assert [each.name for each in stations] == ["north", "south", "loft"]
    assert (stations[0].position_m[:2], stations[2].floor) == ((11, 21), 1)


def test_a_name_that_a_colleague_has_just_taken_is_refused(server, name, visit, errors):
    # To this key the service is empty, so the console opens on the form by itself.
    page = visit(link(server, server.client.create_key("late", "admin", [name]).secret))
    by_file, by_stations = (
        page.get_by_role("region", name=each) for each in ("From a", "From its")
    )
    for form in (by_file, by_stations):
        form.get_by_label("Site name").fill(name)
    content = b"x,y,rssi_north,rssi_south\n1,2,-60,-70\n3,4,-61,-72\n"
    file = {"name": "gains.csv", "mimeType": "text/csv", "buffer": content}
    by_file.get_by_label("File", exact=True).set_input_files(file)
    by_stations.get_by_label("Stations", exact=True).fill(PASTED["spaces"])

    theirs = server.client.create_site(name, Site(stations=STATIONS))
    for form in (by_stations, by_file):
        form.get_by_role("button", name="Create").click()
        expect(page.get_by_role("option", name=name)).to_have_count(1)
        expect(form.get_by_role("alert")).to_contain_text("exists")
        assert "409" in errors.pop()
    assert server.client.site(name) == theirs
