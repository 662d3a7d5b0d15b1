import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import manyclass as mc
from manyclass.core.validation import as_scipy
from manyclass.features.text.by_words import scores_by_words
from manyclass.utils.errors import DataWarning
from tests.support import blobs, tickets, unit_rows, word_counts

pytestmark = pytest.mark.filterwarnings("error::manyclass.utils.errors.DataWarning")


@pytest.mark.parametrize("estimator", ["auto", "logistic", "linear-svm"])
def test_probabilities_and_the_estimate_of_accuracy_hold_on_new_rows(estimator):
    X, y = word_counts(n_rows=9000, n_classes=10, length=5)
    X = unit_rows(X)
    model = mc.AutoClassifier(estimator).fit(X[:4000], y[:4000])
    result = mc.metrics.evaluate(y[4000:], model.predict_proba(X[4000:]), model.classes_)
    assert 0.5 < result.accuracy < 0.9
    assert result.ece < 0.05
    assert model.accuracy_ == pytest.approx(result.accuracy, abs=0.03)


def test_probabilities_approach_the_true_ones():
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 5))
    truth = softmax(X @ random.normal(size=(5, 4)), axis=1)
    y = (random.random((8000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    assert np.abs(mc.AutoClassifier(metric="log_loss").fit(X, y).predict_proba(X) - truth).mean() < 0.01


def noise_texts(count, seed=0):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("abcdefghij "), 40)) for _ in range(count)], random.integers(0, 3, count)


def test_copies_of_a_row_do_not_inflate_the_estimate():
    texts, y = noise_texts(200)
    model = mc.AutoClassifier().fit(texts * 4, np.tile(y, 4))
    assert model.accuracy_ < 0.45
    assert model.predict_proba(noise_texts(50, seed=1)[0]).max(axis=1).mean() < 0.45


def test_a_group_does_not_inflate_the_estimate():
    texts, y = noise_texts(100)
    endings = noise_texts(400, seed=1)[0]
    rows, labels = [f"{text} {ending}" for text, ending in zip(texts * 4, endings, strict=True)], np.tile(y, 4)
    assert mc.AutoClassifier().fit(rows, labels).accuracy_ > 0.9
    assert mc.AutoClassifier().fit(rows, labels, groups=texts * 4).accuracy_ < 0.5


def posts(count, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{word}" for word in random.integers(0, 3000, 80)) for _ in range(count)]


def test_replies_that_quote_a_post_do_not_inflate_the_estimate():
    texts, y = posts(150), np.arange(150) % 3
    replies = [f"{text} {more[:150]}" for text, more in zip(texts * 2, posts(300, seed=1), strict=True)]
    assert mc.AutoClassifier().fit(texts + replies, np.tile(y, 3)).accuracy_ < 0.5


def test_a_class_written_from_one_template_is_still_held_out():
    templates, y = posts(3), np.arange(90) % 3
    model = mc.AutoClassifier().fit([f"{templates[code]} order{row}" for row, code in enumerate(y)], y)
    assert model.accuracy_ == 1


def drifting(n_rows=1500):
    """The boundary turns, so that a shuffled fold looks easier than the future is."""
    X, days = np.random.default_rng(0).normal(size=(n_rows, 2)), np.random.default_rng(1).permutation(n_rows)
    angle = np.where(days < 0.8 * n_rows, 0, np.pi / 2)
    return X, X[:, 0] * np.cos(angle) + X[:, 1] * np.sin(angle) > 0, days


@pytest.mark.parametrize(
    "spelt",
    [
        lambda days: days,
        lambda days: np.datetime64("2020-01-01") + days,
        lambda days: pd.Series(np.datetime64("2020-01-01") + days).dt.strftime("%d/%m/%Y"),
        lambda days: pd.Series(np.datetime64("2020-01-01") + days).dt.tz_localize("UTC"),
        lambda days: (np.datetime64("2020-01-01") + days).tolist(),
    ],
)
def test_with_times_the_estimate_is_of_the_latest_rows(spelt):
    X, y, days = drifting()
    assert mc.AutoClassifier("logistic").fit(X, y).accuracy_ > 0.85
    model, early = mc.AutoClassifier("logistic").fit(X, y, times=spelt(days)), days < 1200
    assert len(model.summary_.labels) == 300
    assert model.accuracy_ == pytest.approx(np.mean(y[~early] == (X[~early, 0] > 0)), abs=0.03)


@pytest.mark.parametrize(
    ("times", "message"),
    [([1] * 60, "No row has a later time"), ([1, 2], "Give one for each"), (["soon"] * 60, "neither a date nor")],
)
def test_times_that_do_not_order_the_rows_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        mc.AutoClassifier().fit(*blobs(60), times=times)


def test_copies_are_split_when_new_rows_must_be_copies_too():
    colours = np.resize(["red", "green", "blue", "pink", "grey", "teal"], 300)
    model = mc.AutoClassifier().fit(pd.DataFrame({"colour": colours}), np.arange(300) % 3)
    assert model.accuracy_ == 1
    assert model.predict_proba(pd.DataFrame({"colour": ["red"]}))[0, 0] > 0.95


def test_a_text_with_no_known_word_gets_low_confidence():
    probabilities = mc.AutoClassifier().fit(*tickets()).predict_proba(["lost card", "ζζζ", ""])
    assert probabilities[0].max() > 0.9
    assert probabilities[1:].max() < 0.6


@pytest.mark.parametrize(
    "words", [["carte", "clé", "dépôt"], ["карта", "пароль", "возврат"], ["卡片", "密码", "退款"], ["💳", "🔑", "💸"]]
)
def test_any_script_is_learnt_without_spaces(words):
    def texts(seed):
        filler = np.random.default_rng(seed).choice(list("的一是在不了有和人这"), (60, 2, 3))
        return ["".join([*left, words[row % 3], *right]) for row, (left, right) in enumerate(filler)]

    assert mc.AutoClassifier().fit(texts(0), np.arange(60) % 3).score(texts(1), np.arange(60) % 3) == 1


def test_text_numbers_and_categories_all_contribute():
    def table(seed):
        random = np.random.default_rng(seed)
        texts, topics = tickets(900, seed)
        frame = pd.DataFrame(
            {"body": texts, "amount": random.normal(500, 100, 900), "plan": random.choice(["a", "b"], 900)}
        )
        return frame, pd.Series(topics) + (frame.amount > 500).astype(str) + frame.plan

    with pytest.warns(DataWarning, match='"plan"'):
        assert mc.AutoClassifier().fit(*table(0)).score(*table(1)) > 0.93


def test_it_says_what_it_dropped_and_chose():
    X, y = blobs()
    frame = pd.DataFrame(X).add_prefix("f").assign(id=np.argsort(np.argsort(y)), site="A")
    model = mc.AutoClassifier().fit(frame, y)
    notes = " ".join(model.notes_)
    assert 'Dropped "id" as ids' in notes
    assert 'Dropped "site" as constant' in notes
    assert f"Chose {model.estimator_.schema.tag}" in notes
    assert_allclose(model.predict_proba(frame), model.predict_proba(frame.drop(columns=["id", "site"])))


@pytest.mark.parametrize(
    "leak", [lambda y: 10 * y, lambda y: [f"team {k // 3}" for k in y], lambda y: 2 * y + (np.arange(600) % 2)]
)
def test_a_column_that_gives_the_label_away_draws_a_warning(leak):
    X, y = blobs(n_rows=600, n_classes=6)
    with pytest.warns(DataWarning, match='"hint" may give the label away') as caught:
        mc.AutoClassifier().fit(pd.DataFrame(X).add_prefix("f").assign(hint=leak(y)), y)
    assert len(caught) == 1


@pytest.mark.parametrize("copies", [3, 12])
def test_repeated_rows_make_no_column_look_like_a_leak(copies, recwarn):
    X, y = blobs(n_rows=100)
    mc.AutoClassifier().fit(np.repeat(X, copies, axis=0), np.repeat(y, copies))
    assert [str(warning.message) for warning in recwarn] == []


def test_a_leak_is_found_among_columns_of_few_values():
    y = np.arange(600) % 3
    frame = pd.DataFrame({"desk": np.array(list("abc"))[y], "shift": np.where(np.arange(600) % 2, "day", "night")})
    with pytest.warns(DataWarning, match='"desk" may give the label away'):
        mc.AutoClassifier().fit(frame, y)


def test_the_family_and_its_parameters_can_be_pinned():
    model = mc.AutoClassifier(params={"C": 0.25, "positive_weight": 2}).fit(*blobs())
    assert (type(model.estimator_), model.estimator_.C_, model.estimator_.positive_weight) == (mc.LinearSVM, 0.25, 2)


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_the_metric_steers_the_choice(metric):
    X, y = blobs(n_rows=3000, n_features=30, n_classes=30, spread=0.4)
    y = np.where(y < 8, y, 8)
    model = mc.AutoClassifier(metric=metric, params={"degree": 1}).fit(X, y)
    curves = " ".join(note for note in model.notes_ if note.startswith("Tried"))
    values = [float(value) for value in curves.split() if value.startswith("0.")]
    reached = getattr(mc.metrics.evaluate(y, model.predict_proba(X), model.classes_), metric)
    assert (min if metric == "log_loss" else max)(values) == pytest.approx(reached, abs=0.16)


def test_no_trained_class_is_pinned_to_zero_when_rows_are_few_and_sorted():
    model = mc.AutoClassifier().fit(np.arange(12)[:, None], np.repeat([0, 1, 2], 4))
    assert model.predict([[1], [5.5], [10]]).tolist() == [0, 1, 2]
    assert model.predict_proba(np.arange(12)[:, None]).min() > 0


def test_with_nothing_to_hold_out_it_fits_and_says_so():
    with pytest.warns(DataWarning, match="held out"):
        model = mc.AutoClassifier().fit(["red apple", "green pear"], ["apple", "pear"])
    assert model.accuracy_ is None
    assert model.predict(["a pear"]).tolist() == ["pear"]


def test_the_summary_of_held_out_scores_matches_the_estimate():
    model = mc.AutoClassifier().fit(*blobs(n_classes=8))
    summary, right = model.summary_, model.summary_.top_classes[:, 0] == model.summary_.labels
    assert right.mean() == pytest.approx(model.accuracy_)
    assert_allclose(summary.label_probability[right], summary.top_probabilities[right, 0])
    assert ((summary.mass_above == 0) == right).all()


@pytest.mark.parametrize("twin", ["CARD", " card", "card.", "ｃａｒｄ"])
def test_labels_that_differ_only_in_spelling_stay_apart_with_a_warning(twin):
    texts, labels = tickets()
    labels[0] = labels[3] = labels[6] = labels[9] = twin
    with pytest.warns(DataWarning, match="differ only in case"):
        assert twin in mc.AutoClassifier().fit(texts, labels).classes_


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_texts_scored_in_blocks_get_the_scores_of_the_whole_matrix(n_jobs):
    texts, labels = tickets(90)
    model = mc.AutoClassifier("logistic", n_jobs=n_jobs).fit(texts, labels)
    many = [f"{texts[number % 90]} {texts[number % 7]}" for number in range(1000)] + ["12"] * 1100
    unrounded = as_scipy(model.features_.encoders_[0].features.vectorize(many, np.float64))
    assert_allclose(model.features_.transform(many).toarray(), unrounded.toarray(), rtol=1e-6)  # float32
    scores = model.estimator_.decision_function(unrounded)
    assert np.array_equal(model.predict_proba(many), model.calibrator_.probabilities(scores))
    assert np.array_equal(model.predict_proba(many)[990:1010], model.predict_proba(many[990:1010]))


@pytest.mark.parametrize("char_ngrams", [(2, 5), (1, 3), (6, 7)])
@pytest.mark.parametrize("word_ngrams", [1, 3])
def test_scoring_by_words_gives_the_scores_of_the_features(char_ngrams, word_ngrams):
    texts = [*tickets(60)[0], "банан банан", "卡片丢了", "aaaaaaaa aaa"]
    features = mc.TextFeatures(word_ngrams=word_ngrams, char_ngrams=char_ngrams).fit(texts)
    random = np.random.default_rng(0)
    weights, intercept = random.normal(size=(len(features.idf_), 5)).astype(np.float32), random.normal(size=5)
    odd = ["", "?", "a", "  unheard-of 😀", "card " * 40, " . ", "éé"]
    for new in (texts + odd, odd * 90, ["", " . "], ["a"]):
        expected = features.transform(new).astype(float) @ weights + intercept
        np.testing.assert_allclose(scores_by_words(features, new, weights, intercept), expected, atol=2e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_very_many_short_texts_get_the_probabilities_that_each_gets_alone(n_classes):
    texts, labels = tickets(90)
    model = mc.AutoClassifier("logistic").fit(texts, np.unique(labels, return_inverse=True)[1] % n_classes)
    np.testing.assert_allclose(
        model.predict_proba(list(texts) * 181), np.tile(model.predict_proba(texts), (181, 1)), rtol=1e-12
    )
