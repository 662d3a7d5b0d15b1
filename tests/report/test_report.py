import html
import pickle
import re
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import stats
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifier

import manyclass as mc
from tests.report.pages import cells_of, data_of, rows_of, text_of
from tests.support import blobs, drawn_from, tickets

CLASSES = np.array(["ant", "bee", "cat", "dog", "eel"])
PROBABILITIES = softmax(3 * np.random.default_rng(0).normal(size=(600, 5)), axis=1)
Y, PREDICTED = CLASSES[drawn_from(PROBABILITIES)], CLASSES[PROBABILITIES.argmax(axis=1)]
TEXTS = [f"secret {row}" for row in range(600)]


@pytest.fixture(scope="module")
def page():
    return mc.Report.from_predictions(Y, PROBABILITIES, X=TEXTS).html


def test_the_summary_sets_accuracy_against_the_largest_class(page):
    right, ((largest, size),) = np.sum(Y == PREDICTED), Counter(Y).most_common(1)
    low, high = stats.binomtest(right, 600).proportion_ci(method="wilson")
    assert f"{right / 600:.1%} of rows get the right class ({low:.1%} to {high:.1%})" in text_of(page)
    assert f"largest class, {largest}, gets {size / 600:.1%}" in text_of(page)


def test_the_share_said_to_be_automated_has_that_precision(page):
    share, precision = map(float, re.search(r"([\d.]+)% of rows can be .*? at least (\d+)%", text_of(page)).groups())
    surest = np.argsort(-PROBABILITIES.max(axis=1))[: round(6 * share)]
    assert precision < 100 * np.mean(Y[surest] == PREDICTED[surest]) < precision + 6


def test_the_matrix_and_its_rows_are_those_given(page):
    assert cells_of(page) == Counter(zip(Y, PREDICTED, strict=True))
    shown = rows_of(page)
    assert all(row == (TEXTS[number], Y[number], PREDICTED[number]) for number, row in shown.items())
    assert set(np.flatnonzero(Y != PREDICTED)) <= set(shown)


def test_the_first_merge_has_the_accuracy_of_merged_labels(page):
    first, second, accuracy = re.search(
        r"Accuracy then (\w+) and (\w+) .*? \+\S+ (\S+)", text_of(page, "merges")
    ).groups()
    merged = [np.where(labels == first, second, labels) for labels in (Y, PREDICTED)]
    assert accuracy == f"{np.mean(merged[0] == merged[1]):.2%}"


def test_the_first_suspect_has_the_least_likely_label_of_those_that_are_surely_disputed(page):
    own = PROBABILITIES[np.arange(600), np.searchsorted(CLASSES, Y)]
    worst = np.where(PROBABILITIES.max(axis=1) >= 0.8, own, 1).argmin()
    assert f"Suggested {worst} secret {worst} {Y[worst]}" in text_of(page, "suspects")


def test_a_weight_is_a_repeated_row():
    weights = np.arange(600) % 3
    weighted = mc.Report.from_predictions(Y, PROBABILITIES, sample_weight=weights, X=TEXTS).html
    assert cells_of(weighted) == Counter(zip(Y.repeat(weights), PREDICTED.repeat(weights), strict=True))
    assert all(number % 3 for number in rows_of(weighted))


def test_a_model_that_gives_only_labels_has_no_curves():
    X, y = blobs()
    model = RidgeClassifier().fit(X, y)
    page = mc.Report.from_estimator(model, X, y).html
    assert f"{model.score(X, y):.1%} of rows" in text_of(page)
    assert "gave only labels" in text_of(page)
    assert "acceptance" not in data_of(page)


@pytest.mark.parametrize(
    ("y", "predicted", "classes", "words"),
    [
        (["a"], ["a"], None, "every one of these rows is right"),
        (["a", "a", "b"], ["a", "a", "a"], None, "do not show that the model does better"),
        (["a", "b", "new"], [[1, 0], [0, 1], [1, 0]], ["a", "b"], "Train on 1 new label"),
        (["a", "b"] * 50, [[0.75, 0.25]] * 100, None, "25 points surer"),
    ],
)
def test_what_stands_out_is_said(y, predicted, classes, words):
    assert words in text_of(mc.Report.from_predictions(y, predicted, classes).html)


def test_our_own_model_adds_its_words_and_its_leaderboard_which_are_saved_with_it(tmp_path):
    texts, labels = tickets()
    model = mc.AutoClassifier().fit(texts, labels)
    held_out = mc.Report.from_training(model, texts).html
    assert "150 held-out rows" in text_of(held_out)
    assert f"{model.accuracy_:.1%} of rows" in text_of(held_out)
    assert all(row[:2] == (texts[number], labels[number]) for number, row in rows_of(held_out).items())
    assert mc.Report.from_training(pickle.loads(pickle.dumps(model)), texts).html == held_out

    mc.save(model, tmp_path / "model")
    loaded = mc.load(tmp_path / "model")
    page = mc.Report.from_estimator(loaded, *tickets(30, 1)).html
    assert text_of(page, "choice") == text_of(held_out, "choice")
    assert data_of(page)["search"] == data_of(held_out)["search"]
    assert "stolen" in str(data_of(page)["classes"]["telling"])
    assert "stolen" not in mc.Report.from_estimator(loaded, *tickets(30, 1), show_rows=False).html
    with pytest.raises(ValueError, match="no held-out rows"):
        mc.Report.from_training(loaded)


@pytest.mark.parametrize(("estimator", "params"), [("perceptron", {}), ("logistic", {"C": np.inf})])
def test_a_leaderboard_with_nothing_to_search_is_saved(tmp_path, estimator, params):
    X, y = blobs()
    mc.save(mc.AutoClassifier(estimator, params=params).fit(X, y), tmp_path / "model")
    assert "chosen" in text_of(mc.Report.from_estimator(mc.load(tmp_path / "model"), X, y).html, "choice")


def test_a_comparison_shows_the_rows_whose_prediction_changed():
    second = np.where(np.arange(600) % 4, PREDICTED, Y)
    page = mc.Report.from_comparison(mc.metrics.compare(Y, PREDICTED, second), TEXTS, names=("old", "new")).html
    assert "new is more accurate" in text_of(page)
    assert rows_of(page) == {row: (TEXTS[row], Y[row], Y[row]) for row in np.flatnonzero(second != PREDICTED)}


def test_a_notebook_gets_the_whole_page_in_a_sandbox_and_a_file_gets_it_as_it_is(page, tmp_path):
    report = mc.Report(page)
    (source,) = re.fullmatch(
        r'<iframe sandbox="allow-scripts" [^<]*srcdoc="([^"<]*)"></iframe>', report._repr_html_()
    ).groups()
    report.save(tmp_path / "page.html")
    assert html.unescape(source) == (tmp_path / "page.html").read_bytes().decode() == page


def test_many_long_rows_in_thousands_of_classes_fit_five_megabytes():
    random, n_rows, n_classes = np.random.default_rng(0), 40_000, 5000
    columns = (random.integers(n_classes, size=(n_rows, 1)) + np.arange(2)) % n_classes
    likely = sp.csr_array((np.tile([0.6, 0.3], n_rows), columns.ravel(), 2 * np.arange(n_rows + 1)))
    y = np.where(random.random(n_rows) < 0.5, columns[:, 0], random.integers(n_classes, size=n_rows))
    page = mc.Report.from_predictions(y, likely, range(n_classes), X=["é< " * 300] * n_rows).html
    assert len(page.encode()) < 5e6
    assert sum(cells_of(page).values()) == n_rows


def test_what_makes_no_report_is_named():
    for make, message in [
        (lambda: mc.Report.from_predictions(Y, PROBABILITIES, X=TEXTS[:5]), "X has 5 rows, where there should be 600"),
        (lambda: mc.Report.from_predictions(Y, 2 * PROBABILITIES), "probabilities"),
        (lambda: mc.Report.from_training(mc.LinearSVM()), "Only an AutoClassifier"),
        (lambda: mc.Report.from_training(mc.AutoClassifier()), "not fitted"),
        (lambda: mc.Report.from_comparison(Y), "metrics.compare"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()
