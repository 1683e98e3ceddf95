"""One dataset, saved in every supported form, is read back the same."""

from dataclasses import replace

import numpy as np
import pytest

from file_forms import FORMS, STEP
from sigchart import measurements
from sigchart.formats import ReadOptions, read_dataset


@pytest.fixture(scope="module")
def data(hall):
    rng = np.random.default_rng(5)
    measured = hall.measure(hall.random_positions(8, rng), rng)
    parts = np.clip(np.round(measured.cir.view("f4") / STEP), -(2**15), 2**15 - 1)
    cir = (parts * STEP).astype("f4").view("c8")
    cir[2, 1] = cir[0, 0] = 0
    position = np.where(np.arange(8)[:, None] == 3, np.nan, measured.position)
    return replace(
        measured,
        cir=cir,
        path_gain_db=None,
        position=position,
        timestamp=1.7e9 + np.arange(8) / 4,
        stations=hall.site.station_names,
    )


@pytest.fixture(scope="module", params=FORMS)
def read_back(request, data, hall, tmp_path_factory):
    path = tmp_path_factory.mktemp("form") / "upload"
    options = ReadOptions(**FORMS[request.param](path, data) or {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measurements, "MAX_CHUNK_ROWS", 3)
        dataset = read_dataset(path, options, hall.site)
    assert [len(chunk) for chunk in dataset.chunks()] == [3, 3, 2]
    return request.param, dataset.load().aligned(data.stations)


def test_same_measurements(read_back, data):
    form, got = read_back
    assert np.abs(data.cir).max() > 100 * STEP
    np.testing.assert_allclose(got.cir, data.cir, rtol=0, atol=STEP / 1000)
    np.testing.assert_array_equal(got.id, np.arange(8))
    if form not in ("npy", "raw_iq"):
        np.testing.assert_array_equal(got.position, data.position)
        np.testing.assert_array_equal(got.timestamp, data.timestamp)


def test_same_fixes(read_back, data, model):
    expected = model.locate(data).position
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(model.locate(read_back[1]).position, expected, atol=1e-3)
