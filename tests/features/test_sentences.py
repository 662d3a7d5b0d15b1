import contextlib
import json
import pickle
import shutil
import sqlite3
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import external_data_helper, helper, numpy_helper
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import manyclass as mc
from manyclass.features.embeddings.pretrained import vector_cache
from manyclass.features.embeddings.pretrained.onnx_text import OnnxText
from manyclass.features.embeddings.pretrained.onnx_weights import external_weights
from manyclass.utils import progress
from tests.encoders import SYNONYMS, WIDTH, move_weights_out, token_vectors, write_text_encoder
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


@pytest.mark.parametrize("prompt", ["pin ", "refund ", ""])
def test_a_prompt_replaces_the_default_and_has_its_own_vectors_in_the_cache(tmp_path, encoded, prompt):
    settings = {"prompts": {"query": "card "}, "default_prompt_name": "query"}
    folder = write_text_encoder(tmp_path / "encoder", config_sentence_transformers=settings)
    mc.SentenceEmbeddings(folder).fit_transform(TEXTS)
    found = mc.SentenceEmbeddings(folder, prompt=prompt).fit_transform(TEXTS)
    assert_allclose(found, [token_vectors(prompt + text).mean(axis=0) for text in TEXTS], atol=1e-5)


@pytest.mark.parametrize("location", ["model.onnx_data", "weights.bin", "deeper/weights"])
def test_the_digest_covers_weights_in_a_file_of_any_name(tmp_path, encoded, location):
    folder = move_weights_out(write_text_encoder(tmp_path / "encoder"), location)
    features = mc.SentenceEmbeddings(folder)
    first = features.fit_transform(TEXTS)
    assert_allclose(first, [token_vectors(text).mean(axis=0) for text in TEXTS], atol=1e-5)
    mc.save(features, tmp_path / "model")
    (2 * np.fromfile(weights := folder / "onnx" / location, np.float32)).tofile(weights)
    with pytest.raises(ValueError, match="not those of encoder"):
        mc.load(tmp_path / "model").transform(["new"])
    assert_allclose(mc.SentenceEmbeddings(folder).fit_transform(TEXTS), 2 * first, atol=1e-5)


def test_weights_are_found_wherever_a_graph_may_hold_them(tmp_path):
    def outside(name):
        tensor = numpy_helper.from_array(np.ones(3, np.float32), name)
        external_data_helper.set_external_data(tensor, name)
        return tensor

    def graph(name, *nodes, **more):
        return helper.make_graph(nodes, name, [], [], [outside(name)], **more)

    def sparse(name):
        return helper.make_sparse_tensor(outside(f"{name} values"), outside(f"{name} indices"), [9])

    attributes = {"t": outside("t"), "ts": [outside("ts")], "g": graph("g"), "gs": [graph("gs")], "f": 0.5}
    node = helper.make_node("Any", [], [], s=sparse("s"), ss=[sparse("ss")], **attributes)
    function = helper.make_function("us", "f", [], [], [helper.make_node("Constant", [], [], value=outside("f"))], [])
    model = helper.make_model(graph("top", node, sparse_initializer=[sparse("top")]), functions=[function])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    parts = [f"{name} {part}" for name in ("s", "ss", "top") for part in ("values", "indices")]
    assert external_weights(tmp_path / "model.onnx") == sorted(["t", "ts", "g", "gs", "f", "top", *parts])


@pytest.mark.parametrize(("location", "message"), [("../../secret", "outside itself"), ("gone/weigh.t", "lacks its")])
def test_weights_that_are_not_in_the_encoders_folder_are_refused(tmp_path, location, message):
    graph = move_weights_out(write_text_encoder(tmp_path / "encoder"), "w" * 12) / "onnx/model.onnx"
    (graph.parent / ("w" * 12)).rename(tmp_path / "secret")
    graph.write_bytes(graph.read_bytes().replace(b"w" * 12, location.encode()))
    with pytest.raises(ValueError, match=message):
        mc.SentenceEmbeddings(tmp_path / "encoder").fit()


def test_an_export_of_a_classifier_is_refused(tmp_path):
    model = onnx.load(graph := write_text_encoder(tmp_path) / "onnx/model.onnx")
    model.graph.node[-1].output[0] = model.graph.output[0].name = "logits"
    onnx.save(model, graph)
    with pytest.raises(ValueError, match='gives "logits"'):
        mc.SentenceEmbeddings(tmp_path).fit()


def test_a_causal_model_without_settings_is_pooled_by_its_last_token(tmp_path):
    found = mc.SentenceEmbeddings(write_text_encoder(tmp_path, config={"architectures": ["LlamaForCausalLM"]}))
    assert_allclose(found.fit_transform(TEXTS), [token_vectors(text)[-1] for text in TEXTS], atol=1e-5)


@pytest.mark.parametrize("name", ["masked", "with-special-tokens", "bag"])
def test_an_export_of_model2vec_gives_its_vectors(name):
    """model2vec 0.13 wrote the expected vectors and two of the exports; "bag" is from the export script of 0.7."""
    folder = Path(__file__).parents[1] / "fixtures/model2vec" / name
    expected = json.loads((folder / "expected.json").read_text())
    assert_allclose(mc.SentenceEmbeddings(folder).fit_transform(list(expected)), list(expected.values()), atol=1e-6)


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
    monkeypatch.setattr(vector_cache, "_MAX_BYTES", 10 * 4 * WIDTH)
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
        ("onnx/model.onnx", "", "cannot be run"),
        ("modules.json", '[{"type": 3}]', "settings that cannot be read"),
        ("config_sentence_transformers.json", '{"truncate_dim": "half"}', "settings that cannot be read"),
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
