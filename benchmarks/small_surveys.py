"""Whether the card's error and the radii are true after a first, small survey.

python benchmarks/small_surveys.py [HALLS]
"""

import sys

import numpy as np

from sigchart import fit
from sigchart.simulation import Hall

ROWS_PER_STOP, TEST_ROWS = 8, 500
# Taps, and a number of random stops or the columns and rows of evenly spread ones.
SURVEYS = {
    "Path gains, 10 random stops": (None, 10),
    "Path gains, 10 evenly spread stops": (None, (5, 2)),
    "Path gains, 20 random stops": (None, 20),
    "CIRs, 10 random stops": (64, 10),
    "CIRs, 10 evenly spread stops": (64, (5, 2)),
    "CIRs, 20 evenly spread stops": (64, (5, 4)),
}


def judged(taps, stops, seed):
    """The stated mean error over the true one, or NaN if none is stated; and the share covered."""
    hall, rng = Hall.small(taps, seed), np.random.default_rng(seed)
    if isinstance(stops, int):
        position = hall.random_positions(stops, rng)
    else:
        cells = np.indices(stops).reshape(2, -1).T
        position = rng.uniform(cells + 0.3, cells + 0.7) * (hall.length_m, hall.width_m) / stops
    time_s = np.arange(len(position))[:, None] * 40 + np.arange(ROWS_PER_STOP) / 2
    survey = hall.measure(position.repeat(ROWS_PER_STOP, axis=0), rng, timestamp=time_s.ravel())
    model, test = (
        fit(survey, site=hall.site),
        hall.measure(hall.random_positions(TEST_ROWS, rng), rng),
    )
    fixes, stated = model.locate(test), model.card.held_out
    error_m = np.hypot(*(fixes.position - test.position).T)
    ratio = stated.mean_m / np.nanmean(error_m) if stated else np.nan
    return ratio, 100 * np.mean(error_m <= fixes.radius90_m)


def main(halls=6):
    print("| Survey | Stated over true | Within radius | Cards without an error |")
    for name, survey in SURVEYS.items():
        ratio, covered = np.transpose([judged(*survey, seed) for seed in range(int(halls))])
        low, high = np.nanmin(ratio), np.nanmax(ratio)
        print(
            f"| {name} | {np.nanmean(ratio):.2f} ({low:.1f} to {high:.1f}) "
            f"| {covered.mean():.0f}% ({covered.min():.0f} to {covered.max():.0f}) "
            f"| {np.isnan(ratio).sum()} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
