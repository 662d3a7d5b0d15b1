"""Published figures.

The first table fits the very models of *The Elements of Statistical Learning* (Hastie, Tibshirani and Friedman), so the
figures must agree. For vowel they are the counts behind the rates of its table 4.1; for prostate, those of table 3.3,
with columns standardised on all 97 rows.

The second has our nearest model on the same split as a published result. The features or the search differ, so the
target is only to do as well. Taskar's figure is second-hand, and approximate. The source for reuters stems its words,
which we do not; [`train`](#several-labels-a-row), which tunes its model and thresholds, does better than both.
"""

import numpy as np
from scipy.special import expit

import manyclass as mc
from benchmarks.data import label_sets, sparse_problem, table
from benchmarks.rows import Row, both

_ALIKE = "The same task:"


def run():
    yield from _vowel()
    yield from _prostate()
    yield from _texts()
    yield from _handwriting()


def _same(data, job, ours, published):
    figures = {"ours": ours, "published": published}
    return Row(data, job=job, figures=figures, targets={"the same": ours == published})


def _alike(data, job, ours, published, source, is_more_better=True):
    figures = {"ours, published": both(ours, published, "{:.1f}".format, is_more_better), "source": source}
    return Row(
        data, job=job, figures=figures, targets={"as good": "**" not in figures["ours, published"]}, table=_ALIKE
    )


def _vowel():
    parts = [(rows.drop(columns="label"), rows.label) for rows in (table("vowel"), table("vowel", "test"))]
    for job, model, published in (
        ("shared covariance", mc.GaussianDiscriminant(), "167; 257"),
        ("a covariance for each class", mc.GaussianDiscriminant("per_class"), "6; 244"),
        ("unpenalised softmax", mc.LogisticRegression(C=np.inf), "118; 237"),
    ):
        model.fit(*parts[0])
        errors = "; ".join(str((model.predict(X) != y).sum()) for X, y in parts)
        yield _same("vowel", f"{job}: training and test errors", errors, published)


def _prostate():
    rows = table("prostate", "all")
    X = rows.drop(columns=["lpsa", "train"])
    X = (X - X.mean()) / X.std()
    model = mc.RobustRegression(np.inf, loss="squared").fit(X[rows.train], rows.lpsa[rows.train])
    error = ((model.predict(X[~rows.train]) - rows.lpsa[~rows.train]) ** 2).mean()
    yield _same("prostate", "least squares: test error", f"{error:.3f}", "0.521")
    yield _same("prostate", "least squares: the weight of `lcavol`", f"{model.coef_[0]:.3f}", "0.680")


def _texts():
    accuracy = mc.LinearSVM().fit(*sparse_problem("clinc150")).score(*sparse_problem("clinc150", "test"))
    yield _alike("clinc150", "linear SVM: accuracy, %", 100 * accuracy, 91.0, "Larson and others, 2019, table 2")

    X, X_test = (sparse_problem("reuters", part)[0] for part in ("train", "test"))
    model = mc.MultiLabel(mc.LinearSVM()).fit(X, label_sets("reuters"))
    shares, given = expit(model.decision_function(X_test)), model.predict(X_test)
    found = mc.metrics.evaluate_sets(label_sets("reuters", "test"), shares, model.classes_, predicted=given)
    for measure, ours, published in (("micro", found.micro_f1, 86.7), ("macro", found.macro_f1, 46.7)):
        job = f"one-vs-all SVM: {measure}-F1, %"
        yield _alike("reuters", job, 100 * ours, published, "the repository miguelmalvarez/reuters-tc")


def _handwriting():
    rows = table("ocr", "all")
    train, test = rows[rows.fold == 1], rows[rows.fold != 1]
    X, X_test = (part.filter(regex=r"^p\d").to_numpy(float) for part in (train, test))
    example, data = "PyStruct's letters example", "ocr, trained on fold 1"
    error = 1 - mc.LinearSVM("cv").fit(X, train.label).score(X_test, test.label)
    yield _alike(data, "letters alone: error, %", 100 * error, 28.6, example, is_more_better=False)
    for job, model, published, source in (
        ("max-margin chain", mc.SequenceClassifier(0.1, method="max_margin"), 21.2, example),
        ("chain with a cubic kernel, ours a CRF", mc.SequenceClassifier(3, degree=3), 13, "Taskar and others, 2003"),
    ):
        model.fit(X, train.label, sequences=train.word_id)
        error = 1 - model.score(X_test, test.label, sequences=test.word_id)
        yield _alike(data, f"{job}: error, %", 100 * error, published, source, is_more_better=False)
