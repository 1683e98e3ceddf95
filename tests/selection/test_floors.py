"""How picks are shared out among floors."""

import numpy as np
import pytest

from sigchart import Site
from sigchart.errors import InvalidInput
from sigchart.features.floor_points import FloorPoints
from sigchart.selection import site_grid, site_traffic, suggest_on_floors

HALL = [(0, 0), (40, 0), (40, 20), (0, 20)]
MEZZANINE = [(0, 0), (10, 0), (10, 20), (0, 20)]
SITE = Site(
    stations=[{"name": "a"}],
    floors=[{"number": -1, "outline": HALL}, {"number": 3, "outline": MEZZANINE}, {"number": 4}],
)


@pytest.fixture
def labelled(rng):
    return FloorPoints(rng.random((60, 2)) * (40, 20), np.full(60, -1))


def test_a_count_is_checked_for_all_floors_together(rng):
    with pytest.raises(InvalidInput, match="count must be"):
        suggest_on_floors(FloorPoints(rng.random((40, 2)), np.arange(40) % 2), -1, rng=rng)


@pytest.mark.parametrize(
    ("strategy", "share"), [("variance", 0.5), ("coverage", 0.5), ("random", 0.2)]
)
def test_a_floor_without_labels_catches_up_unless_picks_are_random(strategy, share, labelled, rng):
    grid = site_grid(SITE, labelled, [-1, 3], spacing_m=1)
    picks = suggest_on_floors(grid, 40, labelled=labelled, strategy=strategy, rng=rng)
    assert len(set(picks.index)) == 40
    np.testing.assert_array_equal(grid.floor[picks.index], picks.floor)
    np.testing.assert_array_equal(grid.position[picks.index], picks.position)
    assert np.mean(picks.floor == 3) == pytest.approx(share, abs=0.12)


def test_what_is_known_of_one_floor_does_not_hold_for_the_one_above(labelled, rng):
    both = FloorPoints(np.full((2, 2), 5.0), np.array([-1, 3]))
    assert suggest_on_floors(both, 2, unreachable=both.take([0]), rng=rng).floor.tolist() == [3]
    assert not len(suggest_on_floors(both, 2, pending=both, rng=rng))
    grid = site_grid(SITE, labelled)
    assert np.ptp(grid.of_floor(4)[:, 0]) > 35 > 10 > np.ptp(grid.of_floor(3)[:, 0])
    weights = site_traffic(grid, labelled)
    assert weights[grid.floor == -1].mean() > 10 * weights[grid.floor == 3].mean()
