"""The detector on the simulator, at the level of arrays."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from sigchart import fit
from sigchart.monitoring.drift import Offsets
from sigchart.monitoring.faults import ROWS, History
from sigchart.monitoring.residuals import Expectations
from sigchart.simulation import Hall
from station_faults import FAULTS, Watch, broken

NONE = frozenset()


def driven(hall, start, count, rng, vehicles=10):
    number = np.arange(start, start + count)
    return hall.measure(hall.vehicle_positions(number % vehicles, number // vehicles / 10), rng)


@pytest.fixture(scope="module")
def settled(hall, model):
    watch = Watch(model)
    watch.see(driven(hall, 0, 400, np.random.default_rng(2)))
    return watch


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_within_200_snapshots_and_clears(hall, settled, rng, fault):
    watch, station = copy.copy(settled), list(FAULTS).index(fault)
    wanted = {(FAULTS[fault], station)}
    during = watch.see(broken(driven(hall, 400, 200, rng), station, fault))
    after = watch.see(driven(hall, 600, 300, rng))
    assert (during[-1], after[-1]) == (wanted, NONE)
    assert NONE.union(*during, *after) == wanted
    raised = [bool(active) for active in during + after]
    assert np.abs(np.diff([False, *raised])).sum() == 2, "the alarm flapped"


@pytest.mark.long
def test_20000_healthy_snapshots_of_varying_power_raise_nothing(hall, model, rng):
    watch = Watch(model)
    for start in range(0, 20_000, 2000):
        batch = driven(hall, start, 2000, rng)
        batch.cir[:] *= 10 ** (rng.uniform(-3, 3, (2000, 1, 1)) / 20)
        assert not any(watch.see(batch))


@pytest.mark.parametrize(("vehicles", "raised"), [(1, False), (10, True)])
def test_late_first_paths_along_one_short_drive_are_no_drift(hall, model, rng, vehicles, raised):
    expected, batch = Expectations(hall.site, model), driven(hall, 0, 600, rng, vehicles)
    history = History.begin(expected.residuals(batch, batch.position))
    history.rows.delay_error_ns[-115:, 0] += 40
    history.rows.delay_error_ns[:-115, 0] *= 0.1
    assert history.verdicts(expected)["station_timing_drift"].faulty[0] == raised


def test_a_parked_device_raises_nothing_until_a_station_stops(hall, settled, rng):
    watch = copy.copy(settled)
    for spot in hall.random_positions(4, rng):
        parked = hall.measure(np.tile(spot, (400, 1)), rng)
        assert not any(watch.see(parked[:300]))
    stopped = broken(broken(parked[300:], 0, "silent"), 1, "frozen")
    assert watch.see(stopped)[-1] == {("station_silent", 0), ("station_frozen", 1)}


def test_a_parked_device_whose_fixes_scatter_raises_no_drift(hall, model, rng):
    expected = Expectations(hall.site, model)
    for spot in hall.random_positions(6, rng):
        parked = hall.measure(spot + rng.normal(0, 0.05, (ROWS, 2)), rng)
        # With fixes as poor as those from gains alone, and the map 4 dB off at this spot.
        rows = expected.residuals(parked, np.tile(spot, (ROWS, 1)))
        rows.place[:], rows.gain_error_db[:, 0] = (
            rng.integers(30, size=ROWS),
            rows.gain_error_db[:, 0] + 4,
        )
        assert not History.begin(rows).verdicts(expected)["station_gain_drift"].faulty.any()


def test_one_sample_sent_again_and_again_is_no_frozen_station(hall, settled, rng):
    assert not any(copy.copy(settled).see(driven(hall, 400, 1, rng)[np.zeros(300, int)]))


@pytest.mark.long
def test_whole_db_gains_with_stations_out_of_range(rng):
    hall = Hall(60, 30, (4, 2), taps=None)

    def received(position):
        batch = hall.measure(position, rng)
        gains = batch.path_gain_db.round()
        return replace(batch, path_gain_db=np.where(gains < -73, np.nan, gains))

    survey = received(hall.random_positions(500, rng))
    assert 0.3 < np.isnan(survey.path_gain_db[:, 0]).mean() < 0.8
    watch = Watch(fit(survey, site=hall.site))
    assert not any(watch.see(received(hall.vehicle_positions(0, np.arange(3000) / 10))))
    assert not any(watch.see(received(np.tile([55.0, 25.0], (500, 1)))))
    anywhere = received(hall.random_positions(400, rng))
    heard_first = anywhere[
        np.roll(np.arange(200), -np.nanargmax(anywhere.gains_db()[:200, 3] < -62))
    ]
    for fault, station in (("silent", 2), ("frozen", 3)):
        faulty = copy.copy(watch)
        assert (FAULTS[fault], station) in faulty.see(broken(heard_first, station, fault))[-1]
        assert (FAULTS[fault], station) not in faulty.see(anywhere[200:])[-1]


def test_offsets_leave_out_each_devices_own_clock(rng):
    errors = rng.normal([0, 0, 30, 0, 0], 5, (200, 5)) + rng.uniform(0, 1000, (200, 1))
    errors[rng.random(errors.shape) < 0.1] = np.nan
    np.testing.assert_allclose(Offsets.of(errors, np.arange(200)).size, [0, 0, 30, 0, 0], atol=1.5)
    assert np.isnan(Offsets.of(errors, np.arange(200) % 3).size).all()


def test_a_history_is_bounded_and_survives_storage(settled):
    content = settled.history.to_bytes()
    assert History.from_bytes(content).to_bytes() == content
    assert ROWS / 2 < len(settled.history.rows) <= ROWS
