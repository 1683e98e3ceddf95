"""CPU time of signature maps on 18 x 256 CIRs, against NumPy plus iisignature.

python benchmarks/signatures.py
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from sigchart.features.signature import reference_signature_map, signature_map

BATCHES = (1, 10, 100, 1000, 10_000)
ROUNDS = 5


def microseconds_per_sample(function, cir):
    repeats = max(500 // len(cir), 1)
    started = time.process_time()
    for _ in range(repeats):
        function(cir)
    return 1e6 * (time.process_time() - started) / (repeats * len(cir))


def main():
    parts = np.random.default_rng(0).standard_normal((max(BATCHES), 18, 512), np.float32)
    cir = parts.view(np.complex64) * np.exp(-np.arange(256, dtype=np.float32) / 40)
    gap = np.abs(signature_map(cir[:100]) - reference_signature_map(cir[:100])).max()
    print(f"largest difference: {gap:.1e}\n")
    print("| Batch | NumPy + iisignature, µs per sample | sigchart | Ratio |\n|--:|--:|--:|--:|")
    for batch in BATCHES:
        # Alternating the two lets a busy machine slow both alike.
        reference, ours = np.min(
            [
                [
                    microseconds_per_sample(function, cir[:batch])
                    for function in (reference_signature_map, signature_map)
                ]
                for _ in range(ROUNDS if batch < 10_000 else 2)
            ],
            axis=0,
        )
        print(f"| {batch:,} | {reference:.0f} | {ours:.1f} | {reference / ours:.1f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
