"""Promises are checked by simulation, where the truth is known; choices by brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import manyclass as mc
from manyclass.decision.acceptance import Cuts
from manyclass.decision.conformal import KINDS, conformal_limit
from manyclass.decision.priors import estimated_priors
from manyclass.utils.errors import DataWarning
from tests.support import blobs, drawn_from, tickets

NAMES = ["a", "b", "c", "d"]


def world(n_rows, seed, n_classes=4, shares=None):
    """Scores, and the classes behind them."""
    random = np.random.default_rng(seed)
    codes = random.choice(n_classes, n_rows, p=shares)
    return random.normal(size=(n_rows, n_classes)) + 2 * np.eye(n_classes)[codes], codes


def fitted(scores, labels, weights=None):
    return mc.Calibrated("precomputed", "temperature", classes=range(scores.shape[1])).fit(scores, labels, weights)


@pytest.fixture(scope="module")
def model():
    scores, codes = world(6000, 0)
    return mc.Calibrated("precomputed", "temperature").fit(scores, np.array(NAMES)[codes])


@pytest.mark.parametrize("confidence", [0.8, 0.95])
@pytest.mark.parametrize("n_rows", [300, 2000])
def test_the_true_precision_is_met_as_often_as_the_confidence_says(n_rows, confidence):
    """A row of confidence u is right with chance 0.6 + 0.4 u, so the precision is 0.9 from u = 0.5."""
    random, thresholds = np.random.default_rng(0), []
    for _ in range(200):
        sure = random.random(n_rows)
        cuts = Cuts.of(sure, random.random(n_rows) < 0.6 + 0.4 * sure, np.ones(n_rows), max_cuts=50)
        thresholds.append(1 if (cut := cuts.deepest(0.9, confidence)) is None else cuts.thresholds[cut])
    assert np.mean(np.array(thresholds) < 0.5) <= 1 - confidence
    assert np.median(thresholds) < (0.7 if n_rows == 2000 else 1.01)


def test_a_precision_just_out_of_reach_at_every_threshold_is_seldom_promised():
    random = np.random.default_rng(0)
    tries = (Cuts.of(random.random(2000), random.random(2000) < 0.899, np.ones(2000), max_cuts=50) for _ in range(300))
    assert np.mean([cuts.deepest(0.9, 0.9) is not None for cuts in tries]) <= 0.1


def test_one_sure_mistake_does_not_end_the_search():
    cuts = Cuts.of(np.linspace(1, 0.5, 2000), np.arange(2000) > 1, np.ones(2000))
    assert cuts.thresholds[cuts.deepest(0.98, 0.95)] == 0.5


@pytest.mark.parametrize("precision", [0.9, 0.98])
def test_accepted_rows_are_that_precise_and_nearly_as_many_as_can_be(model, precision):
    scores, codes = world(40_000, 1)
    found = model.decide(scores, min_precision=precision)
    is_right, is_accepted = found.prediction == np.array(NAMES)[codes], found.decision == "accept"
    running = np.cumsum(is_right[np.argsort(-found.probability)]) / np.arange(1, 40_001)
    assert is_right[is_accepted].mean() >= precision
    assert is_accepted.sum() > 0.75 * np.flatnonzero(running >= precision)[-1]
    assert set(found.decision) == {"accept", "review"}
    assert sum("only for rows like the held-out ones" in note for note in found.notes) == 1


@pytest.mark.parametrize(("n_rows", "noise", "reason"), [(80, 0, "too few"), (3000, 0.3, "wrong too often")])
def test_a_precision_out_of_reach_accepts_nothing_and_names_the_best(n_rows, noise, reason):
    random = np.random.default_rng(0)
    scores = random.normal(size=(n_rows, 3))
    model = fitted(scores, np.where(random.random(n_rows) < noise, 0, scores.argmax(axis=1)))
    with pytest.warns(DataWarning, match=f"Nothing is accepted.*{reason}") as caught:
        assert set(model.decide(scores, min_precision=0.99).decision) == {"review"}
    best = float(str(caught[0].message).split("possible is ")[1].split(". ")[0])
    assert "accept" in model.decide(scores, min_precision=best).decision
    with pytest.warns(DataWarning, match="Nothing is accepted"):
        model.decide(scores, min_precision=best + 0.001)


def test_heavy_weights_are_no_evidence():
    scores = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.warns(DataWarning, match="Nothing is accepted"):
        fitted(scores, scores.argmax(axis=1), np.full(60, 1e6)).decide(scores, min_precision=0.99)


def test_the_conformal_limit_is_the_order_statistic():
    misfits = np.random.default_rng(0).permutation(19).astype(float)
    assert [conformal_limit(misfits, np.ones(19), coverage) for coverage in (0.5, 0.9, 0.95, 0.96)] == [
        9,
        17,
        18,
        np.inf,
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_sets_cover_as_promised_on_average(kind):
    shares = [0.55, 0.25, 0.1, 0.1]
    (scores, codes), covered = world(3000, 999, shares=shares), []
    for seed in range(40):
        past, labels = world(400, seed, shares=shares)
        found = fitted(past * [1, 1, 1, 0.3], labels).decide(scores * [1, 1, 1, 0.3], set_coverage=0.9, set_kind=kind)
        covered.append(found.in_set[np.arange(3000), codes])
    by_class = np.bincount(codes, np.mean(covered, axis=0)) / np.bincount(codes)
    assert 0.89 < np.mean(covered) < (0.95 if kind == "adaptive" else 0.92)
    assert (by_class.min() > 0.88) == (kind == "per_class")


def test_adaptive_sets_cover_hard_rows_better_and_the_default_ones_are_smaller():
    scores, codes = world(12_000, 0, n_classes=12)
    model, found = fitted(scores[:6000], codes[:6000]), {}
    is_hard = model.predict_proba(scores[6000:]).max(axis=1) < 0.35
    for kind in ("smallest", "adaptive"):
        found[kind] = model.decide(scores[6000:], set_coverage=0.8, set_kind=kind).in_set
    covered = {kind: sets[np.arange(6000), codes[6000:]][is_hard].mean() for kind, sets in found.items()}
    assert covered["smallest"] < 0.7 < covered["adaptive"]
    assert found["smallest"].sum() < found["adaptive"].sum()


@pytest.mark.parametrize("kind", KINDS)
def test_a_certain_and_accurate_row_gets_its_one_class(kind):
    codes = np.arange(90) % 3
    assert fitted(np.eye(3)[codes], codes).decide(np.eye(3), set_coverage=0.9, set_kind=kind).sets == [[0], [1], [2]]


def test_sets_list_the_likeliest_first(model):
    assert model.decide([[1, -9, 1.2, 1.1]], set_coverage=0.99).sets == [["c", "d", "a"]]


def test_too_few_rows_for_a_coverage_are_named():
    scores, codes = world(300, 0, shares=[0.33, 0.33, 0.33, 0.01])
    with pytest.warns(DataWarning, match='1 class had too few.*shared threshold: "3"'):
        fitted(scores, codes).decide(scores, set_coverage=0.9, set_kind="per_class")
    with pytest.warns(DataWarning, match="Every set has all classes: 300 held-out rows"):
        assert fitted(scores, codes).decide(scores, set_coverage=0.999).in_set.all()


@pytest.mark.parametrize("form", ["array", "dict", "frame"])
def test_the_cheapest_decision_is_that_of_brute_force(model, form):
    costs, review = np.random.default_rng(0).integers(1, 30, (4, 4)) * (1 - np.eye(4)), [1, 2, 3, 4]
    frame, scores = pd.DataFrame(costs, NAMES, NAMES).iloc[::-1, [2, 0, 3, 1]], world(300, 1)[0]
    given = {"array": costs, "dict": frame.to_dict("index"), "frame": frame}[form]
    found = model.decide(scores, costs=given, review_cost=dict(zip(NAMES, review, strict=True)))
    for row, shares in enumerate(model.predict_proba(scores)):
        cost, name = min((sum(shares[true] * costs[true, said] for true in range(4)), NAMES[said]) for said in range(4))
        assert (found.prediction[row], found.expected_cost[row]) == (name, pytest.approx(cost))
        assert found.decision[row] == ("review" if shares @ review < cost else "accept")
    assert (found.prediction != model.predict(scores)).any()
    assert set(found.decision) == {"accept", "review"}


def test_a_cost_of_review_alone_is_chows_rule(model):
    found = model.decide(world(500, 1)[0], review_cost=0.2)
    assert_array_equal(found.decision == "accept", found.probability >= 0.8)


def test_given_priors_give_the_true_posterior(model):
    shares = np.array([0.7, 0.2, 0.1, 0])
    scores = world(2000, 1, shares=shares)[0]
    truth = softmax(2 * scores, axis=1) * shares
    found = model.decide(scores, priors=dict(zip(NAMES, 50 * shares, strict=True)))
    assert np.abs(found.probabilities - truth / truth.sum(axis=1, keepdims=True)).mean() < 0.005
    assert "d" not in found.prediction


def test_estimated_priors_find_the_new_priors_and_gain_accuracy(model):
    shares = [0.8, 0.1, 0.07, 0.03]
    scores, codes = world(5000, 1, shares=shares)
    found, labels = model.decide(scores, priors="estimate"), np.array(NAMES)[codes]
    assert_allclose(found.priors, shares, atol=0.02)
    assert np.mean(found.prediction == labels) > model.score(scores, labels) + 0.05


def test_priors_from_a_long_sorted_file_take_in_all_of_it(monkeypatch):
    monkeypatch.setattr("manyclass.decision.priors._MAX_CELLS", 1000)
    batches = np.array_split(np.eye(2)[np.repeat([0, 1], [2000, 8000])], 37)
    assert_allclose(estimated_priors(batches, np.full(2, 0.5)), [0.2, 0.8], atol=0.01)


@pytest.mark.parametrize(("n_classes", "precision"), [(4, 0.9), (12, 0.75)])
def test_promises_follow_new_priors(n_classes, precision):
    """The hard class grows, so the old thresholds would fail."""
    shares, blur = np.r_[0.6, np.full(n_classes - 1, 0.4 / (n_classes - 1))], 0.8 * np.eye(n_classes)[0]
    (past, labels), (scores, codes) = world(10_000, 0, n_classes), world(20_000, 1, n_classes, shares)
    model, scores = fitted(past - np.outer(labels == 0, blur), labels), scores - np.outer(codes == 0, blur)
    for priors in (None, shares):
        found = model.decide(scores, min_precision=precision, set_coverage=0.9, priors=priors)
        assert ((found.prediction == codes)[found.decision == "accept"].mean() >= precision) == (priors is not None)
        assert (found.in_set[np.arange(20_000), codes].mean() > 0.885) == (priors is not None)


@pytest.mark.parametrize("make", [mc.AutoClassifier, lambda: mc.Calibrated(mc.LinearSVM())])
def test_strange_rows_of_numbers_are_flagged_at_the_chosen_rate(make):
    X, y = blobs(n_rows=7000, spread=2)
    model, strange = make().fit(X[:2000], y[:2000]), np.vstack([4 * X[:200], blobs(200, spread=2, seed=5)[0]])
    known, unknown = (model.decide(rows, out_of_scope=0.05) for rows in (X[2000:], strange))
    assert np.mean(known.decision == "out_of_scope") == pytest.approx(0.05, abs=0.02)
    assert set(unknown.decision[:200]) == {"out_of_scope"}
    assert roc_auc_score(np.arange(5400) < 5000, np.r_[known.familiarity, unknown.familiarity]) > 0.9


def test_a_strange_text_is_out_of_scope():
    model = mc.AutoClassifier().fit(*tickets(600))
    found = model.decide(["my card is lost stolen", "weather in Oslo", ""], out_of_scope=0.02)
    assert found.decision.tolist() == ["accept", "out_of_scope", "out_of_scope"]
    with pytest.warns(DataWarning, match=r"No row is flagged.*least possible is 0\.001"):
        assert model.decide([""], out_of_scope=1e-4).decision == ["accept"]


@pytest.mark.parametrize("kind", KINDS)
def test_neither_the_batch_nor_saving_changes_a_decision(kind, tmp_path):
    X, y = blobs(n_rows=900)
    wishes = {"min_precision": 0.9, "set_coverage": 0.9, "set_kind": kind, "out_of_scope": 0.1}
    mc.save(model := mc.AutoClassifier("logistic").fit(X[60:], y[60:]), tmp_path / "model")
    together, loaded = model.decide(X[:60], **wishes), mc.load(tmp_path / "model")
    alone = [loaded.decide(X[[row]], **wishes) for row in range(60)]
    assert [(one.decision[0], one.sets[0]) for one in alone] == list(zip(together.decision, together.sets, strict=True))
    assert set(together.decision) == {"accept", "review", "out_of_scope"}


def test_calibrating_on_fresh_rows_restores_a_promise_that_shift_broke():
    X, y = blobs(n_rows=12_000, spread=1.2)
    X[2000:] += np.random.default_rng(1).normal(0, 1.2, X[2000:].shape)
    model = mc.AutoClassifier("logistic").fit(X[:2000], y[:2000])

    def precision():
        found = model.decide(X[5000:], min_precision=0.95)
        return (found.prediction == y[5000:])[found.decision == "accept"].mean()

    before, weights = precision(), model.estimator_.coef_.copy()
    model.calibrate(X[2000:5000], y[2000:5000])
    assert before < 0.9 < 0.95 <= precision()
    assert_array_equal(model.estimator_.coef_, weights)
    assert model.accuracy_ == pytest.approx(model.score(X[5000:], y[5000:]), abs=0.03)
    assert sum(note.startswith("Calibrated with") for note in model.notes_) == 1


def test_unknown_labels_among_fresh_rows_count_against_precision():
    scores = np.random.default_rng(0).normal(size=(2000, 3))
    model = fitted(scores, scores.argmax(axis=1))
    with pytest.warns(DataWarning, match='1 label unknown to the model, counted as errors: "7"'):
        model.calibrate(scores, np.where(np.arange(2000) % 5, scores.argmax(axis=1), 7))
    with pytest.warns(DataWarning, match="Nothing is accepted"):
        model.decide(scores, min_precision=0.9)
    with pytest.raises(ValueError, match="knows none of the labels, such as '0'"):
        model.calibrate(scores, scores.argmax(axis=1).astype(str))


def test_calibrating_on_the_training_rows_is_noticed():
    X = sp.random_array((300, 3000), density=0.01, rng=0, format="csr")
    y = np.arange(300) % 3
    model = mc.AutoClassifier("linear-svm", params={"C": 10}).fit(X, y)
    with pytest.raises(ValueError, match="trained on 300 of these 300 rows"):
        model.calibrate(X, y)
    with pytest.warns(DataWarning, match="If the model was trained on them or on near-copies"):
        model.calibrate(1.01 * X, y)


@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
def test_a_model_without_held_out_rows_promises_nothing():
    model = mc.AutoClassifier().fit(["lost card", "new pin"], ["card", "pin"])
    with pytest.warns(DataWarning, match="no held-out rows"):
        found = model.decide(["card"], min_precision=0.6, set_coverage=0.6, out_of_scope=0.1, priors="estimate")
    assert (found.decision.tolist(), found.sets) == (["review"], [["card", "pin"]])


@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
def test_all_options_go_together_on_tiny_and_weighted_data():
    wishes = {"min_precision": 0.6, "set_coverage": 0.6, "review_cost": 0.4, "out_of_scope": 0.3}
    for n_rows, kind, priors in itertools.product((1, 2, 5, 12, 40), KINDS, (None, "estimate", [0, 0, 1, 3])):
        truth = softmax(world(n_rows, n_rows)[0], axis=1)
        model = fitted(truth, drawn_from(truth), np.arange(1, n_rows + 1) % 3 / 7)
        found = model.decide(truth, set_kind=kind, priors=priors, costs=1 - np.eye(4), **wishes)
        assert_allclose(found.probabilities.sum(axis=1), 1)
        assert_array_equal(found.prediction, found.probabilities.argmax(axis=1))


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"min_precision": 1}, "No number of rows can vouch for 1"),
        ({"min_precision": 98}, "above 0 and below 1"),
        ({"set_coverage": float("nan")}, "set_coverage got nan"),
        ({"confidence": None}, "confidence got None"),
        ({"set_kind": "adaptiv"}, "adaptive"),
        ({"costs": np.ones((3, 3))}, r"shape \(4, 4\)"),
        ({"costs": dict.fromkeys("abcz", 1)}, 'names "z", which the model does not know, and lacks "d"'),
        ({"costs": dict.fromkeys("abcd", dict.fromkeys("abc", 1))}, 'lacks "d"'),
        ({"review_cost": np.inf}, "finite"),
        ({"priors": [1, 1, 1, -1]}, "zero or more"),
        ({"priors": "uniform"}, "estimate"),
    ],
)
def test_a_bad_option_is_refused_clearly(model, wish, message):
    with pytest.raises(ValueError, match=message):
        model.decide(np.eye(4), **wish)
