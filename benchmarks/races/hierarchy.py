"""Given hierarchies.

The seconds are to fit and predict, and the accuracy is at the leaves. HiClass has a classifier at each parent node, as
`Hierarchical(flat_share=0)` has, and is stopped at 30 s. The default also fits a flat model, which takes longer than
the whole tree where that is shallow. "Flat" is the accuracy of `LinearSVM`. news20's tree has the first part of a
group's name on top, and nothing was tuned to it.

In the second table, each depth has the share of test rows answered at least so deep, and the share of those that are
right that far, in per cent. wordnet's first level is its one root, and its family is given: `label-tree` at one C.
clinc150's test rows are harder than its held-out ones, which is a shift that no promise covers.
"""

import contextlib
import multiprocessing
from functools import partial

import numpy as np
from hiclass import LocalClassifierPerParentNode
from sklearn.svm import LinearSVC

import manyclass as mc
from benchmarks.data import path_of, sparse_problem, table
from benchmarks.harness import best_of, once
from benchmarks.rows import Row, Side, bold
from benchmarks.trained import trained_and_evaluated

SEPARATOR = " > "
LIMIT = 30  # seconds
DEPTHS = "`train` with the tree, and precision against depth:"


def _paths(name, part):
    rows = table(name, part)
    if name == "news20":
        return rows.label.str.replace(".", SEPARATOR, n=1).to_numpy(object)
    if name != "wordnet":
        return (rows["coarse" if name == "trec" else "domain"] + SEPARATOR + rows.label).to_numpy(object)
    parent_of = dict(table(name, "taxonomy").to_numpy())

    def path(node):
        return path(parent) + SEPARATOR + node if (parent := parent_of.get(node)) else node

    return rows.label.map(path).to_numpy(object)


def _hiclass(classifier, X, y, X_test, y_test):
    """Its levels must be equally many, so where depths differ each label gets its own leaf."""
    steps = [path.split(SEPARATOR) for path in y]
    if len(depths := set(map(len, steps))) > 1:
        steps = [[*path, "itself", *[""] * (max(depths) - len(path))] for path in steps]
    model, levels = LocalClassifierPerParentNode(classifier, verbose=50), np.array(steps, object)

    def accuracy(found):
        return np.mean(y_test == [SEPARATOR.join(step for step in row if step not in ("", "itself")) for row in found])

    return once(lambda: model.fit(X, levels).predict(X_test), accuracy)


def _within_limit(*arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool, contextlib.suppress(multiprocessing.TimeoutError):
        return pool.apply_async(_hiclass, arguments).get(LIMIT)
    return Side(LIMIT)


def _ours(model, X, y, X_test):
    return model.fit(X, y).predict(X_test)


def run():
    for name in ("trec", "clinc150", "news20", "wordnet"):
        (X, _), (X_test, _) = sparse_problem(name), sparse_problem(name, "test")
        y, y_test = _paths(name, "train"), _paths(name, "test")
        flat = mc.LinearSVM(n_jobs=1).fit(X, y).score(X_test, y_test)
        tries = (_within_limit(LinearSVC(), X, y, X_test, y_test) for _ in range(1 if name == "wordnet" else 3))
        peers = {"HiClass with `LinearSVC`": min(tries, key=lambda side: side.seconds)}
        for form, options in (("default", {}), ("`flat_share=0`", {"flat_share": 0})):
            if options and name == "trec":
                peers["HiClass at its defaults"] = _within_limit(None, X, y, X_test, y_test)
            work = partial(_ours, mc.Hierarchical(path_separator=SEPARATOR, n_jobs=1, **options), X, y, X_test)
            ours = best_of(work, lambda found, y_test=y_test: np.mean(found == y_test))
            for peer, side in peers.items():
                row = Row(name, ours, side, peer, job=form, is_peer_stopped=side.accuracy is None).aiming(5)
                if not options:
                    row.figures["flat"] = bold(f"{100 * flat:.1f}", round(flat, 3) > round(ours.accuracy, 3))
                    row.targets["within 1 point of flat"] = bool(ours.accuracy >= flat - 0.01)
                yield row
        if name != "news20":
            yield _depths(name)


def _depths(name):
    flags = {"trec": ["--path-separator", ":"], "clinc150": ["--path-separator", SEPARATOR]}
    train, test = (table(name, part)[["text", "label"]] for part in ("train", "test"))
    if name == "clinc150":
        train, test = train.assign(label=_paths(name, "train")), test.assign(label=_paths(name, "test"))
    precision = "0.98" if name == "clinc150" else "0.9"
    tree = flags.get(name) or ["--taxonomy", path_of(name, "taxonomy"), "--estimator", "label-tree", "--param", "C=1"]
    found, cost = trained_and_evaluated(train, test, *tree, evaluating=["--min-precision", precision])
    delivered = found["decisions"]["precision"]["delivered"]
    shown = bold("no row accepted") if delivered is None else bold(f"{delivered:.3f}", delivered < float(precision))
    figures = {"precision asked": precision, "delivered": shown}
    figures |= {
        f"depth {own['depth']}": f"{100 * own['answered']:.0f}, {100 * own['precision']:.1f}"
        for own in found["by_depth"]
        if own["answered"] and own["depth"] in (1, 2, 4, 6, 8, 10, 12)
    }
    return Row(name, cost.side(found["accuracy"]), figures=figures, table=DEPTHS)
