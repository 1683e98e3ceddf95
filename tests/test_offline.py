"""The commands that need no service."""

import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from click.testing import CliRunner

from sigchart import Dataset, Model
from sigchart.cli import main
from sigchart.cli.arguments import STRATEGY
from sigchart.formats import write_dataset
from sigchart.schemas.surveys import Strategy
from sigchart.selection import STRATEGIES


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def drive(hall, rng, tmp_path):
    times = np.arange(200) / 4
    batch = hall.measure(hall.vehicle_positions(0, times), rng, timestamp=times)
    write_dataset(Dataset.of(hall.site, batch), tmp_path / "drive.npz")
    return tmp_path / "drive.npz"


def test_locate_and_track(model_folder, drive, tmp_path):
    errors = []
    for options in ([], ["--track"]):
        assert (
            run("locate", model_folder, drive, "--out", tmp_path / "f.npz", *options).exit_code == 0
        )
        fixes = np.load(tmp_path / "f.npz")
        assert (fixes["radius90_m"] > 0).all()
        errors.append(np.linalg.norm(fixes["position"] - np.load(drive)["position"], axis=1).mean())
    assert errors[1] < errors[0] < 1.5


def test_fit_with_a_recipe_then_chart(drive, tmp_path):
    with np.load(drive) as labelled:
        np.savez(tmp_path / "unlabelled.npz", cir=labelled["cir"])
    (tmp_path / "recipe.toml").write_text('method = "spca"\ncomponents = 4\n')
    options = ["--recipe", tmp_path / "recipe.toml", "--set", "components=3"]
    assert (
        "charts only"
        in run("fit", tmp_path / "unlabelled.npz", "--out", tmp_path / "m", *options).output
    )
    assert Model.load(tmp_path / "m").card.recipe.components == 3

    run("chart", tmp_path / "m", tmp_path / "unlabelled.npz", "--out", tmp_path / "chart.npz")
    assert np.load(tmp_path / "chart.npz")["chart"].shape == (200, 3)
    refused = run("locate", tmp_path / "m", drive, "--out", tmp_path / "f.npz")
    assert (refused.exit_code, "only charts" in refused.output) == (1, True)
    assert not (tmp_path / "f.npz").exists()


def test_suggest_picks_among_the_candidates(model_folder, hall, rng, tmp_path):
    candidates = hall.random_positions(50, rng)
    np.savetxt(tmp_path / "c.csv", candidates, delimiter=",", header="x,y", comments="")
    run(
        "suggest",
        model_folder,
        "--candidates",
        tmp_path / "c.csv",
        "--count",
        7,
        "--out",
        tmp_path / "p.csv",
    )
    picks = np.genfromtxt(tmp_path / "p.csv", delimiter=",", names=True)
    np.testing.assert_allclose(
        np.c_[picks["x"], picks["y"]], candidates[picks["candidate"].astype(int)]
    )
    assert len(set(picks["candidate"])) == 7


def test_a_wrong_option_is_one_line(drive, tmp_path):
    refused = run("fit", drive, "--out", tmp_path / "m", "--method", "magic")
    assert refused.exit_code == 2
    assert "method: Input should be 'auto'" in refused.output


def test_the_command_and_the_api_offer_every_strategy():
    (option,) = STRATEGY(lambda: None).__click_params__
    assert set(option.type.choices) == set(get_args(Strategy)) == set(STRATEGIES)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("cli", {"numpy", "pydantic"}), ("launch", {"jax", "matplotlib", "dbos", "pandas"})],
)
def test_starting_loads_nothing_heavy(module, heavy):
    script = f"import sys, sigchart.{module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not heavy & set(loaded.stdout.split())
