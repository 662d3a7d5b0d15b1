import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest


def test_an_exported_file_predicts_as_the_model_does_and_holds_its_threshold(cli):
    cli("train train.csv --label label --ignore id --type text=category -o model")
    assert "Saved m.onnx: 2 inputs" in cli("export model -o m.onnx --min-precision 0.3").out
    session, test = onnxruntime.InferenceSession("m.onnx"), pd.read_csv("test.csv")
    inputs = {"text": test[["text"]].to_numpy(object), "amount": test[["amount"]].to_numpy(float)}
    labels, proba = session.run(["label", "probabilities"], inputs)
    wanted = pd.DataFrame(cli("predict model test.csv").rows)
    assert labels.tolist() == wanted.prediction.tolist()
    np.testing.assert_allclose(proba.max(axis=1), wanted.probability.astype(float), atol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["min_precision"]) == 0.3


def test_n_grams_are_refused_with_the_column_and_the_ways_out(trained):
    message = trained("export model -o m.onnx", status=2).err
    assert all(part in message for part in ('"text"', "serve", "--type", "--ignore"))
    assert not Path("m.onnx").exists()


@pytest.mark.parametrize("output", ["model", "train.csv"])
def test_it_replaces_neither_the_model_nor_a_table(trained, output):
    before = Path(output).read_bytes()
    assert "Cannot write" in trained(f"export model -o {output}", status=2).err
    assert Path(output).read_bytes() == before
