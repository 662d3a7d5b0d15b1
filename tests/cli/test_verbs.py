import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import manyclass as mc
from manyclass import TableFeatures
from manyclass.cli.demo_data import expenses
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.workflows import scoring


def column(result, name):
    return [row[name] for row in result.rows]


def test_predict_gives_the_librarys_answer_for_each_row_in_order(trained, monkeypatch):
    monkeypatch.setattr(scoring, "_BATCH_PROBABILITIES", 21)
    result, test = trained("predict model test.csv"), pd.read_csv("test.csv")
    assert list(result.rows[0]) == ["prediction", "probability"]
    assert column(result, "prediction") == test.label.tolist()
    fitted = mc.AutoClassifier().fit(pd.read_csv("train.csv").drop(columns="label"), pd.read_csv("train.csv").label)
    assert column(result, "probability") == [f"{own:.6g}" for own in fitted.predict_proba(test).max(axis=1)]


@pytest.mark.parametrize("top", ["3", "all", "50"])
def test_kept_columns_come_first_and_top_classes_follow_in_order(trained, top):
    first = trained(f"predict model test.csv --top {top} --keep label --keep id").rows[0]
    assert list(first)[:6] == ["label", "id", "prediction", "probability", "prediction_2", "probability_2"]
    shares = [float(value) for name, value in first.items() if name.startswith("probability")]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1)


def test_a_kept_cell_stays_text_in_a_spreadsheet(trained):
    cells = ["=1+1", "@SUM(A1)", "-cmd", "-1.5", "plain"]
    pd.read_csv("test.csv")[:5].assign(note=cells).to_csv("new.csv", index=False)
    assert column(trained("predict model new.csv --keep note"), "note") == ["'=1+1", "'@SUM(A1)", "'-cmd", *cells[3:]]
    assert column(trained("predict model new.csv --keep note --raw-cells"), "note") == cells


def test_texts_come_from_a_flag_from_lines_or_from_standard_input(cli, monkeypatch):
    cli("train train.csv --label label -o model --ignore amount")
    assert column(cli("predict model --text", "lost card", "--text", "forgot pin"), "prediction") == ["card", "pin"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"lost card\n\nmoney back, please")))
    assert column(cli("predict model - --format lines"), "prediction")[::2] == ["card", "refund"]


@pytest.mark.parametrize("command", ["predict model", "evaluate model", "compare model model"])
def test_a_model_scores_on_the_threads_asked_for_with_the_same_result(trained, monkeypatch, command):
    expected, threads, output = trained(f"{command} test.csv").out, set(), ClassifierPipeline.score_rows
    monkeypatch.setattr(
        ClassifierPipeline, "score_rows", lambda model, *rest: threads.add(model.n_jobs) or output(model, *rest)
    )
    assert trained(f"{command} test.csv --threads 3").out == expected
    assert threads == {3}


def test_a_header_alone_gives_a_header_alone(trained):
    Path("new.csv").write_text("text,amount\n")
    assert trained("predict model new.csv").out == "prediction,probability\n"


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", pd.read_table),
        ("out.parquet", pd.read_parquet),
    ],
)
def test_the_outputs_name_picks_its_format(trained, name, read):
    assert trained(f"predict model test.csv --keep label -o {name}").out == ""
    assert read(name).prediction.tolist() == read(name).label.tolist() == pd.read_csv("test.csv").label.tolist()


def test_labels_are_written_back_as_typed_and_only_empty_ones_are_skipped(cli):
    labels = ["01", "1", "1.10", "1.1", "NA", "None"]
    rows = [f"word{chr(97 + k) * 3} and filler {n},{label}\n" for n in range(6) for k, label in enumerate(labels)]
    Path("typed.csv").write_text("text,label\n" + "".join(rows) + "no label here,\nnor here, \n")
    assert "Skipped 2 rows without a label" in cli("train typed.csv --label label -o model").err
    assert column(cli("predict model typed.csv"), "prediction")[:36] == labels * 6
    assert json.loads(cli("evaluate model typed.csv --json").out)["accuracy"] == 1


@pytest.mark.parametrize("kind", [pl.Int64, pl.Float64])
def test_parquet_and_csv_are_interchangeable(cli, kind):
    table = pl.read_csv("train.csv").with_columns(pl.col("label").rank("dense").cast(pl.Int64))
    table.write_csv("coded.csv")
    table.with_columns(pl.col("label").cast(kind), vector=pl.lit([1, 2])).write_parquet("coded.parquet")
    cli("train coded.parquet --label label -o a --ignore vector")
    cli("train coded.csv --label label -o b")
    assert cli("predict a coded.csv --keep id").out == cli("predict b coded.parquet --keep id").out
    assert cli("evaluate a coded.csv --json").out == cli("evaluate b coded.parquet --json").out


def test_evaluate_measures_and_names_the_hardest_and_unknown_classes(trained):
    test = pd.read_csv("test.csv")
    test.loc[[0, 3], "label"], test.loc[1, "label"] = "pin", "new\x1b[31m"
    test.to_csv("test.csv", index=False)
    model = mc.load("model")
    expected = mc.metrics.evaluate(test.label, model.predict_proba(test), model.classes_)
    measures = json.loads(trained("evaluate model test.csv --json").out)
    assert measures["accuracy"] == pytest.approx(0.9)
    for name in ("macro_f1", "log_loss", "ece"):
        assert measures[name] == pytest.approx(getattr(expected, name))
    result = trained("evaluate model test.csv")
    assert [line.split()[0] for line in result.out.splitlines()[-3:]] == [r"new\x1b[31m", "pin", "card"]
    assert r'unknown to the model, counted as errors: "new\x1b[31m"' in result.err


def test_every_flag_of_train_reaches_the_model(cli):
    pd.read_csv("train.csv").assign(w=[2, 1, 1] * 50, team=np.arange(150) // 5).to_csv("more.csv", index=False)
    result = cli(
        "train more.csv --label LABEL -o model --estimator linear-svm --param C=0.5 --param fit_intercept=False "
        "--weight w --group team --ignore amount --type id=number --metric macro_f1 "
        "--threads 1 --seed 7 --test test.csv"
    )
    model, data = mc.load("model"), pd.read_csv("more.csv")
    same = mc.AutoClassifier(
        "linear-svm",
        params={"C": 0.5, "fit_intercept": False},
        metric="macro_f1",
        types={"id": "number"},
        n_jobs=1,
        random_state=7,
    ).fit(data[["id", "text"]], data.label, data.w, data.team)
    assert model.get_params() == same.get_params()
    assert_allclose(model.predict_proba(data), same.predict_proba(data), atol=1e-9)
    assert "On 30 rows of test.csv" in result.out
    cli("train train.csv --label label -o model --class-weight balanced")
    assert mc.load("model").class_weight == "balanced"


def test_models_fitted_in_python_work_on_files(cli):
    data = pd.read_csv("train.csv")
    mc.save(mc.AutoClassifier().fit(data.text.tolist(), data.label.tolist()), "model")
    assert json.loads(cli("evaluate model test.csv --json").out)["accuracy"] == 1
    mc.save(mc.LinearSVM().fit(data[["amount"]], data.label), "bare")
    assert "LinearSVM()" in cli("inspect bare").out


def test_inspect_shows_classes_columns_and_reasons(trained):
    shown = " ".join(trained("inspect model").out.split())
    for fact in ('3: "card", "pin", "refund"', "id id text text amount number", "Chose ", "held-out accuracy"):
        assert fact in shown


def test_the_demo_learns_a_mixed_table_and_digits_and_leaves_only_its_report(cli):
    shown = cli("demo --report page.html")
    claims, digits = (float(line.split()[-1][:-1]) for line in shown.out.splitlines() if line[:10] == "  accuracy")
    assert "invented from a fixed seed" in shown.out
    assert claims > 80
    assert digits > 95
    assert sorted(path.name for path in Path().iterdir()) == ["page.html", "test.csv", "train.csv"]


def test_the_demos_table_has_each_kind_of_column_and_missing_values():
    claims = expenses().drop("account")
    types = {"date": "date", "amount": "number", "paid by": "category", "note": "text"}
    assert TableFeatures().fit(claims).types_ == types
    assert all(claims[name].null_count() for name in ("amount", "paid by", "note"))
    assert claims.equals(expenses().drop("account"))
