"""Whether ready counts serve better as TF-IDF, as those of words do. A linear model tries both on held-out rows."""

import time
from dataclasses import replace

from manyclass.core.folds import Folds
from manyclass.core.validation import as_scipy
from manyclass.features.text.count_weights import CountWeights, are_counts
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Search
from manyclass.models.family import DataProfile
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.linear.svm import LinearSVM
from manyclass.solvers.linear.problem import Design
from manyclass.utils.threads import OutOfTime, until

_BUDGET_SHARE = 0.3


def with_best_counts(
    dataset: Dataset, folds: Folds, metric: str, deadline: float, notes: list[str]
) -> tuple[Dataset, CountWeights | None]:
    """`notes` tell of a change."""
    if not (dataset.design.is_sparse and folds.numbers and are_counts(dataset.design.matrix)):
        return dataset, None
    weights = CountWeights.fitted(dataset.design.matrix, dataset.weights)
    weighted = replace(dataset, design=Design(as_scipy(weights.weighted(dataset.design.matrix))))
    search = Search.bounded(folds, dataset.weights, metric, dataset.target.n_classes)
    probe = LabelTree("cv") if DataProfile(dataset, has_text=True).needs_label_tree else LinearSVM(C="cv")
    try:
        with until(time.monotonic() + _BUDGET_SHARE * (deadline - time.monotonic())):
            for own in (dataset, weighted):
                space = probe.search_space(own, calibrated=True)
                search.attempt(space, [space.default_params])
    except OutOfTime:
        return dataset, None
    plain, other = search.trials
    if search.best([plain, other]) is plain:
        return dataset, None
    merits = " against ".join(f"{abs(trial.merit(metric)):.3f}" for trial in (other, plain))
    notes.append(f"Weighed the counts by TF-IDF, which gave a first model the held-out {metric} {merits}.")
    return weighted, weights
