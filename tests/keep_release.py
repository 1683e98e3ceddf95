"""Keep what this release stores, as a fixture that every later release must open.

python tests/keep_release.py
"""

import tempfile
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from servers import Server
from sigchart import Dataset, read_dataset
from sigchart.formats import write_dataset
from sigchart.simulation import Hall, Ranging


def keep_depot(client, kept, rng):
    """An imported site with two floors and ranges, and a change."""
    hall = Hall(16, 12, (2, 2), taps=None, ranging=Ranging(alone=False))
    rows = hall.measure(hall.random_positions(10, rng), rng, timestamp=1.7e9 + np.arange(10))
    rows = replace(rows, floor=np.arange(10) % 2, floor_given=True)
    write_dataset(Dataset.of(hall.site, rows), file := kept / "depot.npz")
    client.import_file("depot", file)
    client.declare_change("depot", kind="gain_step", station="bs01", since=1.71e9, size=3)
    client.export("depot", file)


def main():
    hall, rng = (
        Hall(length_m=16, width_m=12, station_grid=(2, 2), taps=32),
        np.random.default_rng(0),
    )
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        client, kept = server.client, Path(scratch, "kept")
        kept.mkdir()
        client.create_site("hall", hall.site)
        client.change_site("hall", zones=[{"name": "all", "outline": hall.site.outline}])
        client.upload("hall", hall.measure(hall.random_positions(24, rng), rng))
        client.train("hall")
        task = client.claim_task("hall", client.start_round("hall", 2).number, "robot")
        place = np.array([[task.x, task.y]])
        visit = hall.measure(place, rng, labelled=False, timestamp=1.7e9, device="cart")
        ids = client.upload("hall", visit, locate=True).ids
        client.complete_task("hall", task.id, "robot", place, measurements=ids)
        keep_depot(client, kept, rng)

        client.download_model("hall", 1).save(kept / "model")
        client.export("hall", kept / "export.npz")
        fixes = client.locate("hall", read_dataset(kept / "export.npz").load(), track=False)
        np.savez(kept / "fixes.npz", position=fixes.position)
        server.run("backup", "--out", kept / "sigchart.sqlite3").check_returncode()
        target = Path(__file__).parent / "resilience" / "releases" / f"{version('sigchart')}.zip"
        with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as archive:
            for file in kept.rglob("*"):
                archive.write(file, file.relative_to(kept))


if __name__ == "__main__":
    main()
