"""Headless Chromium on the console, for tests and benchmarks."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


def control_clock(page):
    """Let the test move the clock. No request times out, as one under way would in a jump."""
    page.clock.install()
    never = "() => { AbortSignal.timeout = () => new AbortController().signal; }"
    page.add_init_script(f"({never})()")
    page.evaluate(never)


def link(server, key=None, **place):
    """The address that signs in, by default as the admin."""
    fields = {"key": key or server.key, **place}
    return f"{server.url}/#" + "&".join(f"{name}={value}" for name, value in fields.items())


def on_screen(page, x, y, size_m=(40, 24)):
    """The pixel of a place on a floor whose outline reaches from (0, 0) to `size_m`."""
    # Found and measured in one step, since an edit redraws it.
    measure = "document.querySelector('path.ground')?.getBoundingClientRect().toJSON()"
    floor = page.wait_for_function(f"() => {measure}").json_value()
    return (
        floor["x"] + floor["width"] * x / size_m[0],
        floor["y"] + floor["height"] * (1 - y / size_m[1]),
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def draw(page, *pixels):
    """Click corners on the map, once it is ready to be drawn on."""
    page.locator(".geoman-draw-cursor").wait_for()
    for pixel in pixels:
        page.mouse.click(*pixel)
