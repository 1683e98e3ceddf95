"""Peak memory of `sigchart import` and of the service, for one large file of 18 x 256 CIRs.

python benchmarks/importing.py [--gigabytes 3]
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
import psutil

from harness import peak_mib, serving
from sigchart import Dataset
from sigchart.formats import write_dataset
from sigchart.simulation import Hall

CHUNK = 400


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=3)
    hall, rng = Hall(), np.random.default_rng(0)
    batch = hall.measure(hall.random_positions(CHUNK, rng), rng)
    count = int(parser.parse_args().gigabytes * 1e9 / batch.cir.nbytes) + 1

    def chunks():
        for number in range(count):
            yield replace(batch, timestamp=np.arange(CHUNK) + float(number * CHUNK))

    with serving("--no-worker") as server:
        write_dataset(
            Dataset(hall.site, count * CHUNK, chunks), file := server.log.with_name("large.npz")
        )
        start = time.monotonic()
        done = server.run("import", "hall", file)
        print(
            done.stdout + done.stderr,
            f"{file.stat().st_size / 1e9:.2f} GB in {time.monotonic() - start:.0f} s",
        )
        api = psutil.Process(server.process.pid)
        print(f"The command: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MiB")
        peak = sum(peak_mib(each.pid) for each in (api, *api.children()))
        print(f"The API and its helpers: {peak} MiB")


if __name__ == "__main__":
    main()
