import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import manyclass as mc
from tests.few_labels import intents

X, y = intents(5)
POOL = intents(50, seed=1)[0]
TRAIN = "train few.csv --label label -o model"
BOTH = "Also learnt from the classes' names and 600 rows without a label: held-out accuracy went from"


@pytest.fixture
def table(cli):
    """The folder holds it as few.csv."""
    rows = pd.DataFrame({"text": X + POOL, "label": [*y, *[""] * len(POOL)]})
    rows.to_csv("few.csv", index=False)
    return rows


def test_rows_with_an_empty_label_serve_as_in_python(cli, table):
    said = cli(TRAIN, "--report", "page.html").err
    assert said.count(BOTH) == 1
    assert "Skipped" not in said
    assert "Trained on 60 rows" in said
    expected = mc.AutoClassifier().fit(X, y, X_unlabelled=POOL).predict_proba(POOL)
    assert_array_equal(mc.load("model").predict_proba(POOL), expected)
    assert BOTH in cli("train few.csv --like model -o new").err
    assert BOTH in cli("inspect new").out


def test_unlabelled_rows_need_make_no_sense_and_weight_zero_removes_one(cli, table):
    amounts, weights = np.r_[np.arange(60) % 7 * 1.5, ["inf", "what", ""] * 200], [1] * 60 + ["", "heavy", 0] * 200
    table.assign(amount=amounts, weight=weights).to_csv("few.csv", index=False)
    said = cli(TRAIN, "--weight", "weight").err
    assert "400 of the 600 rows without a label" in said
    assert "Warning" not in said


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("--validation more.csv", "600 rows without a label: held-out accuracy went from"),
        ("--budget 1000", BOTH),
        ("--folds 4", BOTH),
        ("--max-size 1MB", "Skipped 600 rows without a label: a size limit rules them out."),
        ("--group sender", "Skipped 600 rows without a label: they may share the groups"),
        ("--sequence sender --param C=1", "Skipped 600 rows without a label.\n"),
    ],
)
def test_other_flags_use_the_rows_or_say_that_they_do_not(cli, table, flags, line):
    pd.DataFrame(dict(zip(["text", "label"], intents(10, seed=3), strict=True))).to_csv("more.csv", index=False)
    if "sender" in flags:
        table.assign(sender=np.arange(len(table)) // 3).to_csv("few.csv", index=False)
    assert line in cli(f"{TRAIN} {flags}").err


def test_an_audit_checks_only_the_labelled_rows(cli, table):
    table.loc[0, "label"] = "lights"
    table.to_csv("few.csv", index=False)
    found = cli("audit few.csv --label label")
    assert "Skipped 600 rows without a label." in found.err
    assert {int(row["row"]) for row in found.rows} <= set(range(1, 61))
