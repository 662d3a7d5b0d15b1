"""Given hierarchies: against the flat model, against HiClass, and the precision at each depth."""

import contextlib
import multiprocessing
from functools import partial

import numpy as np
from hiclass import LocalClassifierPerParentNode
from sklearn.svm import LinearSVC

import manyclass as mc
from benchmarks.data import path_of, sparse_problem, table
from benchmarks.harness import Row, best_time, lower_bound_row, speed_row, timed
from benchmarks.trained import trained_and_evaluated

SEPARATOR = " > "
LIMIT = 120  # seconds


def _paths(name, part):
    rows = table(name, part)
    if name != "wordnet":
        return (rows["coarse" if name == "trec" else "domain"] + SEPARATOR + rows.label).to_numpy(object)
    parent_of = dict(table(name, "taxonomy").to_numpy())

    def path(node):
        return path(parent) + SEPARATOR + node if (parent := parent_of.get(node)) else node

    return rows.label.map(path).to_numpy(object)


def _hiclass(classifier, X, y, X_test):
    """Its seconds and paths. Its levels must be equally many, so where depths differ each label gets its own leaf."""
    steps = [path.split(SEPARATOR) for path in y]
    if len(depths := set(map(len, steps))) > 1:
        steps = [[*path, "itself", *[""] * (max(depths) - len(path))] for path in steps]
    model, levels = LocalClassifierPerParentNode(classifier, verbose=50), np.array(steps, object)
    spent, found = timed(lambda: model.fit(X, levels).predict(X_test))
    return spent, np.array([SEPARATOR.join(step for step in row if step not in ("", "itself")) for row in found])


def _within_limit(*arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool, contextlib.suppress(multiprocessing.TimeoutError):
        return pool.apply_async(_hiclass, arguments).get(LIMIT)
    return LIMIT, None


def _ours(model, X, y, X_test):
    return model.fit(X, y).predict(X_test)


def run():
    for name in ("trec", "clinc150", "wordnet"):
        (X, _), (X_test, _) = sparse_problem(name), sparse_problem(name, "test")
        y, y_test = _paths(name, "train"), _paths(name, "test")
        flat = mc.LinearSVM(n_jobs=1).fit(X, y).score(X_test, y_test)
        tries = (_within_limit(LinearSVC(), X, y, X_test) for _ in range(1 if name == "wordnet" else 5))
        peers = {"LinearSVC": min(tries, key=lambda run: run[0])}
        if name != "wordnet":
            peers["its default"] = _within_limit(None, X, y, X_test)
        for form, options in (("hierarchy", {}), ("hierarchy, `flat_share=0`", {"flat_share": 0})):
            ours = partial(_ours, mc.Hierarchical(path_separator=SEPARATOR, n_jobs=1, **options), X, y, X_test)
            elapsed, accuracy = best_time(ours), np.mean(ours() == y_test)
            verdict = () if options else ("within 1 point", bool(accuracy >= flat - 0.01))
            yield Row(f"{form}: accuracy", name, f"{accuracy:.2%}", f"{flat:.2%} (flat `LinearSVM`)", "", *verdict)
            for peer, (spent, found) in peers.items():
                if found is None:
                    yield lower_bound_row(f"{form}: fit and predict", name, elapsed, spent, f"HiClass, {peer}", 5)
                    continue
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
