"""Whether ready counts serve better as TF-IDF, as those of words do. A linear model tries both on held-out rows."""

import time
from dataclasses import replace

from manyclass.auto.entrants import needs_tree
from manyclass.compute.threads import OutOfTime, until
from manyclass.core.folds import Folds
from manyclass.features.count_weights import CountWeights, are_counts
from manyclass.models.label_tree import LabelTree
from manyclass.models.linear_svm import LinearSVM
from manyclass.models.search import Search
from manyclass.models.training import Training
from manyclass.solvers.problem import Design

_BUDGET_SHARE = 0.3


def with_best_counts(
    training: Training, folds: Folds, metric: str, deadline: float, notes: list[str]
) -> tuple[Training, CountWeights | None]:
    """`notes` tell of a change."""
    if not (training.design.is_sparse and folds.numbers and are_counts(training.design.matrix)):
        return training, None
    weights = CountWeights.fitted(training.design.matrix, training.weights)
    weighted = replace(training, design=Design(weights.weighted(training.design.matrix)))
    search = Search.bounded(folds, training.weights, metric, training.target.n_classes)
    probe = LabelTree("cv") if needs_tree(training) else LinearSVM(C="cv")
    try:
        with until(time.monotonic() + _BUDGET_SHARE * (deadline - time.monotonic())):
            for own in (training, weighted):
                family = probe._family(own, calibrated=True)
                search.attempt(family, [family.untuned])
    except OutOfTime:
        return training, None
    plain, other = search.trials
    if search.best([plain, other]) is plain:
        return training, None
    merits = " against ".join(f"{abs(trial.merit(metric)):.3f}" for trial in (other, plain))
    notes.append(f"Weighed the counts by TF-IDF, which gave a first model the held-out {metric} {merits}.")
    return weighted, weights
