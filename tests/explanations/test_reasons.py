import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import manyclass as mc
from manyclass.explanations.words import word_parts
from tests.support import TOPICS, blobs, tickets, word_counts

BY_FEATURES = [
    ("logistic", None),
    ("linear-svm", {"multi_class": "crammer_singer"}),
    ("naive-bayes", None),
    ("one-vs-all", None),
    ("one-vs-one", None),
    ("output-codes", None),
    ("one-vs-all", {"estimator": "naive-bayes"}),
]
WORDS = [
    "Don't",
    "card",
    "cards",
    "l’été",
    "Straße",
    "我的卡",
    "नमस्ते",
    "?",
    "x1",
    "a-b",
    "rock'n'roll",
    "'",
    "🙂",
    "unseen",
]


@pytest.fixture(scope="module")
def features():
    return mc.TextFeatures().fit([" ".join(WORDS[:-1]), " ".join(WORDS[-2::-1])])


def shop(n_rows=300):
    """Cheap things are "small", and the others go by their colour. The weight and the day say nothing."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"price": random.normal(50, 10, n_rows).round(), "colour": random.choice(["red", "blue"], n_rows)}
    )
    table["weight"], table["day"] = random.normal(size=n_rows), random.choice(["2025-01-20", "2025-03-14", ""], n_rows)
    return table, np.where(table.price < 45, "small", table.colour)


@given(texts=st.lists(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join), min_size=1, max_size=4))
def test_the_words_shares_add_up_to_their_text(features, texts):
    matrix = features.transform(texts)
    rows, _, shares = word_parts(features, texts, matrix)
    summed = np.zeros(matrix.shape)
    np.add.at(summed, rows, shares.toarray())
    assert_allclose(summed, matrix.toarray(), atol=1e-6)


def test_words_stay_whole_and_hold_only_their_own_ngrams(features):
    texts = ["Don't CARD card cards l’été"]
    _, words, shares = word_parts(features, texts, features.transform(texts))
    assert words.tolist() == ["don't", "card", "cards", "l'été"]
    held = dict(zip(features.get_feature_names_out(), shares.toarray().T > 0, strict=True))
    assert held["[ds]"].tolist() == [False, False, True, False]
    assert held["[car]"].tolist() == held["card cards"].tolist() == [False, True, True, False]
    assert held["t card"].tolist() == [True, True, False, False]


@pytest.mark.parametrize(("estimator", "params"), BY_FEATURES)
def test_the_first_reason_for_a_text_is_a_word_of_its_topic(estimator, params):
    model, (texts, _) = mc.AutoClassifier(estimator, params=params).fit(*tickets()), tickets(20, seed=1)
    found = model.explain([*texts, "", "zzz qqq"], most=3)
    assert [one.prediction for one in found[:20]] == model.predict(texts).tolist()
    assert found[20].features == found[21].features == []
    for text, one in zip(texts, found, strict=False):
        words, strengths = zip(*one.features, strict=True)
        assert words[0] in TOPICS[one.prediction]
        assert set(words) <= set(text.lower().split())
        assert len(words) <= 3
        assert sorted(strengths, reverse=True) == list(strengths)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_linear_models_reasons_are_its_terms(n_classes):
    X, y = blobs(n_classes=n_classes)
    model = mc.AutoClassifier("logistic").fit(X, y)
    coef = model.estimator_.coef_ if n_classes > 2 else model.estimator_.coef_ * [[-0.5], [0.5]]
    for row, standard, one in zip(X, model.features_.transform(X), model.explain(X[:20], most=6), strict=False):
        assert [one.prediction, one.runner_up] == np.argsort(-model.predict_proba([row])[0])[:2].tolist()
        terms = standard * (coef[one.prediction] - coef[one.runner_up])
        wanted = {f"x{at} = {row[at]}": term for at, term in enumerate(terms) if term > 0}
        assert dict(one.features) == pytest.approx(wanted, abs=1e-5)


def test_naive_bayes_gives_a_column_what_its_log_odds_would_lose_without_it():
    table, y = shop()
    model, rows = mc.AutoClassifier("naive-bayes").fit(table, y), table[["price", "colour", "weight", "day"]].head(10)
    alone = mc.NaiveBayes(alpha=model.estimator_.alpha_, var_smoothing=model.estimator_.var_smoothing_).fit(table, y)
    lost = alone.decision_function(rows) - alone.decision_function(rows.assign(price=np.nan))
    for price, change, one in zip(
        rows.price, pd.DataFrame(lost, columns=alone.classes_).to_dict("records"), model.explain(rows), strict=True
    ):
        wanted = max(change[one.prediction] - change[one.runner_up], 0)
        assert dict(one.features).get(f"price = {price:g}", 0) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*singular")
@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        *BY_FEATURES[:4],
        ("logistic", {"degree": 2}),
        ("gaussian-discriminant", {"covariance": "per_class", "shrinkage": 0.1}),
    ],
)
def test_the_first_reason_for_a_row_is_the_cell_that_decides(estimator, params):
    model = mc.AutoClassifier(estimator, params=params).fit(*shop())
    rows = pd.DataFrame({"day": "", "weight": 0.1, "colour": "red", "price": [30, 68]})
    small, red = model.explain(rows)
    assert (small.prediction, small.features[0][0]) == ("small", "price = 30")
    assert (red.prediction, red.features[0][0]) == ("red", "colour = red" if red.runner_up == "blue" else "price = 68")


@pytest.mark.parametrize("estimator", ["logistic", "naive-bayes"])
def test_words_of_several_columns_name_their_column_and_stand_beside_cells(estimator):
    texts, labels = tickets()
    table = pd.DataFrame(
        {"size": [len(label) + at % 2 for at, label in enumerate(labels)], "subject": texts, "body": tickets(seed=5)[0]}
    )
    model = mc.AutoClassifier(estimator, types={"size": "number"}).fit(table, labels)
    (one,) = model.explain(pd.DataFrame({"size": [7], "subject": ["Refund"], "body": ["money"]}))
    assert {name for name, _ in one.features} == {"size = 7", "subject: refund", "body: money"}


def test_a_ready_matrix_is_explained_by_its_columns():
    X, y = word_counts(200)
    model = mc.AutoClassifier("linear-svm").fit(X, y)
    (one,) = model.explain(X[[3]], most=1)
    terms = X[[3]].toarray()[0] * (model.estimator_.coef_[one.prediction] - model.estimator_.coef_[one.runner_up])
    assert one.features == [(f"x{terms.argmax()}", pytest.approx(terms.max()))]


@pytest.mark.parametrize("estimator", ["neighbors", "kernel-svm"])
def test_the_nearest_kept_training_rows_are_those_of_brute_force(estimator):
    (X, y), new = blobs(), blobs(10, seed=1)[0]
    weights = 1.0 * (np.arange(len(y)) % 7 > 0) * (y != 1)
    model = mc.AutoClassifier(estimator, params={"n_neighbors": 4} if estimator == "neighbors" else None).fit(
        X, y, weights
    )
    kept = np.flatnonzero(weights) if estimator == "neighbors" else model.estimator_.support_
    distances = cdist(model.features_.transform(new), model.features_.transform(X[kept]))
    rows, labels, gaps = np.array([one.neighbours for one in model.explain(new, most=3)]).transpose(2, 0, 1)
    assert_array_equal(rows, kept[distances.argsort(axis=1)[:, :3]])
    assert_array_equal(labels, y[rows.astype(int)])
    assert_allclose(gaps, np.sort(distances, axis=1)[:, :3], rtol=1e-4)


def test_a_trees_path_is_the_rule_of_its_leaf():
    model = mc.AutoClassifier("decision-tree").fit(*shop())
    small, red = model.explain(pd.DataFrame({"price": [30, 70], "colour": "red", "weight": 0, "day": ""}))
    assert (small.prediction, small.path[-1]) == ("small", "price <= 44.5")
    assert set(red.path) in ({"price > 44.5", 'colour is "red"'}, {"price > 44.5", 'colour is not "blue"'})


@pytest.mark.parametrize(("estimator", "params"), [*BY_FEATURES, ("kernel-svm", None)])
def test_each_class_is_told_by_whole_words_of_its_topic(estimator, params):
    model = mc.AutoClassifier(estimator, params=params).fit(*tickets())
    assert dict(zip(model.classes_, map(set, model.top_features(5)), strict=True)) == {
        k: set(v) for k, v in TOPICS.items()
    }
    assert model.top_features(5, may_quote=False) == [[], [], []]


@pytest.mark.parametrize("estimator", ["boosting", "forest"])
def test_an_ensemble_credits_the_cells_and_words_that_decide(estimator):
    model = mc.AutoClassifier(estimator).fit(*shop())
    small, red = model.explain(pd.DataFrame({"price": [10, 90], "colour": "red", "weight": 0, "day": ""}))
    assert (small.prediction, small.features[0][0]) == ("small", "price = 10")
    assert (red.prediction, red.features[0][0]) == (
        "red",
        {"small": "price = 90", "blue": "colour = red"}[red.runner_up],
    )
    model = mc.AutoClassifier(estimator).fit(*tickets(600))
    for topic, words in TOPICS.items():
        (reason,) = model.explain([f"zzz {words[0]} {words[1]} qqq"])
        assert (reason.prediction, reason.features[0][0] in words[:2]) == (topic, True)


@pytest.mark.parametrize(
    "estimator", ["logistic", "kernel-svm", "decision-tree", "naive-bayes", "neighbors", "boosting", "forest"]
)
def test_a_tables_classes_are_told_by_values_and_directions_and_a_weightless_one_by_nothing(estimator):
    table, y = shop()
    y[:5] = "absent"
    model = mc.AutoClassifier(estimator).fit(table, y, y != "absent")
    absent, blue, red, small = model.top_features(2)
    assert (absent, small[0]) == ([], "price is low")
    assert ("colour = blue" in blue, "colour = red" in red, "colour = red" in blue) == (True, True, False)


def test_most_must_be_a_count():
    with pytest.raises(ValueError, match="whole number"):
        mc.AutoClassifier().fit(*tickets(30)).explain(["card"], most=0)
