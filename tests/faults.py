"""Load that remembers what was acknowledged, for tests and benchmarks that break things."""

import threading
import time
from collections import Counter

import httpx
import numpy as np

from sigchart.formats import encode_body

ROWS = 5


class Uploader:
    """Uploads labelled batches from a thread, sending each again until it is acknowledged."""

    def __init__(self, server, site, hall, device="cart"):
        self.http, self.site, self.hall, self.device = (
            server.session(server.key),
            site,
            hall,
            device,
        )
        self.acknowledged, self.statuses = [], Counter()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(120)

    def _run(self):
        rng = np.random.default_rng(list(self.device.encode()))
        while not self._stop.is_set():
            times = len(self.acknowledged) + np.arange(float(ROWS))
            position = self.hall.random_positions(ROWS, rng)
            batch = self.hall.measure(position, rng, timestamp=times, device=self.device)
            while (ids := self._send(*encode_body(batch))) is None:
                time.sleep(0.05)
            self.acknowledged += zip(ids, times.tolist(), position[:, 0].tolist(), strict=True)
            time.sleep(0.02)

    def _send(self, body, kind):
        url = f"/v1/sites/{self.site}/measurements"
        try:
            reply = self.http.post(url, content=body, headers={"Content-Type": kind})
        except httpx.TransportError:
            return None
        self.statuses[reply.status_code, "retry-after" in reply.headers] += 1
        return reply.json()["ids"] if reply.is_success else None

    def check(self, client):
        """Everything acknowledged is stored once, with its label, and nothing else is."""
        stored = client.measurements(self.site, device=self.device)
        assert [(each.id, each.timestamp, each.x) for each in stored] == self.acknowledged
        assert self.statuses.keys() <= {(201, False), (503, True)}, self.statuses
