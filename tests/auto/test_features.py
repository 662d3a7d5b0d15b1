"""What the automatic choice makes of awkward columns and of texts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import manyclass as mc


def words(random, count, letters="abcdefghijklmnop", length=7):
    return ["".join(own) for own in random.choice(list(letters), (count, length))]


def test_typed_answers_are_read_through_their_misspellings():
    random, y = np.random.default_rng(0), np.arange(2000) % 4
    names = np.array(["midwest", "southern", "pacific", "england"])[y]
    typed = [
        name + tail if random.random() < 0.3 else name
        for name, tail in zip(names, words(random, 2000, length=3), strict=True)
    ]
    frame = pd.DataFrame({"region": typed, "x": random.normal(size=2000)})
    model = mc.AutoClassifier().fit(frame[:1500], y[:1500])
    assert model.features_.types_["region"] == "text"
    assert model.score(frame[1500:], y[1500:]) == 1


@pytest.mark.parametrize("estimator", [mc.GradientBoosting(), mc.NeuralNetwork()], ids=["boosting", "network"])
def test_whole_numbers_that_are_codes_do_as_well_as_a_category(estimator):
    random = np.random.default_rng(0)
    codes, x = random.integers(600, size=9000), random.normal(size=9000)
    y = (1.5 * random.normal(size=(600, 4))[codes] + random.gumbel(size=(9000, 4))).argmax(axis=1)
    X, losses = np.c_[1000 + 7 * codes, x], []
    for categories in (None, [0]):
        estimator.set_params(categorical_features=categories).fit(X[:7000], y[:7000])
        losses.append(log_loss(y[7000:], estimator.predict_proba(X[7000:])))
    assert losses[0] < 1.03 * losses[1]


def test_trees_get_a_text_beside_a_category_and_a_number():
    random = np.random.default_rng(0)
    topic, plan, amount = random.integers(2, size=(3, 1500))
    texts = [
        f"please {['refund', 'block'][own]} it {word} now" for own, word in zip(topic, words(random, 1500), strict=True)
    ]
    frame = pd.DataFrame(
        {"body": texts, "plan": np.array(["gold", "free"])[plan], "amount": amount + random.random(1500)}
    )
    y = (topic ^ plan) + 2 * (topic ^ amount)
    assert mc.AutoClassifier().fit(frame[:1000], y[:1000]).score(frame[1000:], y[1000:]) > 0.97


@pytest.mark.parametrize("n_words", [4, 60], ids=["short", "long"])
def test_punctuation_can_carry_the_class(n_words):
    random, y = np.random.default_rng(0), np.arange(900) % 3
    texts = [f" {',;:'[own]} ".join(words(random, n_words, "abcde", 4)) for own in y]
    model = mc.AutoClassifier().fit(texts[:600], y[:600])
    assert model.score(texts[600:], y[600:]) == 1
    assert any("with its punctuation" in note for note in model.notes_) == (n_words == 60)


def test_held_out_rows_keep_runs_of_characters_where_they_tell():
    random, y = np.random.default_rng(0), np.arange(900) % 3
    texts = [
        f"{word}{['ость', 'ение', 'ация'][own]} это так и есть"
        for word, own in zip(words(random, 900, "бвгдклмн"), y, strict=True)
    ]
    assert mc.AutoClassifier().fit(texts[:600], y[:600]).score(texts[600:], y[600:]) == 1


def test_held_out_rows_drop_runs_of_characters_where_each_is_a_word():
    random, y = np.random.default_rng(0), np.arange(2000) % 4
    # Every class has every character, so only their pairs tell.
    pairs = 0x4E00 + np.array([random.permutation(200).reshape(100, 2) for _ in range(4)])
    texts = [
        "".join(map(chr, pairs[[own, own, *random.integers(4, size=2)], random.integers(100, size=4)].ravel()))
        for own in y
    ]
    model = mc.AutoClassifier().fit(texts, y)
    assert any("without runs of characters" in note for note in model.notes_)
    assert model.features_.encoders_[0].features.lengths_.tolist() == [2, 0, 0]


@pytest.mark.parametrize("name", ["logistic", "boosting", "neural-network", "kernel-svm", "neighbors", "naive-bayes"])
def test_an_explanation_names_the_column_and_the_part_of_it(name):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=900), "D")
    y = np.where(days.weekday == 6, "shut", "open")
    frame = pd.DataFrame({"day": days.strftime("%Y-%m-%d"), "x": random.normal(size=900)})
    found = mc.AutoClassifier(name).fit(frame, y).explain(frame[y == "shut"][:20])
    assert {own.features[0][0] for own in found} == {"day weekday = Sunday"}


@pytest.mark.parametrize(("n_columns", "is_raced"), [(40, True), (600, False)])
def test_the_network_races_unless_many_columns_outnumber_the_rows(n_columns, is_raced):
    X, y = np.random.default_rng(0).normal(size=(36, n_columns)), np.arange(36) % 3
    raced = mc.AutoClassifier().fit(X, y).leaderboard_.candidates
    assert any(name.startswith("neural-network") for name in raced) == is_raced
    assert isinstance(mc.AutoClassifier("neural-network").fit(X, y).estimator_, mc.NeuralNetwork)
