"""18 stations report 256 taps for each device at 10 Hz. Does the service keep up, at what CPU?

python benchmarks/reports.py MODEL [--devices 10] [--database-url URL] [--broker URL] [FEED ...]
"""

import argparse
import math
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import orjson

from harness import Caller, Process, cpu_s, eventually, hall_model, serving
from sigchart.bridge.mqtt import Broker, publishing
from sigchart.bridge.replay import as_reports
from sigchart.simulation import Hall

RATE_HZ = 10
FEEDS = ("gateway", "stations", "mqtt")
GATEWAY_DEVICES = 50  # Their reports of one moment nearly fill a request.


def ticks(hall, devices, count):
    """For each tenth of a second, its reports."""
    rng, vehicles, start = np.random.default_rng(0), np.arange(devices), time.time()
    names = [f"vehicle-{number}" for number in vehicles]
    for tick in range(count):
        when = start + tick / RATE_HZ
        batch = hall.measure(
            hall.vehicle_positions(vehicles, when), rng, device=names, timestamp=when
        )
        yield as_reports(batch, [f"{start}+{tick}"] * devices)


def on_time(send, bodies, start):
    """Send each body when it is due; return how long after that it was acknowledged."""
    delays_s = []
    for tick, body in enumerate(bodies):
        due = start + tick / RATE_HZ
        time.sleep(max(due - time.monotonic(), 0))
        send(body)
        delays_s.append(time.monotonic() - due)
    return delays_s


def run(server, model, feed, devices, seconds, broker):
    site, hall, client = f"hall-{uuid.uuid4().hex[:8]}", Hall(), server.client
    stations = len(hall.site.stations)
    senders = {"gateway": math.ceil(devices / GATEWAY_DEVICES), "stations": stations}.get(feed, 1)

    def share(tick, sender):
        most = GATEWAY_DEVICES * stations
        return tick[sender * most :][:most] if feed == "gateway" else tick[sender::senders]

    client.create_site(site, hall.site)
    server.install(site, model)
    # Once a lone report has been dropped, both the API and the worker have loaded the model.
    client.send_reports(site, next(ticks(hall, 1, 1))[:1])
    eventually(lambda: client.assembly(site).below_quorum)
    traffic, pids = list(ticks(hall, devices, seconds * RATE_HZ)), [server.process.pid]
    with ExitStack() as stack:
        if feed == "mqtt":
            command = ("bridge", "mqtt", site, "--broker", broker, "--topic", site)
            folder = server.log.parent / site
            bridge = stack.enter_context(
                Process(folder, *command, url=server.url, api_key=server.key)
            )
            eventually(lambda: "subscribed" in bridge.log.read_text())
            pids.append(bridge.process.pid)
            work = [(stack.enter_context(publishing(Broker(broker), site)), traffic)]
        else:
            work = [
                (
                    Caller(
                        server.port, f"/v1/sites/{site}/reports", "application/json", server.key
                    ),
                    [orjson.dumps({"reports": share(tick, sender)}) for tick in traffic],
                )
                for sender in range(senders)
            ]
        before = [cpu_s(pid) for pid in pids]
        pool, start = stack.enter_context(ThreadPoolExecutor(senders)), time.monotonic()
        sending = [pool.submit(on_time, *each, start) for each in work]
        delays_ms = 1e3 * np.array([each.result() for each in sending])

        def settled():
            status = client.assembly(site)
            return status.accepted + status.late > sum(map(len, traffic)) and not status.pending

        eventually(settled)
        behind_s = time.monotonic() - start - (len(traffic) - 1) / RATE_HZ
        cores = [(cpu_s(pid) - was) / seconds for pid, was in zip(pids, before, strict=True)]
    fixes = sum(len(client.track(site, fix.device, limit=10_000)) for fix in client.devices(site))
    first, last = (np.median(half) for half in np.array_split(delays_ms, 2, axis=1))
    print(
        f"| {feed} | {' + '.join(f'{each:.2f}' for each in cores)} "
        f"| {devices * RATE_HZ / cores[0]:.0f} | {first:.0f}, {last:.0f} "
        f"| {behind_s:.2f} | {fixes} of {len(traffic) * devices} | {client.assembly(site).late} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="a folder for the hall's model; trained if new")
    parser.add_argument("feeds", nargs="*", metavar="FEED", help=", ".join(FEEDS))
    parser.add_argument("--devices", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--database-url", help="default: SQLite")
    parser.add_argument("--broker", help="an MQTT broker of your own, for the mqtt feed")
    given = parser.parse_intermixed_args()
    model = hall_model(given.model)
    print(
        "| Feed | Cores | Snapshots a second per core of the service | Reply ms, each half "
        "| Behind at the end, s | Fixes | Late reports |"
    )
    print("|---" * 7 + "|")
    with serving(database_url=given.database_url) as server:
        for feed in given.feeds or [each for each in FEEDS if each != "mqtt" or given.broker]:
            run(server, model, feed, given.devices, given.seconds, given.broker)


if __name__ == "__main__":
    main()
