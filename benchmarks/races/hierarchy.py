"""Given hierarchies: against the flat model, against HiClass, and the precision at each depth."""

from functools import partial

import numpy as np
import pandas as pd
from hiclass import LocalClassifierPerParentNode
from sklearn.svm import LinearSVC

import manyclass as mc
from benchmarks.data import path_of, sparse_problem, table
from benchmarks.harness import Row, best_time, speed_row, timed
from benchmarks.trained import trained_and_evaluated

SEPARATOR = " > "


def _paths(name, part):
    rows = table(name, part)
    if name != "wordnet":
        return (rows["coarse" if name == "trec" else "domain"] + SEPARATOR + rows.label).to_numpy(object)
    parent_of = dict(table(name, "taxonomy").to_numpy())

    def path(node):
        return path(parent) + SEPARATOR + node if (parent := parent_of.get(node)) else node

    return rows.label.map(path).to_numpy(object)


def _hiclass(classifier, X, y, X_test):
    """It cannot stop at an inner node, so each label gets a leaf of its own. Its levels must be equally long."""
    steps = [[*path.split(SEPARATOR), "itself"][: None if y[0].count(SEPARATOR) > 1 else -1] for path in y]
    levels = pd.DataFrame(steps).fillna("").to_numpy(object)
    fit, model = timed(lambda: LocalClassifierPerParentNode(classifier, verbose=50).fit(X, levels))
    predict, found = timed(lambda: model.predict(X_test))
    return fit + predict, np.array(
        [SEPARATOR.join(step for step in row if step not in ("", "itself")) for row in found]
    )


def _ours(model, X, y, X_test):
    return model.fit(X, y).predict(X_test)


def run():
    for name in ("trec", "clinc150", "wordnet"):
        (X, _), (X_test, _) = sparse_problem(name), sparse_problem(name, "test")
        y, y_test = _paths(name, "train"), _paths(name, "test")
        flat = mc.LinearSVM(n_jobs=1).fit(X, y).score(X_test, y_test)
        peers = {"LinearSVC": _hiclass(LinearSVC(), X, y, X_test)}
        if name != "wordnet":
            peers["its default"] = _hiclass(None, X, y, X_test)
            peers["LinearSVC"] = min((_hiclass(LinearSVC(), X, y, X_test) for _ in range(3)), key=lambda run: run[0])
        for form, options in (("hierarchy", {}), ("hierarchy, `flat_share=0`", {"flat_share": 0})):
            ours = partial(_ours, mc.Hierarchical(path_separator=SEPARATOR, n_jobs=1, **options), X, y, X_test)
            elapsed, accuracy = best_time(ours), np.mean(ours() == y_test)
            verdict = () if options else ("within 1 point", bool(accuracy >= flat - 0.01))
            yield Row(f"{form}: accuracy", name, f"{accuracy:.2%}", f"{flat:.2%} (flat `LinearSVM`)", "", *verdict)
            for peer, (spent, found) in peers.items():
                described = f"HiClass, {peer}: {np.mean(found == y_test):.2%}"
                yield speed_row(f"{form}: fit and predict", name, elapsed, spent, described, target=5)
        yield _depths(name)


def _depths(name):
    flags = {"trec": ["--path-separator", ":"], "clinc150": ["--path-separator", SEPARATOR]}
    train, test = (table(name, part)[["text", "label"]] for part in ("train", "test"))
    if name == "clinc150":
        train, test = train.assign(label=_paths(name, "train")), test.assign(label=_paths(name, "test"))
    precision = "0.98" if name == "clinc150" else "0.9"
    tree = flags.get(name) or ["--taxonomy", path_of(name, "taxonomy")]
    found, cost = trained_and_evaluated(train, test, *tree, evaluating=["--min-precision", precision])
    depths = "; ".join(f"{own['depth']}: {own['answered']:.0%} at {own['precision']:.1%}" for own in found["by_depth"])
    delivered = found["decisions"]["precision"]["delivered"]
    ours = f"{found['accuracy']:.2%}; {cost}; precision {delivered:.1%}"
    return Row(f"`train`, and depths at `--min-precision {precision}`", name, ours, "", depths)
