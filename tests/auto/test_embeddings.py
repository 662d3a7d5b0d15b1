import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from manyclass.features.embeddings.pretrained.onnx_text import OnnxText
from tests.encoders import SYNONYMS, WIDTH, WORDS
from tests.support import blobs, tickets

UNSEEN = list(SYNONYMS.values())


def embedding_length(model, X):
    return np.linalg.norm(model.features_.transform(X)[:, -WIDTH:].toarray()) / len(X) ** 0.5


@pytest.mark.parametrize("estimator", ["auto", "kernel-svm", "naive-bayes"])
def test_embeddings_carry_words_that_training_never_saw(text_encoder, estimator, tmp_path):
    model = mc.AutoClassifier(estimator, embeddings=text_encoder).fit(*tickets())
    texts = [f"{word} {word} {WORDS[2]} {WORDS[3]} {WORDS[4]}" for word in UNSEEN]
    assert model.predict(texts).tolist() == list(SYNONYMS)
    mc.save(model, tmp_path / "model")
    assert_array_equal(mc.load(tmp_path / "model").predict_proba(texts), model.predict_proba(texts))
    assert len(model.explain(texts)) == len(model.top_features(3)) == 3


def test_the_weight_follows_the_held_out_rows(text_encoder):
    texts, labels = tickets(300)
    noise = np.random.default_rng(0).choice(WORDS[2:], (300, 5))
    misleading = [f"x{label} {' '.join(words)}" for label, words in zip(labels, noise, strict=True)]
    telling = [
        f"{text.split()[0]} {SYNONYMS[label] if row < 3 else ''} n{row} " + " ".join(text.split()[1:])
        for row, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    labels = np.where(np.arange(300) % 11 == 0, np.roll(labels, 1), labels)
    models = [
        mc.AutoClassifier(embeddings=text_encoder, metric="log_loss").fit(X, labels) for X in (misleading, telling)
    ]
    low, high = (embedding_length(model, X) for model, X in zip(models, (misleading, telling), strict=True))
    assert low < high
    assert any(f"the weight {high:.3g} " in line for line in models[1].notes_)


def test_the_last_fit_and_later_rows_have_the_same_weight(text_encoder):
    texts, labels = tickets()
    model = mc.AutoClassifier("logistic", params={"C": 1, "tol": 1e-7}, embeddings=text_encoder).fit(texts, labels)
    matrix = model.features_.transform(texts)
    assert embedding_length(model, texts) != pytest.approx(1)
    assert_allclose(model.estimator_.coef_, mc.LogisticRegression(tol=1e-7).fit(matrix, labels).coef_, atol=2e-3)


def test_a_job_encodes_each_row_once_and_an_empty_text_is_an_average_one(text_encoder, monkeypatch):
    seen, vectors, (texts, labels) = [], OnnxText.vectors, tickets()
    monkeypatch.setattr(OnnxText, "vectors", lambda self, own: seen.extend(filter(None, own)) or vectors(self, own))
    table = pd.DataFrame({"size": blobs(150)[0][:, 0], "text": texts})
    model = mc.AutoClassifier(embeddings=text_encoder, max_size=20_000).fit(table, labels)
    assert sorted(seen) == sorted(set(texts))
    seen.clear()
    model.explain(table[:1])
    assert seen == texts[:1]
    assert embedding_length(model, table[:1].assign(text=None)) == 0


def test_without_a_text_or_image_they_are_refused(text_encoder):
    with pytest.raises(ValueError, match="no column holds those"):
        mc.AutoClassifier(embeddings=text_encoder).fit(*blobs())
