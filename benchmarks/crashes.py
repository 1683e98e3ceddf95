"""Kill the API and the worker at random moments, under uploads and training.

    python benchmarks/crashes.py [--kills 50] [--database-url URL of an empty database]

Fails unless everything acknowledged is stored exactly once, the active model answers after
every kill, every stored model is whole, and every job comes to an end.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from harness import Process, Server, Uploader, eventually
from sigchart.simulation import Hall

QUICK = {"method": "spca", "activate": "always"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--database-url")
    arguments = parser.parse_args()
    hall, rng = Hall.small(), np.random.default_rng(0)
    probe = hall.measure(hall.random_positions(3, rng), rng, labelled=False)
    settings = {"database_url": arguments.database_url, "worker_timeout_s": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), "--no-worker", **settings) as api,
        Process(Path(folder), "worker", **settings) as worker,
    ):
        client = api.client
        for site in ("load", "trained"):
            client.create_site(site, hall.site)
        client.upload("trained", hall.measure(hall.random_positions(200, rng), rng, labelled=False))
        began = time.monotonic()
        client.train("trained", **QUICK)
        job_s, job = time.monotonic() - began, None
        with Uploader(api, "load", hall, "a") as first, Uploader(api, "load", hall, "b") as second:
            for _ in range(arguments.kills):
                if job is None or client.job(job.id).finished_at:
                    job = client.start_training("trained", **QUICK)
                # Spread over a job's whole length, so that some kills land on its commit.
                time.sleep(rng.uniform(0, job_s))
                victim = api if rng.random() < 0.5 else worker
                victim.kill()
                victim.start()
                assert np.isfinite(client.chart("trained", probe).coordinates).all()
        eventually(lambda: client.job(job.id).finished_at, timeout_s=300)
        first.check(client)
        second.check(client)
        stored = client.site("load")
        assert stored.measurements == stored.labels == len(first.acknowledged + second.acknowledged)
        versions = [each.version for each in client.models("trained")]
        for version in versions:
            assert np.isfinite(
                client.download_model("trained", version).chart(probe).coordinates
            ).all()
        jobs = list(client.jobs("trained"))
        assert [each.model for each in jobs if each.model] == versions
    print(f"{arguments.kills} kills: {stored.measurements} acknowledged measurements stored once")
    print(f"jobs: {dict(Counter(each.state for each in jobs))}; {len(versions)} whole models")


if __name__ == "__main__":
    main()
