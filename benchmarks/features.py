"""Floors, ranges, arrays, repair, history and the stream, through each interface, at two sizes.

python benchmarks/features.py [FEATURE ...]

Times are seconds on the clock, as a user waits. The large input is ten times the small one.
"""

import argparse
import shutil
import time
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from harness import DESKTOP, chromium, link, serving
from sigchart import Dataset, Measurements
from sigchart.formats import write_dataset
from sigchart.formats.bodies.tensors import encode_body
from sigchart.simulation import Antennas, Hall, Ranging
from sigchart.simulation.changes import moved
from sigchart.site import Floor, Site

# In the small input.
LABELS, FLOORS, LOCATED, DEVICES, TRAFFIC, FIXES = 300, 2, 1000, 50, 1500, 10_000
GAINS = Hall.small(taps=None)


class Bench:
    """One site of one size. Each feature's function gives the actions to time on it, in order."""

    def __init__(self, server, browser, name, times):
        self.server, self.client, self.browser = server, server.client, browser
        self.name, self.times, self.rng = f"{name}-{times}", times, np.random.default_rng(0)
        self.url, self.folder = f"/v1/sites/{self.name}", server.log.parent

    def survey(self, hall, count):
        position = hall.random_positions(count, self.rng)
        return hall.measure(position, self.rng, timestamp=time.time() - 86_400)

    def traffic(self, hall, count, devices):
        """Up to now, at one measurement a second from each device."""
        second, device = np.divmod(np.arange(count), devices)
        timestamp = time.time() - second[-1] + second
        position = hall.vehicle_positions(device, timestamp)
        return hall.measure(position, self.rng, labelled=False, timestamp=timestamp, device=device)

    def stored(self, site, rows):
        self.client.create_site(self.name, site)
        self.client.upload(self.name, rows)

    def command(self, *arguments):
        return lambda: self.server.run(*arguments).check_returncode()

    def get(self, route, **query):
        return lambda: self.server.http.get(f"{self.url}/{route}", params=query).raise_for_status()

    def console(self, view, *selectors):
        def show():
            with self.browser.new_page(**DESKTOP) as page:
                page.goto(link(self.server, site=self.name, view=view, labels="true"))
                for each in selectors:
                    page.wait_for_selector(each, state="attached")

        return show

    def locating(self, site, survey, rows):
        self.stored(site, survey)
        yield "train", "command", self.command("train", self.name)
        model, file = self.folder / self.name, self.folder / f"{self.name}.npz"
        self.client.download_model(self.name, 1).save(model)
        write_dataset(Dataset.of(site, rows), file)
        body, kind = encode_body(rows)
        post = partial(self.server.http.post, content=body, headers={"Content-Type": kind})
        self.client.locate(self.name, rows[:1], track=False)
        yield "locate", "HTTP", lambda: post(f"{self.url}/locate?track=false").raise_for_status()
        yield "locate", "client", lambda: self.client.locate(self.name, rows, track=False)
        yield "locate", "command", self.command("locate", model, file, "--out", f"{file}.csv")
        live = rows[: DEVICES * self.times]
        self.client.locate(self.name, replace(live, device=live.id.astype(str)))
        yield "show the floor", "console", self.console("floor", *LIVE_FLOOR)


LIVE_FLOOR = ".leaflet-points-pane canvas", 'role=region[name="Devices"] >> button'


def floors(at):
    """Each floor is the small hall. Stations are 15 dB weaker through a ceiling, or absent."""
    numbers = np.arange(FLOORS * at.times)
    stations = [
        each.model_copy(update={"name": f"{each.name}-{number}", "floor": number})
        for number in numbers.tolist()
        for each in GAINS.site.stations
    ]
    site = Site(
        stations=stations, floors=[Floor(number=n, outline=GAINS.site.outline) for n in numbers]
    )

    def measured(count):
        rows, floor = at.survey(GAINS, count), at.rng.choice(numbers, count)
        apart = abs(floor[:, None] - numbers)[..., None]
        gains_db = np.where(apart > 1, np.nan, rows.path_gain_db[:, None] - 15 * apart)
        return Measurements.checked(
            path_gain_db=gains_db.reshape(count, -1), position=rows.position, floor=floor
        )

    yield from at.locating(site, measured(LABELS * at.times), measured(LOCATED * at.times))


def hall_of(hall, at):
    survey, rows = (at.survey(hall, count * at.times) for count in (LABELS, LOCATED))
    yield from at.locating(hall.site, survey, rows)


def repair(at):
    survey = at.survey(GAINS, LABELS)
    at.stored(GAINS.site, survey)
    at.client.train(at.name)
    at.client.change_healing(at.name, enabled=False)
    rows = at.traffic(moved(GAINS, "bs02", (4, 0)), TRAFFIC * at.times, 10)
    change = {"kind": "station", "station": "bs02", "since": rows.timestamp[0]}
    yield "store traffic", "client", lambda: at.client.upload(at.name, rows, locate=True)
    yield "declare", "client", lambda: at.client.declare_change(at.name, **change)
    yield "list", "HTTP", at.get("changes")
    yield "show the floor", "console", at.console("floor", *LIVE_FLOOR, "text=bs02 was moved")
    yield "retrain", "command", at.command("train", at.name)


def history(at):
    """Its fixes also fill the stream, which is then read from where it began."""
    at.stored(GAINS.site, at.survey(GAINS, LABELS))
    at.client.train(at.name)
    rows = at.traffic(GAINS, FIXES * at.times + 1, DEVICES)
    begun, count = at.client.stream(at.name), len(rows) // 2
    at.client.locate(at.name, rows[:1])
    after = next(begun).id
    begun.close()

    def stream_by_http():
        with at.server.http.stream("GET", f"{at.url}/stream", params={"after": after}) as reply:
            list(islice((x for x in reply.iter_lines() if x.startswith("data:")), count))

    yield "track", "client", lambda: at.client.locate(at.name, rows[1:])
    yield "stream", "HTTP", stream_by_http
    yield "stream", "client", lambda: list(islice(at.client.stream(at.name, after=after), count))
    yield "stream", "command", at.command("stream", at.name, "--after", after, "--count", count)
    yield "all fixes", "HTTP", at.get("fixes", format="csv")
    yield "all fixes", "client", lambda: list(at.client.fixes(at.name))
    out = at.folder / "fixes.parquet"
    yield "all fixes", "command", at.command("history", "fixes", at.name, "--out", out)
    yield "heat map and replay", "console", at.console("history", ".leaflet-field-pane canvas")


FEATURES = {
    "floors": floors,
    "ranges": partial(hall_of, replace(GAINS, ranging=Ranging())),
    "arrays": partial(hall_of, Hall(20, 12, (2, 1), 32, "none", antennas=Antennas((4, 1)))),
    "repair": repair,
    "history": history,
}


def timed(actions):
    for action, interface, run in actions:
        started = time.perf_counter()
        run()
        yield f"{action} | {interface}", time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    print("| Feature | Action | Interface | Small, s | Ten times, s | Ratio |")
    with serving() as server, chromium(shutil.which("chromium")) as browser:
        # The first training compiles, which no row should pay for.
        warm = Bench(server, browser, "warm", 1)
        warm.stored(GAINS.site, warm.survey(GAINS, 40))
        server.client.train(warm.name)
        for name in parser.parse_args().features or FEATURES:
            sizes = (timed(FEATURES[name](Bench(server, browser, name, x))) for x in (1, 10))
            for (action, small), (_, large) in zip(*sizes, strict=True):
                figures = f"{small:.2g} | {large:.3g} | {large / small:.1f}"
                print(f"| {name} | {action} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
