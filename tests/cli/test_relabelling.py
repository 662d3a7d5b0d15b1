import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass.core.targets.label_map import LabelMap
from manyclass.workflows.out_of_core import training_file
from tests.cli.conftest import ticket_table
from tests.support import TOPICS, blobs, tickets

FIRST, SECOND, THIRD = sorted(TOPICS)
QUICK = "--label label --estimator logistic --param C=10"


def write_map(*lines):
    Path("map.csv").write_text("\n".join(["from,to", *lines, ""]))


def probabilities(model):
    return mc.load(model).predict_proba(pd.read_csv("test.csv"))


def test_a_map_gives_the_model_of_the_rewritten_file(cli):
    table = pd.read_csv("train.csv")
    table.assign(label=table.label.replace({FIRST: SECOND, THIRD: "other"})).to_csv("rewritten.csv", index=False)
    write_map(f"{FIRST},{SECOND}", f"{THIRD},other")
    said = cli(f"train train.csv {QUICK} --label-map map.csv -o mapped").err
    cli(f"train rewritten.csv {QUICK} -o rewritten")
    assert f'turns "{FIRST}" into "{SECOND}"' in said
    assert set(mc.load("mapped").classes_) == {SECOND, "other"}
    assert np.array_equal(probabilities("mapped"), probabilities("rewritten"))


@pytest.mark.parametrize(
    "content",
    [
        f"{FIRST},{SECOND}\n",
        f"To;From\n{SECOND};{FIRST}\n\n",
        f"old label,new label,why\n {FIRST.upper()} ,{SECOND.title()},alike\n",
        f"from,to\n{FIRST},{SECOND}\n{SECOND},{SECOND}\n{FIRST},{SECOND}\n",
    ],
)
def test_a_map_may_be_typed_in_many_ways(cli, content):
    Path("map.csv").write_text(content)
    assert "Warning" not in cli(f"train train.csv {QUICK} --label-map map.csv -o model").err
    assert mc.load("model").classes_.tolist() == [SECOND, THIRD]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["a,b", "a,c"], 'mapped both to "b", "c"'),
        (["a,b", "b,c"], "straight to its last name"),
        ([f"{name}," for name in TOPICS], "drops every class"),
    ],
)
def test_a_map_that_makes_no_sense_is_refused(cli, lines, message):
    write_map(*lines)
    assert message in cli(f"train train.csv {QUICK} --label-map map.csv -o model", status=2).err


def test_a_misspelled_label_in_a_map_is_named(cli):
    write_map("nonsense,other")
    assert '"nonsense", which no row has' in cli(f"train train.csv {QUICK} --label-map map.csv -o model").err


def test_a_model_applies_its_map_to_later_files(cli):
    write_map(f"{FIRST},", f"{SECOND},other")
    trained = cli(
        f"train train.csv {QUICK} --label-map map.csv -o model --validation test.csv --test test.csv", status=0
    )
    found = json.loads(cli("evaluate model test.csv --json").out)
    assert (found["rows"], found["unknown_labels"], found["accuracy"]) == (20, [], 1)
    assert "without a label" not in trained.err
    ticket_table(200, seed=2).to_csv("fresh.csv", index=False)
    assert "unknown" not in cli("calibrate model fresh.csv -o model --threads 1").err
    model, test = mc.load("model"), pd.read_csv("test.csv")
    assert model.n_jobs is None
    assert model.score(test, test.label) == 1


def test_evaluate_maps_a_files_labels_but_not_the_models_classes(trained):
    table = pd.read_csv("test.csv")
    table.assign(label=table.label.replace({FIRST: "renamed"})).to_csv("renamed.csv", index=False)
    write_map(f"renamed,{FIRST}")
    assert (
        trained("evaluate model renamed.csv --label-map map.csv --json").out
        == trained("evaluate model test.csv --json").out
    )
    write_map(f"{FIRST},{SECOND}")
    assert "train --like" in trained("evaluate model test.csv --label-map map.csv", status=2).err


def test_a_map_applies_from_disk(cli, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 50_000_000)
    write_map(f"{FIRST},", f"{SECOND},other")
    assert "100 rows of 2 classes" in cli(f"train train.csv {QUICK} --label-map map.csv -o model --memory 9GB").err
    assert json.loads(cli("evaluate model test.csv --json").out)["accuracy"] == 1


def test_a_map_changes_the_members_of_sets(cli):
    table = pd.read_csv("train.csv")
    table.assign(label=table.label + "|extra|noise").to_csv("sets.csv", index=False)
    write_map("noise,", f"extra,{FIRST}")
    cli("train sets.csv --label label --label-separator | --estimator linear-svm --label-map map.csv -o model")
    found = json.loads(cli("evaluate model sets.csv --json").out)
    assert {own["label"]: own["support"] for own in found["per_class"]} == {FIRST: 150, SECOND: 50, THIRD: 50}


def test_a_map_in_python_keeps_the_labels_type_and_their_order():
    X, y = blobs()
    options = {"params": {"C": 1}, "order": [0, 1, 2, 3]}
    model = mc.AutoClassifier("logistic", **options).fit(X, y, label_map={1: 0, 3: None})
    plain = mc.AutoClassifier("logistic", **options).fit(X[y != 3], np.where(y == 1, 0, y)[y != 3])
    assert model.classes_.tolist() == [0, 2]
    assert np.allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-3)
    assert model.score(X, y) == plain.score(X[y != 3], np.where(y == 1, 0, y)[y != 3])


def test_maps_follow_and_join_each_other():
    first = LabelMap([("a", "x"), ("b", "x"), ("gone", "")])
    assert dict(first.then(LabelMap([("x", "y"), ("b", "z")])).items()) == {"a": "y", "gone": "", "x": "y", "b": "z"}
    joined = first.joined(LabelMap([("a", "y"), ("c", "y"), ("d", "")]))
    assert dict(joined.items()) == dict.fromkeys("abcx", "y") | {"d": ""}


@pytest.fixture
def audited(cli):
    """noisy.csv is train.csv with three wrong labels, which suspects.csv lists."""
    table = pd.read_csv("train.csv")
    table.loc[[3, 30, 90], "label"] = table.label[1]
    table.to_csv("noisy.csv", index=False)
    cli(f"audit noisy.csv {QUICK} -o suspects.csv")
    suspects = pd.read_csv("suspects.csv")
    assert sorted(suspects.row) == [4, 31, 91]
    return suspects


def test_corrections_give_the_model_of_the_clean_file(cli, audited):
    audited.to_excel("suspects.xlsx", index=False)
    audited.assign(suggested=audited.suggested.str.upper()).to_csv("suspects.csv", index=False, sep=";")
    pd.read_csv("noisy.csv").iloc[:, ::-1].to_parquet("noisy.parquet")
    cli(f"train train.csv {QUICK} -o clean")
    assert "corrects 3 labels" in cli(f"train noisy.csv {QUICK} --corrections suspects.csv -o corrected").err
    assert np.array_equal(probabilities("corrected"), probabilities("clean"))
    assert cli(f"audit noisy.parquet {QUICK} --corrections suspects.xlsx").rows == []


def test_each_way_of_editing_an_audit_counts(cli, audited):
    edited = audited.sort_values("row", ignore_index=True)
    edited.loc[0, "suggested"], edited.loc[1, "label"], edited.loc[2, "suggested"] = "one", "two", None
    edited.to_csv("suspects.csv", index=False)
    said = cli(f"train noisy.csv test.csv {QUICK} --corrections suspects.csv -o model").err
    assert "corrects 2 labels" in said
    assert set(mc.load("model").classes_) == {*TOPICS, "one", "two"}
    edited.assign(label=None).to_csv("suspects.csv", index=False)
    assert "147 rows" in cli(f"train noisy.csv {QUICK} --corrections suspects.csv -o model").err


@pytest.mark.parametrize("change", [lambda table: table[1:], lambda table: table[:60], lambda _: ticket_table()])
def test_corrections_from_other_data_are_refused(cli, audited, change):
    change(pd.read_csv("noisy.csv")).to_csv("other.csv", index=False)
    said = cli(f"train other.csv {QUICK} --corrections suspects.csv -o model", status=2).err
    assert "suspects.csv was made from other data" in said
    assert not Path("model").exists()


def test_corrections_find_their_rows_however_the_numbers_were_read(cli, audited, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 50_000_000)
    cli(f"train noisy.csv {QUICK} --corrections suspects.csv -o model --memory 9GB")
    assert mc.load("model").accuracy_ == 1


def test_corrections_keep_labels_that_were_escaped_for_a_spreadsheet(cli):
    texts, labels = tickets()
    labels = [f"={own}" for own in labels]
    labels[3] = labels[1]
    pd.DataFrame({"text": texts, "label": labels}).to_csv("signs.csv", index=False)
    cli(f"audit signs.csv {QUICK} -o suspects.csv")
    assert "'=" in Path("suspects.csv").read_text()
    cli(f"train signs.csv {QUICK} --corrections suspects.csv -o model")
    assert (len((model := mc.load("model")).classes_), model.accuracy_) == (3, 1)
