"""Pretrained encoders and small models on public data. The encoders are downloaded from Hugging Face."""

import json
import tarfile

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import manyclass as mc
from manyclass.cli.main import run

pytestmark = pytest.mark.slow

MINI_LM = "Xenova/all-MiniLM-L6-v2"


def accuracy(train, test, model, capfd, *flags):
    assert run(["train", str(train), "-o", str(model), *flags]) == 0
    capfd.readouterr()
    assert run(["evaluate", str(model), str(test), "--json"]) == 0
    return json.loads(capfd.readouterr().out)["accuracy"]


def banking77(real_data):
    return (next(real_data.glob(f"banking77/{part}.csv*")) for part in ("train", "test"))


def test_vectors_are_those_of_sentence_transformers(real_data):
    from sentence_transformers import SentenceTransformer

    short, long = (pd.read_csv(next(real_data.glob(f"{name}/test.csv*"))).text for name in ("banking77", "news20"))
    texts = [*short[::20], *long[::250], "", " Crème BRÛLÉE\t猫 🙂 "]
    assert max(len(text.split()) for text in texts) > 512
    expected = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu").encode(texts)
    assert_allclose(mc.SentenceEmbeddings(MINI_LM).fit_transform(texts), expected, atol=1e-5)


def test_embeddings_beat_a_tuned_bert(real_data, tmp_path, capfd):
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
