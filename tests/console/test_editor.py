"""An administrator draws a floor, and looks after its stations, plan and labels on the map."""

import time

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from browsing import PHONE, drag, draw, link, on_screen

RACK = ((10, 10), (20, 10), (20, 14), (10, 14))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save(page, button="Save"):
    press(page, button)
    expect(page.locator(".drafting")).to_have_count(0)


def is_near(corners, expected):
    return shapely.Polygon(corners).hausdorff_distance(shapely.Polygon(expected)) < 0.25


def test_shapes_are_drawn_and_reshaped_beside_a_colleague(server, name, visit, hall, errors):
    client = server.client
    client.create_site(name, hall.site)
    page = visit(link(server, site=name, view="edit"))

    def at(x, y):
        return on_screen(page, x, y)

    press(page, "Add an obstacle")
    draw(page, at(10, 10), at(20, 14))
    page.agrees = False
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Survey").click()
    page.agrees = True
    save(page)
    assert is_near(client.site(name).definition.obstacles[0], RACK)

    press(page, "Add a zone")
    page.get_by_label("Zone name").fill("Dock")
    page.get_by_label("Any shape").check()
    draw(page, at(25, 3), at(35, 3), at(35, 10), at(25, 3))
    expect(page.get_by_label("Corner 3 x")).to_be_visible()
    drag(page, at(35, 10), at(36, 12))
    expect(page.get_by_label("Corner 3 y")).not_to_have_value("10")
    page.get_by_label("Corner 1 x").fill("24")
    theirs = {"name": "Office", "outline": [(1, 1), (5, 1), (5, 5)]}
    client.change_site(name, zones=[theirs])
    save(page)
    office, dock = client.site(name).definition.zones
    assert (office.name, dock.name, dock.outline[0][0]) == ("Office", "Dock", 24)
    assert is_near(dock.outline, [(24, 3), (35, 3), (36, 12)])

    page.mouse.click(*at(12, 12))
    press(page, "Copy")
    page.locator(".mover").wait_for()
    drag(page, at(16, 11), at(15, 18))
    save(page)
    assert is_near(client.site(name).definition.obstacles[1], np.add(RACK, (0, 6)))

    page.get_by_role("button", name="Obstacle 1").click()
    client.change_site(name, obstacles=[np.add(RACK, 1).tolist()])
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("Someone else has changed this obstacle")
    press(page, "Cancel")

    page.get_by_role("button", name="Outline").click()
    page.get_by_label("Corner 1 x").fill("60")
    page.get_by_label("Corner 1 y").fill("12")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("crossing edges")
    assert "422" in errors.pop()
    save(page, "Delete")
    assert client.site(name).definition.outline is None


def test_a_floor_is_added_and_drawn_by_touch(server, name, visit, hall):
    server.client.create_site(name, hall.site.model_copy(update={"obstacles": (RACK,)}))
    phone = visit(link(server, site=name, view="edit", tool="floors"), PHONE)
    press(phone, "Add a floor")
    phone.get_by_label("Name", exact=True).fill("Mezzanine")
    save(phone)
    corners = [(4, 4), (18, 4), (18, 20), (4, 20)]
    phone.locator("main").evaluate("main => main.scrollTo(0, 0)")
    pixels = [on_screen(phone, *corner) for corner in corners]
    phone.get_by_role("group", name="Floors").get_by_text("Mezzanine").tap()
    press(phone, "Shapes")
    press(phone, "Draw the outline")
    phone.get_by_label("Any shape").check()
    phone.locator(".geoman-draw-cursor").wait_for()
    phone.locator("main").evaluate("main => main.scrollTo(0, 0)")
    for pixel in [*pixels, pixels[0]]:
        phone.touchscreen.tap(*pixel)
    save(phone)
    ground, upper = server.client.site(name).definition.floors
    assert (ground.outline, ground.obstacles) == (hall.site.outline, (RACK,))
    assert is_near(upper.outline, corners)


def test_a_colleagues_change_to_a_floor_is_not_overwritten(server, name, visit, hall):
    server.client.create_site(name, hall.site)
    server.client.change_site(name, floors=[{"number": 1, "name": "Loft"}])
    page = visit(link(server, site=name, view="edit", tool="floors"))
    page.locator("aside").get_by_role("button", name="Loft").click()
    page.get_by_label("Name", exact=True).fill("Attic")
    server.client.change_site(name, floors=[{"number": 1, "name": "Store"}])
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("has changed this floor meanwhile")
    assert server.client.site(name).definition.floor(1).name == "Store"


def test_stations_are_moved_replaced_added_and_retired(server, trained_site, visit, hall):
    site, client = trained_site(server), server.client
    page = visit(link(server, site=site, view="edit", tool="stations"))
    first = hall.site.stations[0]

    def station(name):
        return next(each for each in client.site(site).definition.stations if each.name == name)

    page.get_by_role("button", name=first.name).wait_for()
    page.mouse.click(*on_screen(page, *first.position_m[:2]))
    page.locator(".spot").wait_for()
    drag(page, on_screen(page, *first.position_m[:2]), on_screen(page, 8, 9))
    page.get_by_label("It was moved").check()
    save(page)
    assert station(first.name).position_m == pytest.approx((8, 9, first.position_m[2]), abs=0.2)

    page.get_by_role("button", name="bs02").click()
    page.get_by_label("Height (m)").fill("4.5")
    page.get_by_label("It has always been there").check()
    save(page)
    assert station("bs02").position_m[2] == 4.5
    (declared,) = client.changes(site, "open")
    assert declared.change.station == first.name
    assert declared.change.since == pytest.approx(time.time(), abs=120)

    page.get_by_role("button", name="bs03").click()
    press(page, "Replace")
    page.get_by_label("Station name").fill("bs04")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("There is a station “bs04” already")
    page.get_by_label("Station name").fill("spare")
    save(page)
    assert station("spare").position_m == station("bs03").position_m

    page.get_by_role("button", name="bs05").click()
    save(page, "Retire")
    press(page, "Add a station")
    page.get_by_label("Station name").fill("gate")
    page.mouse.click(*on_screen(page, 30, 6))
    save(page)
    assert station("gate").position_m == pytest.approx((30, 6), abs=0.2)
    names = client.site(site).definition.station_names
    assert names == ("bs01", "bs02", "spare", "bs04", "bs06", "gate")


def test_a_plan_is_placed_by_two_points(server, name, visit, hall, image, errors):
    server.client.create_site(name, hall.site)
    page = visit(link(server, site=name, view="edit", tool="plan"))
    for content in (b"%PDF-1.7", image(size=(200, 100))):
        file = {"name": "plan.png", "mimeType": "image/png", "buffer": content}
        page.get_by_label("Image").set_input_files(file)
        page.locator("[role=alert], .drafting").wait_for()
    picture = page.get_by_alt_text("Floor plan")
    expect(picture).to_be_visible()

    # Along the middle of the image, half of its width is to be 10 m towards greater y.
    box = picture.bounding_box()
    for share, point, y in ((0.25, "A", "7"), (0.75, "B", "17")):
        page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        fields = page.get_by_role("group", name=f"Point {point}")
        fields.get_by_label("x (m)").fill("20")
        fields.get_by_label("y (m)").fill(y)
    press(page, "Fit")
    preview = picture.bounding_box()
    assert (preview["x"], preview["y"]) == pytest.approx(on_screen(page, 15, 22), abs=4)
    assert server.client.floor_plan(name) is None
    save(page)
    plan = server.client.floor_plan(name)
    placed = plan.x_m, plan.y_m, plan.width_m, plan.height_m, plan.rotation_deg
    assert placed == pytest.approx((25, 2, 20, 10, 90), abs=0.2)

    press(page, "Place it again")
    press(page, "Turn by 90°")
    save(page)
    plan = server.client.floor_plan(name)
    assert (plan.x_m, plan.y_m, plan.rotation_deg) == pytest.approx((30, 17, 180), abs=0.2)


def test_labels_are_reviewed_corrected_and_retracted(server, trained_site, visit, hall, rng):
    site, client = trained_site(server), server.client
    true = np.array([(5, 5), (5, 5), (20, 12), (30, 6)], float)
    ids = client.upload(site, hall.measure(true, rng, labelled=False)).ids
    client.label(site, ids, [(33, 19), (33, 19), (20, 12), (30, 6)], source="survey:Ada")
    page = visit(link(server, site=site, view="edit", tool="labels"))

    page.get_by_role("button", name="2 labels · Ada").click()
    page.mouse.click(*on_screen(page, 5, 5))
    save(page, "Correct")
    expect(page.get_by_text("No label on this floor contradicts")).to_be_visible()
    labels = list(client.labels(site, source="survey:Ada"))
    np.testing.assert_allclose([(each.x, each.y) for each in labels], true, atol=0.2)

    page.mouse.click(*on_screen(page, 20.2, 12))
    page.get_by_role("button", name="1 label · Ada").click()
    save(page, "Retract")
    assert [each.measurement for each in client.labels(site, retracted=True)] == [ids[2]]
    page.get_by_label("Show").select_option("retracted")
    page.locator(".found.retracted").click()
    save(page, "Restore")
    assert client.site(site).labels == 4

    press(page, "Retract or restore many")
    page.get_by_label("Surveyor").fill("Ada")
    save(page, "Retract them")
    expect(page.get_by_text("Retracted 4 labels.")).to_be_visible()
