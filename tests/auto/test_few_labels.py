import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from manyclass.auto.few_labels.class_names import names_as_texts
from manyclass.auto.few_labels.propagation import neighbour_graph, pseudo_labels
from manyclass.auto.few_labels.space import AugmentedSpace
from manyclass.features.embeddings.pretrained.onnx_text import OnnxText
from manyclass.model_selection.search import Search
from manyclass.utils.errors import InputError
from tests.few_labels import NAMES, intents
from tests.support import blobs, tickets

X, y = intents(5)
POOL, TEST = intents(50, seed=1)[0], intents(100, seed=2)


def summary(model):
    (line,) = (own for own in model.notes_ if own.startswith(("Also learnt", "Skipped")))
    return line


@pytest.fixture(scope="module")
def plain():
    return mc.AutoClassifier(augment=False).fit(X, y)


@pytest.fixture(scope="module")
def self_trained():
    return mc.AutoClassifier().fit(X, y, X_unlabelled=POOL)


def test_names_and_then_unlabelled_rows_raise_the_accuracy_on_new_rows(plain, self_trained):
    named = mc.AutoClassifier().fit(X, y)
    scores = [model.score(*TEST) for model in (plain, named, self_trained)]
    assert (np.diff(scores) > [0.005, 0.05]).all(), scores
    assert summary(named).startswith("Also learnt from the classes' names: held-out accuracy went from")
    assert summary(self_trained).startswith("Also learnt from the classes' names and 600 rows without a label")


def test_only_labelled_rows_are_evidence(self_trained, tmp_path):
    is_held, predictions = self_trained.out_of_fold_
    assert len(is_held) == is_held.sum() == len(predictions.outcomes.true) == len(self_trained.summary_.labels) == 60
    assert self_trained.estimates_[0].low < self_trained.score(*TEST) < self_trained.estimates_[0].high
    mc.save(self_trained, tmp_path / "model")
    assert_array_equal(mc.load(tmp_path / "model").predict_proba(POOL), self_trained.predict_proba(POOL))


def test_a_folds_scores_do_not_depend_on_its_labels(monkeypatch):
    attempts, attempt = [], Search.attempt
    monkeypatch.setattr(Search, "attempt", lambda *own: attempts.append(own[:2]) or attempt(*own))
    mc.AutoClassifier().fit(X, y, X_unlabelled=POOL)
    search, space = attempts[-1]
    assert isinstance(space, AugmentedSpace)
    assert space.unlabelled is not None
    splits, codes = search.splits[:2], space.dataset.target.codes
    before = space.score_once(splits, space.default_params)
    codes[splits[0].rows] = np.roll(codes[splits[0].rows], 1)
    after = space.score_once(splits, space.default_params)
    assert_array_equal(after[0].scores, before[0].scores)
    assert not np.allclose(after[1].scores, before[1].scores, atol=0.1)


def test_labels_that_are_noise_are_not_made_to_look_learnable():
    noise = np.random.default_rng(0).permutation(y)
    model = mc.AutoClassifier().fit(X, noise, X_unlabelled=[*POOL, *X * 5, *(f"{text}." for text in X)])
    assert model.accuracy_ < 0.2


def test_unlabelled_copies_of_labelled_rows_are_left_out():
    table = pd.DataFrame({"text": X, "amount": np.arange(60) % 7 * 1.5})
    copies = pd.DataFrame({"text": [*X, *map(str.upper, X), *[""] * 30], "amount": 99.0})
    assert "Skipped 150 rows without a label: fewer than 20 of them are new" in summary(
        mc.AutoClassifier().fit(table, y, X_unlabelled=copies)
    )


def test_misleading_names_and_strange_rows_leave_the_model_as_it_was():
    renamed = np.roll(NAMES, 1)[np.searchsorted(NAMES, y)]
    words = np.random.default_rng(0).choice(" ".join(X).split(), (600, 6))
    model = mc.AutoClassifier().fit(X, renamed, X_unlabelled=list(map(" ".join, words)))
    assert summary(model) == "Skipped 600 rows without a label: the held-out rows fared no better with them."
    assert any(line.startswith("Tried the classes' names") for line in model.notes_)
    assert_array_equal(model.predict_proba(POOL), mc.AutoClassifier(augment=False).fit(X, renamed).predict_proba(POOL))


@pytest.mark.parametrize(
    ("classes", "texts"),
    [
        (["card_arrival", "TopUpFailed", "ATMFee", "a/b-c"], ["card arrival", "top up failed", "atm fee", "a b c"]),
        (["退款", "卡", "7"], ["退款", "卡", ""]),
        ([0, 1, 2], ["", "", ""]),
        (["0", "1", "2.5"], ["", "", ""]),
        (["A", "B", "other"], ["", "", ""]),
        (["LABEL_0", "LABEL_1", "LABEL_2"], ["", "", ""]),
        ([False, True], ["", ""]),
    ],
)
def test_names_become_words_and_codes_nothing(classes, texts):
    assert names_as_texts(np.array(classes, object)) == texts


def test_neighbours_overrule_a_rows_own_weak_guess():
    points = np.repeat(np.eye(2), 15, axis=0) + np.random.default_rng(0).random((30, 2)) / 10
    proba = np.repeat([[0.8, 0.2], [0.2, 0.8]], 15, axis=0)
    proba[0] = 0.3, 0.7
    guesses, _ = pseudo_labels(proba, neighbour_graph(sp.csr_array(points)), np.array([0.5, 0.5]))
    assert guesses.tolist() == [0] * 15 + [1] * 15


def test_balancing_undoes_a_bias_but_not_a_clear_majority():
    alone, even = sp.eye_array(100, format="csr"), np.array([0.5, 0.5])
    biased = np.repeat([[0.9, 0.1], [0.55, 0.45]], 50, axis=0)
    skewed = np.repeat([[0.9, 0.1], [0.1, 0.9]], [90, 10], axis=0)
    assert [pseudo_labels(proba, alone, even)[0].sum() for proba in (biased, skewed)] == [50, 10]


def test_the_order_of_the_unlabelled_rows_their_copies_and_the_threads_have_no_say(self_trained):
    model = mc.AutoClassifier(n_jobs=2).fit(X, y, X_unlabelled=iter(POOL[::-1] + POOL[:100]))
    assert_array_equal(model.predict_proba(TEST[0]), self_trained.predict_proba(TEST[0]))


def test_weight_two_equals_a_repeated_row():
    model = mc.AutoClassifier("logistic", params={"C": 10, "tol": 1e-6})
    weighted = model.fit(X, y, [2] * 12 + [1] * 48, X_unlabelled=POOL).estimator_.coef_
    assert "600 rows" in summary(model)
    assert_allclose(model.fit(X + X[:12], [*y, *y[:12]], X_unlabelled=POOL).estimator_.coef_, weighted, atol=0.02)


def test_only_a_sample_of_many_unlabelled_rows_is_encoded(text_encoder, monkeypatch):
    seen, vectors = [], OnnxText.vectors
    monkeypatch.setattr(OnnxText, "vectors", lambda self, own: seen.extend(filter(None, own)) or vectors(self, own))
    pool = [f"{text} n{at}" for at, text in enumerate(tickets(20_000, seed=1)[0])]
    model = mc.AutoClassifier(embeddings=text_encoder).fit(*tickets(24), X_unlabelled=pool)
    assert len(set(seen) & set(pool)) == 2000
    assert any(line.startswith("Tried") and "of the 20,000 rows without a label" in line for line in model.notes_)


def test_only_the_texts_of_unlabelled_rows_are_read():
    table = pd.DataFrame({"amount": np.arange(60) % 7 * 1.5, "text": X})
    odd = pd.DataFrame({"text": [None, 3.5, ["a", "b"], *POOL], "amount": ["inf", "what", {}] * 201})
    models = [mc.AutoClassifier("logistic").fit(table, y, X_unlabelled=own) for own in (odd, odd[["text"]])]
    assert "Also learnt from the classes' names and 60" in summary(models[0])
    assert_array_equal(*(model.predict_proba(table) for model in models))


def test_validation_rows_judge_and_are_not_fitted():
    X_val, y_val = intents(20, seed=3)
    model = mc.AutoClassifier().fit(X, y, X_val=X_val, y_val=y_val, X_unlabelled=POOL + X_val)
    assert "600 of the 840 rows without a label" in summary(model)
    assert model.accuracy_ == pytest.approx(model.score(X_val, y_val))
    assert f"to {model.accuracy_:.1%}" in summary(model)


def test_retraining_uses_them_again(self_trained):
    assert "names and 600 rows" in summary(self_trained.retrain(X, y, X_unlabelled=POOL))


@pytest.mark.parametrize(
    ("params", "rows", "arguments", "reason"),
    [
        ({"augment": False}, (X, y), {}, "augment is off"),
        ({"max_size": 1e6}, (X, y), {}, "a size limit rules them out"),
        ({"budget": 1e-3}, (X, y), {}, "the budget left no time"),
        ({"estimator": "naive-bayes"}, (X, y), {}, "they serve only a linear model"),
        ({}, (X, y), {"groups": np.arange(60) // 3}, "they may share the groups or the times of the held-out rows"),
        ({}, (X, y), {"times": np.arange(60)}, "they may share the groups or the times of the held-out rows"),
        ({}, intents(51), {}, "they add little to more than 50 labelled rows a class"),
        ({}, (X[::12] + X[1::12][:4], [*y[::12], *y[1::12][:4]]), {}, "too few labelled rows can be held out"),
        ({"estimator": "logistic"}, blobs(40), {}, "they help only with texts"),
    ],
)
def test_the_notes_say_why_unlabelled_rows_were_skipped(params, rows, arguments, reason):
    model = mc.AutoClassifier(**params).fit(*rows, X_unlabelled=POOL, **arguments)
    assert f"Skipped 600 rows without a label: {reason}" in summary(model)


def test_many_labels_are_left_alone():
    assert not any("names" in line for line in mc.AutoClassifier("logistic").fit(*intents(21)).notes_)


def test_unlabelled_rows_must_have_the_texts_and_a_label_may_not_be_missing():
    with pytest.raises(InputError, match=r'X_unlabelled must be like X.*no column "text"'):
        mc.AutoClassifier().fit(pd.DataFrame({"text": X}), y, X_unlabelled=pd.DataFrame({"body": POOL}))
    with pytest.raises(InputError, match="missing"):
        mc.AutoClassifier().fit(X, [None, *y[1:]])


@pytest.mark.slow
def test_five_examples_a_class_of_banking77_gain_five_points_and_the_estimate_is_modest(real_data):
    train, test = (pd.read_csv(next(real_data.glob(f"banking77/{part}.csv*"))) for part in ("train", "test"))
    examples = train.groupby("label").sample(5, random_state=1)
    alone = mc.AutoClassifier(augment=False).fit(examples.text, examples.label)
    model = mc.AutoClassifier().fit(examples.text, examples.label, X_unlabelled=train.text)
    accuracy = model.score(test.text, test.label)
    assert accuracy > alone.score(test.text, test.label) + 0.05
    assert model.accuracy_ < accuracy
