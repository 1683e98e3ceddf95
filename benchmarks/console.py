"""What panning and zooming the console's floor costs with many labels, beside none.

python benchmarks/console.py [--labels N]
"""

import argparse
import shutil

import numpy as np

from harness import DESKTOP, chromium, link, serving
from sigchart.simulation import Hall

GESTURES = 6
MOVES_PER_DRAG = 20


class Clock:
    """CPU time of the page's main thread, which input and animation have to wait for."""

    def __init__(self, page):
        self.page, self.session = page, page.context.new_cdp_session(page)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def now_ms(self):
        metrics = self.session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    def cost_ms(self, action, *arguments, settle_ms=0):
        started = self.now_ms()
        action(*arguments)
        self.page.wait_for_timeout(settle_ms)
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return self.now_ms() - started


def gestures(page, clock):
    """The median cost of one frame of a drag, of letting go, and of a whole animated zoom."""
    moves, drops, zooms = [], [], []
    for turn in range(GESTURES):
        direction = (-1) ** turn
        page.mouse.move(450, 400)
        page.mouse.down()
        for step in range(1, MOVES_PER_DRAG + 1):
            moves.append(clock.cost_ms(page.mouse.move, 450 + 3 * direction * step, 400))
        page.wait_for_timeout(100)
        drops.append(clock.cost_ms(page.mouse.up))
        zooms.append(clock.cost_ms(page.mouse.wheel, 0, 30 * direction, settle_ms=600))
    return np.array([np.median(costs) for costs in (moves, drops, zooms)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--labels", type=int, default=50_000)
    count, hall, rng = parser.parse_args().labels, Hall(taps=None), np.random.default_rng(0)
    with serving() as server, chromium(shutil.which("chromium")) as browser:
        server.client.create_site("hall", hall.site)
        server.client.upload("hall", hall.measure(hall.random_positions(count, rng), rng))
        page = browser.new_page(**DESKTOP)
        page.goto(link(server))
        page.wait_for_selector(".leaflet-points-pane canvas")
        clock = Clock(page)
        shown = gestures(page, clock)
        page.get_by_label("Labels").uncheck()
        hidden = gestures(page, clock)
    print(f"main-thread CPU ms   no labels  {count:,} labels  ratio")
    names = ("frame of a drag", "end of a drag", "whole zoom")
    for name, without, with_labels in zip(names, hidden, shown, strict=True):
        print(f"{name:<20}{without:10.1f}{with_labels:15.1f}{with_labels / without:7.1f}")


if __name__ == "__main__":
    main()
