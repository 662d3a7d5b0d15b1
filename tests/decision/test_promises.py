"""A promise holds, or the row goes to review."""

import warnings

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from benchmarks import situations
from benchmarks.races.simulation import outcome
from benchmarks.situations import fitted, grouped, points, texts
from manyclass.decision.acceptance import Answers, Cuts
from manyclass.utils.errors import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")


def accepted(model, rows, precision=0.9):
    return model.decide(rows.drop(columns="label"), min_precision=precision).decision == "accept"


def mixed(seed, count=1500):
    random = np.random.default_rng(seed)
    rows = points(random, count).assign(site=random.choice(["north", "south"], count), paid=random.random(count) < 0.5)
    notes = random.choice(["a note about this row", "some other words here"], count)
    return situations.dated(rows, random.integers(300, size=count)).assign(note=notes)


@pytest.fixture(scope="module")
def mixed_model():
    return fitted(mixed(0))


@pytest.mark.parametrize("situation", situations.SITUATIONS, ids=lambda own: own.__name__)
def test_a_promise_seldom_breaks(situation):
    broken = np.sum([outcome(situation, seed)[0] for seed in range(12)], axis=0)[:, 0]
    assert broken.max() <= 2


def test_a_trials_worth_is_kishs_effective_size():
    random = np.random.default_rng(0)
    sure, weights, trials = random.random(200), random.random(200), random.integers(15, size=200)
    cuts = Cuts.at(np.array([0.9, 0.5, 0.0]), Answers(sure, 0 * sure - 1, weights, trials))
    totals = [np.bincount(trials, weights * (sure >= threshold)) for threshold in cuts.thresholds]
    np.testing.assert_allclose(cuts.rows, [own.sum() ** 2 / (own @ own) for own in totals])


@pytest.mark.parametrize("text", ["my card is blocked please help", "hello there"])
@pytest.mark.parametrize(("purity", "is_accepted"), [(1, True), (0.85, False)])
@pytest.mark.parametrize("is_calibrated", [False, True])
def test_a_frequent_text_is_accepted_only_if_it_is_reliable(text, purity, is_accepted, is_calibrated):
    def traffic(seed):
        random = np.random.default_rng(seed)
        rows = texts(random, 2000, noise=0)
        rows.loc[:599] = np.c_[[text] * 600, np.where(random.random(600) < purity, "card", "pin")]
        return rows

    rows = traffic(0)
    model = mc.AutoClassifier().fit(rows.text, rows.label)
    if is_calibrated:
        model.calibrate(traffic(1).text, traffic(1).label)
    found = model.decide(traffic(2).text, min_precision=0.98).decision == "accept"
    assert found[0] == is_accepted
    assert found[600:].mean() > 0.95


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("b", 50),
        ("b", -50),
        ("b", np.nan),
        ("site", "west"),
        ("site", None),
        ("note", " "),
        ("date", pd.Timestamp("2040-01-01")),
        ("date", pd.NaT),
    ],
)
def test_a_row_unlike_the_held_out_ones_goes_to_review_by_itself(mixed_model, column, cell):
    rows = mixed(1, 200).assign(a=2.0)
    assert accepted(mixed_model, rows).all()
    rows.loc[:9, column] = cell
    with pytest.warns(
        DataWarning, match=f'Found 10 rows .* in "{column}". Such rows go to review and have sets of all'
    ):
        found = mixed_model.decide(rows, min_precision=0.9, set_coverage=0.8)
    assert (found.decision == "accept").tolist() == [False] * 10 + [True] * 190
    assert found.in_set.sum(axis=1).tolist() == [2] * 10 + [1] * 190


def test_missing_values_and_new_categories_that_training_often_had_are_ordinary():
    def rows(seed):
        own = points(np.random.default_rng(seed), 1000)
        return own.assign(
            b=own.b.where(own.index % 20 > 0), tag=[f"t{seed}x{n}" if n < 100 else "usual" for n in own.index]
        )

    with warnings.catch_warnings(action="error"):
        assert accepted(fitted(rows(0)), rows(1).assign(a=2.0)).all()


def test_heavy_tails_and_many_columns_cost_few_ordinary_rows():
    X = np.random.default_rng(0).lognormal(sigma=1.5, size=(4000, 200))
    model = mc.AutoClassifier("naive-bayes").fit(X[:1000], X[:1000, 0] > 1)
    assert model.score_rows(X[1000:], False).is_outside.any(axis=1).mean() < 0.01


def test_an_amount_in_a_larger_unit_is_far_out_too():
    rows = points(np.random.default_rng(0), 1000).assign(b=np.random.default_rng(0).uniform(500, 5000, 1000))
    assert accepted(fitted(rows), rows[:2].assign(a=2.0, b=[300, 3])).tolist() == [True, False]


def test_one_slip_in_training_does_not_widen_the_range():
    rows = points(np.random.default_rng(0), 1000)
    rows.loc[0, "b"] = 9999
    assert accepted(fitted(rows), rows[:2].assign(a=2.0, b=[0, 100])).tolist() == [True, False]


def test_calibrating_on_rows_with_missing_values_admits_them():
    rows, model = points(np.random.default_rng(1), 1000).assign(b=np.nan), fitted(points(np.random.default_rng(0), 500))
    assert not accepted(model, rows).any()
    assert accepted(model.calibrate(rows, rows.label), rows).mean() > 0.8


def test_any_calibrated_classifier_checks_its_numbers_and_its_training_rows():
    rows = points(np.random.default_rng(0), 1000)
    model = mc.Calibrated(mc.LinearSVM()).fit(rows[["a", "b"]], rows.label)
    assert accepted(model, rows[:2].assign(a=[2, 200])).tolist() == [True, False]
    with pytest.raises(ValueError, match="trained on 1,000 of these 1,000 rows"):
        model.calibrate(rows[["a", "b"]], rows.label)
    few = grouped(np.random.default_rng(1), 10, 1000).assign(label=lambda own: np.where(own.a > 0, "up", "down"))
    assert accepted(model.calibrate(few[["a", "b"]], few.label), few.drop(columns="customer")).all()
    assert not accepted(
        model.calibrate(few[["a", "b"]], few.label, groups=few.customer), few.drop(columns="customer")
    ).any()


@pytest.mark.parametrize("copies", [1, 2])
def test_training_rows_among_fresh_ones_are_skipped(copies):
    random = np.random.default_rng(0)
    old, new = pd.concat([texts(random, 300)] * copies), texts(random, 300, noise=0.3)
    model, both = fitted(old), pd.concat([old, new])
    with pytest.warns(DataWarning, match=f"Skipped {300 * copies} rows that the model was trained on"):
        found = model.calibrate(both, both.label).accuracy_
    assert found == model.calibrate(new, new.label).accuracy_


@pytest.mark.parametrize("draw", [points, texts])
def test_fresh_near_copies_are_one_trial(draw):
    random = np.random.default_rng(0)
    model, rows = fitted(draw(random, 500)), pd.concat([draw(random, 40)] * 20, ignore_index=True)
    if draw is texts:
        rows["text"] += [f" {number}" for number in rows.index]
    else:
        rows[["a", "b"]] += 1e-4 * random.normal(size=(800, 2))
    assert not accepted(model.calibrate(rows, rows.label), draw(random, 500), 0.98).any()
    assert len(model.summary_.labels) < 80


def test_a_path_goes_to_review_too_for_a_new_group_or_a_far_value():
    rows = grouped(np.random.default_rng(0), 10, 1000)
    labels = np.where(rows.a > 0, "up/", "down/") + np.where(rows.b > 0, "left", "right")
    model = mc.AutoClassifier("logistic", path_separator="/").fit(rows.drop(columns="label"), labels)
    new = pd.DataFrame({"a": [2, 2, 99], "b": 1, "customer": ["C1", "C99", "C1"]})
    assert model.decide(new, min_precision=0.95).decision.tolist() == ["accept", "review", "review"]


@pytest.mark.parametrize("n_values", [3, 20, 60])
def test_fresh_rows_that_repeat_training_rows_by_chance_all_count(n_values):
    def rows(seed):
        X = np.random.default_rng(seed).integers(n_values, size=(2000, 2))
        return X, X[:, 0] > n_values // 2

    assert "2,000 fresh rows" in mc.AutoClassifier("logistic").fit(*rows(0)).calibrate(*rows(1)).notes_[-1]


def test_fresh_rows_of_new_groups_vouch_for_new_groups():
    def rows(seed, n_groups):
        own = grouped(np.random.default_rng(seed), n_groups, 1500, first=1000 * seed)
        return own.assign(label=np.where(own.a > 0, "up", "down"))

    model = fitted(rows(0, 10))
    assert not accepted(model, rows(1, 500)).any()
    assert not accepted(model.calibrate(rows(2, 10), rows(2, 10).label), rows(1, 500)).any()
    assert accepted(model.calibrate(rows(2, 300), rows(2, 300).label), rows(1, 500)).mean() > 0.99


def test_a_saved_model_decides_alike(tmp_path):
    rows = situations.dated(grouped(np.random.default_rng(0), 200, 1500), np.arange(1500) // 5)
    rows = pd.concat([rows, rows[:20].sample(300, replace=True, random_state=0)])
    mc.save(model := fitted(rows), tmp_path / "model")
    new = situations.dated(grouped(np.random.default_rng(1), 400, 500), np.arange(500) * 2)
    first, second = (
        own.decide(new, min_precision=0.8, set_coverage=0.9) for own in (model, mc.load(tmp_path / "model"))
    )
    assert 0.1 < np.mean(first.decision == "accept") < 0.9
    assert (first.decision.tolist(), first.sets, first.notes) == (second.decision.tolist(), second.sets, second.notes)
