import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sigchart.features.kernel import Kernel, fit_kernel


def drawn(kernel, size_m, rng):
    position = rng.uniform(0, size_m, (300, 2))
    covariance = kernel(cdist(position, position)) + kernel.noise_variance_db2 * np.eye(300)
    return position, np.linalg.cholesky(covariance) @ rng.standard_normal((300, 12)) - 70


@pytest.mark.parametrize(("size_m", "missing"), [(8, 0), (3000, 0.3)])
def test_recovers_the_kernel_at_any_scale(size_m, missing):
    rng, true = np.random.default_rng(0), Kernel(16, size_m / 8, 40, size_m / 3, 4)
    position, gains = drawn(true, size_m, rng)
    gains[rng.random(gains.shape) < missing] = np.nan
    fitted = Kernel.from_arrays(fit_kernel(position + 5e6, gains))

    def variogram(kernel):
        lags = size_m * np.array([0.02, 0.1, 0.3])
        return kernel.noise_variance_db2 + kernel.variance_db2 - kernel(lags)

    np.testing.assert_allclose(variogram(fitted), variogram(true), rtol=0.2)


def test_repeats_do_not_hide_the_noise():
    position, gains = drawn(Kernel(16, 5, 40, 15, 4), 40, np.random.default_rng(0))
    fitted = fit_kernel(np.repeat(position, 10, 0), np.repeat(gains, 10, 0))
    assert fitted["noise_variance_db2"] == pytest.approx(4, rel=0.3)


@pytest.mark.parametrize("gain", [np.nan, -60.0])
@pytest.mark.parametrize("position", [np.zeros((0, 2)), np.ones((4, 2)), np.eye(3, 2)])
def test_degenerate_labels_give_a_usable_kernel(position, gain):
    settings = np.array(list(fit_kernel(position, np.full((len(position), 2), gain)).values()))
    assert (np.isfinite(settings) & (settings > 0)).all()
