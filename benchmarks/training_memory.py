"""Peak memory and CPU time of one method, on 60,000 simulated 18 x 256 CIRs (2.2 GB raw).

python benchmarks/training_memory.py METHOD
"""

import resource
import sys
import time

import numpy as np

from sigchart.recipes import Recipe
from sigchart.simulation import Hall
from sigchart.training import fit

SAMPLES = 60_000


def main(method):
    hall, rng = Hall(), np.random.default_rng(0)
    model = fit(hall.dataset(hall.random_positions(SAMPLES, rng), rng), Recipe(method=method))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{method}: peak {peak_gb:.2f} GB, {time.process_time():.0f} s of CPU with the simulation; "
        f"held-out error {model.card.held_out.mean_m:.2f} m"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
