import itertools
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer

import manyclass as mc
from manyclass.calibration.pairs import min_margins, pairs_of
from manyclass.calibration.sigmoids import coupled_if_better
from manyclass.core.folds import sample_keys
from manyclass.features.text.counts import CountWeights
from manyclass.model_selection.search import Search
from tests.support import blobs, tickets


def rings(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 3))
    wobble = np.random.default_rng(seed + 100).normal(0, 0.08, n_rows)
    return X, np.digitize(np.hypot(X[:, 0] - X[:, 2], X[:, 1] ** 3) + wobble, [0.7, 1.3, 2.2])


def board(model):
    return [note for note in model.notes_ if note.startswith("  ")]


def heaviest(model):
    return getattr(model.estimator_, "members_", [model.estimator_])[0]


@pytest.fixture
def attempts(monkeypatch):
    """The family and the number of rows of every attempt."""
    seen, record = [], Search.record

    def recorded(search, trials):
        seen.append((trials[0].space.name, np.count_nonzero(search.weights)))
        return record(search, trials)

    monkeypatch.setattr(Search, "record", recorded)
    return seen


def test_it_finds_out_that_a_line_will_not_do_and_drops_the_losers_early(attempts):
    model, (X, y) = mc.AutoClassifier().fit(*rings(5000)), rings(4000, seed=1)
    result = mc.metrics.evaluate(y, model.predict_proba(X), model.classes_)
    assert result.accuracy > 0.91
    assert result.ece < 0.03
    assert model.accuracy_ == pytest.approx(result.accuracy, abs=0.02)
    assert len([line for line in board(model) if "blend" not in line]) == 11
    assert "neural-network" in board(model)[0]
    assert max(rows for name, rows in attempts if name == "logistic") < 1300


def test_trees_win_where_the_truth_is_a_set_of_rules():
    def table(seed):
        random = np.random.default_rng(seed)
        frame = (
            pd.DataFrame(random.normal(size=(1500, 12)))
            .add_prefix("f")
            .assign(city=random.choice(list("abcdefgh"), 1500))
        )
        frame.loc[random.random(1500) < 0.2, "f0"] = np.nan
        return frame, np.where(frame.f0.isna(), 2, (frame.f0 > 0.5) ^ frame.city.isin(list("bdg")))

    model = mc.AutoClassifier().fit(*table(0))
    assert isinstance(heaviest(model), mc.DecisionTree | mc.RandomForest | mc.GradientBoosting)
    assert model.score(*table(1)) > 0.99
    model = mc.AutoClassifier("decision-tree").fit(*table(0))
    assert model.score(*table(1)) > 0.99
    assert model.tree_rules(None).count(f'if f0 is missing: "2" (100% of {table(0)[0].f0.isna().sum()})') == 1


def test_text_alone_runs_only_linear_models_and_only_on_all_rows(attempts):
    mc.AutoClassifier().fit(*tickets(6000))
    assert set(attempts) == {("bayes-svm", 6000)}
    mc.AutoClassifier().fit(*tickets(600))
    assert set(attempts) == {("bayes-svm", 6000), ("bayes-svm", 600), ("logistic", 600)}


def test_beside_text_a_slow_family_goes_on_only_while_it_clearly_leads(attempts):
    texts, labels = tickets(6000)
    mc.AutoClassifier().fit(pd.DataFrame({"body": texts, "amount": np.random.default_rng(0).random(6000)}), labels)
    slow, others = {"forest", "kernel-svm", "decision-tree"}, {"bayes-svm", "logistic", "boosting", "neural-network"}
    assert {name for name, _ in attempts} - {"blend"} == slow | others
    assert not {name for name, rows in attempts if rows == 6000} & slow


def test_boosting_wins_where_many_columns_have_steps_and_is_refitted_with_the_trees_that_its_folds_chose():
    random = np.random.default_rng(0)
    X = random.exponential(size=(3000, 12)) ** 3
    y = ((np.sin(np.log(X)) > 0) @ random.normal(size=(12, 3)) + 0.3 * random.gumbel(size=(3000, 3))).argmax(axis=1)
    model = mc.AutoClassifier().fit(X, y)
    assert isinstance(heaviest(model), mc.GradientBoosting)
    assert f"boosting with max_iter={heaviest(model).n_iter_}" in model.leaderboard_.candidates


@pytest.mark.parametrize("estimator", ["boosting", "forest"])
def test_a_budget_bounds_an_ensemble(estimator, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(time, "monotonic", clock.__next__)
    model = mc.AutoClassifier(estimator, budget=300, n_jobs=1).fit(*rings(16_000))
    assert next(clock) < 400
    assert any("budget cut" in note for note in model.notes_)
    assert model.score(*rings(2000, seed=1)) > 0.8


def test_without_a_budget_the_clock_has_no_say(monkeypatch):
    X, y = rings(4000)
    first = mc.AutoClassifier().fit(X, y)
    monkeypatch.setattr(time, "monotonic", itertools.count(0, 1000).__next__)
    second = mc.AutoClassifier(n_jobs=1).fit(X[::-1], y[::-1])
    assert second.notes_ == first.notes_
    assert_allclose(second.predict_proba(X), first.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("budget", [1e-6, 40, 300, 1000, 1e9])
def test_a_budget_is_kept_and_always_gives_a_calibrated_model(budget, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(time, "monotonic", clock.__next__)  # a second passes whenever anyone looks
    mc.AutoClassifier(budget=1e-6, n_jobs=1).fit(*rings(5000))
    least = next(clock)  # of the small fits that cannot be cut short: a hundred trees, for a fold and for the model
    model = mc.AutoClassifier(budget=budget, n_jobs=1).fit(*rings(5000))
    assert least < 300
    assert next(clock) - least <= budget + least + 1
    assert model.accuracy_ == pytest.approx(model.score(*rings(2000, seed=1)), abs=0.06)
    assert any("budget cut" in note for note in model.notes_) == (budget < 1e9)


def test_samples_are_nested_stratified_and_keep_copies_together():
    codes, keys = np.arange(4000) % 2000 // 1900, np.arange(4000) % 2000
    shares = sample_keys(keys % 5, codes, keys, seed=0)
    assert_array_equal(shares[:2000], shares[2000:])
    assert np.bincount((codes * 5 + keys % 5)[shares < 0.1]).tolist() == [76] * 5 + [4] * 5


@pytest.mark.parametrize("is_uneven", [False, True])
def test_pairs_are_coupled_only_if_that_beats_a_temperature(is_uneven):
    random, (first, second) = np.random.default_rng(0), pairs_of(12).T
    scores = 2 * random.normal(size=(300 + 3000 * is_uneven, 12))
    codes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    margins = (scores[:, first] - scores[:, second]) * np.exp(is_uneven * random.normal(size=66))
    plain, folds = min_margins(margins) if is_uneven else scores, np.arange(len(codes)) % 5
    assert (coupled_if_better(plain, margins, codes, np.ones(len(codes)), folds)[1] is not None) == is_uneven


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        ("kernel-svm", {"multi_class": "weston_watkins"}),
        ("kernel-svm", {"landmarks": 50, "kernel": "poly", "coef0": 1}),
        ("neighbors", {"prototypes": "covering"}),
        ("gaussian-discriminant", {"covariance": "per_class", "priors": "uniform"}),
        ("naive-bayes", {}),
        ("decision-tree", {"criterion": "entropy"}),
        ("boosting", {"learning_rate": 0.2}),
        ("boosting", {"early_stopping": False}),
        ("forest", {"splitter": "random"}),
        ("one-vs-all", {"estimator": "boosting"}),
        ("one-vs-all", {"estimator": "logistic", "positive_weight": 2}),
        ("one-vs-one", {"estimator": "kernel-svm", "combine": "wu_lin_weng", "gamma": 0.1}),
        ("one-vs-one", {"estimator": "perceptron"}),
        ("output-codes", {"estimator": "decision-tree", "code": "sparse"}),
    ],
)
def test_every_family_is_tuned_calibrated_and_saved(estimator, params, tmp_path):
    X, y = blobs(n_rows=2400)
    weights = np.where(y[:400] == 1, 0, 1)
    model = mc.AutoClassifier(estimator, params=params).fit(X[:400], y[:400], weights)
    mc.save(model, tmp_path / "model")
    X, y = X[400:][y[400:] != 1], y[400:][y[400:] != 1]
    probabilities = mc.load(tmp_path / "model").predict_proba(X)
    result = mc.metrics.evaluate(y, probabilities, model.classes_)
    assert model.estimator_.schema.tag == estimator
    assert_array_equal(probabilities, model.predict_proba(X))
    assert not probabilities[:, 1].any()
    assert result.accuracy > 0.75
    assert result.ece < 0.09


@pytest.mark.parametrize("estimator", ["naive-bayes", "gaussian-discriminant"])
@pytest.mark.parametrize("wild", [1e3, 1e12])
def test_one_wild_value_does_not_set_the_temperature(estimator, wild):
    X, y = blobs(n_rows=4000)
    X[0, 0] = wild
    model = mc.AutoClassifier(
        estimator, params={"var_smoothing": 1e-9} if estimator == "naive-bayes" else {"covariance": "per_class"}
    )
    model.fit(X[:2000], y[:2000])
    assert mc.metrics.evaluate(y[2000:], model.predict_proba(X[2000:]), model.classes_).ece < 0.15


def wordy_counts(n_rows, seed):
    """Each class has some rare words of its own, among bursts of common ones in rows of very unequal length."""
    random, y = np.random.default_rng(seed), np.arange(n_rows) % 4
    rates = np.full((n_rows, 900), 0.01)
    rates[:, :12] = random.exponential(30, (n_rows, 12))
    for code in range(4):
        rates[y == code, 100 + 50 * code : 150 + 50 * code] = 0.05
    return sp.csr_array(random.poisson(rates * random.lognormal(0, 0.7, (n_rows, 1))).astype(float)), y


def test_raw_counts_are_weighed_where_that_helps_and_the_file_keeps_the_weights(tmp_path):
    (X, y), (X_new, y_new) = wordy_counts(400, 0), wordy_counts(1000, 1)
    model, plain = mc.AutoClassifier().fit(X, y), mc.AutoClassifier("linear-svm").fit(X, y)
    assert any("TF-IDF" in line for line in model.notes_)
    assert not any("TF-IDF" in line for line in plain.notes_)
    assert model.score(X_new, y_new) > plain.score(X_new, y_new)
    mc.save(model, tmp_path / "model")
    assert np.array_equal(mc.load(tmp_path / "model").predict_proba(X_new), model.predict_proba(X_new))
    assert len(model.explain(X_new[:2])) == 2


def test_count_weights_are_scikit_learns_sublinear_tf_idf():
    X, _ = wordy_counts(60, 0)
    weighted = CountWeights().fit_weighted(X, np.ones(60))
    assert np.allclose(weighted.toarray(), TfidfTransformer(sublinear_tf=True).fit_transform(X).toarray(), atol=1e-6)


def test_counts_whose_size_tells_the_class_are_left_as_they_are():
    X, y = wordy_counts(400, 0)
    X = sp.hstack([X[:, 300:], sp.csr_array(1.0 + 5 * (y[:, None] % 2))], format="csr").multiply(
        1 + 4 * (y[:, None] // 2)
    )
    model = mc.AutoClassifier().fit(X, y)
    assert not any("TF-IDF" in line for line in model.notes_)


@pytest.mark.parametrize(("n_telling", "distance", "is_selected"), [(6, 1.5, True), (600, 0.17, False)])
def test_of_far_more_columns_than_rows_a_few_are_selected_only_if_few_tell(n_telling, distance, is_selected):
    random, y = np.random.default_rng(0), np.arange(90) % 3
    X = random.normal(size=(90, 600))
    X[:, :n_telling] += distance * random.normal(size=(3, n_telling))[y]
    assert bool(getattr(mc.AutoClassifier().fit(X, y).estimator_, "l1_ratio", 0)) == is_selected
