import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.manifold import trustworthiness as reference_trustworthiness

from sigchart.errors import InvalidInput
from sigchart.evaluation.metrics import (
    ChartQuality,
    ErrorSummary,
    affine_errors,
    continuity,
    trustworthiness,
)


@pytest.mark.parametrize(("count", "neighbours", "dimensions"), [(20, 1, 2), (600, 30, 3)])
def test_neighbourhood_scores_match_scikit_learn(rng, count, neighbours, dimensions):
    position = rng.uniform(0, 10, (count, 2))
    chart = np.sin(position @ rng.normal(0, 0.3, (2, dimensions)))
    for ours, pair in ((trustworthiness, (position, chart)), (continuity, (chart, position))):
        expected = reference_trustworthiness(*pair, n_neighbors=neighbours)
        assert ours(position, chart, neighbours) == pytest.approx(expected)


def test_folding_the_floor_costs_trustworthiness_more_than_continuity(rng):
    position = rng.uniform(-1, 1, (400, 2))
    folded = np.abs(position)
    assert trustworthiness(position, folded, 20) < 0.75 < 0.9 < continuity(position, folded, 20)


@given(st.floats(0, 6), st.floats(0.01, 100), st.floats(-1e7, 1e7))
def test_a_turned_and_scaled_floor_is_a_perfect_chart(angle, scale, offset):
    rng = np.random.default_rng(0)
    position = rng.uniform(0, 50, (40, 2))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    quality = ChartQuality.of(scale * position @ turn, position + offset, rng, draws=3)
    assert (quality.continuity, quality.trustworthiness) == (1, 1)
    assert quality.ce90_m < 1e-3


def test_affine_errors_of_gaussian_noise_are_rayleigh(rng):
    chart = rng.uniform(0, 100, (4000, 2))
    position = chart @ [[2, 1], [0, 3]] + rng.normal(0, 1, chart.shape)
    mae, ce90 = affine_errors(chart, position, 100, 50, rng)
    # Three coefficients fitted on 100 labels add 3% to the variance.
    deviation = np.sqrt(1.03)
    assert mae.mean() == pytest.approx(deviation * np.sqrt(np.pi / 2), rel=0.02)
    assert ce90.mean() == pytest.approx(deviation * np.sqrt(2 * np.log(10)), rel=0.02)


def test_the_rows_of_an_affine_fit_are_not_scored(rng):
    # Three rows are fitted exactly, and the fourth corner of the square is then off by one.
    chart, position = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]]), np.zeros((4, 2))
    position[3, 0] = 1
    np.testing.assert_allclose(affine_errors(chart, position, 3, 10, rng), 1)


def test_error_summary():
    summary = ErrorSummary.of(np.arange(11.0), np.full(11, 2.0))
    assert summary == ErrorSummary(mean_m=5, median_m=5, p90_m=9, covered=3 / 11)


def test_too_few_rows_are_refused(rng):
    with pytest.raises(InvalidInput, match="takes 12 labelled"):
        ChartQuality.of(rng.random((5, 2)), rng.random((5, 2)), rng)
