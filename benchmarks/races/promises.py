"""Promises.

What `decide` promises, beside what it delivers. There are 100 random splits into halves, each used both ways round: one
half calibrates, and the other is judged. "Pooled" has the out-of-fold scores of the training rows and the scores of the
test rows. The surest posts of news20 are wrong about 1% of the time, so 3,766 rows seldom vouch for 98%. Its rows
without calibrating show what shift does.
"""

import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import manyclass as mc
from benchmarks.data import table
from benchmarks.peers.given import GivenProbabilities
from benchmarks.rows import Row, bold, both

_SPLITS, _PRECISIONS, _COVERAGE = 100, (0.95, 0.98), 0.9
SETS = "Sets for 90%. MAPIE has the same probabilities:"
SCOPE = "Telling out-of-scope test rows by their `familiarity`, at a rate of 5%:"


def run():
    yield from _pooled_banking77()
    yield from _shifted_news20()
    yield from _out_of_scope()


def _trained(name):
    rows = table(name)
    return mc.AutoClassifier().fit(rows.text, rows.label)


def _halves(count):
    """Each split is used both ways round. Then the luck of the split cancels in a mean coverage."""
    for seed in range(_SPLITS):
        first, second = np.array_split(np.random.default_rng(seed).permutation(count), 2)
        yield from ((first, second), (second, first))


def _delivered(model, X, y):
    """For each precision asked, that delivered, if any row was accepted; and the share accepted."""
    for precision in _PRECISIONS:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Nothing is accepted")
            found = model.decide(X, min_precision=precision)
        is_right = (found.prediction == y)[found.decision == "accept"]
        yield is_right.mean() if len(is_right) else np.nan, len(is_right) / len(y)


def _precision_rows(data, results):
    for precision, (delivered, accepted) in zip(_PRECISIONS, np.transpose(results, (1, 2, 0)), strict=True):
        broken, some = np.mean(delivered < precision), accepted > 0
        row = _precision_row(data, precision, delivered[some].mean(), accepted[some].mean())
        row.figures |= {"trials that fell short": f"{broken:.1%}", "that accepted none": f"{1 - some.mean():.1%}"}
        row.targets["short in 5% at most"] = bool(broken <= 0.05)
        yield row


def _precision_row(data, precision, delivered, accepted):
    figures = {"delivered": bold(f"{delivered:.1%}", delivered < precision), "rows accepted": f"{accepted:.1%}"}
    return Row(data, job=f"precision {precision}", figures=figures)


def _pooled_banking77():
    """Out-of-fold scores of the training rows, and those of the test rows, by the model that `train` chooses."""
    model, train, test = _trained("banking77"), table("banking77"), table("banking77", "test")
    X, X_test = (model.features_.transform(rows.text) for rows in (train, test))
    folds = StratifiedKFold(shuffle=True, random_state=0)
    held_out = cross_val_predict(model.estimator_, X, train.label, cv=folds, method="decision_function")
    scores = np.vstack([held_out, model.estimator_.decision_function(X_test)])
    y, results, sets = np.searchsorted(model.classes_, [*train.label, *test.label]), [], []
    for past, new in _halves(len(y)):
        calibrated = mc.Calibrated("precomputed", n_jobs=1).fit(scores[past], y[past])
        results.append(list(_delivered(calibrated, scores[new], y[new])))
        probabilities = calibrated.predict_proba(scores)
        for kind, peer_kind in (("smallest", "lac"), ("adaptive", "aps")):
            ours = calibrated.decide(scores[new], set_coverage=_COVERAGE, set_kind=kind).in_set
            peer = SplitConformalClassifier(GivenProbabilities().fit(scores, y), _COVERAGE, peer_kind, random_state=0)
            peer.conformalize(probabilities[past], y[past])
            theirs = peer.predict_set(probabilities[new])[1][..., 0]
            sets.append([(found[np.arange(len(new)), y[new]].mean(), found.sum(1).mean()) for found in (ours, theirs)])
    yield from _precision_rows("banking77, pooled", results)
    for kind, (ours, theirs) in zip(
        ("smallest", "adaptive"), np.reshape(sets, (-1, 2, 2, 2)).mean(axis=0), strict=True
    ):
        figures = {
            "coverage": f"{ours[0]:.3%}, {theirs[0]:.3%}",
            "mean size": both(ours[1], theirs[1], "{:.3f}".format),
        }
        is_met, is_smallest = 0.9 <= ours[0] <= 0.92 and ours[1] <= theirs[1], kind == "smallest"
        peer, targets = ("MAPIE's LAC", {"90% to 92%, no larger": is_met}) if is_smallest else ("MAPIE's APS", {})
        yield Row("banking77, pooled", peer_name=peer, job=f"`{kind}`", figures=figures, targets=targets, table=SETS)


def _shifted_news20():
    model, test = _trained("news20"), table("news20", "test")
    y = test.label.to_numpy()
    for precision, (delivered, accepted) in zip(_PRECISIONS, _delivered(model, test.text, y), strict=True):
        yield _precision_row("news20's test rows, without calibrating on them", precision, delivered, accepted)
    # The texts are scored once. From there on, this is what `calibrate` does.
    scores, results = model.score_classes(test.text), []
    for past, new in _halves(len(y)):
        calibrated = mc.Calibrated("precomputed", n_jobs=1).fit(scores[past], y[past])
        results.append(list(_delivered(calibrated, scores[new], y[new])))
    yield from _precision_rows("news20's test rows", results)


def _out_of_scope():
    model = _trained("clinc150")
    known, unknown = (model.decide(table("clinc150", part).text, out_of_scope=0.05) for part in ("test", "oos_test"))
    is_known = np.arange(len(known.decision) + len(unknown.decision)) < len(known.decision)
    area = roc_auc_score(is_known, np.r_[known.familiarity, unknown.familiarity])
    flagged, alarms = (np.mean(found.decision == "out_of_scope") for found in (unknown, known))
    figures = {"AUROC": f"{area:.3f}", "flagged": f"{flagged:.0%}", "false alarms": f"{alarms:.1%}"}
    yield Row("clinc150", figures=figures, targets={"0.945": area >= 0.945}, table=SCOPE)
