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


def link(server, key=None, **place):
    """The address that signs in, by default as the admin."""
    fields = {"key": key or server.key, **place}
    return f"{server.url}/#" + "&".join(f"{name}={value}" for name, value in fields.items())
