import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import manyclass as mc
from manyclass.core.targets.taxonomy import Taxonomy

PATHS = np.array(["a", "a/x", "a/y/1", "a/y/2", "b/x", "b/z", "c"], dtype=object)
CENTRES = np.array([[0, 0], [1.5, 0], [0, 2], [1, 2.5], [6, 0], [7, 1], [3, -5]])


def tree_rows(n_rows=350, seed=0):
    y = np.arange(n_rows) % len(PATHS)
    return CENTRES[y] + 0.7 * np.random.default_rng(seed).normal(size=(n_rows, 2)), PATHS[y]


def is_along(paths, labels):
    return np.array([f"{label}/".startswith(f"{path}/") for path, label in zip(paths, labels, strict=True)])


def test_probabilities_are_the_products_of_classifiers_fitted_at_each_node():
    X, y = tree_rows()
    expected = np.ones((len(X), len(PATHS)))
    for node in ("", "a/", "a/y/", "b/"):
        steps = np.array([f"{path}/".removeprefix(node).split("/")[0] for path in PATHS])
        inside = np.array([f"{path}/".startswith(node) for path in PATHS])
        codes = np.searchsorted(PATHS, y)
        local = LogisticRegression(solver="newton-cholesky").fit(X[inside[codes]], steps[codes][inside[codes]])
        expected[:, inside] *= local.predict_proba(X)[:, np.searchsorted(local.classes_, steps[inside])]
    model = mc.Hierarchical(LogisticRegression(solver="newton-cholesky"), path_separator="/", flat_share=0).fit(X, y)
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    blended = expected**0.5 * LogisticRegression(solver="newton-cholesky").fit(X, y).predict_proba(X) ** 0.5
    found = model.set_params(flat_share=0.5).fit(X, y).predict_proba(X)
    assert_allclose(found, blended / blended.sum(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("estimator", [None, RidgeClassifier(), mc.KNeighbors()], ids=str)
def test_a_nodes_probability_is_that_of_the_classes_at_or_below_it(estimator):
    X, y = tree_rows()
    model = mc.Hierarchical(estimator, path_separator="/").fit(X, y)
    below = np.array([is_along([node] * len(PATHS), PATHS) for node in model.nodes_]).T
    assert sorted(model.nodes_) == sorted([*PATHS, "a/y", "b"])
    assert_allclose(model.node_probabilities(X), model.predict_proba(X) @ below, atol=1e-6)
    assert model.score(*tree_rows(seed=1)) > 0.65


def test_a_path_stops_at_the_deepest_node_that_is_likely_enough():
    X, y = tree_rows()
    model = mc.Hierarchical(path_separator="/").fit(X, y)
    for path, label, shares in zip(
        model.predict_path(X, 0.8), model.predict(X), model.node_probabilities(X), strict=True
    ):
        sure = model.nodes_[is_along(model.nodes_, [label] * len(shares)) & (shares >= 0.8)]
        assert path == max(sure, key=len, default="")
    assert {"a/y", "b"} <= set(model.predict_path(X, 0.8))


def test_paths_levels_and_links_give_the_same_model():
    X, y = tree_rows()
    expected = mc.Hierarchical(path_separator="/").fit(X, y)
    levels = pd.DataFrame([path.split("/") for path in y])
    for given in (levels, levels.fillna("").to_numpy(), [path.split("/") for path in y]):
        model = mc.Hierarchical().fit(X, given)
        assert_array_equal(["/".join(filter(None, row)) for row in model.predict(X)], expected.predict(X))
        assert model.score(X, given) == expected.score(X, y)
    links = {node: node.rpartition("/")[0] or None for node in expected.nodes_}
    model = mc.Hierarchical(taxonomy=links).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    assert "a > a/y > a/y/1" in model.predict_path(X)


def test_numbers_may_be_labels_and_nodes():
    X, y = tree_rows()
    model = mc.Hierarchical(taxonomy=[(code, 10 + code // 4) for code in range(7)]).fit(X, np.searchsorted(PATHS, y))
    assert (model.predict([[3, -5]]).tolist(), model.predict_path([[3, -5]]).tolist()) == ([6], ["11/6"])


def test_a_learned_tree_groups_the_classes_that_are_confused():
    y = np.arange(600) % 6
    X = 12 * np.eye(3)[y // 2] + np.random.default_rng(0).normal(size=(600, 3)) + (y % 2)[:, None]
    groups = [node.split("/")[0] for node in mc.Hierarchical().fit(X, y).nodes_ if "/" in node]
    assert groups[::2] == groups[1::2]
    assert len(set(groups)) == 3


@pytest.mark.parametrize(
    "model",
    [
        mc.Calibrated(mc.Hierarchical(mc.GaussianDiscriminant(), path_separator="/")),
        mc.AutoClassifier("gaussian-discriminant", path_separator="/"),
    ],
    ids=["calibrated", "auto"],
)
def test_paths_keep_the_promised_precision_where_leaves_could_not(model):
    (X, y), (X_test, y_test) = tree_rows(2100), tree_rows(4200, seed=1)
    model.fit(X, y)
    for wishes in ({}, {"priors": np.ones(7)}):
        decisions = model.decide(X_test, min_precision=0.95, **wishes)
        accepted = decisions.decision == "accept"
        assert np.mean(decisions.prediction == y_test) < 0.85
        assert accepted.mean() > 0.95
        assert 0.95 <= is_along(decisions.path, y_test)[accepted].mean() < 0.985
        assert is_along(decisions.path, decisions.prediction).all()
        assert (decisions.path_probability >= decisions.probability - 1e-6).all()
    assert_array_equal(model.decide(X_test).path, model.predict(X_test))


def test_a_root_that_all_classes_share_is_no_answer():
    X, y = tree_rows()
    model = mc.AutoClassifier("naive-bayes", path_separator="/").fit(
        X, "all/" + np.random.default_rng(0).permutation(y)
    )
    with pytest.warns(UserWarning, match="Nothing is accepted"):
        assert set(model.decide(X, min_precision=0.9).decision) == {"review"}


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"taxonomy": {"a": "b", "b": "c", "c": "b"}}, ["a", "b"], 'cycle.*"b", "c", "b". Remove one'),
        ({"taxonomy": {"a": "a", "b": None}}, ["a", "b"], 'cycle.*"a", "a"'),
        ({"taxonomy": [("a", "p"), ("b", "p"), ("a", "q")]}, ["a", "b"], '"a" has two parents, "p" and "q". Keep one'),
        ({"taxonomy": {"a": "p"}}, ["a", "b"], 'lacks 1 label: "b". Add each'),
        ({"taxonomy": ["a", "b"]}, ["a", "b"], "dict from child to parent"),
        ({"path_separator": ""}, ["a", "b"], "separator is empty"),
        ({"path_separator": "/"}, ["a", " / "], "nothing but separators"),
        ({"path_separator": "/"}, ["a", "b/" * 101], "more than 100 levels"),
        ({}, [["a", "x", "1"], ["b", "", "2"]], 'Row 1 has the label "2" under an empty level'),
        ({"estimator": RidgeClassifier(), "C": 3}, ["a", "b"], "C is for the default"),
    ],
)
def test_a_bad_tree_is_named_with_its_remedy(settings, labels, message):
    with pytest.raises(ValueError, match=message):
        mc.Hierarchical(**settings).fit(np.eye(2), labels)


def test_links_may_come_in_any_order_and_more_than_once():
    taxonomy = Taxonomy.from_links([("c", "b"), ("b", "a"), ("c", "b"), ("a", ""), ("c", "")])
    assert taxonomy.path_of("c") == ("a", "b", "c")


def test_hierarchical_measures_count_shared_nodes():
    true, given, weights = ["a/x/1", "a/y", "b/x", "b"], ["a/x/2", "a", "a/x", ""], [1, 2, 1, 1]
    found = mc.metrics.evaluate_paths(true, given, sample_weight=weights)
    assert (found.hierarchical_precision, found.hierarchical_recall) == pytest.approx((4 / 7, 4 / 10))
    assert found.hierarchical_f1 == pytest.approx(8 / 17)
    assert [(own.answered, own.precision) for own in found.by_depth] == [(0.8, 0.75), (0.4, 0.5), (0.2, 0)]


def test_a_least_probability_outside_zero_to_one_is_refused_and_does_not_empty_every_path():
    model = mc.Hierarchical(path_separator="/").fit([[0], [1], [5]], ["a/x", "a/y", "b"])
    for least in (95, -0.1, np.nan, "high"):
        with pytest.raises(ValueError, match=r"min_probability got .* from 0 to 1"):
            model.predict_path([[0]], least)
