"""Whether error and cost follow the links heard: a plant of 300 stations against a hall of 18.

python benchmarks/plant.py [TAPS]

Both are simulated, with a station every 20 m and a label for every 24 square metres. In each, a
link is heard if it is strong enough for about 12 stations to hear a sample. Halls differ by a tenth
in their error, which the plant's area averages out, so three are drawn.
"""

import resource
import sys
import time
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from harness import serving
from sigchart.inference.model import POSITION
from sigchart.measurements import Dataset, Measurements
from sigchart.onnx.runtime import Graph
from sigchart.simulation import Hall
from sigchart.storage.measurements import table
from sigchart.training import fit

AREA_PER_LABEL_M2, HEARD, TEST_ROWS, TIMED_ROWS = 24, 12, 1500, 100


def measured(hall):
    """A survey and test rows. Only the heard links are kept, as in the service's database."""
    rng, site = np.random.default_rng(0), hall.site
    gains_db = hall.measure(hall.random_positions(200, rng), rng).gains_db()
    weakest_db = np.quantile(gains_db, 1 - HEARD / len(site.stations))

    def dataset(count):
        kept = []
        for chunk in hall.dataset(hall.random_positions(count, rng), rng).chunks():
            heard = chunk.gains_db() >= weakest_db
            kept.append((replace(chunk, cir=None), heard, chunk.cir[heard]))

        def chunks():
            for chunk, heard, links in kept:
                cir = np.zeros((*heard.shape, site.taps), np.complex64)
                cir[heard] = links
                yield replace(chunk, cir=cir)

        return Dataset(site, count, chunks)

    return dataset(round(hall.length_m * hall.width_m / AREA_PER_LABEL_M2)), dataset(TEST_ROWS)


def stored_bytes(site, rows):
    """The mean size of a measurement's arrays in the database."""
    arrays = (each for each in table.c if isinstance(each.type, sa.LargeBinary))
    size = sum(sa.func.coalesce(sa.func.length(each), 0) for each in arrays)
    with serving("--no-worker") as server:
        server.client.create_site("site", site)
        server.client.upload("site", rows)
        with server.service.database.read() as connection:
            return connection.scalar(sa.select(sa.func.avg(size)))


def fix_cpu_s(model, site, rows):
    graph, times_s = Graph(model.files[POSITION], block_rows=1), []
    feeds = rows.graph_inputs(site, "cir")
    for _ in range(7):
        started = time.process_time()
        graph(**feeds)
        times_s.append(time.process_time() - started)
    return min(times_s) / len(rows)


def report(name, survey, test):
    started = time.process_time()
    model = fit(survey)
    training_s, details = time.process_time() - started, model.card.details
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    rows = Measurements.concatenate(test.chunks())
    fixes, some = model.locate(rows), rows[:TIMED_ROWS]
    error_m = np.hypot(*(fixes.position - rows.position).T)
    kept = [name for name, each in details["estimators"].items() if each["weight"]]
    print(
        f"{name}: {rows.heard_links().sum(axis=1).mean():.1f} links, {np.nanmean(error_m):.2f} m, "
        f"{np.mean(error_m <= fixes.radius90_m):.0%} covered, {np.isnan(error_m).mean():.1%} "
        f"refused, {fix_cpu_s(model, test.site, some) * 1e6:.0f} us a fix, "
        f"{stored_bytes(test.site, some):.0f} bytes a snapshot, cells of {details['cell_m']} m, "
        f"{len(model.files[POSITION]) / 1e6:.0f} MB, trained in {training_s:.0f} s of CPU and "
        f"{peak_gb:.1f} GB, with {', '.join(kept)}",
        flush=True,
    )


if __name__ == "__main__":
    taps = int(sys.argv[1]) if sys.argv[1:] else 256
    halls = {f"hall {seed}": Hall(120, 60, (6, 3), taps, seed=seed) for seed in range(3)}
    for name, hall in (halls | {"plant": Hall(400, 300, (20, 15), taps)}).items():
        report(name, *measured(hall))
