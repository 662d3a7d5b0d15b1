"""The estimate is true of new rows, and says how they may differ."""

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from benchmarks.situations import dated, later_rows_without_drift, points, texts
from manyclass.core.folds import latest_folds, stratified_folds
from manyclass.decision.estimate import expectation
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")

N = 600
STEPS = np.cumsum(np.random.default_rng(0).integers(1, 6, N))
SCATTERED = np.sort(np.random.default_rng(0).choice(10**6, N, replace=False))
REPEATING = np.sort(np.r_[np.arange(540), np.arange(0, 540, 9)])


def fitted(rows, estimator="auto", **options):
    return mc.AutoClassifier(estimator).fit(rows.drop(columns="label"), rows.label, **options)


def sorted_by_class(name, values):
    noise = np.random.default_rng(0).normal(size=N)
    return pd.DataFrame({name: values, "x": noise, "label": np.repeat(list("abc"), N // 3)})


def customers(name="customer_id", spelled="C{}".format, first=0):
    """Fifteen similar rows for each of sixty customers, whose class is random."""
    random, owner = np.random.default_rng(first), np.arange(900) // 15
    rows = pd.DataFrame(random.normal(size=(60, 5))[owner] + 0.35 * random.normal(size=(900, 5)), columns=list("pqrst"))
    return rows.assign(**{name: [spelled(first + own) for own in owner]}, label=random.choice(list("abcd"), 60)[owner])


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("c", 1000 + STEPS),
        ("c", 10**6 - 10 * STEPS),
        ("c", STEPS + 50_000 * (np.arange(N) // 200)),
        ("c", REPEATING),
        ("c", [f"T-{own:05}" for own in REPEATING]),
        ("Order No.", SCATTERED),
        ("ticketId", SCATTERED[REPEATING]),
    ],
    ids=range(7),
)
def test_a_counter_or_an_id_is_no_feature(name, values, is_shuffled):
    rows = sorted_by_class(name, values)
    model = fitted(rows.sample(frac=1, random_state=0) if is_shuffled else rows, "decision-tree")
    assert model.features_.types_[name] == "id"
    assert model.accuracy_ < 0.42


def test_nor_is_the_index_of_joined_frames_or_a_counter_in_an_array():
    rows = sorted_by_class("c", np.r_[:100, :200, :300])
    assert fitted(rows, "decision-tree").features_.types_["c"] == "id"
    assert mc.AutoClassifier("decision-tree").fit(np.c_[STEPS, rows.x], rows.label).accuracy_ < 0.42


@pytest.mark.parametrize("values", [SCATTERED, SCATTERED // 500, SCATTERED // 20_000, STEPS / 7], ids=range(4))
def test_a_measurement_that_orders_the_file_stays_a_feature(values):
    assert fitted(sorted_by_class("income", values), "decision-tree").accuracy_ > 0.95


@pytest.mark.parametrize("name", ["spend_per_customer", "days_since_order", "incomeHousehold", "number_of_views"])
def test_a_measurement_is_no_id_for_mentioning_one(name):
    frame = pd.DataFrame({name: SCATTERED, f"mean {name}": SCATTERED % 200, "timestamp": 3600 * np.arange(N)})
    assert set(mc.TableFeatures().fit(frame).types_.values()) == {"number"}


@pytest.mark.parametrize(
    "X", [[""] * 60, pd.DataFrame({"id": range(60), "a": 1, "b": None, "c": ["NA", ""] * 30}), np.ones((60, 2))]
)
def test_rows_without_a_usable_column_are_refused(X):
    with pytest.raises(ValueError, match="no column to learn from"):
        mc.AutoClassifier().fit(X, list("abc") * 20)


@pytest.mark.parametrize(("width", "copies", "noise"), [(2, 3, 0.001), (5, 10, 0.03), (20, 4, 0.3), (100, 2, 0.1)])
def test_near_copies_of_numbers_are_held_out_together(width, copies, noise):
    random, origin = np.random.default_rng(0), np.arange(N) // copies
    X = random.normal(size=(N, width))[origin] + noise * random.normal(size=(N, width))
    new, repeated = mc.AutoClassifier("neighbors").fit(X, random.integers(3, size=N)[origin]).estimates_
    assert (new.rows, repeated.rows, repeated.differs) == ("new rows", "repeats of training rows", True)
    assert new.value < 0.45 < repeated.value


def test_small_tight_classes_are_no_near_copies():
    model = mc.AutoClassifier("logistic").fit(*blobs(400, 10, 40, spread=50))
    assert [own.value for own in model.estimates_] == [1]


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("customer_id", "C{}".format),
        ("patient", int),
        ("who", "n{}".format),
        ("who", int),
    ],
)
def test_known_and_new_groups_are_both_measured_and_judged_apart(name, spelled):
    model = fitted(customers(name, spelled), "neighbors")
    known, *_, new = model.estimates_
    assert (new.rows, new.differs) == (f'rows with a new "{name}"', True)
    assert new.low < 0.25 < new.high < known.low
    assert f"{known}, but " in expectation(model.estimates_)
    for first, share in ((0, 1), (100, 0)):
        decisions = model.decide(customers(name, spelled, first), min_precision=0.7)
        assert np.mean(decisions.decision == "accept") == pytest.approx(share, abs=0.1)


def senders(first):
    own = customers("sender", "The n{} Company".format, first)
    return own[["sender", "label"]].assign(text=texts(np.random.default_rng(first), 900).text)


def decided_for_known_and_new_senders(model):
    return [set(model.decide(senders(first), min_precision=0.7).decision) for first in (0, 100)]


def test_names_that_are_read_as_text_are_groups_too():
    model = fitted(senders(0))
    assert 'on rows with a known "sender", but' in expectation(model.estimates_)
    assert decided_for_known_and_new_senders(model) == [{"accept"}, {"review"}]


@pytest.mark.parametrize("max_size", [None, 60_000])
def test_a_model_whose_groups_are_embedded_texts_can_be_loaded(text_encoder, max_size, tmp_path):
    rows = senders(0)
    model = mc.AutoClassifier(embeddings=text_encoder, max_size=max_size).fit(rows.drop(columns="label"), rows.label)
    mc.save(model, tmp_path / "model")
    assert decided_for_known_and_new_senders(mc.load(tmp_path / "model")) == [{"accept"}, {"review"}]


@pytest.mark.parametrize("as_number", [False, True])
def test_drift_is_stated_and_later_rows_go_to_review(as_number):
    def rows(days):
        found = points(np.random.default_rng(0), len(days), 3 * np.sin(days / 35))
        return found.assign(timestamp=1.7e9 + 86_400.5 * days) if as_number else dated(found, days)

    days = np.random.default_rng(0).integers(330, size=1000)
    model = fitted(rows(days), "decision-tree")
    assert "on random rows, but" in expectation(model.estimates_)
    assert np.mean(model.decide(rows(days), min_precision=0.8).decision == "accept") > 0.9
    assert set(model.decide(rows(days // 4 + 330), min_precision=0.8).decision) == {"review"}


def test_a_date_that_changes_nothing_seldom_costs_acceptance():
    draws = [later_rows_without_drift(np.random.default_rng(seed)) for seed in range(10)]
    shares = [np.mean(model.decide(rows, min_precision=0.85).decision == "accept") for model, rows, _ in draws]
    assert sum(draw.model.estimates_[1].differs for draw in draws) <= 1
    assert np.mean(shares) > 0.89


@pytest.mark.parametrize("draw", [points, texts])
def test_plain_data_cost_no_further_fit(draw):
    rows = draw(np.random.default_rng(0), N).assign(colour=["red", "green", "blue"] * 200)
    assert [own.rows for own in fitted(rows, "logistic").estimates_] == ["rows like these"]


def test_when_groups_return_no_late_row_is_scored_from_its_group_or_its_time():
    random = np.random.default_rng(0)
    groups, rows, weights = random.integers(100, size=1000), np.arange(1000), np.ones(1000)
    folds = latest_folds(random.integers(3, size=1000), weights, rows, groups, rows.astype(float), 0)
    assert np.flatnonzero(folds.of_row >= 0).tolist() == list(range(800, 1000))
    for fold in folds.numbers:
        seen = np.flatnonzero(folds.fit_weights(fold, weights))
        assert 550 < len(seen) <= seen.max() < 800
        assert not set(groups[seen]) & set(groups[folds.held_out(fold)])


@pytest.mark.parametrize("estimator", ["auto", "kernel-svm", "neighbors", "one-vs-one", "naive-bayes", "label-tree"])
def test_groups_and_times_together_leak_nothing(estimator):
    rows = customers().sample(frac=1, random_state=0)
    model = fitted(rows.drop(columns="customer_id"), estimator, groups=rows.customer_id, times=np.arange(900))
    assert model.estimates_[0].rows == "later rows of new groups"
    assert len(model.summary_.labels) == 180
    assert model.accuracy_ < 0.55


def test_a_handful_of_latest_rows_is_refused():
    with pytest.raises(ValueError, match="Only 5 rows can be held out as the latest"):
        fitted(points(np.random.default_rng(0), N), times=np.arange(N) >= N - 5)


def test_a_row_that_all_groups_share_does_not_chain_them_into_one_fold():
    keys, groups = np.arange(N) * (np.arange(N) % 10 > 0), np.arange(N) // 10
    folds = stratified_folds(np.arange(N) % 3, np.ones(N), keys, groups, 0)
    assert np.bincount(folds.of_row).tolist() == [120] * 5


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        ("auto", {}),
        ("decision-tree", {}),
        ("one-vs-one", {}),
        ("kernel-svm", {"max_size": 30_000}),
        ("auto", {"budget": 60}),
    ],
)
def test_validation_rows_choose_and_calibrate_but_are_never_fitted(estimator, options):
    random = np.random.default_rng(0)
    rows, validation = points(random, N), points(random, 400, shift=1)
    validation.loc[:39, "label"] = "sideways"
    model = mc.AutoClassifier(estimator, **options)
    model.fit(rows[["a", "b"]], rows.label, X_val=validation[["b", "a"]], y_val=validation.label)
    assert model.classes_.tolist() == ["down", "up"]
    assert model.accuracy_ == pytest.approx(model.score(validation, validation.label), abs=0.02)
    assert model.estimates_[0].rows == "rows like the validation rows"
    assert "on 360 held-out rows" in " ".join(model.notes_)
    if (support := getattr(model.estimator_, "support_", None)) is not None:
        assert support.max() < N
    assert "360 held-out rows" in mc.Report.from_training(model, validation).html


def test_the_last_fit_with_validation_rows_is_that_without():
    random, pinned = np.random.default_rng(0), mc.AutoClassifier("logistic", params={"C": 1})
    rows, validation = texts(random, 300), texts(random, 100, noise=0.5)
    expected = pinned.fit(rows.text, rows.label).estimator_.coef_
    found = pinned.fit(rows.text, rows.label, X_val=validation.text, y_val=validation.label).estimator_.coef_
    np.testing.assert_allclose(found, expected, atol=0.02)
    assert pinned.accuracy_ < 0.8


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [(10, {}, "too few to choose"), (0, {}, "trained on 600 of these"), (50, {"times": range(N)}, "take the place")],
)
def test_validation_rows_that_cannot_serve_are_refused(count, options, message):
    rows = points(np.random.default_rng(0), N)
    validation = points(np.random.default_rng(1), count) if count else rows
    with pytest.raises(ValueError, match=message):
        fitted(rows, X_val=validation, y_val=validation.label, **options)
