"""Deciding whether a retrained model may replace the active one.

Both are scored on the same labels, each by a fix made without having seen the label: the
held-out fix stored with the model, or, for a label newer than the active model, its own answer.
"""

from itertools import pairwise

import numpy as np

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.inference.model import LABELS, Model
from sigchart.measurements import Dataset
from sigchart.schemas.models import Comparison, Promotion

_FEWEST_LABELS = 5
_FEWEST_RANDOM_LABELS = 50
_FEWEST_IN_REGION = 10
_REGIONS_PER_AXIS = 3
# Two trainings on the same data differ by about this much, so less is not "worse".
_OVERALL_NOISE = 0.02
# One of nine regions often looks worse by chance: it must be so by this share of the active
# model's error, and by this many standard errors.
_REGION_MARGIN = 0.15
_REGION_STANDARD_ERRORS = 3.0


def judge(active: Model, new: Model, labelled: Dataset) -> Promotion:
    """Compare on the site's standing labels, overall and by region."""
    if not active.locates:
        return Promotion(promoted=True, reason="the active model only charts")
    if not new.locates:
        return Promotion(promoted=False, reason="the new model only charts")
    truth, before, after = _paired_errors(active, new, labelled)
    if len(truth) < _FEWEST_LABELS:
        reason = f"only {len(truth)} labels were held out from both models, too few to compare"
        return Promotion(promoted=False, reason=reason)
    overall = _compared("the whole site", before, after, _OVERALL_NOISE, 0)
    regions = [
        _compared(name, before[inside], after[inside], _REGION_MARGIN, _REGION_STANDARD_ERRORS)
        for name, inside in _regions(truth).items()
        if inside.sum() >= _FEWEST_IN_REGION
    ]
    worse = [each for each in (overall, *regions) if each.worse]
    shown = worse[0] if worse else overall
    reason = (
        f"{'worse' if worse else 'no worse'} in {shown.region}: "
        f"mean error {shown.new_mean_m:.2f} m "
        f"against {shown.active_mean_m:.2f} m, on {shown.labels} held-out labels"
    )
    return Promotion(promoted=not worse, reason=reason, overall=overall, regions=regions)


def _paired_errors(active: Model, new: Model, labelled: Dataset) -> tuple[Array, Array, Array]:
    """The shared labels' positions, and each model's error on them."""
    known = [model.arrays(LABELS) for model in (active, new)]
    parts = [np.empty((0, 7))]
    for chunk in labelled.chunks():
        (seen, before), (_, after) = (_held_out(labels, chunk.id) for labels in known)
        shared = ~np.isnan(after[:, 0]) & ~(seen & np.isnan(before[:, 0]))
        if (unseen := shared & ~seen).any():
            try:
                before[unseen] = active.locate(chunk[unseen]).position
            except InvalidInput:
                # The site now sends what the active model cannot take: no fix for any of them.
                before[unseen] = np.nan
        parts.append(np.c_[chunk.position, before, after, chunk.label_chosen][shared])
    table = np.concatenate(parts)
    # Labels were chosen where the active model was weak, which would flatter the new one.
    if (random := table[:, 6] == 0).sum() >= _FEWEST_RANDOM_LABELS:
        table = table[random]
    truth, before, after = table[:, :2], table[:, 2:4], table[:, 4:6]
    if len(truth):
        # A refusal counts as a guess at the middle of the site.
        before = np.where(np.isnan(before), truth.mean(0), before)
    return truth, np.linalg.norm(before - truth, axis=1), np.linalg.norm(after - truth, axis=1)


def _held_out(labels: dict[str, Array], ids: Array) -> tuple[Array, Array]:
    """Whether a model trained on each id, and its held-out fix there, or NaN."""
    seen = np.isin(ids, labels["id"])
    fix = np.full((len(ids), 2), np.nan)
    order = np.argsort(labels["id"])
    fix[seen] = labels["held_out_position"][order[np.searchsorted(labels["id"][order], ids[seen])]]
    return seen, fix


def _regions(truth: Array) -> dict[str, Array]:
    x, y = (np.linspace(axis.min(), axis.max() + 1e-6, _REGIONS_PER_AXIS + 1) for axis in truth.T)
    return {
        f"x {west:.1f} to {east:.1f} m, y {south:.1f} to {north:.1f} m": np.asarray(
            ((truth >= (west, south)) & (truth < (east, north))).all(1)
        )
        for west, east in pairwise(x)
        for south, north in pairwise(y)
    }


def _compared(
    region: str, before: Array, after: Array, margin: float, standard_errors: float
) -> Comparison:
    rise = after - before
    allowed = max(margin * before.mean(), standard_errors * rise.std() / np.sqrt(len(rise)))
    return Comparison(
        region=region,
        labels=len(rise),
        active_mean_m=before.mean(),
        new_mean_m=after.mean(),
        active_p90_m=np.quantile(before, 0.9),
        new_p90_m=np.quantile(after, 0.9),
        worse=bool(rise.mean() > allowed),
    )
