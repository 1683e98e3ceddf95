import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from sigchart.cli.benchmark_charting import charting
from sigchart.cli.evaluate import evaluate
from sigchart.errors import InvalidInput
from sigchart.evaluation.metrics import errors_m
from sigchart.experiments.assessment import assess
from sigchart.formats import write_dataset
from sigchart.measurements import Dataset
from sigchart.recipes import Recipe
from sigchart.training import fit


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_evaluate_reports_the_errors_and_draws_them(
    model, model_folder, hall, surveyed, rng, tmp_path
):
    fresh = hall.measure(hall.random_positions(150, rng), rng)
    fresh.position[:5], fresh.position[5:8] = np.nan, surveyed.position[:3]
    write_dataset(Dataset.of(hall.site, fresh), tmp_path / "data.npz")
    output = run(evaluate, model_folder, tmp_path / "data.npz", "--out", tmp_path / "figures")
    mean_m = np.nanmean(errors_m(model.locate(fresh).position, fresh.position))
    assert "145 labelled measurements" in output
    assert f"mean {mean_m:.2f} m" in output
    assert "3 of these positions are training labels" in output
    assert re.search(r"continuity 0\.\d+, trustworthiness 0\.\d+", output)
    for name in ("chart", "error-distribution", "error-map"):
        assert imread(tmp_path / "figures" / f"{name}.png").std() > 0.05


def test_a_model_that_only_charts_is_scored_after_an_affine_fit(hall, surveyed, tmp_path):
    unlabelled = Dataset.of(hall.site, replace(surveyed, position=surveyed.position * np.nan))
    model = fit(unlabelled, Recipe(method="spca"))
    report = "\n".join(assess(model, Dataset.of(hall.site, surveyed[:100]), tmp_path))
    assert "only charts" in report and "MAE" in report
    with pytest.raises(InvalidInput, match="no measurement has both a position and a signal"):
        assess(model, unlabelled, tmp_path)


def test_the_benchmark_scores_the_marked_test_rows(hall, surveyed, rng, tmp_path):
    rows, split = surveyed[np.arange(600)], np.arange(600) < 200
    # With shuffled truth, the test rows cannot be charted well, and the training rows can.
    rows.position[split] = rng.permutation(rows.position[split])
    write_dataset(Dataset.of(hall.site, rows), tmp_path / "data.npz", {"split": split * 1})
    options = ["--method", "spca,cir-pca", "--set", "components=5", "--quick", "--out", tmp_path]
    output = run(charting, tmp_path / "data.npz", *options)
    with (tmp_path / "charting.csv").open() as file:
        table = {(row["method"], row["rows"]): row for row in csv.DictReader(file)}
    for name in ("spca", "cir-pca"):
        assert float(table[name, "test"]["continuity"]) < 0.6
        assert float(table[name, "training"]["continuity"]) > 0.7
    assert (tmp_path / "charting.md").read_text() in output
    assert "| Signature map | 0.47M |" in output
    assert imread(tmp_path / "charting.png").std() > 0.05
