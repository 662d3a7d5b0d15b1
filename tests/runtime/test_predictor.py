import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import manyclass as mc
from tests.support import blobs, mixed_table, tickets

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDS = {path: json.loads(path.read_text("utf-8")) for path in sorted(FIXTURES.glob("models/*/*.json"))}
PREDICTED = [path for path, record in RECORDS.items() if "predictions" in record]

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")


def options_of(record):
    flags = record["flags"].split()
    return {flag[2:].replace("-", "_"): json.loads(value) for flag, value in zip(flags[::2], flags[1::2], strict=True)}


def rows_of(record):
    return [dict(zip(record["input"], cells, strict=True)) for cells in zip(*record["input"].values(), strict=True)]


def as_in_a_file(fields):
    member = {"label_probabilities": "{:.4f}".format}
    return {
        name: ("|".join(map(member.get(name, str), own)) or None) if isinstance(own, list) else own
        for name, own in fields.items()
    }


@pytest.mark.parametrize("path", PREDICTED, ids=lambda path: path.stem)
def test_it_gives_the_fields_that_the_release_wrote_for_the_same_rows(path):
    record = RECORDS[path]
    predictor = mc.Predictor(path.with_suffix(".model"), embeddings=FIXTURES / "encoder", **options_of(record))
    found = list(map(as_in_a_file, predictor.predict(rows_of(record))))
    assert [list(fields) for fields in found] == [list(fields) for fields in record["predictions"]]
    assert found == [pytest.approx(fields, abs=1e-6) for fields in record["predictions"]]


def test_every_kind_of_model_predicts_where_scikit_learn_scipy_and_the_solvers_cannot_be_imported(tmp_path):
    jobs = [(str(path.with_suffix(".model")), options_of(RECORDS[path]), rows_of(RECORDS[path])) for path in PREDICTED]
    labels = (table := mixed_table(300)).pop("label")
    table = table.assign(note=tickets(300)[0])
    for family in ("boosting", "forest"):
        mc.save(mc.AutoClassifier(family).fit(table, labels), tmp_path / family)
        jobs.append((str(tmp_path / family), {}, json.loads(table[:3].to_json(orient="records", date_format="iso"))))
    code = """if True:
        import json, sys
        sys.modules.update(dict.fromkeys(["scipy", "sklearn", "pandas", "polars", "manyclass.solvers"]))
        import manyclass as mc
        for path, options, rows in json.load(sys.stdin):
            print(len(mc.Predictor(path, embeddings=sys.argv[1], **options).predict(rows)))
    """
    command = [sys.executable, "-c", code, str(FIXTURES / "encoder")]
    done = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True)
    assert done.stdout.split() == ["3"] * len(jobs), done.stderr


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    mc.save(mc.AutoClassifier("logistic").fit(*tickets(300)), path := tmp_path_factory.mktemp("saved") / "model")
    return path


@pytest.mark.parametrize(
    "options", [{"min_precision": 0.9, "set_coverage": 0.9}, {"review_cost": 0.01, "priors": "estimate"}]
)
def test_it_decides_as_the_estimator_does(saved, options):
    texts = [*tickets(20, seed=1)[0], "", "nothing known"]
    wanted, found = mc.load(saved).decide(texts, **options), pd.DataFrame(mc.Predictor(saved, **options).predict(texts))
    for name in ("prediction", "probability", "decision"):
        assert found[name].tolist() == getattr(wanted, name).tolist()
    assert (found["set"].tolist() if "set" in found else None) == wanted.sets


def test_one_row_may_be_a_text_or_a_dict_and_gives_plain_python_values(saved):
    predictor = mc.Predictor(saved, top=2, min_precision=0.9)
    fields = predictor.predict_one("my card is lost")
    assert fields == predictor.predict_one({"id": 7, "text": "my card is lost"}) == json.loads(json.dumps(fields))
    assert list(fields) == ["prediction", "probability", "prediction_2", "probability_2", "decision"]
    assert (predictor.columns, predictor.predict([])) == (["text"], [])
    assert "90" in " ".join(predictor.notes)


def test_none_is_a_missing_value_and_an_absent_column_is_named(tmp_path):
    labels = (table := mixed_table(300)).pop("label")
    mc.save(model := mc.AutoClassifier("logistic").fit(table, labels), tmp_path / "model")
    predictor, row = mc.Predictor(tmp_path / "model"), table.iloc[0].to_dict() | {"b": None}
    wanted = model.predict_proba(table[:1].assign(b=np.nan)).max()
    assert predictor.predict_one(row)["probability"] == pytest.approx(wanted, rel=1e-9)
    with pytest.raises(ValueError, match='no column "colour"'):
        predictor.predict_one({name: cell for name, cell in row.items() if name != "colour"})


def test_threads_may_share_it(saved):
    predictor, texts, found = mc.Predictor(saved, min_precision=0.9), tickets(40, seed=2)[0], {}
    threads = [
        threading.Thread(target=lambda at=at: found.update({at: list(map(predictor.predict_one, texts))}))
        for at in range(4)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert list(found.values()) == [list(map(predictor.predict_one, texts))] * 4


def test_a_row_whose_image_cannot_be_read_goes_to_review(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "dark.png")
    predictor = mc.Predictor(FIXTURES / "models" / "a21a6f3" / "auto-images.model", review_cost=0.9)
    dark, lost = predictor.predict([tmp_path / "dark.png", tmp_path / "lost.png"])
    assert (dark["prediction"], lost["prediction"], lost["probability"], lost["decision"]) == (
        "a",
        None,
        None,
        "review",
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("linear-svm", {}, "holds a bare LinearSVM"),
        ("calibrated-matrix", {}, "holds a bare Calibrated"),
        ("auto-counts", {}, "a model of sparse matrices"),
        ("auto-text", {"top": 0}, "top"),
        ("auto-text", {"min_precision": 2}, "min_precision got 2"),
        ("table-regression", {"top": 2}, "top is for classes"),
        ("auto-label-sets", {"set_coverage": 0.9}, "predicts several labels a row"),
    ],
)
def test_what_it_cannot_serve_is_refused_at_once(name, options, message):
    with pytest.raises(ValueError, match=message):
        mc.Predictor(FIXTURES / "models" / "a21a6f3" / f"{name}.model", **options)


def test_a_model_of_an_array_takes_lists(tmp_path):
    X, y = blobs()
    mc.save(model := mc.AutoClassifier("logistic").fit(X, y), tmp_path / "model")
    assert [row["prediction"] for row in mc.Predictor(tmp_path / "model").predict(X.tolist())] == model.predict(
        X
    ).tolist()
