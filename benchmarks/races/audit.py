"""The audit.

5% of the training labels are flipped at random. "Found" is the percentage of them among the first as many rows, as a
mean of three seeds. The shared scores are from five folds of `AutoClassifier`, with softmax for banking77 and a kernel
for letter. cleanlab's `self_confidence` is the same order as ours.
"""

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import timed
from benchmarks.rows import Row, Side, both

_SEEDS, _FLIPPED, _TARGET = range(3), 0.05, 0.88
_ORDERS = ["self_confidence", "normalized_margin", "confidence_weighted_entropy"]


def run():
    for name in ("banking77", "letter"):
        rows = table(name)
        X, truth = rows.drop(columns="label"), np.unique(rows.label, return_inverse=True)[1]
        trials = [_trial(X, truth, seed) for seed in _SEEDS]
        spent, whole, ours = (np.array([trial[at] for trial in trials]) for at in range(3))
        figures, targets = {"found, %": f"{100 * whole.mean():.1f}"}, {f"{_TARGET:.0%}": whole.min() >= _TARGET}
        yield Row(name, Side(spent.min()), job="`audit`, from the table", figures=figures, targets=targets)
        for method in trials[0][3]:
            theirs = np.mean([trial[3][method] for trial in trials])
            yield Row(
                name,
                peer_name=f"cleanlab's `{method}`",
                job="shared scores",
                figures={"found, %": both(100 * ours.mean(), 100 * theirs, "{:.1f}".format, is_more_better=True)},
                targets={"no fewer": ours.mean() >= theirs},
            )


def _trial(X, truth, seed):
    random, n_classes, y = np.random.default_rng(seed), truth.max() + 1, truth.copy()
    flipped = random.choice(len(y), round(_FLIPPED * len(y)), replace=False)
    y[flipped] = (y[flipped] + random.integers(1, n_classes, len(flipped))) % n_classes

    def share_found(order):
        return np.isin(flipped, order[: len(flipped)]).mean()

    spent, audit = timed(lambda: mc.audit(X, y))
    model = mc.AutoClassifier("logistic" if "text" in X else "kernel-svm")
    folds = StratifiedKFold(shuffle=True, random_state=seed)
    scores = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    orders = {method: np.argsort(get_label_quality_scores(y, scores, method=method)) for method in _ORDERS}
    orders["find_label_issues"] = find_label_issues(y, scores, return_indices_ranked_by="self_confidence", n_jobs=1)
    theirs = {method: share_found(order) for method, order in orders.items()}
    return spent, share_found(audit.rows), share_found(mc.metrics.audit(y, scores).rows), theirs
