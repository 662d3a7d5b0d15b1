import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import manyclass as mc
from tests.encoders import SYNONYMS, library_vectors


def test_every_verb_takes_a_model_with_an_encoder_that_has_moved(cli, text_encoder):
    shutil.copytree(text_encoder, "encoder")
    said = cli("train train.csv --label label -o model --embeddings encoder --ignore amount --report page.html").err
    assert 'Encoded "text" with encoder, by mean pooling of up to 16 tokens.' in said
    Path("encoder").rename("moved")
    assert "Add --embeddings FOLDER" in cli("predict model test.csv", status=2).err
    (row,) = cli("predict model --embeddings moved --explain --text", SYNONYMS["pin"]).rows
    assert (row["prediction"], row["explanation"].split(" (")[0]) == ("pin", "text as a whole")
    assert json.loads(cli("evaluate model test.csv --json --embeddings moved").out)["accuracy"] == 1
    cli("calibrate model test.csv -o again --embeddings moved")
    assert "30 rows" in cli("compare model again test.csv --embeddings moved").out
    assert "dispute 0 of 150" in cli("audit train.csv --label label --embeddings moved").err


def test_every_verb_takes_safetensors_and_the_model_keeps_its_prompt(cli, sentence_model):
    flags = f"train.csv --label label --ignore amount --embeddings {sentence_model} --prompt"
    said = cli(f"train -o model {flags}", "query: ").err
    assert 'through sentence-transformers, after the prompt "query: ".' in said
    (column,) = mc.load("model").features_.embedded
    assert_allclose(column.features.transform(["pin"]), library_vectors(sentence_model, ["query: pin"]), atol=1e-6)
    assert cli("predict model --text", SYNONYMS["pin"]).rows[0]["prediction"] == "pin"
    assert json.loads(cli("evaluate model test.csv --json").out)["accuracy"] == 1
    assert 'the prompt "query: "' in cli("inspect model").out
    assert "dispute 0 of 150" in cli(f"audit {flags}", "query: ").err


def test_a_prompt_without_an_encoder_is_refused(cli):
    assert "A prompt is for an encoder" in cli("train train.csv --label label -o model --prompt a", status=2).err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--label label --label-separator |", "pin"),
        ("--label is_pin --estimator robust-regression", 1),
        ("--label label --sequence run", "pin"),
    ],
)
def test_other_kinds_of_label_take_embeddings(cli, text_encoder, flags, expected):
    rows = pd.read_csv("train.csv").sample(frac=1, random_state=0)
    rows = rows.assign(is_pin=(rows.label == "pin") * 1, run=range(150))
    rows[["text", flags.split()[1], *["run"] * ("run" in flags)]].to_csv("rows.csv", index=False)
    assert 'the prompt "a "' in cli(f"train rows.csv -o model --embeddings {text_encoder} {flags} --prompt", "a ").err
    Path("new.csv").write_text(f"run,text\n1,{SYNONYMS['pin']} {SYNONYMS['pin']} a b c d\n")
    found = cli("predict model new.csv").rows[0]["prediction"]
    assert found == expected if isinstance(expected, str) else float(found) > 0.5


@pytest.mark.parametrize("flag", ["--embeddings encoder", "--max-size 1MB"])
def test_from_disk_they_are_refused_at_once(cli, flag):
    assert (
        "needs all rows in one memory" in cli(f"train train.csv --label label -o m --memory 2GB {flag}", status=2).err
    )


def test_predict_caches_vectors_only_when_asked(cli, text_encoder, monkeypatch):
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", "vectors")
    cli(f"train train.csv --label label -o model --embeddings {text_encoder}")
    (cache,) = Path("vectors").iterdir()
    before = cache.read_bytes()
    cli("predict model test.csv")
    cli("evaluate model test.csv")
    assert cache.read_bytes() == before
    cli("predict model test.csv --cache-vectors")
    assert cache.read_bytes() != before
