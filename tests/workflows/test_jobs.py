"""Jobs on files, called from Python."""

import threading

import polars as pl
import pytest

from manyclass.io.source import Source
from manyclass.io.typed_writers import as_frame
from manyclass.utils.errors import DataWarning, collecting_warnings, warn
from manyclass.workflows.evaluating import evaluate
from manyclass.workflows.options import LabelStructure, LearningOptions, OutputOptions
from manyclass.workflows.predicting import predict
from manyclass.workflows.scoring import ModelFile
from manyclass.workflows.training import train
from tests.support import tickets


def test_python_can_train_predict_and_evaluate_and_nothing_is_printed(tmp_path, capfd):
    texts, labels = tickets(150)
    pl.DataFrame({"text": list(texts), "label": [None, *map(str, labels[1:])]}).write_csv(path := tmp_path / "a.csv")
    source, model, notes = Source([str(path)]), tmp_path / "model", []
    trained = train(source, model, LabelStructure(["label"]), LearningOptions("logistic"), note=notes.append)
    assert notes == ["Skipped 1 row without a label."]
    assert trained.cautions == []

    saved = ModelFile.load(model, for_prediction=True)
    table = pl.concat(map(as_frame, predict(saved, source, OutputOptions(keep=["label"]))))
    assert (table.columns, len(table)) == (["label", "prediction", "probability"], 150)
    with pytest.warns(DataWarning, match="Skipped 1 row"):
        measures = evaluate(saved, source)
    assert measures.evaluation.accuracy == pytest.approx((table["label"] == table["prediction"]).mean())
    assert capfd.readouterr() == ("", "")


def test_collecting_warnings_leaves_those_of_other_threads_alone(recwarn):
    with collecting_warnings() as collected:
        warn("ours")
        (thread := threading.Thread(target=warn, args=["theirs"])).start()
        thread.join()
    assert (collected, str(recwarn.pop(DataWarning).message)) == (["ours"], "theirs")
