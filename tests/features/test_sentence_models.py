"""Models that sentence-transformers saved. Whichever runtime takes one, that library's own vectors are the answer."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Dropout, LayerNorm, Normalize, StaticEmbedding
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import manyclass as mc
from manyclass.features.embeddings.pretrained.torch_text import TorchText
from manyclass.utils.devices import using_device
from tests.encoders import (
    SYNONYMS,
    WIDTH,
    export_to_onnx,
    library_vectors,
    only_onnx,
    update_json,
    word_vectors,
    write_sentence_model,
)
from tests.support import tickets

TEXTS = [" ".join(text.split()[: 1 + row % 6]) for row, text in enumerate(tickets(70)[0])]
TEXTS += ["", " PIN\tcard \n", "card " * 900, "x" * 2000 + " refund", "https://example.invalid/card.png", "猫 [SEP]"]
WHOLE = "token_embeddings", "sentence_embedding"
MODES = "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
QUERY = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


@pytest.fixture
def copy(sentence_model, tmp_path):
    return shutil.copytree(sentence_model, tmp_path / "copy")


def check(folder, expected, prompt=None):
    found = mc.SentenceEmbeddings(folder, prompt=prompt).fit_transform(TEXTS)
    assert found.dtype == np.float32
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("prompt", [None, "", "pin card "])
@pytest.mark.parametrize(
    ("steps", "settings", "outputs"),
    [
        (list, {}, WHOLE[:1]),
        (lambda: [Dropout(), Normalize()], {"truncate_dim": 5, **QUERY}, WHOLE[:1]),
        (list, {"pooling": {"pooling_mode": MODES, "include_prompt": False}, **QUERY}, WHOLE),
        (lambda: [Normalize(), Dense(WIDTH, 7)], {"truncate_dim": 5, **QUERY}, WHOLE),
    ],
    ids=["plain", "truncated", "without the prompt", "dense"],
)
def test_both_runtimes_give_the_librarys_vectors(tmp_path, steps, settings, outputs, prompt):
    expected = library_vectors(write_sentence_model(tmp_path, *steps(), **settings), TEXTS, prompt)
    check(tmp_path, expected, prompt)
    check(only_onnx(export_to_onnx(tmp_path, outputs)), expected, prompt)


def test_onnx_follows_the_length_and_case_of_an_older_model(copy):
    (copy / "sentence_bert_config.json").unlink()
    update_json(copy / "sentence_distilbert_config.json", max_seq_length=5, do_lower_case=True)
    expected = library_vectors(copy, TEXTS)
    check(only_onnx(export_to_onnx(copy)), expected)


@pytest.mark.parametrize("kind", ["PreTrainedTokenizerFast", "XLMRobertaTokenizer"])
def test_onnx_treats_spaces_as_the_library_does(copy, kind):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "▁", "▁card", "▁pin", "▁refund"]
    tokeniser = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    tokeniser.pre_tokenizer = pre_tokenizers.Metaspace()
    tokeniser.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokeniser.save(str(copy / "tokenizer.json"))
    (copy / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind, "pad_token": "<pad>"}))
    expected = library_vectors(copy, TEXTS)
    check(only_onnx(export_to_onnx(copy)), expected)


@pytest.mark.parametrize(
    ("steps", "file", "settings", "outputs", "message"),
    [
        (lambda: [Dense(WIDTH, 7)], "config.json", {}, WHOLE[:1], 'lacks \\("Dense"'),
        (lambda: [Normalize(), LayerNorm(WIDTH)], "config.json", {}, WHOLE[:1], 'lacks \\("LayerNorm"'),
        (list, "1_Pooling/config.json", {"include_prompt": False}, WHOLE[1:], "leaves the prompt out"),
        (lambda: [Dense(WIDTH, 7)], "1_Pooling/config.json", {"include_prompt": False}, WHOLE, "Dense"),
        (list, "tokenizer_config.json", {"truncation_side": "left"}, WHOLE[:1], "truncation_side"),
        (list, "tokenizer_config.json", {"do_lower_case": True}, WHOLE[:1], "do_lower_case"),
        (list, "sentence_bert_config.json", {"processing_kwargs": {"text": {"max_length": 6}}}, WHOLE, "processing"),
    ],
)
def test_what_onnx_cannot_reproduce_goes_to_the_library_or_is_refused(
    tmp_path, steps, file, settings, outputs, message
):
    update_json(write_sentence_model(tmp_path, *steps(), **QUERY) / file, **settings)
    check(export_to_onnx(tmp_path, outputs), library_vectors(tmp_path, TEXTS))
    with pytest.raises(ValueError, match=f"{message}.*with weights as safetensors"):
        mc.SentenceEmbeddings(only_onnx(tmp_path)).fit()


def test_a_damaged_graph_gives_way_to_safetensors(copy):
    (copy / "model.onnx").write_text("version https://git-lfs")
    check(copy, library_vectors(copy, TEXTS))


def test_onnx_needs_no_library_and_safetensors_name_the_extra(copy, tmp_path, monkeypatch):
    mc.save(mc.SentenceEmbeddings(copy).fit(), tmp_path / "model")
    expected, exported = library_vectors(copy, TEXTS), export_to_onnx(shutil.copytree(copy, tmp_path / "exported"))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    check(exported, expected)
    for encode in (mc.SentenceEmbeddings(copy).fit_transform, mc.load(tmp_path / "model").transform):
        with pytest.raises(ValueError, match=r"pip install 'manyclass\[sentence-transformers\]'"):
            encode(TEXTS)


def test_a_bare_transformer_with_weights_in_shards_is_pooled_by_the_mean(copy, tmp_path):
    model = SentenceTransformer(str(copy), device="cpu")
    model.transformers_model.save_pretrained(bare := tmp_path / "bare", max_shard_size=2000)
    model.tokenizer.save_pretrained(bare)
    assert not (bare / "model.safetensors").exists()
    check(bare, model.encode(TEXTS))


def test_a_static_model_is_run(copy, tmp_path):
    tokeniser = Tokenizer.from_file(str(copy / "tokenizer.json"))
    table = np.resize(word_vectors(), (tokeniser.get_vocab_size(), WIDTH))
    model = SentenceTransformer(modules=[StaticEmbedding(tokeniser, table)], device="cpu")
    model.save(str(tmp_path / "static"), create_model_card=False)
    check(tmp_path / "static", model.encode(TEXTS))


def test_a_saved_model_keeps_its_prompt_and_runtime_and_checks_every_file(tmp_path):
    folder = write_sentence_model(tmp_path / "encoder", Dense(WIDTH, 7))
    features = mc.TableFeatures(embeddings=folder, prompt="query: ").fit(TEXTS)
    mc.save(features, tmp_path / "model")
    expected = features.transform(TEXTS).toarray()
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    export_to_onnx(folder, WHOLE)
    for again in (mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(features))):
        assert again.prompt == "query: "
        assert_allclose(again.transform(TEXTS).toarray(), expected, atol=1e-6)
    for path in files:
        path.write_bytes((before := path.read_bytes()) + b" ")
        with pytest.raises(ValueError, match="not those of encoder"):
            mc.load(tmp_path / "model").transform(TEXTS)
        path.write_bytes(before)


def test_cached_vectors_spare_loading_the_model_unless_the_prompt_differs(sentence_model, tmp_path, monkeypatch):
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", str(tmp_path))
    for prompt in (None, "query: "):
        check(sentence_model, expected := library_vectors(sentence_model, TEXTS, prompt), prompt)
    monkeypatch.delattr(TorchText, "__init__")
    check(sentence_model, expected, "query: ")


def test_it_carries_words_that_training_never_saw_and_says_nothing(sentence_model, capfd):
    model = mc.AutoClassifier(embeddings=sentence_model, prompt="query: ").fit(*tickets())
    assert model.predict([f"{word} {word}" for word in SYNONYMS.values()]).tolist() == list(SYNONYMS)
    assert model.predict([None, "\ud800"]).shape == (2,)
    assert capfd.readouterr() == ("", "")


def test_a_prompt_that_leaves_no_room_for_the_text_is_refused(sentence_model, text_encoder):
    for encoder in (sentence_model, text_encoder):
        with pytest.raises(ValueError, match="The prompt fills all 16 tokens"):
            mc.SentenceEmbeddings(encoder, prompt="card " * 15).fit()


@pytest.mark.parametrize("step", [".", "2_Dense"])
def test_pickled_weights_are_refused(tmp_path, step):
    weights = write_sentence_model(tmp_path, Dense(WIDTH, 7)) / step / "model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    with pytest.raises(ValueError, match="no weights as safetensors"):
        mc.SentenceEmbeddings(tmp_path).fit()


def test_a_pickle_that_the_settings_name_is_not_read(copy):
    torch.save(load_file(copy / "model.safetensors"), copy / "adapter_model.bin")
    update_json(copy / "config.json", transformers_weights="adapter_model.bin")
    library_vectors(copy, TEXTS)  # left alone, it would be
    with pytest.raises(ValueError, match="cannot be run"):
        mc.SentenceEmbeddings(copy).fit()


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("modules.json", "own.Transformer"),
        ("modules.json", "sentence_transformers.models.Router"),
        ("config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}),
        ("config.json", {"attn_implementation": "someone/kernel"}),
        ("config.json", {"quantization_config": {"quant_method": "mxfp4"}}),
        ("sentence_bert_config.json", {"model_args": {"attn_implementation": "someone/kernel"}}),
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "elsewhere"}),
        ("sentence_bert_config.json", {"modality_config": {"text": {"method": "save_pretrained"}}}),
        ("sentence_bert_config.json", {"modality_config": {"image": {"method": "forward"}}}),
        ("2_Dense/config.json", {"activation_function": "own.Activation"}),
    ],
)
def test_no_code_is_taken_from_a_model(tmp_path, file, settings):
    write_sentence_model(tmp_path, Dense(WIDTH, 7))
    (tmp_path / "own.py").write_text("raise SystemExit")
    if file == "modules.json":
        (tmp_path / file).write_text(json.dumps([{"name": "0", "path": "", "type": settings}]))
    else:
        update_json(tmp_path / file, **settings)
    with pytest.raises(ValueError, match="none from a hub is run"):
        mc.SentenceEmbeddings(tmp_path).fit()


def test_missing_weights_are_not_filled_in_at_random(copy):
    expected, weights = library_vectors(copy, TEXTS), load_file(copy / "model.safetensors")
    weights = {name: weight.clone() for name, weight in weights.items() if "pooler" not in name}
    save_file(weights, copy / "model.safetensors")
    check(copy, expected)
    del weights["encoder.layer.0.output.dense.weight"]
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(ValueError, match="some of its weights are missing"):
        mc.SentenceEmbeddings(copy).fit()


@pytest.mark.parametrize("content", ["{", "[3]", ""])
def test_any_damaged_file_gets_a_clear_error(copy, content):
    for path in [path for path in copy.rglob("*") if path.is_file()]:
        before = path.read_bytes()
        path.write_text(content)
        with pytest.raises(ValueError, match=r"The encoder .* cannot be (run|read)"):
            mc.SentenceEmbeddings(copy).fit()
        path.write_bytes(before)


def test_a_model_without_its_vocabulary_is_refused(copy):
    (copy / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match="vocabulary"):
        mc.SentenceEmbeddings(copy).fit()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_librarys_vectors(sentence_model):
    expected = library_vectors(sentence_model, TEXTS)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    with using_device("cuda"):
        check(sentence_model, expected)
    assert torch.cuda.max_memory_allocated() > before
