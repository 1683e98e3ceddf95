"""The simulator is tested by its distributions, against the numbers in TR 38.901."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import j0

from sigchart.errors import InvalidInput
from sigchart.simulation import Hall
from sigchart.simulation.fields import Fields
from sigchart.simulation.receiver import TAP_SPACING_NS, Receiver

HALL = Hall()
POSITION = HALL.random_positions(1500, np.random.default_rng(0))
STATIONS = HALL.site.station_positions_m()[:, :2]
DISTANCE_2D_M = np.linalg.norm(POSITION[:, None] - STATIONS, axis=2)
DISTANCE_3D_M = np.hypot(DISTANCE_2D_M, 6.5)


@pytest.fixture(scope="module")
def links():
    amplitude, delay_ns = HALL.channel.paths(POSITION)
    return np.abs(amplitude) ** 2, delay_ns, HALL.channel.line_of_sight(POSITION)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.mark.parametrize("lag_m", [0.03, 0.3, 3, 10, 30])
def test_fields_have_their_correlation(lag_m):
    normal = np.random.default_rng(0).standard_normal((256, 200))
    for fields, expected in [
        (Fields.exponential(10, normal), np.exp(-lag_m / 10)),
        (Fields.fading(10, normal), j0(2 * np.pi * lag_m / 10)),
    ]:
        here, there = fields(POSITION[:200]), fields(POSITION[:200] + lag_m * np.array([0.6, 0.8]))
        assert here.std() == pytest.approx(1, abs=0.03)
        assert 1 - correlation(here, there) == pytest.approx(1 - expected, rel=0.15)


def test_default_layout_is_the_standard_hall():
    assert set(map(tuple, STATIONS)) == {(x, y) for x in range(10, 120, 20) for y in (10, 30, 50)}


def test_gain_is_path_loss_plus_4_db_of_shadowing(links):
    loss_db = 33.63 + 21.9 * np.log10(DISTANCE_3D_M) + 20 * np.log10(3.5)
    shadowing = (HALL.path_gain_db(POSITION) + loss_db)[~links[2]]
    assert shadowing.mean() == pytest.approx(0, abs=0.7)
    assert shadowing.std() == pytest.approx(4, abs=0.3)


def test_line_of_sight_fades_with_distance():
    for distance_m in (1, 3, 8):
        ring = distance_m * np.exp(2j * np.pi * np.arange(40) / 40)[:, None].view(float)
        seen = [HALL.channel.line_of_sight(at + ring)[:, n] for n, at in enumerate(STATIONS)]
        assert np.mean(seen) == pytest.approx(np.exp(-distance_m / 3.153), abs=0.12)


def test_paths_carry_the_path_gain_on_average(links):
    ratio = links[0].sum(-1) / 10 ** (HALL.path_gain_db(POSITION) / 10)
    assert ratio.mean() == pytest.approx(1, abs=0.03)


def test_delay_spread_follows_the_hall_size(links):
    power, delay_ns, los = links
    share = power / power.sum(-1, keepdims=True)
    variance = (share * delay_ns**2).sum(-1) - (share * delay_ns).sum(-1) ** 2
    log_spread_s = np.log10(variance[~los]) / 2 - 9
    assert log_spread_s.mean() == pytest.approx(np.log10(30 * 4 + 32) - 9.44, abs=0.07)


def test_first_path_is_late_only_without_sight(links):
    power, delay_ns, los = links
    excess_ns = np.where(power > 0, delay_ns, np.inf).min(-1) - DISTANCE_3D_M / 0.299792458
    assert np.abs(excess_ns[los]).max() < 1e-3
    log_excess_s = np.log10(excess_ns[~los]) - 9
    assert log_excess_s.mean() == pytest.approx(-7.5, abs=0.07)
    assert log_excess_s.std() == pytest.approx(0.4, abs=0.04)


def test_receiver_samples_a_band_limited_pulse():
    delay_taps, amplitude = np.array([10.25, 35.5, 900]), np.array([1, 2j, 5], np.complex64)
    delay_ns = delay_taps * TAP_SPACING_NS
    cir = Receiver(32)(amplitude[None, None], delay_ns[None, None], np.random.default_rng(0))
    fill = 98.28 / 122.88
    pulses = np.sqrt(fill) * np.sinc(fill * (np.arange(32) - delay_taps[:2, None]))
    np.testing.assert_allclose(cir[0, 0], amplitude[:2] @ pulses, atol=1e-5)


def test_a_position_does_not_depend_on_its_batch_but_on_the_seed():
    position, rng = POSITION[:400] / 3, np.random.default_rng(0)
    whole = Hall.small().measure(position, rng).cir[-50:]
    alone = Hall.small().measure(position[-50:], rng).cir
    other = Hall.small(seed=1).measure(position[-50:], rng).cir
    assert np.linalg.norm(whole - alone) < 0.05 * np.linalg.norm(whole)
    assert np.linalg.norm(whole - other) > np.linalg.norm(whole)


def test_rearranging_changes_that_share_of_the_shadowing():
    gains = [Hall(rearranged=share).path_gain_db(POSITION) for share in (0, 0.1, 1)]
    for changed, share in zip(gains[1:], (0.1, 1), strict=True):
        expected = 2 * 16 * (1 - np.sqrt(1 - share))
        assert np.square(changed - gains[0]).mean() == pytest.approx(expected, rel=0.2)


def test_tdoa_hides_the_time_of_flight():
    hall = replace(Hall.small(), timing="tdoa")
    power = np.abs(hall.measure(np.tile([5, 5], (50, 1)), np.random.default_rng(0)).cir) ** 2
    assert np.ptp(power[:, 0].argmax(-1)) >= 3


def test_vehicles_drive_smoothly_all_over_the_hall():
    hall = Hall.small()
    path = hall.vehicle_positions([[0], [1]], 1.8e9 + np.arange(0, 4000, 0.25))
    velocity = np.diff(path, axis=1) * 4
    assert ((path > 0) & (path < (40, 24))).all()
    assert 0.7 < np.linalg.norm(velocity, axis=2).mean() < 1.4
    assert np.abs(np.diff(velocity, axis=1) * 4).max() < 2
    assert np.histogram2d(*path[0].T, bins=(5, 3))[0].min() > 0
    assert np.linalg.norm(path[0] - path[1], axis=1).mean() > 5
    np.testing.assert_allclose(hall.vehicle_positions(1, 1.8e9 + 1), path[1, 4])


def test_measurements_carry_columns_and_hide_unlabelled_positions():
    hall, rng = Hall.small(taps=None), np.random.default_rng(0)
    rows = hall.measure([[1, 2], [3, 4]], rng, labelled=np.array([True, False]), device="cart")
    assert rows.cir is None
    assert rows.labelled.tolist() == [True, False]
    assert rows.device.tolist() == ["cart", "cart"]
    with pytest.raises(InvalidInput, match="finite"):
        hall.measure([[np.nan, 0]], rng)


def test_a_dataset_reads_the_same_every_time():
    hall, rng = Hall.small(taps=None), np.random.default_rng(0)
    dataset = hall.dataset(hall.random_positions(20_010, rng), rng)
    np.testing.assert_array_equal(dataset.load().path_gain_db, dataset.load().path_gain_db)
    np.testing.assert_array_equal(dataset.load().id, np.arange(20_010))
