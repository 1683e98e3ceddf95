"""Latency of /locate while the service trains, imports a file or takes large JSON.

    python benchmarks/interference.py MODEL

MODEL is a folder, trained on the simulated 18 x 256 hall if it does not exist.
"""

import argparse
import itertools
import multiprocessing
import os
import time
from pathlib import Path

import numpy as np
import orjson

from harness import NPY, Caller, eventually, hall_model, npy, serving
from sigchart import Client
from sigchart.formats import write_dataset
from sigchart.simulation import Hall

PAUSE_S = 0.004


def idle(server, file):
    time.sleep(3600)


def training(server, file):
    while True:
        Client(server.url, server.key).train("other", activate="never")


def importing(server, file):
    for number in itertools.count():
        Client(server.url, server.key).import_file(f"import-{number}", file)


def large_json(server, file):
    call = Caller(server.port, "/v1/sites/other/measurements", "application/json", server.key)
    body = file.with_suffix(".json").read_bytes()
    while True:
        call(body)


def as_remote_client(load, *arguments):
    # The load's own sender would be on another machine, so it must not compete here.
    os.nice(19)
    load(*arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    hall, rng = Hall(), np.random.default_rng(1)
    cir = hall.measure(hall.random_positions(256, rng), rng).cir
    with serving() as server:
        client, file = server.client, server.settings.data_dir / "bulk.npz"
        write_dataset(hall.dataset(hall.random_positions(4000, rng), rng), file)
        pairs = {"cir": cir[..., None].view(np.float32)}
        file.with_suffix(".json").write_bytes(
            orjson.dumps(pairs, option=orjson.OPT_SERIALIZE_NUMPY)
        )
        client.import_file("other", file)
        client.create_site("hall", hall.site)
        server.install("hall", hall_model(arguments.model))
        call = Caller(server.port, "/v1/sites/hall/locate", NPY, server.key)
        bodies, idle_p99 = [npy(sample) for sample in cir], None
        print("| While | p50 ms | p99 ms | p99 against idle |")
        for load in (idle, large_json, importing, training):
            sender = multiprocessing.get_context("fork").Process(
                target=as_remote_client, args=(load, server, file), daemon=True
            )
            sender.start()
            if load is training:
                eventually(lambda: any(job.progress for job in client.jobs("other")))
            call.latencies_ms(bodies, 2, PAUSE_S)
            p50, p99 = np.quantile(
                call.latencies_ms(bodies, arguments.seconds, PAUSE_S), [0.5, 0.99]
            )
            assert sender.is_alive()
            sender.kill()
            idle_p99 = idle_p99 or p99
            print(f"| {load.__name__} | {p50:.2f} | {p99:.2f} | {p99 / idle_p99:.1f} |")
            time.sleep(2)


if __name__ == "__main__":
    main()
