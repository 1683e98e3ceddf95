"""Candidate grids, traffic weights and routes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigchart.errors import Conflict, InvalidInput, TooLarge
from sigchart.selection import candidate_grid, short_route, traffic_weights
from sigchart.site import Site, Station

UNPLACED = Site(stations=(Station(name="a"),))
L_SHAPE = Site(
    stations=UNPLACED.stations,
    outline=((0, 0), (10, 0), (10, 4), (4, 4), (4, 10), (0, 10)),
    obstacles=(((1, 1), (3, 1), (3, 3), (1, 3)),),
)


def test_grid_fills_the_outline_around_obstacles():
    x, y = candidate_grid(L_SHAPE, spacing_m=1).T
    assert len(x) == 64 - 4
    assert not ((x > 4) & (y > 4)).any()
    assert not ((abs(x - 2) < 1) & (abs(y - 2) < 1)).any()
    assert len(candidate_grid(L_SHAPE)) == pytest.approx(5000, rel=0.05)


def test_grid_without_an_outline_spans_labels_and_stations():
    site = Site(stations=(Station(name="a", position_m=(0, 20, 3)), Station(name="b")))
    grid = candidate_grid(site, labelled=[(0, 0), (20, 0)])
    assert grid.max(0) == pytest.approx([20, 20], abs=1)
    assert grid.sum(1).max() < 21


def test_grid_refusals_name_their_cause():
    with pytest.raises(Conflict, match="give it an outline"):
        candidate_grid(UNPLACED)
    with pytest.raises(Conflict, match="not in a line"):
        candidate_grid(UNPLACED, labelled=[(0, 0), (1, 1), (2, 2)])
    with pytest.raises(TooLarge, match="candidates"):
        candidate_grid(L_SHAPE, spacing_m=1e-300)
    with pytest.raises(InvalidInput, match="finer"):
        candidate_grid(L_SHAPE, spacing_m=100)


def test_traffic_favours_the_aisle_over_a_parked_device():
    grid = np.indices((50, 50)).reshape(2, -1).T.astype(float)
    aisle = np.column_stack([np.linspace(0, 49, 2000), np.full(2000, 10)])
    visited = np.r_[aisle, np.full((4000, 2), 40), [[np.nan, np.nan]]]
    weights = traffic_weights(grid, visited).reshape(50, 50)
    assert weights.mean() == pytest.approx(1)
    assert weights[:, 8:13].sum() > weights[38:43, 38:43].sum() > 25 * weights[5, 30] > 0
    assert (traffic_weights(grid, np.empty((0, 2))) == 1).all()


@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=20))
def test_a_route_visits_every_place_once(places):
    assert sorted(short_route(places)) == list(range(len(places)))


def test_a_route_is_nearly_as_short_as_possible():
    places = np.random.default_rng(0).random((200, 2))
    length = np.linalg.norm(np.diff(places[short_route(places)], axis=0), axis=1).sum()
    # The shortest tour of 200 uniform points averages 10.7; nearest-first walks about 13.
    assert length < 11.5


def test_a_route_leaves_from_its_start():
    assert short_route([(2, 0), (0, 0), (1, 0)], start=(9, 0)).tolist() == [0, 2, 1]
