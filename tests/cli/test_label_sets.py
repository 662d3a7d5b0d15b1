import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from tests.cli.conftest import ticket_table
from tests.report.pages import text_of
from tests.support import FILLER

WORDS = {"fruit": "apple", "tool": "hammer", "animal": "zebra", "metal": "copper"}
SETS = "--label label --label-separator |"
QUICK = f"{SETS} --estimator linear-svm --param C=1"


def tagged_texts(n_rows, seed, noise=0.0):
    """Each label has a word of its own. With that much `noise`, a word is there without its label."""
    random, rows = np.random.default_rng(seed), []
    for marks, strays in zip(random.random((n_rows, 4)) < 0.4, random.random((n_rows, 4)) < noise, strict=True):
        words = [word for word, mark, stray in zip(WORDS.values(), marks, strays, strict=True) if mark or stray]
        doubts = [f"no{word}" for word, mark, stray in zip(WORDS.values(), marks, strays, strict=True) if stray]
        text = " ".join(random.permutation([*words, *doubts, *random.choice(FILLER, 5)]))
        rows.append((text, "|".join(np.array(list(WORDS))[marks])))
    return pd.DataFrame(rows, columns=["text", "label"])


def test_min_precision_keeps_the_sure_labels_and_its_promise(cli):
    tagged_texts(2000, 0, noise=0.4).to_csv("train.csv", index=False)
    (test := tagged_texts(1500, 1, noise=0.4)).to_csv("test.csv", index=False)
    cli(f"train train.csv {QUICK} -o model")
    usual, sure = (cli(f"predict model test.csv {flags}").rows for flags in ("", "--min-precision 0.9"))

    def precision(rows):
        pairs = [(row, own) for row, own in zip(rows, test.label, strict=True) if row.get("decision") != "review"]
        return np.mean([label in own for row, own in pairs for label in row["prediction"].split("|") if label])

    assert precision(usual) < 0.8
    assert precision(sure) >= 0.9
    assert 0.3 < np.mean([row["decision"] == "accept" for row in sure]) < 1
    assert all(
        row["prediction"] == own["prediction"]
        for row, own in zip(sure, usual, strict=True)
        if row["decision"] == "review"
    )
    promise = json.loads(cli("evaluate model test.csv --min-precision 0.9 --json").out)["decisions"]["label_precision"]
    assert (promise["promised"], promise["delivered"]) == (0.9, pytest.approx(precision(sure)))
    assert "precision of accepted labels" in cli("evaluate model test.csv --min-precision 0.9").out
    answers = mc.Predictor("model", min_precision=0.9).predict(test.text.tolist())
    assert [("|".join(own["prediction"]), own["decision"]) for own in answers] == [
        (own["prediction"], own["decision"]) for own in sure
    ]
    assert "Nothing is accepted" in cli("predict model test.csv --min-precision 0.99999").err
    assert "is for classes" in cli("predict model test.csv --set-coverage 0.9", status=2).err


def test_a_released_model_of_sets_accepts_nothing_until_it_is_calibrated(cli):
    result = cli(
        "predict --text hello --min-precision 0.9",
        str(Path(__file__).parents[1] / "fixtures/models/a21a6f3/auto-label-sets.model"),
    )
    assert (result.rows[0]["decision"], "Calibrate it" in result.err) == ("review", True)


@pytest.mark.parametrize("flags", ["linear-svm", "label-tree --param branching=2", "logistic --param chain=true"])
def test_each_label_is_explained_by_its_own_word(cli, flags):
    tagged_texts(300, 0).to_csv("train.csv", index=False)
    cli(f"train train.csv {SETS} -o model --estimator {flags}")
    (row,) = cli("predict model --explain --text", "please help the zebra is my hammer").rows
    reasons = dict(part.split(": ") for part in row["explanation"].split(" | "))
    assert list(reasons) == row["prediction"].split("|")
    assert {label: own.split()[0] for label, own in reasons.items()} == {"animal": "zebra", "tool": "hammer"}


def test_two_models_of_sets_are_compared(cli):
    (table := tagged_texts(300, 0)).to_csv("train.csv", index=False)
    (test := tagged_texts(200, 1)).to_csv("test.csv", index=False)
    test[["text"]].to_csv("new.csv", index=False)
    table.assign(text=table.text.str.replace("zebra", "")).to_csv("poor.csv", index=False)
    cli(f"train train.csv {QUICK} -o old")
    cli("train poor.csv --like old -o new")
    result = json.loads(cli("compare old new test.csv --json --fail-if-worse", status=1).out)
    assert result["micro_f1"]["second"] == pytest.approx(
        json.loads(cli("evaluate new test.csv --json").out)["micro_f1"]
    )
    assert result["per_class"][-1]["label"] == "animal"
    assert "old has the higher micro-F1" in cli("compare old new test.csv").out
    assert "animal" in cli("compare old new new.csv --report differences.html").out
    cli("compare old new test.csv --report page.html")
    assert "old has the higher micro-F1" in text_of(Path("page.html").read_text())
    assert "animal" in text_of(Path("differences.html").read_text())


def test_an_audit_finds_missing_and_stray_labels_and_its_corrections_apply(cli):
    clean = tagged_texts(400, 0)
    lost, stray = np.flatnonzero(clean.label == "fruit|tool")[0], np.flatnonzero(clean.label == "metal")[0]
    noisy = clean.assign(
        label=clean.label.mask(clean.index == lost, "fruit").mask(clean.index == stray, "animal|metal")
    )
    noisy.to_csv("noisy.csv", index=False)
    cli(f"audit noisy.csv {QUICK} -o suspects.csv --report page.html")
    found = pd.read_csv("suspects.csv")
    assert dict(zip(found.row - 1, found.suggested, strict=True)) == {lost: "fruit|tool", stray: "metal"}
    assert cli(f"audit noisy.csv {QUICK} --corrections suspects.csv").rows == []
    in_python = mc.audit(noisy.text.tolist(), [own.split("|") if own else [] for own in noisy.label])
    assert dict(zip(in_python.rows, in_python.suggested, strict=True)) == {lost: ["fruit", "tool"], stray: ["metal"]}


@pytest.mark.parametrize(
    ("flags", "suggested"),
    [
        ("--label path --path-separator /", "money/card"),
        ("--label top --label label --ignore path", "money/card"),
        ("--label label --taxonomy tree.csv --ignore path", "card"),
    ],
)
def test_an_audit_takes_a_hierarchy(cli, flags, suggested):
    table, parents = ticket_table().drop(columns="id"), {"card": "money", "refund": "money", "pin": "access"}
    row = np.flatnonzero(table.label == "card")[3]
    table.loc[row, "label"] = "pin"
    table["top"] = table.label.map(parents)
    table.assign(path=table.top + "/" + table.label).to_csv("tree_rows.csv", index=False)
    pd.Series(parents, name="parent").to_csv("tree.csv", index_label="child")
    flags += (
        " --ignore label --ignore top --estimator hierarchical"
        if "separator" in flags
        else " --ignore top" * ("tree" in flags)
    )
    cli(f"audit tree_rows.csv {flags} -o suspects.csv")
    assert pd.read_csv("suspects.csv")[["row", "suggested"]].to_numpy().tolist() == [[row + 1, suggested]]
    cli(f"train tree_rows.csv {flags} --corrections suspects.csv -o model")
    assert mc.load("model").accuracy_ == 1
