"""Drift.

Like rows come from one pool, split at random four times: half of it, and at most 4,000 rows, train a model. Texts get
the default model, and tables boosting and softmax in turn. The others are checked in five batches each of 10, 100 and
1,000 rows, and all at once, up to 10,000. For a million rows, those of one split are repeated. The error of the
estimate of accuracy is on all of them, and its interval is judged on every batch.

For an unseen class, each of banking77's is left out of training in turn. Its rows, repeated where it has under 200, are
200 of the 2,000 that are checked. The thresholds were chosen on other splits of these data sets.
"""

import warnings

import numpy as np
import pandas as pd

import manyclass as mc
from benchmarks.data import table
from benchmarks.rows import Row, bold
from benchmarks.tabular import frames
from benchmarks.texts import text_splits

_TEXTS = ["banking77", "hwu64", "sst5", "thucnews_titles_zh"]
_TABLES = ["ames_neighborhood", "diabetes130", "diamonds_cut", "hpc_jobs", "shelter_outcomes", "wine_quality"]
_WITH_A_MILLION = ["banking77", "diamonds_cut"]
_SEEDS, _SIZES, _BATCHES = range(100, 104), (10, 100, 1000), 5
_MAX_TRAINED, _MAX_CHECKED, _MILLION = 4000, 10_000, 1_000_000
_LIKE, _UNSEEN = 1800, 200
LIKE = "Like rows. Alarms are by the size of the batch:"
UNSEEN = "A tenth of 2,000 rows are of a class that the model has not seen:"


def run():
    warnings.simplefilter("ignore")
    pools = {name: pd.concat(parts)[["text", "label"]] for name, *parts in text_splits() if name in _TEXTS}
    for name, pool in (pools | {name: rows for name, rows in frames() if name in _TABLES}).items():
        yield _like_rows(name, pool)
    yield _unseen_classes(pd.concat([table("banking77"), table("banking77", "test")]))


def _like_rows(name, pool):
    alarms, errors, are_within = {}, [], []
    for seed in _SEEDS:
        rows, random = pool.sample(frac=1, random_state=seed), np.random.default_rng(seed)
        X, y, count = rows.drop(columns="label"), rows.label.to_numpy(), min(len(rows) // 2, _MAX_TRAINED)
        estimator = "auto" if name in _TEXTS else ("boosting", "logistic")[seed % 2]
        model = mc.AutoClassifier(estimator, n_jobs=1).fit(X[:count], y[:count])
        X, y = X[count:][:_MAX_CHECKED], y[count:][:_MAX_CHECKED]
        is_right = model.predict(X) == y
        batches = [(f"{size:,}", random.choice(len(X), size, replace=False)) for size in _SIZES * _BATCHES]
        for size, batch in [*batches, ("all", np.arange(len(X)))]:
            found = mc.drift(model, X.iloc[batch])
            alarms.setdefault(size, []).append(found.drifted)
            are_within.append(found.accuracy.low <= is_right[batch].mean() <= found.accuracy.high)
        errors.append(abs(found.accuracy.value - is_right.mean()))
    if name in _WITH_A_MILLION:
        alarms["a million"] = [mc.drift(model, X.iloc[np.arange(_MILLION) % len(X)]).drifted]
    figures = {size: f"{sum(own)} of {len(own)}" for size, own in alarms.items()}
    figures |= {"error, points": f"{100 * np.mean(errors):.1f}", "within the interval": f"{np.mean(are_within):.0%}"}
    return Row(name, figures=figures, targets={"1 in 20": max(map(np.mean, alarms.values())) <= 0.05}, table=LIKE)


def _unseen_classes(pool):
    results, missed = [], []
    for seed, label in enumerate(np.unique(pool.label), _SEEDS[0]):
        rows = pool.sample(frac=1, random_state=seed)
        known, unseen = rows[rows.label != label], rows[rows.label == label]
        model = mc.AutoClassifier(n_jobs=1).fit(known.text[_LIKE:], known.label[_LIKE:])
        new = pd.concat([known[:_LIKE], unseen.iloc[np.arange(_UNSEEN) % len(unseen)]])
        found, without = mc.drift(model, new.text), mc.drift(model, known.text[:_LIKE])
        excess = found.accuracy.value - model.score(new.text, new.label)
        results.append((bool(found.moved_columns), bool(found.moved_classes), without.drifted, excess))
        missed += [label] * (not found.drifted)
    *counts, excess = np.sum(results, axis=0)
    figures = {"noticed": bold(f"{len(results) - len(missed)} of {len(results)}", bool(missed))}
    names = "by its words", "by the classes' shares", "alarms without it"
    figures |= {name: f"{count:.0f}" for name, count in zip(names, counts, strict=True)}
    figures |= {"estimate too high by, points": f"{100 * excess / len(results):.1f}", "missed": ", ".join(missed)}
    return Row("banking77", figures=figures, targets={"every class": not missed}, table=UNSEEN)
