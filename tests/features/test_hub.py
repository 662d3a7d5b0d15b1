"""Against a hub on this machine."""

import shutil
import zipfile
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from tests.encoders import (
    hub_of,
    library_vectors,
    move_weights_out,
    token_vectors,
    write_sentence_model,
    write_text_encoder,
)

OLD, NEW, TEXTS = "a" * 40, "b" * 40, ["card pin refund card card"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder, asked = write_text_encoder(tmp_path / "served"), []
    for stranger in ("modeling.py", "pytorch_model.bin", "onnx/model_quantized.onnx"):
        (folder / stranger).write_text("raise SystemExit")
    repositories = {"us/tiny": {OLD: folder}}
    with hub_of(repositories, asked) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.chdir(tmp_path)

        def close():
            server.shutdown()
            server.server_close()

        yield SimpleNamespace(repositories=repositories, asked=asked, close=close)


def saved(name="us/tiny"):
    features = mc.SentenceEmbeddings(name).fit(TEXTS)
    mc.save(features, "model")
    return features.transform(TEXTS)


def fetched(hub):
    return {path.split("/", 5)[-1] for _, path in hub.asked if "/resolve/" in path}


def test_only_what_is_needed_is_fetched_and_the_file_holds_name_and_revision(hub):
    assert_allclose(saved()[0], token_vectors(TEXTS[0]).mean(axis=0), atol=1e-5)
    assert fetched(hub) == {"config.json", "tokenizer.json", "onnx/model.onnx"}
    with zipfile.ZipFile("model") as archive:
        assert archive.namelist() == ["model.json"]
        assert f'"name": "us/tiny", "revision": "{OLD}"' in archive.read("model.json").decode()


def test_a_loaded_model_asks_the_hub_for_nothing(hub):
    vectors = saved()
    hub.asked.clear()
    assert_array_equal(mc.load("model").transform(TEXTS), vectors)
    shutil.rmtree("downloads")
    with pytest.raises(ValueError, match=r"not on this machine\. Add --embeddings us/tiny to download it"):
        mc.load("model").transform(TEXTS)
    assert hub.asked == []


def test_when_asked_it_downloads_its_own_revision_and_not_the_newest(hub, tmp_path):
    vectors = saved()
    shutil.rmtree("downloads")
    hub.repositories["us/tiny"][NEW] = write_text_encoder(tmp_path / "newer", seed=1)
    assert_array_equal(mc.load("model", embeddings="us/tiny").transform(TEXTS), vectors)
    assert_array_equal(saved(f"us/tiny@{OLD}"), vectors)
    assert (saved() != vectors).all()


def test_a_copy_in_a_folder_serves_and_another_encoder_does_not(hub, tmp_path):
    vectors = saved()
    shutil.rmtree("downloads")
    assert_array_equal(mc.load("model", embeddings="served").transform(TEXTS), vectors)
    with pytest.raises(ValueError, match="not those of us/tiny"):
        mc.load("model", embeddings=write_text_encoder(tmp_path / "other", seed=1)).transform(TEXTS)


def test_a_folder_that_has_moved_is_asked_for(hub):
    vectors = saved("served")
    shutil.move("served", "moved")
    with pytest.raises(ValueError, match=r"not on this machine\. Add --embeddings FOLDER"):
        mc.load("model").transform(TEXTS)
    assert_array_equal(mc.load("model", embeddings="moved").transform(TEXTS), vectors)


def test_an_export_takes_the_settings_of_the_model_that_it_was_made_from(hub, tmp_path):
    origin = write_text_encoder(tmp_path / "origin", modules=[], sentence_bert_config={"max_seq_length": 3})
    export = write_text_encoder(tmp_path / "export", config={"_name_or_path": "them/origin"})
    hub.repositories |= {"them/origin": {NEW: origin}, "us/export": {OLD: export}}
    assert_allclose(saved("us/export")[0], token_vectors(TEXTS[0], most=3).mean(axis=0), atol=1e-5)
    assert not [path for _, path in hub.asked if "origin" in path and "onnx" in path]
    (export / "model.safetensors").touch()  # now a model of its own, which sentence-transformers would give no limit
    assert_allclose(saved("us/export")[0], token_vectors(TEXTS[0]).mean(axis=0), atol=1e-5)


def test_an_export_that_lacks_a_step_of_its_origin_is_refused_in_favour_of_that(hub, tmp_path):
    modules = [{"type": f"sentence_transformers.models.{kind}"} for kind in ("Transformer", "Pooling", "Dense")]
    origin = write_text_encoder(tmp_path / "origin", modules=modules)
    export = write_text_encoder(tmp_path / "export", config={"_name_or_path": "them/origin"})
    hub.repositories |= {"them/origin": {NEW: origin}, "us/export": {OLD: export}}
    with pytest.raises(ValueError, match=r'lacks \("Dense"\)\. Choose them/origin'):
        saved("us/export")


@pytest.mark.parametrize("location", ["weights.bin", "deeper/weights"])
def test_the_weights_that_a_graph_names_are_fetched(hub, tmp_path, location):
    hub.repositories["us/apart"] = {OLD: move_weights_out(write_text_encoder(tmp_path / "apart"), location)}
    vectors = saved("us/apart")
    assert_allclose(vectors[0], token_vectors(TEXTS[0]).mean(axis=0), atol=1e-5)
    shutil.rmtree("downloads")
    assert_array_equal(mc.load("model", embeddings="us/apart").transform(TEXTS), vectors)


def test_of_a_model_with_safetensors_only_data_is_fetched_and_it_serves_without_a_network(hub, tmp_path):
    folder = write_sentence_model(tmp_path / "sentences")
    data = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    expected = library_vectors(folder, TEXTS)
    for stranger in ("modeling.py", "pytorch_model.bin", "adapter_config.json", "1_Pooling/pytorch_model.bin"):
        (folder / stranger).write_text("raise SystemExit")
    hub.repositories["us/sentences"] = {OLD: folder}
    assert_allclose(saved("us/sentences"), expected, atol=1e-6)
    assert fetched(hub) == data
    shutil.rmtree("downloads")
    for copy in (folder, "us/sentences"):
        assert_allclose(mc.load("model", embeddings=copy).transform(TEXTS), expected, atol=1e-6)
    saved("us/sentences")  # a download by revision leaves no note of the branch
    hub.close()
    assert_allclose(mc.load("model").transform(TEXTS), expected, atol=1e-6)
    assert_allclose(saved("us/sentences"), expected, atol=1e-6)


def test_without_a_network_an_earlier_download_serves_and_a_new_one_is_refused(hub):
    vectors = saved()
    hub.close()
    assert_array_equal(saved(), vectors)
    with pytest.raises(ValueError, match="cannot be reached"):
        saved("us/other")


@pytest.mark.parametrize("name", ["us/tinny", "us/tiny@nothing", "./no/such/folder", "two words", ""])
def test_an_unknown_encoder_gets_a_clear_error(hub, name):
    with pytest.raises(ValueError, match="There is no encoder"):
        saved(name)
