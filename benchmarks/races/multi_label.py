"""Several labels a row.

`MultiLabel` fits the squared hinge at C = 1, against one binary problem for each label in LIBLINEAR. Chains of labels
gain little.
"""

from functools import partial

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

import manyclass as mc
from benchmarks.data import dense_problem, label_sets, sparse_problem, table
from benchmarks.peers.liblinear import one_vs_rest_solvers
from benchmarks.rows import Row, both
from benchmarks.solving import our_fit, solver_row
from benchmarks.trained import trained_and_evaluated

CHAINS = "With logistic regression:"
TRAIN = "`train --label-separator`:"


class _InLanes(mc.LinearSVM):
    """Gives the harness one `tol` to set, and `coef_` to read."""

    def fit(self, X, indicator):
        fitted = mc.MultiLabel(mc.LinearSVM(**self.get_params()), n_jobs=1).fit(X, indicator)
        self.coef_ = fitted.binary_estimators_.weights.matrix.T
        return self


def _objective(X, indicator, model):
    coef = model.coef_.astype(np.float64)
    return 0.5 * (coef**2).sum() + (np.maximum(1 - (2 * indicator - 1) * (X @ coef.T), 0) ** 2).sum()


def _measures(name, **options):
    (X, _), (X_test, _) = dense_problem(name), dense_problem(name, "test")
    model = mc.MultiLabel(mc.LogisticRegression("cv"), **options).fit(X, label_sets(name))
    shares, given = model.predict_proba(X_test), model.predict(X_test)
    return mc.metrics.evaluate_sets(label_sets(name, "test"), shares, model.classes_, predicted=given)


def run():
    for name in ("reuters", "bibtex"):
        X, indicator = sparse_problem(name)[0], MultiLabelBinarizer().fit_transform(label_sets(name))
        ours, is_close = our_fit(_InLanes(fit_intercept=False), X, indicator, partial(_objective, X, indicator))
        yield solver_row(name, ours, one_vs_rest_solvers(X, indicator, 1), is_close).aiming(4)
    for name in ("emotions", "yeast"):
        chain, apart = _measures(name, chain=True), _measures(name)
        figures = {
            "subset accuracy": both(chain.subset_accuracy, apart.subset_accuracy, "{:.1%}".format, is_more_better=True),
            "micro-F1": both(chain.micro_f1, apart.micro_f1, "{:.3f}".format, is_more_better=True),
        }
        yield Row(name, peer_name="the labels apart", job="a chain", figures=figures, table=CHAINS)
    for name in ("reuters", "bibtex", "emotions", "yeast"):
        found, cost = trained_and_evaluated(table(name), table(name, "test"), "--label-separator", "|")
        micro, macro = found["micro_f1"], found["macro_f1"]
        targets = {"0.88 and 0.53": micro >= 0.88 and macro >= 0.53} if name == "reuters" else {}
        figures = {"micro-F1": f"{micro:.3f}", "macro-F1": f"{macro:.3f}", "ECE": f"{found['ece']:.3f}"}
        yield Row(name, cost.side(), figures=figures, targets=targets, table=TRAIN)
