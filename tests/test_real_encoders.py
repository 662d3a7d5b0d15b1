"""Pretrained encoders and small models on public data. The encoders are downloaded from Hugging Face."""

import json
import tarfile

import pandas as pd
import pytest
from huggingface_hub import errors, model_info
from numpy.testing import assert_allclose

import manyclass as mc
from manyclass.cli.main import run
from tests.encoders import library_vectors
from tests.support import skip_without_data

pytestmark = pytest.mark.slow

MINI_LM, E5 = "Xenova/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WITH_DENSE_STEP = "sentence-transformers/distiluse-base-multilingual-cased-v2"
ENGLISH = {
    "card": ["I lost my card", "My card was stolen", "Please block my card", "I cannot find my bank card"],
    "password": ["I forgot my password", "How do I reset the password?", "My password fails", "I need a new password"],
    "delivery": ["Where is my parcel?", "The package has not arrived", "The delivery is late", "Track my shipment"],
}
TRANSLATED = {
    "card": ["Ich habe meine Karte verloren", "Me han robado la tarjeta", "我的银行卡丢了"],
    "password": ["J'ai oublié mon mot de passe", "Я забыл пароль", "パスワードを忘れました"],
    "delivery": ["Mein Paket ist nicht angekommen", "Где моя посылка?", "我的包裹还没到"],
}


def on_hub(name):
    try:
        model_info(name, timeout=10)
    except (errors.HTTPError, OSError) as error:
        skip_without_data(f"Hugging Face does not serve {name} here: {type(error).__name__}")
    return name


def accuracy(train, test, model, capfd, *flags):
    assert run(["train", str(train), "-o", str(model), *flags]) == 0
    capfd.readouterr()
    assert run(["evaluate", str(model), str(test), "--json"]) == 0
    return json.loads(capfd.readouterr().out)["accuracy"]


def banking77(real_data):
    return (next(real_data.glob(f"banking77/{part}.csv*")) for part in ("train", "test"))


def test_vectors_are_those_of_sentence_transformers(real_data):
    short, long = (pd.read_csv(next(real_data.glob(f"{name}/test.csv*"))).text for name in ("banking77", "news20"))
    texts = [*short[::20], *long[::250], "", " Crème BRÛLÉE\t猫 🙂 "]
    assert max(len(text.split()) for text in texts) > 512
    expected = library_vectors(on_hub("sentence-transformers/all-MiniLM-L6-v2"), texts)
    assert_allclose(mc.SentenceEmbeddings(MINI_LM).fit_transform(texts), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "prompt"), [(MULTILINGUAL, None), (E5, "query: "), (WITH_DENSE_STEP, None)])
def test_so_are_those_of_its_own_models(name, prompt):
    texts = [text for own in (*ENGLISH.values(), *TRANSLATED.values()) for text in own]
    texts += ["", " Crème BRÛLÉE\t猫 🙂 ", " ".join(texts * 9)]
    found = mc.SentenceEmbeddings(on_hub(name), prompt=prompt).fit_transform(texts)
    assert_allclose(found, library_vectors(name, texts, prompt), atol=1e-5)


def test_a_multilingual_encoder_carries_english_labels_to_other_languages(tmp_path, capfd):
    for name, texts in {"train.csv": ENGLISH, "test.csv": TRANSLATED}.items():
        rows = [(text, label) for label, own in texts.items() for text in own]
        pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / name, index=False)
    flags = "--label", "label", "--embeddings", on_hub(MULTILINGUAL)
    assert accuracy(tmp_path / "train.csv", tmp_path / "test.csv", tmp_path / "model", capfd, *flags) == 1


def test_embeddings_beat_a_tuned_bert(real_data, tmp_path, capfd):
    on_hub(MINI_LM)
    assert (
        accuracy(*banking77(real_data), tmp_path / "model", capfd, "--label", "label", "--embeddings", MINI_LM) > 0.937
    )


def test_banking77_fits_two_megabytes(real_data, tmp_path, capfd):
    assert accuracy(*banking77(real_data), tmp_path / "model", capfd, "--label", "label", "--max-size", "2MB") >= 0.905
    assert (tmp_path / "model").stat().st_size <= 2e6


@pytest.mark.parametrize(("flags", "least"), [([], 0.96), (["--embeddings", "facebook/dinov2-small"], 0.995)])
def test_objects_are_known_from_eight_views(real_data, tmp_path, capfd, flags, least):
    with tarfile.open(real_data / "coil20" / "images.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for path in sorted(tmp_path.glob("test/*/*")) if flags else []:  # the benchmark encodes them all
        if int(path.stem[-2:]) % 3 != 1:
            path.unlink()
    assert accuracy(tmp_path / "train", tmp_path / "test", tmp_path / "model", capfd, *flags) >= least
