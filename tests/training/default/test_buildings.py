"""Floors, many stations, and devices that differ."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from tritonclient import http as triton

from sigchart import fit
from sigchart.cli import main
from sigchart.errors import InvalidInput
from sigchart.evaluation.places import Places
from sigchart.experiments import accuracy
from sigchart.inference.model import LABELS, ROUND_TRIP
from sigchart.measurements import Dataset, Measurements
from sigchart.progress import silent
from sigchart.radio_map.pool import Pool, Posterior
from sigchart.radio_map.sparse import narrowed
from sigchart.simulation import Hall
from sigchart.site import Floor, Site, Station
from sigchart.training.data import TrainingData
from sigchart.training.default import learning, sample
from sigchart.training.default.estimators import scan_network
from sigchart.training.default.estimators.reception import Reception
from sigchart.training.default.examples import Examples
from sigchart.training.default.fingerprints import Fingerprinter
from sigchart.training.default.floor_odds import FloorOdds
from sigchart.training.default.placing import place_by_floor
from sigchart.training.default.study import Material

# Floor 5 is a mezzanine over the western half of floor 2.
LENGTH_M = {2: 60, 5: 30}
STATIONS = [(x, y, n) for n in LENGTH_M for x in range(2, LENGTH_M[n], 5) for y in (2, 7, 13, 18)]
SITE = Site(
    stations=[Station(name=f"{x},{y},{n}", position_m=(x, y), floor=n) for x, y, n in STATIONS],
    floors=[
        Floor(number=n, outline=[(0, 0), (x, 0), (x, 20), (0, 20)]) for n, x in LENGTH_M.items()
    ],
)


def scans(count, seed, offset_db=0.0, slope=1.0, sensitivity_db=-70):
    rng, stations = np.random.default_rng(seed), np.array(STATIONS)
    floor = rng.choice([2, 2, 5], count)
    position = rng.random((count, 2)) * np.c_[np.where(floor == 2, 60, 30), np.full(count, 20)]
    distance_m = np.hypot(np.linalg.norm(position[:, None] - stations[:, :2], axis=2), 2)
    gains = -35 - 30 * np.log10(distance_m) - 10 * (floor[:, None] != stations[:, 2])
    gains = np.round((rng.normal(gains, 2) + 60) * slope - 60 + offset_db)
    gains[gains < sensitivity_db] = np.nan
    return Measurements.checked(path_gain_db=gains, position=position, floor=floor)


def errors_m(model, rows):
    return np.hypot(*(model.locate(rows).position - rows.position).T)


@pytest.fixture(scope="module")
def building():
    survey = scans(400, 0)
    survey.floor[np.flatnonzero(survey.floor == 5)[0]] = 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan_network, "SCHEDULE", replace(scan_network.SCHEDULE, steps=100))
        return fit(survey, site=SITE)


def test_fixes_are_on_the_right_floor_and_inside_its_outline(building):
    fresh = scans(400, 1)
    fixes, error_m = building.locate(fresh), errors_m(building, fresh)
    assert np.mean(fixes.floor == fresh.floor) > 0.98
    assert fixes.floor_probability.mean() > 0.9
    assert fixes.position[fixes.floor == 5, 0].max() <= 30
    assert error_m.mean() < 1.0
    assert 0.82 < np.mean(error_m <= fixes.radius90_m) < 0.98
    assert building.card.held_out.floor_hits > 0.98
    assert building.card.held_out.mean_m == pytest.approx(error_m.mean(), rel=0.3)


def test_a_posterior_that_is_too_sure_of_its_floor_is_tempered():
    ones, storey = np.ones((500, 1), np.float32), np.zeros((500, 1), int)
    held_out = Posterior(*[ones] * 5, storey, 0.999 * ones)
    odds = FloorOdds.calibrate(held_out, np.arange(500) % 10 == 0, Places(*[np.arange(500)] * 2))
    assert odds(held_out) == pytest.approx(0.9, abs=0.01)


def test_the_models_files_know_the_floor(building):
    labels, survey = building.arrays(LABELS), scans(400, 0)
    np.testing.assert_allclose(labels["position"], survey.position[labels["id"]])
    np.testing.assert_array_equal(labels["floor"], survey.floor[labels["id"]])
    assert np.flatnonzero(survey.floor == 5)[0] in labels["wrong_id"]
    above, station = np.array([[12.0, 7]]), STATIONS.index((12, 7, 5))
    near, far = (building.expected_signals(above, n)["path_gain_db"][0, station] for n in (5, 2))
    assert near > far + 4
    back = building.graph(ROUND_TRIP)(**building.expected_signals(above, 5))["position"]
    assert np.hypot(*(back - building.plane.unrolled(above, 5)).T) < 5


def test_a_phone_that_took_no_part_in_the_survey_does_nearly_as_well(building):
    other = scans(300, 2, offset_db=-5, slope=0.8, sensitivity_db=-72)
    assert errors_m(building, other).mean() < 1.6 * errors_m(building, scans(300, 2)).mean()
    assert not building.locate(other).off_survey.any()


def test_a_less_sensitive_phone_is_not_drawn_to_where_the_survey_heard_few_stations(rng):
    data = TrainingData.read(Dataset.of(SITE, scans(400, 0))).unrolled()
    gain = {"gain": learning.ESTIMATORS["gain"]}
    material = Material.read(data, Examples.labelled(data), gain, rng, silent)
    labels, heard = material.layout.labels(material.fingerprints), data.links.heard
    reception = Reception(labels, heard).estimator(heard.any(axis=1))
    pool = Pool(
        labels.grid, {"reception": reception}, {"reception": 0.5}, labels.gaps_m(heard.any(axis=1))
    )
    deaf = scans(200, 4, sensitivity_db=-62)
    found = Posterior.of(pool, narrowed({"heard": np.float32(deaf.heard_links())}))
    # The survey heard fewest stations along the walls, at y = 0 and 20.
    from_middle_m = np.abs(found.position[:, 1] + labels.grid.origin[1] - 10)
    assert deaf.heard_links().mean() < 0.5 * heard.mean()
    assert from_middle_m.mean() == pytest.approx(np.abs(deaf.position[:, 1] - 10).mean(), abs=1)


def test_noisier_scans_than_the_surveys_are_located_and_get_wider_radii(building, rng):
    fresh = scans(300, 5)
    gains = rng.normal(fresh.path_gain_db, 4) + rng.normal(0, 5, (300, 1))
    later = replace(
        fresh, path_gain_db=np.float32(np.where(rng.random(gains.shape) < 0.3, np.nan, gains))
    )
    fixes, error_m = building.locate(later), errors_m(building, later)
    assert not fixes.refusal.any() and fixes.off_survey.mean() < 0.02
    assert np.mean(error_m <= fixes.radius90_m) > 0.8


def test_the_floor_is_in_inference_replies(building, server, name):
    server.client.create_site(name, SITE)
    server.install(name, building)
    fresh = scans(12, 6)
    gains = triton.InferInput("path_gain_db", fresh.path_gain_db.shape, "FP32")
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        key = {"Authorization": f"Bearer {server.key}"}
        reply = client.infer(name, [gains.set_data_from_numpy(fresh.path_gain_db)], headers=key)
    assert reply.as_numpy("floor").tolist() == fresh.floor.tolist() and {2, 5} <= set(fresh.floor)
    sure = building.locate(fresh).floor_probability
    np.testing.assert_allclose(reply.as_numpy("floor_probability"), sure, rtol=1e-5)


def test_the_papers_methods_refuse_several_floors():
    with pytest.raises(InvalidInput, match="one floor only"):
        fit(scans(30, 0), site=SITE, method="resnet")


def test_unlabelled_rows_are_placed_on_their_floors(rng):
    rows = scans(300, 3)
    hidden = replace(rows, position=np.where(rows.id[:, None] < 60, rows.position, np.nan))
    data = TrainingData.read(Dataset.of(SITE, hidden)).unrolled()
    points = place_by_floor(data, rng, lambda *_: None, None).position
    assert np.mean(data.plane.floor(points) == rows.floor) > 0.97
    assert np.hypot(*(data.plane.folded(points) - rows.position).T).mean() < 2


def test_the_benchmark_scores_the_model_beside_nearest_neighbours(building, tmp_path, monkeypatch):
    monkeypatch.setattr(accuracy, "fit", lambda *_, **__: building)
    for name, rows in {"train": scans(400, 0), "test": scans(100, 1)}.items():
        table = np.c_[np.nan_to_num(rows.path_gain_db, nan=100), rows.position, rows.floor]
        header = ",".join([*(f'"{x}"' for x in SITE.station_names), "east", "north", "floor"])
        np.savetxt(tmp_path / f"{name}.csv", table, "%g", ",", header=header, comments="")
    files = [str(tmp_path / name) for name in ("train.csv", "test.csv")]
    options = ["--position-from", "east,north", "--not-heard", "100", "--gains-from", "*,*,*"]
    result = CliRunner().invoke(main, ["benchmark", "accuracy", *files, *options])
    assert result.exit_code == 0, result.output
    ours, theirs = (line.split() for line in result.output.splitlines()[1:3])
    assert float(ours[1]) == pytest.approx(errors_m(building, scans(100, 1)).mean(), abs=0.01)
    assert float(ours[1]) < float(theirs[1]) < 2
    assert float(theirs[4].rstrip("%")) > 90


@pytest.mark.long
def test_among_many_stations_a_fix_works_on_the_few_cirs_that_were_heard(fitted, monkeypatch, rng):
    for name in ("signature", "echoes", "profile"):
        monkeypatch.delitem(learning.ESTIMATORS, name)
    hall = Hall(110, 60, (11, 6), taps=24)
    rows = hall.measure(hall.random_positions(360, rng), rng)
    rows = replace(
        rows, cir=rows.cir * (rows.gains_db() > np.quantile(rows.gains_db(), 0.85))[..., None]
    )
    model = fitted(hall.site, rows[60:])
    assert model.trained.positioning.fixes.fingerprinter.links < 20
    assert model.trained.details["estimators"]["arrival"]["weight"] > 0
    assert model.errors(rows[:60]).mean() < 2.5  # the labels are 4.7 m apart


def test_a_sample_of_heard_links_pairs_each_with_its_own_station(monkeypatch, rng):
    hall, links = Hall(110, 60, (11, 6), taps=8), 12
    rows = hall.measure(hall.random_positions(80, rng), rng)
    weak = rows.gains_db() < np.sort(rows.gains_db())[:, [-links]]
    data = TrainingData.read(Dataset.of(hall.site, replace(rows, cir=rows.cir * ~weak[..., None])))
    monkeypatch.setattr(sample, "SAMPLE_TAPS", 80 * links * 8)
    given = data, np.arange(80), data.position, data.folds.fold
    narrow, whole = (
        sample.Sample.draw(*given, Fingerprinter(np.ones(66, bool), None, {}, kept), rng, silent)
        for kept in (links, None)
    )
    assert (narrow.station.shape, whole.station.shape) == ((80, links), (50, 66))
    gains_db = data.gains_db()
    expected = np.concatenate([gains_db - gains_db[at] for at in narrow.near.T])
    own = narrow.reading.links
    found = narrow.changes(own.gain_db[..., None], own.heard)
    np.testing.assert_allclose(np.sort(found[:, 0]), np.sort(expected[~np.isnan(expected)]))


def test_a_surveys_devices_show_how_much_their_slopes_differ(fitted, monkeypatch, rng):
    monkeypatch.setattr(learning, "FEW_PLACES", 0)
    hall = Hall(60, 30, (4, 3), taps=None)
    rows = hall.measure(hall.random_positions(800, rng), rng)
    slopes = rng.normal(1, 0.25, (800, 1)).astype(np.float32)
    rows = replace(rows, path_gain_db=(rows.path_gain_db + 75) * slopes - 75)
    model = fitted(hall.site, rows[200:])
    assert 0.15 < model.trained.details["estimators"]["gain"]["slope_deviation"] < 0.35
