"""Scoring the rows of a fold that the search left out, where with thousands of classes it could hold only a sample."""

import contextlib
import time

import numpy as np
from sklearn.base import clone

from manyclass.auto.job import Job
from manyclass.auto.selection.blending import BlendSpace
from manyclass.auto.selection.halving import SuccessiveHalving, fit_with_params
from manyclass.core.outcomes import OutOfFoldScores, RowScorer
from manyclass.meta.blend.model import weighted_sum
from manyclass.meta.calibrated.calibration_set import by_fold
from manyclass.model_selection.search import Params, SearchSpace, Split, Trial
from manyclass.utils import progress
from manyclass.utils.threads import OutOfTime, until

_TIMED_ROWS = 64
_SECONDS_A_SCORE = 1e-8  # to turn it into a probability and judge that


def further_rows(job: Job, trial: Trial, sample: OutOfFoldScores, limit: int) -> tuple[np.ndarray, RowScorer] | None:
    """The other rows of the `sample`'s folds, up to `limit` in all and as far as time allows, and their scorer."""
    halving, numbers = job.halving, np.unique(sample.folds).tolist()
    is_left = np.isin(halving.folds.of_row, numbers)
    is_left[sample.rows] = False
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_left))[: max(limit - len(sample.rows), 0)]
    if not len(rows) or job.selection is None or job.selection.ran_out:
        return None
    with contextlib.suppress(OutOfTime), until(halving.stop):
        scorers = {
            fold: sample.scorers.get(fold) or fold_scorer(halving, trial.space, trial.params, fold) for fold in numbers
        }
        score = by_fold(scorers, halving.folds.of_row)
        if np.isfinite(halving.stop):
            rows = rows[: _affordable(score, rows, halving.stop)]
        return (np.sort(rows), score) if len(rows) else None
    return None


def fold_scorer(halving: SuccessiveHalving, space: SearchSpace, params: Params, fold: int) -> RowScorer:
    """Fit the model of a space without the rows of `fold`, and return its scorer."""
    if isinstance(space, BlendSpace):
        members = [fold_scorer(halving, *member, fold) for member in space.members.items()]
        return lambda rows: weighted_sum((own(rows) for own in members), space.weights, space.temperatures)
    progress.report(f"Scoring fold {fold + 1}")
    dataset, design = space.dataset, space.dataset.design
    weights = halving.folds.fit_weights(fold, dataset.weights)
    if space not in halving.models:  # a shrunk model, which only its space can fit
        return space.score_once([Split(fold, weights, halving.folds.held_out(fold)[:1], True)], params)[0].scorers[fold]
    model = fit_with_params(clone(halving.models[space]), params, space.training_set(weights, params))

    def score(rows: np.ndarray) -> np.ndarray:
        matrix = design.matrix[rows] if design.is_sparse else design.rows_at(rows)
        # The model multiplies features together by itself, so it gets none of the dataset's products.
        scores = model.class_scores(matrix if design.n_features == dataset.n_inputs else matrix[:, : dataset.n_inputs])
        return scores if scores.shape[1] == len(dataset.present) else scores[:, dataset.present]

    return score


def _affordable(score: RowScorer, rows: np.ndarray, deadline: float) -> int:
    """How many rows can be scored and judged by the `deadline`, at the pace of the first few."""
    started = time.monotonic()
    n_rows, n_classes = score(rows[:_TIMED_ROWS]).shape
    now = time.monotonic()
    return int(max(deadline - now, 0) / ((now - started) / n_rows + _SECONDS_A_SCORE * n_classes))
