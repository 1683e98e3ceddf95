"""Changes in live traffic, against the shared model of a hall with CIRs."""

from dataclasses import replace

import numpy as np
import pytest

from sigchart.changes import Change
from sigchart.features.delay import DelayReader
from sigchart.inference.smoothing import Anchors, Tracks
from sigchart.monitoring.changes import find_changes, regions_in
from sigchart.monitoring.excess import Excess
from sigchart.monitoring.misfits import ROWS_PER_PLACE, Misfits
from sigchart.monitoring.present import as_before, as_now
from sigchart.simulation.changes import moved, rearranged, stepped

ROWS, CHANGED_S = 600, 1000.0


def traffic(hall, start_s):
    """Of four vehicles at 2 Hz."""
    vehicle, time_s = np.arange(ROWS) % 4, start_s + np.arange(ROWS) // 4 / 2
    position, rng = hall.vehicle_positions(vehicle, time_s), np.random.default_rng(int(start_s))
    return hall.measure(position, rng, labelled=False, timestamp=time_s, device=vehicle)


@pytest.fixture(scope="module")
def usual(model, hall):
    return Misfits.usual(model) or Misfits.of(model, traffic(hall, 0))


@pytest.fixture(scope="module")
def earlier(model, hall):
    return Misfits.of(model, traffic(hall, CHANGED_S - ROWS / 8))


@pytest.mark.parametrize(
    ("change", "kind", "size"),
    [
        (lambda hall: moved(hall, "bs02", (4, 0)), "station", None),
        (lambda hall: stepped(hall, "bs02", gain_db=-4), "gain_step", -4),
        (lambda hall: stepped(hall, "bs02", delay_ns=25), "delay_step", 25),
        (lambda hall: rearranged(hall, ((0, 0), (20, 0), (20, 24), (0, 24))), "region", None),
    ],
)
def test_a_change_is_named_sized_and_dated(model, hall, usual, earlier, change, kind, size):
    recent = earlier + Misfits.of(model, traffic(change(hall), CHANGED_S))
    (found,) = find_changes(model, usual, Misfits.from_arrays(recent.arrays()))
    assert (found.kind, found.station) == (kind, None if kind == "region" else "bs02")
    assert found.since == pytest.approx(CHANGED_S, abs=10)
    assert size is None or found.size == pytest.approx(size, rel=0.2)
    assert found.covers(np.array([[10, 12], [34, 12]])).tolist() == [True, kind != "region"]


def test_moving_and_parked_devices_show_no_change(model, hall, usual, earlier, rng):
    position, count = np.tile(hall.random_positions(10, rng), (ROWS // 10, 1)), np.arange(ROWS)
    parked = hall.measure(position, rng, timestamp=CHANGED_S + count // 10, device=count % 10)
    recent = earlier + Misfits.of(model, parked)
    assert not find_changes(model, usual, recent)
    assert not find_changes(model, usual, recent[:0])
    assert len(recent[ROWS:].thinned(usual.place_m)) < 18 * ROWS_PER_PLACE


@pytest.mark.parametrize(("spread_db", "found"), [(5, True), (0, False)])
def test_misfits_that_pile_up_are_a_region_unless_a_parked_device_sent_them(spread_db, found, rng):
    """Four places at a corner each get 24 rows, whose gains move on every six rows or never."""

    def rows(position, gain_db, misfit):
        count, noise = len(position), rng.normal(0, misfit, (*gain_db.shape, 1))
        when_and_where = np.arange(count) / 2, position, np.zeros(count, int), position * 0
        return Misfits(*when_and_where, np.ones(count, bool), gain_db, noise, noise * 0 + 2)

    floor = rng.uniform(0, 30, (2000, 2))
    usual = rows(floor, rng.normal(0, 5, (2000, 7)), 1)
    corners = (np.indices((2, 2)).reshape(2, -1).T + 0.5) * usual.place_m
    gain_db = rng.normal(0, 5, (4, 1, 7)) + rng.normal(0, spread_db, (4, 4, 7))
    pile = rows(corners.repeat(24, axis=0), gain_db.reshape(16, 7).repeat(6, axis=0), 1.9)
    recent = usual[floor.max(axis=1) > 2 * usual.place_m] + pile
    recent = replace(recent, timestamp=np.arange(len(recent)) / 2)
    assert bool(regions_in(Excess.of(usual, recent, ["gain"]))) == found


def test_steps_are_undone_in_the_cirs_and_outdated_links_are_absent(hall, rng):
    position = hall.random_positions(40, rng)
    before = hall.measure(position, rng, timestamp=0.0)
    after = stepped(hall, "bs02", 4, 20).measure(position, rng, timestamp=2.0)
    changes = [
        Change(kind="gain_step", station="bs02", since=1, size=4),
        Change(kind="delay_step", station="bs02", since=1, size=20),
        Change(kind="station", station="bs06", since=1),
    ]

    def read(batch):
        parts = np.ascontiguousarray(batch.cir)[..., None].view(np.float32)
        arrival_ns = DelayReader.of(hall.site, batch.cir)(parts).arrival[..., 0]
        return np.array([arrival_ns, batch.gains_db()])[..., :5]

    for made, true in (
        (as_now(before, hall.site, changes), after),
        (as_before(after, hall.site, changes), before),
    ):
        assert np.median(abs(read(made) - read(true)), axis=1).max() < 0.5
        assert made.heard_links().all(axis=0).tolist() == [True] * 5 + [False]
    untouched = as_now(replace(before, timestamp=after.timestamp), hall.site, changes)
    np.testing.assert_array_equal(untouched.cir, before.cir)


def test_smoothing_ignores_wild_fixes_and_devices_that_share_a_name(hall, rng):
    vehicle, time_s = np.arange(ROWS) % 2, np.arange(ROWS) / 8
    truth = hall.vehicle_positions(vehicle, time_s) + 5e6
    noise = rng.normal(0, np.where(rng.random((ROWS, 1)) < 0.1, 10, 0.5), (ROWS, 2))
    fixes, floor = Anchors(truth + noise, np.full(ROWS, 0.25)), np.zeros(ROWS, int)
    tracks = Tracks.of(fixes, time_s, vehicle, floor)
    assert tracks.pinned.all()
    assert np.hypot(*(tracks.smoothed([fixes]).position - truth).T).mean() < 0.25
    mixed = Tracks.of(fixes, time_s, floor, floor)
    assert not mixed.pinned.any()
    np.testing.assert_allclose(mixed.smoothed([fixes]).position, fixes.position, rtol=0, atol=1e-3)
