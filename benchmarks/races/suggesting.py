"""What to label next.

From 8 random examples a class, each of three rounds labels 200 rows of the remaining training rows, and trains
`AutoClassifier()` again. The rows are those of `suggest`, those with the smallest margin between the two likeliest
classes, or random ones. Accuracy is on the test rows: dry_bean's are a random quarter. It is
the mean of five seeds, and a gain is given with the standard error of the paired differences. The method was settled on
splits of the training rows; for dry_bean, which has no published split, of all its rows.

"Estimate" is what training tells the user to expect after the last round of `suggest`, by cross-validation and with 500
validation rows, which are drawn at random from the training file and are in no pool. Beside each stands that model's
accuracy on the test rows.

For unknown classes, a tenth of the classes have no example at the start, and one round labels 5 rows for each of them.
"""

from functools import partial

import numpy as np
import pandas as pd

import manyclass as mc
from benchmarks.data import table
from benchmarks.rows import Row, bold

_SEEDS, _EXAMPLES, _ROUNDS, _COUNT, _VALIDATION, _COUNT_A_CLASS = range(5), 8, 3, 200, 500, 5
_TEXTS, _TABLES = ["banking77"], ["letter", "dry_bean"]


def _by_margin(model, X, count):
    second, first = np.sort(model.predict_proba(X), axis=1)[:, -2:].T
    return np.argsort(first - second, kind="stable")[:count]


_METHODS = {
    "suggest": lambda model, X, count: mc.suggest(model, X, count).rows,
    "margin": _by_margin,
    "random": lambda model, X, count: np.arange(count),  # the pool is shuffled
}


def _split(name):
    if name == "dry_bean":
        test = (rows := table("tables", name)).sample(frac=0.25, random_state=0)
        return rows.drop(test.index), test
    return table(name), table(name, "test")


def _X_y(rows):
    return rows.drop(columns="label"), rows.label


def _fitted(rows, **validation):
    return mc.AutoClassifier(n_jobs=1).fit(*_X_y(rows), **validation)


def _start(train, seed):
    """The first examples, the pool and the validation rows."""
    rows = train.sample(frac=1, random_state=seed)
    first = rows.groupby("label").head(_EXAMPLES)
    rest = rows.drop(first.index).sample(frac=1, random_state=seed)
    return first, rest[_VALIDATION:], rest[:_VALIDATION]


def _rounds(train, test, seed):
    """Each method's accuracy at the end; and for `suggest`, the two estimates with their models' accuracies."""
    first, whole_pool, validation = _start(train, seed)
    first_model, found = _fitted(first), {}
    for name, choose in _METHODS.items():
        labelled, pool, model = first, whole_pool, first_model
        for _ in range(_ROUNDS):
            chosen = pool.iloc[choose(model, _X_y(pool)[0], _COUNT)]
            labelled, pool = pd.concat([labelled, chosen]), pool.drop(chosen.index)
            model = _fitted(labelled)
        found[name] = model.score(*_X_y(test))
        if name == "suggest":
            validated = _fitted(labelled, **dict(zip(("X_val", "y_val"), _X_y(validation), strict=True)))
            found |= {"estimate": model.accuracy_, "validated estimate": validated.accuracy_}
            found["validated"] = validated.score(*_X_y(test))
    return found


def _discovered(train, seed):
    """The fraction of the absent classes that each method's first round finds."""
    first, pool, _ = _start(train, seed)
    classes = np.unique(first.label)
    absent = np.random.default_rng(seed).choice(classes, round(len(classes) / 10), replace=False)
    model, count = _fitted(first[~first.label.isin(absent)]), _COUNT_A_CLASS * len(absent)
    labels = {name: pool.label.iloc[choose(model, _X_y(pool)[0], count)] for name, choose in _METHODS.items()}
    return {name: np.isin(absent, own).mean() for name, own in labels.items()}


def _compared(name, found, caption):
    """A row of each method's mean, with the gains of `suggest`."""
    figures = {"suggest, %": f"{found.suggest.mean():.1f}"}
    for peer in ("margin", "random"):
        gain = found.suggest - found[peer]
        figures[f"{peer}, %"] = bold(f"{found[peer].mean():.1f}", gain.mean() < 0)
        figures[f"gain over {peer}"] = f"{gain.mean():+.1f} ± {gain.sem():.1f}"
    return Row(name, figures=figures, table=caption)


def _over_seeds(trial):
    return 100 * pd.DataFrame(map(trial, _SEEDS))


def run():
    later = []
    for name in (*_TEXTS, *_TABLES):
        train, test = _split(name)
        found = _over_seeds(partial(_rounds, train, test))
        row, gain = _compared(name, found, "Accuracy after three rounds"), found.suggest - found.margin
        noise = 2 * gain.sem()
        target = {"ahead of margin": gain.mean() > noise} if name in _TEXTS else {"no worse": gain.mean() > -noise}
        yield Row(name, figures=row.figures, targets=target, table=row.table)
        mean = found.mean().map("{:.1f}".format)
        figures = {
            "by cross-validation, and truth, %": f"{mean['estimate']}, {mean['suggest']}",
            "by validation rows, and truth, %": f"{mean['validated estimate']}, {mean['validated']}",
        }
        later.append(Row(name, figures=figures, table="The estimate"))
    yield from later
    for name in (*_TEXTS, *_TABLES):
        yield _compared(name, _over_seeds(partial(_discovered, _split(name)[0])), "Unknown classes found in one round")
