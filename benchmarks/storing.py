"""How many 18 x 256 snapshots a second are stored, against writing their bytes to a file.

python benchmarks/storing.py [--database-url URL of an empty database]
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from harness import NPY, Caller, npy, serving
from sigchart.simulation import Hall


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database-url")
    parser.add_argument("--snapshots", type=int, default=10_240)
    arguments = parser.parse_args()
    hall, rng = Hall(), np.random.default_rng(1)
    cir = hall.measure(hall.random_positions(256, rng), rng).cir
    with serving("--no-worker", database_url=arguments.database_url) as server:
        print("| Snapshots a request | Senders | Stored a second | Share of a bare write |")
        for size, senders in ((1, 1), (256, 1), (256, 2)):
            site = f"hall-{size}-{senders}"
            server.client.create_site(site, hall.site)
            count = min(arguments.snapshots // size, 500)
            bodies = [npy(cir[:size] * np.float32(1 + number / 1000)) for number in range(count)]

            def send(share, site=site):
                call = Caller(server.port, f"/v1/sites/{site}/measurements", NPY, server.key)
                for body in share:
                    call(body)

            start = time.perf_counter()
            with ThreadPoolExecutor() as pool:
                list(pool.map(send, [bodies[each::senders] for each in range(senders)]))
            stored_s, start = time.perf_counter() - start, time.perf_counter()
            with (server.settings.data_dir / site).open("wb", buffering=0) as file:
                for body in bodies:
                    file.write(body)
                    os.fsync(file.fileno())
            bare_s = time.perf_counter() - start
            assert server.client.site(site).measurements == size * count
            print(
                f"| {size} | {senders} | {size * count / stored_s:,.0f} | {bare_s / stored_s:.2f} |"
            )


if __name__ == "__main__":
    main()
