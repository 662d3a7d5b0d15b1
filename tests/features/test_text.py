import pickle
import re
import sys
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

import manyclass as mc
from tests.support import tickets


def words(text, punctuation=False):
    return set(
        mc.TextFeatures(word_ngrams=1, char_ngrams=None, punctuation=punctuation).fit([text]).get_feature_names_out()
    )


def by_name(features, matrix):
    return pd.DataFrame(matrix.toarray(), columns=features.get_feature_names_out()).sort_index(axis=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My CARD, isn't here?!", {"my", "card", "isn", "t", "here", "?", "!"}),
        ("Crème BRÛLÉE, Straße", {"crème", "brûlée", "strasse"}),
        (unicodedata.normalize("NFD", "crème"), {"crème"}),
        ("Где МОЯ карта — «нет»", {"где", "моя", "карта", "нет"}),
        ("我的卡丢了。ＡＴＭ机", {"我", "的", "卡", "丢", "了", "atm", "机"}),
        ("good👍👍🏽 ❤️ 5€", {"good", "👍", "🏽", "❤", "5", "€"}),
        ("मेरा कार्ड", {"मेरा", "कार्ड"}),
        ("soft\u00adhyphen a\0b\udc80c", {"softhyphen", "a", "b", "c"}),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x[i]=self._f(a,b);", {"x", "[", "i", "]", "=", "self", ".", "_", "f", "(", "a", ",", "b", ")", ";"}),
        ("“Isn’t” — «нет»。", {'"', "isn", "'", "t", "-", "«", "нет", "»", "。"}),
    ],
)
def test_each_mark_of_punctuation_is_a_word_unless_the_texts_are_long(text, expected):
    assert words(text, punctuation=True) == words(text, punctuation="auto") == expected
    assert words(text * 30, punctuation="auto") == words(text * 30) != expected


def test_values_are_scikit_learns_sublinear_tf_idf():
    texts = tickets(n_rows=3000)[0]  # several batches
    ours = mc.TextFeatures(word_ngrams=3, char_ngrams=None)
    peer = TfidfVectorizer(ngram_range=(1, 3), sublinear_tf=True, token_pattern=r"\w+")
    found, expected = by_name(ours, ours.fit_transform(texts)), by_name(peer, peer.fit_transform(texts))
    assert list(found) == list(expected)
    assert_allclose(found, expected, atol=1e-6)


@given(st.lists(st.text("abé я𐐨,", max_size=25), min_size=1, max_size=6), st.integers(1, 3), st.integers(2, 5))
def test_counts_equal_a_plain_enumeration(texts, longest_words, longest_characters):
    texts = [*texts, "a"]
    features = mc.TextFeatures(word_ngrams=longest_words, char_ngrams=(2, longest_characters), punctuation=False)
    matrix = features.fit_transform(texts)
    idf = dict(zip(features.get_feature_names_out(), features.idf_, strict=True))
    for text, (_, row) in zip(texts, by_name(features, matrix).iterrows(), strict=True):
        tokens, expected = re.findall(r"\w+", text), {}
        runs = [" ".join(tokens[i : i + n]) for n in range(1, longest_words + 1) for i in range(len(tokens) - n + 1)]
        padded, sizes = [f" {token} " for token in tokens], range(2, longest_characters + 1)
        grams = [f"[{word[i : i + n]}]" for word in padded for n in sizes for i in range(len(word) - n + 1)]
        for block in (runs, grams):
            values = {gram: (1 + np.log(count)) * idf[gram] for gram, count in Counter(block).items()}
            expected |= {gram: v / np.linalg.norm(list(values.values())) / 2**0.5 for gram, v in values.items()}
        assert row[row > 0].to_dict() == pytest.approx(expected, abs=1e-6)
    assert_array_equal(features.transform(texts).toarray(), matrix.toarray())


@given(st.lists(st.text(max_size=40), max_size=5))
def test_any_text_gives_a_finite_row_of_at_most_unit_length(texts):
    features = mc.TextFeatures().fit([*texts[:2], "a"])
    assert (np.linalg.norm(features.transform([*texts, ""]).toarray(), axis=1) <= 1 + 1e-6).all()


def test_unknown_words_count_in_the_length_as_if_seen_once():
    features = mc.TextFeatures(word_ngrams=1, char_ngrams=None).fit(["card rare", "card pin", "pin"])
    seen_once, unseen, nothing = by_name(features, features.transform(["card rare", "card novel", "novel"]))["card"]
    assert (unseen, nothing) == (pytest.approx(seen_once), 0)


def test_weight_k_equals_k_copies_in_any_order():
    texts, weights = tickets(n_rows=40)[0], np.arange(40) % 3
    weighted = mc.TextFeatures(min_df=2).fit(texts, sample_weight=weights)
    copied = mc.TextFeatures(min_df=2).fit(np.repeat(texts, weights)[::-1])
    assert_array_equal(weighted.transform(texts).toarray(), copied.transform(texts).toarray())


def test_long_texts_drop_characters_and_rare_words_unless_they_have_no_spaces():
    long = [f"only{row} " + "some common words " * 30 for row in range(1001)]
    assert set(mc.TextFeatures(word_ngrams=1).fit(long).get_feature_names_out()) == {"some", "common", "words"}
    assert "[กข]" in mc.TextFeatures().fit([("กขคง" * 10 + " ") * 70]).get_feature_names_out()


@pytest.mark.parametrize(
    "container", [tuple, iter, np.array, pd.Series, pl.Series, lambda texts: pl.DataFrame({"body": texts})]
)
def test_containers_agree_and_a_missing_text_is_empty(container):
    features = pickle.loads(pickle.dumps(mc.TextFeatures().fit(["a b", "c"])))
    assert_array_equal(
        features.transform(container(["a b", None])).toarray(), features.transform(["a b", ""]).toarray()
    )


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, "one text", "list of texts"),
        ({}, [], "is empty"),
        ({}, {"text": "a"}, "dict"),
        ({"punctuation": False}, ["", "..."], "No word"),
        ({}, pd.DataFrame({"a": ["x"], "b": ["y"]}), "2 columns"),
        ({"char_ngrams": (5, 2)}, ["a"], "char_ngrams"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(ValueError, match=message):
        mc.TextFeatures(**options).fit(X)


def test_a_sentence_without_spaces_that_occurs_once_is_no_feature_among_many():
    letters = np.random.default_rng(0).choice(list("กขคงจฉชซ"), (1100, 20))
    names = mc.TextFeatures().fit(["".join(row) for row in letters]).get_feature_names_out()
    assert len(names) > 100
    assert all(name.startswith("[") for name in names)


def test_texts_are_featurised_under_a_profiler_that_keeps_the_frames_it_saw():
    """As Dask's workers do. Their locals then outlive the calls."""
    texts, frames = ["lost card", "lost pin", "card arrived"], []
    expected = mc.TextFeatures(min_df=2).fit(texts).transform(["my card"])
    sys.setprofile(lambda frame, *_: frames.append(frame))
    try:
        found = mc.TextFeatures(min_df=2).fit(texts).transform(["my card"])
    finally:
        sys.setprofile(None)
    assert_array_equal(found.toarray(), expected.toarray())


@pytest.mark.parametrize(
    ("text", "longest"),
    [("Kowalski", 5), ("where is my new card today", 4), ("บัตรของฉันอยู่ที่ไหน", 4), ("many words " * 40, None)],
    ids=["a name", "a sentence", "without spaces", "long"],
)
def test_the_runs_of_characters_suit_the_texts(text, longest):
    names = mc.TextFeatures().fit([text]).get_feature_names_out()
    lengths = {len(name) - 2 for name in names if name.startswith("[")}
    assert lengths == set(range(2, longest + 1) if longest else ())
