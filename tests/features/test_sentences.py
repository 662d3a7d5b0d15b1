import contextlib
import pickle
import shutil
import sqlite3
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import manyclass as mc
from manyclass.compute import progress
from manyclass.features.pretrained import vector_cache
from manyclass.features.pretrained.onnx_text import OnnxText
from tests.encoders import SYNONYMS, WIDTH, token_vectors, write_text_encoder
from tests.support import tickets

TEXTS = [" ".join(text.split()[: 1 + row % 6]) for row, text in enumerate(tickets(40)[0])]


def steps(*names):
    return [{"type": f"sentence_transformers.models.{name}"} for name in names]


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """The texts that have reached the encoder, with a cache of this test's own."""
    seen, vectors = [], OnnxText.vectors
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", str(tmp_path / "vectors"))
    monkeypatch.setattr(
        OnnxText, "vectors", lambda self, texts: seen.extend(filter(None, texts)) or vectors(self, texts)
    )
    return seen


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({}, lambda rows: rows.mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode": "lasttoken"}, lambda rows: rows[-1]),
        ({"pooling_mode": "mean_sqrt_len_tokens"}, lambda rows: rows.mean(axis=0) * len(rows) ** 0.5),
        ({"pooling_mode": "weightedmean"}, lambda rows: np.cumsum(rows[::-1], 0).sum(0) / sum(range(len(rows) + 1))),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}, lambda r: np.r_[r.max(0), r.mean(0)]),
    ],
)
def test_the_encoders_own_pooling_is_followed(tmp_path, pooling, expected):
    found = mc.SentenceEmbeddings(write_text_encoder(tmp_path, pooling=pooling)).fit_transform(TEXTS)
    assert found.dtype == np.float32
    assert_allclose(found, [expected(token_vectors(text)) for text in TEXTS], atol=1e-5)


def test_so_are_its_length_case_prompt_and_normalisation(tmp_path):
    settings = {
        "sentence_bert_config": {"max_seq_length": 4, "do_lower_case": True},
        "config_sentence_transformers": {"prompts": {"query": "pin "}, "default_prompt_name": "query"},
        "modules": steps("Transformer", "Pooling", "Normalize"),
    }
    found = mc.SentenceEmbeddings(write_text_encoder(tmp_path, **settings)).fit_transform([TEXTS[5].upper()])
    mean = token_vectors(f"pin {TEXTS[5]}", most=4).mean(axis=0)
    assert_allclose(found[0], mean / np.linalg.norm(mean), atol=1e-6)


def test_a_step_that_cannot_be_run_is_named(tmp_path):
    with pytest.warns(UserWarning, match='last steps: "Dense"'):
        mc.SentenceEmbeddings(write_text_encoder(tmp_path, modules=steps("Transformer", "Pooling", "Dense"))).fit(TEXTS)


def test_odd_texts_are_encoded(text_encoder):
    found = mc.SentenceEmbeddings(text_encoder).fit_transform(["card " * 10**6, None, "\ud800", ""])
    expected = [token_vectors(text).mean(axis=0) for text in ("card " * 20, "", "?", "")]
    assert_allclose(found, expected, atol=1e-5)


def test_neither_the_batch_nor_the_threads_change_a_vector(text_encoder):
    features = mc.SentenceEmbeddings(text_encoder, n_jobs=2).fit(TEXTS)
    alone = clone(features).set_params(n_jobs=1).fit(TEXTS)
    assert_array_equal(features.transform(TEXTS), np.vstack([alone.transform([text]) for text in TEXTS]))


def test_it_serves_in_a_pipeline_and_survives_pickling(text_encoder):
    model = make_pipeline(mc.SentenceEmbeddings(text_encoder), mc.LogisticRegression()).fit(*tickets())
    assert pickle.loads(pickle.dumps(model)).predict(list(SYNONYMS.values())).tolist() == list(SYNONYMS)
    assert len(model[0].get_feature_names_out()) == WIDTH


def test_a_text_is_encoded_once_with_progress(text_encoder, encoded):
    heard = []
    with progress.listening(heard.append):
        first = mc.SentenceEmbeddings(text_encoder).fit_transform(TEXTS * 2)
    assert sorted(encoded) == sorted(set(TEXTS))
    assert f"Encoded {len(encoded)} of {len(encoded)} texts" in heard
    encoded.clear()
    assert_array_equal(mc.SentenceEmbeddings(text_encoder).fit_transform([*TEXTS, "new"])[:-1], first[: len(TEXTS)])
    assert encoded == ["new"]


def test_rows_to_predict_stay_off_the_disk_and_training_rows_are_private(text_encoder, encoded, tmp_path):
    (tmp_path / "vectors").mkdir(mode=0o755)
    model = mc.AutoClassifier(embeddings=text_encoder).fit(*tickets())
    (path,) = (tmp_path / "vectors").iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    new, before = [f"card {number}" for number in range(50)], path.read_bytes()
    encoded.clear()
    model.predict([*new, *tickets()[0]])
    assert (sorted(encoded), path.read_bytes()) == (sorted(new), before)


@pytest.mark.parametrize("change", [{"seed": 1}, {"pooling": {"pooling_mode": "cls"}}])
def test_another_encoders_vectors_are_not_taken(text_encoder, encoded, tmp_path, change):
    first = mc.SentenceEmbeddings(text_encoder).fit_transform(TEXTS)
    assert not np.allclose(
        mc.SentenceEmbeddings(write_text_encoder(tmp_path / "b", **change)).fit_transform(TEXTS), first
    )


@pytest.mark.parametrize("harm", ["garbage", "vector", "no folder"])
def test_a_harmed_cache_is_only_a_miss(text_encoder, encoded, tmp_path, harm):
    first = mc.SentenceEmbeddings(text_encoder).fit_transform(TEXTS)
    (path,) = (tmp_path / "vectors").iterdir()
    if harm == "garbage":
        path.write_bytes(b"?" * 5000)
    elif harm == "vector":
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE vectors SET vector = zeroblob(length(vector))")
    else:
        shutil.rmtree(path.parent)
        path.parent.write_text("a file")
    assert_array_equal(mc.SentenceEmbeddings(text_encoder).fit_transform(TEXTS), first)
    encoded.clear()
    mc.SentenceEmbeddings(text_encoder).fit_transform(TEXTS)
    assert bool(encoded) == (harm == "no folder")


def test_the_cache_keeps_to_its_size(text_encoder, encoded, monkeypatch):
    monkeypatch.setattr(vector_cache, "_MOST_BYTES", 10 * 4 * WIDTH)
    features = mc.SentenceEmbeddings(text_encoder)
    features.fit_transform(TEXTS)
    encoded.clear()
    features.transform(TEXTS)
    assert len(encoded) == len(set(TEXTS)) - 10


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("onnx/model.onnx", None, "has no ONNX file"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("onnx/model.onnx", "version https://git-lfs", "cannot be run"),
        ("tokenizer.json", "{", "cannot be run"),
        ("config.json", "[", "settings that cannot be read"),
        ("sentence_bert_config.json", '{"max_seq_length": -1}', "settings that cannot be read"),
    ],
)
def test_a_broken_encoder_gets_a_clear_error(tmp_path, name, content, message):
    path = write_text_encoder(tmp_path) / name
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(ValueError, match=message):
        mc.SentenceEmbeddings(tmp_path).fit(TEXTS)


@pytest.mark.parametrize("module", ["onnxruntime", "tokenizers"])
def test_a_missing_extra_names_its_install_command(text_encoder, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=r"pip install 'manyclass\[embeddings\]'"):
        mc.SentenceEmbeddings(text_encoder).fit(TEXTS)
