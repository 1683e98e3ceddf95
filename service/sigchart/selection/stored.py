"""Which stored, unlabelled measurements are most worth a label."""

from dataclasses import replace

import numpy as np

from sigchart.inference.model import Model
from sigchart.measurements import Dataset
from sigchart.selection.candidates import MAX_CANDIDATES
from sigchart.selection.strategies import DEFAULT_STRATEGY, Suggestions, suggest


def rank_measurements(
    dataset: Dataset,
    count: int,
    *,
    model: Model,
    strategy: str = DEFAULT_STRATEGY,
    rng: np.random.Generator,
) -> Suggestions:
    """Pick among the dataset's unlabelled rows, given its labelled ones. `index` holds their ids.

    Each row stands at its fix. Under a model that only charts it stands at its chart point, and
    the suggestions' positions are NaN.
    """
    parts = [(np.empty(0, np.int64), np.empty(0, bool), np.empty((0, 2)))]
    for chunk in dataset.chunks():
        if model.locates:
            point = np.where(chunk.labelled[:, None], chunk.position, model.locate(chunk).position)
        else:
            point = np.pad(model.chart(chunk).coordinates, ((0, 0), (0, 1)))[:, :2]
        placed = np.isfinite(point).all(1)
        parts.append((chunk.id[placed], chunk.labelled[placed], point[placed]))
    ids, labelled, point = map(np.concatenate, zip(*parts, strict=True))
    rows = np.flatnonzero(~labelled)
    if not len(rows):
        return Suggestions(ids[rows], point[rows], np.empty(0), np.empty(0))
    if len(rows) > MAX_CANDIDATES:
        rows = rng.choice(rows, MAX_CANDIDATES, replace=False)
    known = point[labelled] if labelled.any() or not model.locates else None
    picks = suggest(point[rows], count, model=model, labelled=known, strategy=strategy, rng=rng)
    position = picks.position if model.locates else np.full_like(picks.position, np.nan)
    return replace(picks, index=ids[rows[picks.index]], position=position)
