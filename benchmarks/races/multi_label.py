"""Several labels a row: against one-vs-rest LIBLINEAR, what chains gain, and the whole `train` command."""

from functools import partial

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

import manyclass as mc
from benchmarks.data import dense_problem, label_sets, sparse_problem, table
from benchmarks.harness import Row, fastest_peer, in_turns, our_fit, speed_row
from benchmarks.peers.liblinear import one_vs_rest_solvers
from benchmarks.trained import trained_and_evaluated


class _InLanes(mc.LinearSVM):
    """Gives the harness one `tol` to set, and `coef_` to read."""

    def fit(self, X, indicator):
        fitted = mc.MultiLabel(mc.LinearSVM(**self.get_params()), n_jobs=1).fit(X, indicator)
        self.coef_ = fitted._machines.weights.matrix.T
        return self


def _objective(X, indicator, model):
    coef = model.coef_.astype(np.float64)
    return 0.5 * (coef**2).sum() + (np.maximum(1 - (2 * indicator - 1) * (X @ coef.T), 0) ** 2).sum()


def _measures(name, **options):
    (X, _), (X_test, _) = dense_problem(name), dense_problem(name, "test")
    model = mc.MultiLabel(mc.LogisticRegression("cv"), **options).fit(X, label_sets(name))
    shares, given = model.predict_proba(X_test), model.predict(X_test)
    found = mc.metrics.evaluate_sets(label_sets(name, "test"), shares, model.classes_, predicted=given)
    return (
        f"subset accuracy {found.subset_accuracy:.1%}, micro-F1 {found.micro_f1:.3f}, Hamming {found.hamming_loss:.3f}"
    )


def run():
    for name in ("reuters", "bibtex"):
        X, indicator = sparse_problem(name)[0], MultiLabelBinarizer().fit_transform(label_sets(name))
        ours, is_close = our_fit(_InLanes(fit_intercept=False), X, indicator, partial(_objective, X, indicator))
        peer, solver = fastest_peer(one_vs_rest_solvers(X, indicator, 1), is_close)
        yield speed_row("multi-label", f"{name}, C = 1", *in_turns(ours, peer), f"LIBLINEAR {solver}", target=4)
    for name in ("emotions", "yeast"):
        yield Row("chain, against labels apart", name, _measures(name, chain=True), _measures(name), "")
    for name in ("reuters", "bibtex", "emotions", "yeast"):
        found, cost = trained_and_evaluated(table(name), table(name, "test"), "--label-separator", "|")
        micro, macro = found["micro_f1"], found["macro_f1"]
        verdict = ("0.88 and 0.53", micro >= 0.88 and macro >= 0.53) if name == "reuters" else ()
        ours, more = (
            f"{micro:.3f} and {macro:.3f}",
            f"P@1 {found['precision_at_1']:.1%}, ECE {found['ece']:.3f}; {cost}",
        )
        yield Row("`train`: micro- and macro-F1", name, ours, "", more, *verdict)
