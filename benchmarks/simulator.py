"""Compare the built-in simulator's statistics with those of `factory.npz`, made with Sionna.

python benchmarks/simulator.py DATA_DIR
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from sigchart.simulation import Hall
from sigchart.simulation.channel import DEVICE_HEIGHT_M, LIGHT_M_PER_NS, path_loss_db

LAGS_M = (0.5, 2, 5, 10, 20)
HALLS = 3


def link_statistics(cir, distance_m, tap_spacing_ns):
    """Per link: gain above the blocked path loss, delay spread, and delay after free flight."""
    power = np.abs(cir) ** 2
    gain_db = 10 * np.log10(power.sum(-1)) + path_loss_db(distance_m, False)
    # Noise and the pulse's side lobes would dominate the second moment.
    power *= power > power.max(-1, keepdims=True) / 1000
    power /= power.sum(-1, keepdims=True)
    delay_ns = np.arange(cir.shape[-1]) * tap_spacing_ns
    mean_ns = power @ delay_ns
    first_ns = delay_ns[(power.cumsum(-1) > 0.05).argmax(-1)]
    return {
        "gain less path loss (dB)": gain_db,
        "delay spread (ns)": np.sqrt(power @ delay_ns**2 - mean_ns**2),
        "5% energy after free flight (ns)": first_ns - distance_m / LIGHT_M_PER_NS,
    }


def summary(cir, position, stations_m, tap_spacing_ns):
    device = np.column_stack([position, np.full(len(position), DEVICE_HEIGHT_M)])
    distance_m = np.linalg.norm(device[:, None] - stations_m, axis=2)
    pairs = KDTree(position[:3000]).query_pairs(1.1 * max(LAGS_M), output_type="ndarray")
    lag_m = np.linalg.norm(position[pairs[:, 0]] - position[pairs[:, 1]], axis=1)
    rows = {}
    for name, values in link_statistics(cir, distance_m, tap_spacing_ns).items():
        for percent in (10, 50, 90):
            rows[f"{name}, percentile {percent}"] = np.percentile(values, percent)
        for lag in LAGS_M:
            a, b = values[pairs[np.abs(lag_m / lag - 1) < 0.1].T]
            rows[f"{name}, correlation at {lag} m"] = np.corrcoef(a.ravel(), b.ravel())[0, 1]
    return rows


def cpu_s(hall, count):
    rng = np.random.default_rng(0)
    hall.measure(hall.random_positions(1, rng), rng)
    started = time.process_time()
    hall.measure(hall.random_positions(count, rng), rng)
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    factory = np.load(parser.parse_args().data / "factory.npz")
    position = factory["position"][:4000].astype(float)
    layout = position, factory["station_positions"], float(factory["tap_spacing_ns"])
    theirs = summary(factory["cir"][: len(position)], *layout)
    rng = np.random.default_rng(0)
    ours = [summary(Hall(seed=seed).measure(position, rng).cir, *layout) for seed in range(HALLS)]
    print(f"| Statistic | factory | simulator, range over {HALLS} halls |\n|---|---|---|")
    for name, value in theirs.items():
        values = [hall[name] for hall in ours]
        print(f"| {name} | {value:.2f} | {min(values):.2f} to {max(values):.2f} |")
    print()
    for name, hall in {
        "18 x 256": Hall(),
        "6 x 64": Hall.small(),
        "gains": Hall(taps=None),
    }.items():
        few, many = cpu_s(hall, 1000), cpu_s(hall, 8000)
        print(
            f"{name}: {many / 8e-3:.0f} us a position; 8x the positions, {many / few:.1f}x the CPU"
        )


if __name__ == "__main__":
    main()
