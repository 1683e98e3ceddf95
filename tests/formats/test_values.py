import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sigchart.errors import InvalidInput
from sigchart.formats import to_cir

GRID = np.array([0.0, 2, 4, 8])


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        ("magnitude", np.array([200, 0], "i2")),
        ("power", [40_000, 0]),
        ("db", [20 * np.log10(200), -np.inf]),
        ("complex", [[120, -160], [0, 0]]),
    ],
)
def test_each_kind_of_value_gives_the_same_magnitudes(values, numbers):
    assert_allclose(np.abs(to_cir(numbers, values, "taps")), [200, 0], rtol=1e-6)


def test_a_frequency_response_peaks_at_its_delay():
    subcarrier = np.arange(-8, 8)
    cir = to_cir(np.exp(-2j * np.pi * subcarrier * 3 / 16), "complex", "frequency")
    assert_allclose(cir, np.eye(16)[3], atol=1e-6)


@given(st.lists(st.tuples(st.floats(0, 8), st.floats(0.01, 100)), min_size=1, max_size=5))
def test_sparse_paths_keep_their_energy_and_mean_delay(paths):
    delay, power = np.transpose(paths)
    profile = np.abs(to_cir([*paths, (np.nan, np.nan)], "power", "sparse", GRID)) ** 2
    assert_allclose(profile.sum(), power.sum(), rtol=1e-5)
    assert_allclose(np.average(GRID, weights=profile), np.average(delay, weights=power), atol=0.003)


@pytest.mark.parametrize(
    ("numbers", "values", "domain", "cause"),
    [
        ([1.0, -1], "power", "taps", "negative"),
        ([1.0, 2, 3], "complex", "taps", "last axis of 2"),
        ([1.0, 2], "power", "frequency", "phase"),
        ([1j, np.nan], "complex", "frequency", "subcarriers are missing"),
        ([[20.0, 1]], "power", "sparse", "outside the taps"),
        ([[2.0, np.nan]], "power", "sparse", "no finite strength"),
    ],
)
def test_values_that_contradict_their_declaration(numbers, values, domain, cause):
    with pytest.raises(InvalidInput, match=cause):
        to_cir(numbers, values, domain, GRID)
