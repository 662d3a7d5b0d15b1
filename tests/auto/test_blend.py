import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import manyclass as mc
from manyclass.auto.selection import blending
from manyclass.model_selection.search import Search
from manyclass.utils import progress
from tests.support import blobs, tickets


def steps_and_slopes(n_rows, seed=0):
    """Half of the evidence suits trees, and half a smooth model."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    X = random.normal(size=(n_rows, 24))
    scores = 2 * (np.sin(4 * X[:, :2]) > 0) @ fixed.normal(size=(2, 4)) + 0.3 * X[:, 2:] @ fixed.normal(size=(22, 4))
    frame = pd.DataFrame(X).add_prefix("x").assign(plan=random.choice(list("abc"), n_rows))
    return frame, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.fixture(scope="module")
def model():
    return mc.AutoClassifier(n_jobs=1).fit(*steps_and_slopes(2500))


def test_a_blend_beats_each_of_its_members_and_its_estimate_holds(model):
    X, y = steps_and_slopes(8000, seed=1)
    tags = [member.schema.tag for member in model.estimator_.members_]
    alone = [mc.AutoClassifier(tag).fit(*steps_and_slopes(2500)).predict_proba(X) for tag in tags]
    assert len(tags) > 1
    assert log_loss(y, model.predict_proba(X)) < 0.98 * min(log_loss(y, own) for own in alone)
    assert model.estimates_[0].low < model.score(X, y) < model.estimates_[0].high + 0.01
    assert mc.metrics.evaluate(y, model.predict_proba(X)).ece < 0.03


def test_a_blend_saves_predicts_and_reports_like_any_model(model, tmp_path):
    X, y = steps_and_slopes(50, seed=1)
    mc.save(model, path := tmp_path / "model")
    for other in (mc.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))
    rows = mc.Predictor(path).predict(X.to_dict("records"))
    assert_allclose([row["probability"] for row in rows], model.predict_proba(X).max(axis=1))
    assert "a blend of" in mc.Report.from_estimator(mc.load(path), X, y).html


def test_a_blends_reasons_are_the_sum_of_its_members(model):
    X, _ = steps_and_slopes(1, seed=1)
    blend, (found,) = model.estimator_, model.explain(X, most=25)
    contests, total = np.array([[found.prediction, found.runner_up]]), 0
    X = model.validate(X)
    name, strength = found.features[0]
    for member, factor in zip(blend.members_, blend.weights_ / blend.temperatures_, strict=True):
        (alone := pickle.loads(pickle.dumps(model))).estimator_ = member
        gains = [
            dict(alone.explain_contests(X, own, 25, alone.explainer())[0].features)
            for own in (contests, contests[:, ::-1])
        ]
        total += factor * (gains[0].get(name, 0) - gains[1].get(name, 0))
    assert name.startswith("x")
    assert strength == pytest.approx(total)


def test_a_blend_shrinks(model, tmp_path):
    (X, y), size = steps_and_slopes(4000, seed=1), 150_000
    mc.save(small := mc.AutoClassifier(max_size=size).fit(*steps_and_slopes(2500)), tmp_path / "small")
    mc.save(model, tmp_path / "whole")
    assert (tmp_path / "small").stat().st_size <= size < (tmp_path / "whole").stat().st_size / 2
    assert len(mc.load(tmp_path / "small").estimator_.members_) > 1
    assert small.score(X, y) > model.score(X, y) - 0.02


def test_the_leaderboard_is_sorted_and_the_repr_says_what_was_chosen(model):
    board = model.leaderboard_
    assert board.scores.tolist() == sorted(board.scores, reverse=True)
    assert repr(model) == f"<AutoClassifier(n_jobs=1) of 4 classes: {board.candidates[board.winner]}>"
    assert repr(mc.AutoClassifier()) == "AutoClassifier()"
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"]):
        assert "Chose a blend of" in page
        assert "Expect an accuracy" in page


def test_a_columns_name_stays_text_in_a_notebook():
    X, y = blobs()
    page = mc.AutoClassifier("logistic").fit(pd.DataFrame(X).add_prefix("<img src=x>"), y)._repr_html_()
    assert "<img src=x>" not in page


def members_scores(noises, n_rows=2000):
    random = np.random.default_rng(0)
    truth = 2 * random.normal(size=(n_rows, 5))
    scores = np.array([truth + noise * random.normal(size=truth.shape) for noise in noises], np.float32)
    return scores, (truth + random.gumbel(size=truth.shape)).argmax(axis=1)


def test_the_stackers_weights_minimise_its_objective():
    scores, codes = members_scores([1, 1.5, 2])
    weights = np.random.default_rng(1).uniform(0.5, 2, len(codes))

    def objective(w):
        losses = -log_softmax(np.tensordot(w, scores, 1), axis=1)[np.arange(len(codes)), codes]
        return weights @ losses + 10 * np.sum((w - w.mean()) ** 2) + 2 * (w.sum() - 1) ** 2

    found = blending._Stacker(scores, codes, weights).pruned(np.zeros(3))
    assert_allclose(found, minimize(objective, np.ones(3) / 3, method="Nelder-Mead").x, atol=2e-3)


def test_a_member_stays_only_if_it_pays_its_price():
    scores, codes = members_scores([1, 2.5, 100])
    stacker = blending._Stacker(scores / np.float32([1, 2, 1000])[:, None, None], codes, np.ones(len(codes)))
    assert (stacker.pruned(np.full(3, 0.001)) > 0).tolist() == [True, True, False]
    assert (stacker.pruned(np.array([0.001, 0.2, 0.001])) > 0).tolist() == [True, False, False]


def test_a_blend_is_judged_on_rows_that_had_no_say_in_its_weights(monkeypatch):
    seen, blend_of = [], blending.blend_of
    monkeypatch.setattr("manyclass.auto.selection.halving.blend_of", lambda *own: seen.append(own) or blend_of(*own))
    mc.AutoClassifier().fit(*steps_and_slopes(600))
    ((search, trials, works),), target = seen, seen[0][1][0].space.dataset.target
    before = blend_of(search, trials, works).held_out
    rows = before.rows[before.folds == 0]
    target.codes[rows[:10]] = (target.codes[rows[:10]] + 1) % 4
    monkeypatch.setattr(blending, "fit_temperature", lambda *own: 1.0)
    after = blend_of(search, trials, works).held_out
    target.codes[rows[:10]] = (target.codes[rows[:10]] - 1) % 4
    is_same = np.all(after.scores == blend_of(search, trials, works).held_out.scores, axis=1)
    assert_array_equal(is_same, before.folds == 0)


def test_no_kernel_is_fitted_where_classes_make_it_far_too_slow(monkeypatch):
    monkeypatch.setattr("manyclass.models.kernel.trainer.KernelTrainer.solve", lambda *_: pytest.fail("fitted"))
    model = mc.AutoClassifier().fit(*blobs(2500, 6, 250, spread=3))
    assert any(note.startswith("Did not try") and "kernel-svm" in note for note in model.notes_)


def test_progress_says_how_long_is_left(monkeypatch):
    expected, lines = [], []
    with progress.listening(lambda activity: lines.append(activity + progress.time_left())):
        progress.expect(30.4)
        progress.report("Boosting")
        monkeypatch.setattr(progress, "expect", expected.append)
        mc.AutoClassifier().fit(*steps_and_slopes(600))
    assert lines[0] == "Boosting (about 30 s left)"
    assert len(expected) == 2
    assert min(expected) > 0


def product_rule(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 8))
    return X, (X.prod(axis=1) > 0).astype(int)


def signs_product(X):
    return np.sign(X).prod(axis=1, keepdims=True)


def test_another_librarys_candidate_can_win_and_is_then_pickled_but_not_saved(tmp_path):
    knowing = make_pipeline(FunctionTransformer(signs_product), HistGradientBoostingClassifier(max_iter=20))
    X, y = product_rule(600)
    X, y = np.r_[X, -X], np.r_[y, y]  # so that centring moves no sign
    model = mc.AutoClassifier(candidates=[knowing]).fit(X, y)
    assert pickle.loads(pickle.dumps(model)).score(*product_rule(500, seed=1)) > 0.99
    assert "Pipeline" in repr(model)
    assert len(model.explain(X[:1])[0].features) > 0
    with pytest.raises(ValueError, match="pickle"):
        mc.save(model, tmp_path / "model")
    assert not hasattr(knowing[-1], "classes_")


def test_a_candidate_that_loses_is_on_the_leaderboard_and_the_model_saves(tmp_path):
    texts, labels = tickets(300)
    model = mc.AutoClassifier("logistic", candidates=[GaussianNB(var_smoothing=1e9), mc.Perceptron()], cv=KFold(3))
    mc.save(model.fit(texts, labels), tmp_path / "model")
    assert {"GaussianNB", "perceptron"} <= {name.split()[0] for name in model.leaderboard_.candidates}
    assert_array_equal(mc.load(tmp_path / "model").predict(texts), model.predict(texts))


@pytest.mark.parametrize(
    "cv", [3, 12, KFold(4), TimeSeriesSplit(3, gap=20), GroupKFold(3), ShuffleSplit(2, random_state=0)]
)
def test_cv_gives_the_folds(cv, monkeypatch):
    (X, y), groups, splits, split = blobs(300), np.arange(300) // 10, {}, Search.split
    monkeypatch.setattr(Search, "split", lambda search, fold: splits.setdefault(fold, split(search, fold)))
    model = mc.AutoClassifier("logistic", cv=cv).fit(X, y, groups=groups if isinstance(cv, GroupKFold) else None)
    if isinstance(cv, int):
        assert len(splits) == cv
        assert model.out_of_fold_[0].all()
        return
    held = set()
    for found, (train, test) in zip(
        splits.values(), cv.split(X, y, groups if isinstance(cv, GroupKFold) else None), strict=True
    ):
        assert (set(np.flatnonzero(found.weights)), set(found.rows)) == (set(train), set(test) - held)
        held |= set(test)
    assert set(np.flatnonzero(model.out_of_fold_[0])) == held


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"cv": [(np.arange(50), np.arange(40, 60))]}, {}, "also fits to"),
        ({"cv": [(np.arange(50), np.arange(50, 900))]}, {}, "rows that X lacks"),
        ({"cv": 3}, {"times": np.arange(100)}, "cv cannot go with times"),
        ({"candidates": [mc.RobustRegression()]}, {}, "no scikit-learn classifier"),
        ({"metric": "weighted_kappa"}, {}, "needs the order"),
    ],
)
def test_a_mistake_in_folds_or_candidates_is_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        mc.AutoClassifier(**options).fit(*blobs(100), **arguments)
