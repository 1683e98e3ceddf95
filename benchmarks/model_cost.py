"""What the default model costs, in CPU time on a simulated 18-station hall.

python benchmarks/model_cost.py serving    one raw 18 x 256 sample, against NumPy plus iisignature
python benchmarks/model_cost.py training   60,000 labels against 6,000, with 64 taps
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from sigchart import fit
from sigchart.features.signature import reference_signature_map
from sigchart.inference.model import POSITION
from sigchart.simulation import Hall

ROUNDS, SAMPLES = 15, 256


def timed(function, *arguments, **options):
    started = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - started, result


def survey(hall, count, seed=0):
    rng = np.random.default_rng(seed)
    return hall.measure(hall.random_positions(count, rng), rng)


def serving():
    hall = Hall()
    model, fresh = fit(survey(hall, 1700), site=hall.site), survey(hall, SAMPLES, 1)
    singles = [fresh[row : row + 1] for row in range(SAMPLES)]
    graph = model.graph(POSITION)
    together, *apart = (x.graph_inputs(hall.site, model.card.input) for x in (fresh, *singles))
    ways = {
        "NumPy + iisignature, signature map": lambda: [
            reference_signature_map(each.cir) for each in singles
        ],
        "locate, one at a time": lambda: [model.locate(each) for each in singles],
        "locate, in a batch": lambda: model.locate(fresh),
        f"{POSITION}, one at a time": lambda: [graph(**each) for each in apart],
        f"{POSITION}, in a batch": lambda: graph(**together),
    }
    # Alternating them lets a busy machine slow all alike.
    seconds = np.median([[timed(way)[0] for way in ways.values()] for _ in range(ROUNDS)], axis=0)
    for name, each in zip(ways, seconds, strict=True):
        print(f"{name}: {1e6 * each / SAMPLES:.0f} µs a sample, {each / seconds[0]:.2f}x")
    print(f"{POSITION}: {len(model.files[POSITION]) / 1e6:.0f} MB")


def training():
    hall = Hall(taps=64)
    rows, first = survey(hall, 60_000), None
    fit(rows[:100], site=hall.site)  # so that neither run pays for compiling
    for count in (6000, 60_000):
        seconds, model = timed(fit, rows[:count], site=hall.site)
        first, megabytes = first or seconds, len(model.files[POSITION]) / 1e6
        print(
            f"{count:,} labels: {seconds:.0f} s, {seconds / first:.1f}x; "
            f"held-out error {model.card.held_out.mean_m:.2f} m; {megabytes:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        {"serving": serving, "training": training}[sys.argv[1]]()
