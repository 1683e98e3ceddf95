"""A new model replaces the active one only if it is no worse, overall and in every region."""

import io
from dataclasses import replace

import numpy as np
import pytest

from sigchart import Dataset, Model
from sigchart.inference.model import LABELS
from sigchart.inference.promotion import judge


@pytest.fixture
def missing_by(model, surveyed):
    """`missing_by(error_m, rows)` is `model`, as if it had missed those labels by so much."""

    def build(error_m, rows=slice(None)):
        held_out = surveyed.position + np.multiply.outer(np.ones(600) * error_m, [1, 0])
        np.savez(stored := io.BytesIO(), id=surveyed.id[rows], held_out_position=held_out[rows])
        return Model(model.files | {LABELS: stored.getvalue()})

    return build


@pytest.fixture
def labelled(hall, surveyed):
    return Dataset.of(hall.site, surveyed)


def test_overall(missing_by, labelled):
    assert judge(missing_by(1), missing_by(0.9), labelled).promoted
    assert judge(missing_by(1), missing_by(1), labelled).promoted
    verdict = judge(missing_by(1), missing_by(1.1), labelled)
    assert not verdict.promoted
    assert verdict.overall.new_mean_m == pytest.approx(1.1)


def test_a_gain_elsewhere_does_not_excuse_one_spoiled_room(missing_by, labelled, surveyed):
    room = (surveyed.position < (12, 7)).all(1)
    verdict = judge(missing_by(1), missing_by(np.where(room, 2.5, 0.5)), labelled)
    assert not verdict.overall.worse
    assert [region.worse for region in verdict.regions] == [True] + [False] * 8
    assert not verdict.promoted


def test_labels_newer_than_the_active_model_are_located_by_it(
    missing_by, labelled, model, surveyed
):
    verdict = judge(missing_by(1, slice(0)), missing_by(1), labelled)
    own = np.linalg.norm(model.locate(surveyed).position - surveyed.position, axis=1)
    assert verdict.overall.active_mean_m == pytest.approx(own.mean(), rel=1e-4)


def test_chosen_labels_do_not_count_while_random_ones_suffice(missing_by, hall, surveyed):
    chosen = np.arange(600) >= 100
    labelled = Dataset.of(hall.site, replace(surveyed, label_chosen=chosen))
    verdict = judge(missing_by(1), missing_by(np.where(chosen, 0.1, 1.2)), labelled)
    assert (verdict.promoted, verdict.overall.labels) == (False, 100)


def test_labels_that_the_active_model_trained_on_prove_nothing(missing_by, labelled):
    verdict = judge(missing_by(np.nan), missing_by(0.1), labelled)
    assert not verdict.promoted
    assert "too few to compare" in verdict.reason
