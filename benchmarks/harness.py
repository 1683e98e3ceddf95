"""What the service's benchmarks share: real servers, a lean HTTP client, and CPU accounting."""

import http.client
import io
import selectors
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browsing import DESKTOP, chromium, link
from faults import Uploader
from servers import Process, Server, eventually, free_port
from sigchart import Model, fit
from sigchart.simulation import Hall

__all__ = [
    "DESKTOP",
    "Process",
    "Server",
    "Uploader",
    "chromium",
    "eventually",
    "free_port",
    "link",
]

NPY, NPZ = "application/x-npy", "application/x-npz"


def hall_model(folder):
    """The default model of the papers' simulated hall, from 1,700 labels. Kept in `folder`."""
    if not folder.exists():
        hall, rng = Hall(), np.random.default_rng(0)
        fit(hall.dataset(hall.random_positions(1700, rng), rng)).save(folder)
    return Model.load(folder)


@contextmanager
def serving(*options, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), *options, **settings) as server,
    ):
        yield server


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def named_npz(cir, device):
    """One sample that the device has just sent."""
    np.savez(buffer := io.BytesIO(), cir=cir, device=[device], timestamp=[time.time()])
    return buffer.getvalue()


class Caller:
    """Sends one request after another on one connection, and costs little itself."""

    def __init__(self, port, path, kind, key=None):
        self.connection, self.path = http.client.HTTPConnection("127.0.0.1", port), path
        self.headers = {"Content-Type": kind} | ({"Authorization": f"Bearer {key}"} if key else {})

    def __call__(self, body):
        self.send(body)
        return self.receive()

    def send(self, body):
        self.connection.request("POST", self.path, body, self.headers)

    def receive(self):
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{reply.status}: {content[:300]}")
        return content

    def latencies_ms(self, bodies, seconds, pause_s=0):
        """Cycle through `bodies` for so long, and at least once."""
        times, end = [], time.monotonic() + seconds
        while time.monotonic() < end or not times:
            start = time.perf_counter()
            self(bodies[len(times) % len(bodies)])
            times.append(1e3 * (time.perf_counter() - start))
            if pause_s:
                time.sleep(pause_s)
        return np.array(times)


def crowd(callers, body, seconds):
    """Each caller sends `body(number, turn)` as soon as it has its last reply. Gives latencies."""
    times, end, sent = [], time.monotonic() + seconds, {}

    def send(number):
        content, caller = body(number, len(times)), callers[number]
        sent[number] = time.perf_counter()
        caller.send(content)

    with selectors.DefaultSelector() as selector:
        for number, caller in enumerate(callers):
            send(number)
            selector.register(caller.connection.sock, selectors.EVENT_READ, number)
        while selector.get_map():
            for ready, _ in selector.select():
                callers[ready.data].receive()
                times.append(1e3 * (time.perf_counter() - sent[ready.data]))
                if time.monotonic() < end:
                    send(ready.data)
                else:
                    selector.unregister(ready.fileobj)
    return times


def cpu_s(pid):
    """User and system time of a process and its children so far."""
    root = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in (root, *root.children(recursive=True)))


def peak_mib(pid):
    """The most memory that a process has had resident. Linux only."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
