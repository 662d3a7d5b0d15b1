"""--report, compare, audit, --explain, and what inspect says of each class."""

import io
import json
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manyclass as mc
from manyclass.io.source import Source
from manyclass.workflows import scoring
from tests.cli.conftest import ticket_table
from tests.report.pages import cells_of, data_of, rows_of, text_of
from tests.support import AWKWARD_NAMES, TOPICS

TRAIN = "train train.csv --label label -o model"
FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("models/*/*.model"))


def page():
    return Path("page.html").read_text("utf-8")


def write_noisy(path):
    """Row 3 has no label, and rows 11 and 42 a wrong one; rows count from 1."""
    table = ticket_table()
    table.loc[[2, 10, 41], "label"] = "", "refund", "card"
    table.to_csv(path, index=False)
    return table


@pytest.mark.parametrize(
    "commands",
    [
        ["train noisy.csv --label label -o model"],
        [f"{TRAIN} --test noisy.csv"],
        [TRAIN, "evaluate model noisy.csv"],
        [TRAIN, "evaluate model noisy.csv --json --min-precision 0.9 --priors estimate"],
    ],
    ids=lambda commands: commands[-1],
)
def test_a_report_numbers_rows_as_the_file_does_and_can_leave_them_out(cli, commands):
    table = write_noisy("noisy.csv")
    for command in commands[:-1]:
        cli(command)
    assert "Wrote page.html" in cli(f"{commands[-1]} --report page.html").err
    whole, shown = page(), rows_of(page())
    assert sum(cells_of(whole).values()) == 149
    assert {number: row[1:] for number, row in shown.items() if row[1] != row[2]} == {
        11: ("refund", "pin"),
        42: ("card", "refund"),
    }
    assert all(table.text[number - 1] in row[0] for number, row in shown.items())
    assert str(Path.cwd()) not in whole

    cli(f"{commands[-1]} --report page.html --no-rows")
    assert cells_of(page()) == cells_of(whole)
    assert [word for word in ("stolen", "plastic", "forgot", "charged") if word in page()] == []


def test_a_report_reads_standard_input_once(trained, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(Path("test.csv").read_bytes()))))
    trained("evaluate model - --report page.html")
    assert "30 rows of standard input" in text_of(page())


@pytest.mark.slow
def test_a_report_on_many_batches_has_the_right_rows(trained):
    table = ticket_table(60_000).assign(label=np.random.default_rng(0).choice(list(TOPICS), 60_000))
    table.to_csv("many.csv", index=False)
    assert len(list(scoring.scored_batches(scoring.ModelFile.load(Path("model")).model, Source(["many.csv"]), []))) > 1
    predicted = [row["prediction"] for row in trained("predict model many.csv").rows]
    trained("evaluate model many.csv --report page.html")
    assert cells_of(page()) == Counter(zip(table.label, predicted, strict=True))
    for number, (text, *cell) in rows_of(page()).items():
        assert table.text[number - 1] in text
        assert cell == [table.label[number - 1], predicted[number - 1]]


def test_compare_counts_what_the_two_models_predict(trained):
    trained("train train.csv --label label -o weak --ignore text")
    truth = pd.read_csv("test.csv").label
    weak, strong = (
        truth == [row["prediction"] for row in trained(f"predict {m} test.csv").rows] for m in ("weak", "model")
    )
    fixed, broken = (strong > weak).sum(), (strong < weak).sum()
    result = json.loads(trained("compare weak model test.csv --json").out)
    assert (result["fixed"], result["broken"]) == (fixed, broken)
    assert result["p_value"] == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)
    assert result["accuracy"]["difference"] == pytest.approx(strong.mean() - weak.mean())
    assert sum(cell["difference"] for cell in result["matrix"] if cell["true"] == cell["predicted"]) == fixed - broken

    out = trained("compare weak model test.csv --report page.html").out
    assert f"model fixes {fixed} rows and breaks {broken}" in out
    assert "model is more accurate" in out
    assert "Classes that gained" in out
    assert cells_of(page()) == {(cell["true"], cell["predicted"]): cell["difference"] for cell in result["matrix"]}
    assert set(rows_of(page())) == set(np.flatnonzero(strong != weak) + 1)
    assert "the same rows right" in trained("compare model model test.csv").out


def test_a_class_that_only_one_model_has_keeps_its_rows(trained):
    table = ticket_table()
    table[table.label != "pin"].to_csv("fewer.csv", index=False)
    table.assign(label=table.label.replace("pin", "code")).to_csv("renamed.csv", index=False)
    table.assign(label=table.id % 7).to_csv("other.csv", index=False)
    for name in ("fewer", "renamed", "other"):
        trained(f"train {name}.csv --label label --estimator logistic -o {name}")
    result = trained("compare model fewer test.csv --report page.html")
    assert "On 30 rows" in result.out
    for said in (result.err, text_of(page())):
        assert 'Only model has "pin", so the other gets 10 rows wrong' in said
    assert '"code" as "pin"' in trained("compare model renamed test.csv --fail-if-worse").err
    assert "No row has a class that both" in trained("compare model other test.csv", status=2).err


def test_audit_lists_wrong_labels_and_conflicting_copies_by_their_row(cli):
    table = write_noisy("noisy.csv")
    pd.concat([table, table[5:6].assign(label="pin")]).to_csv("noisy.csv", index=False)
    result = cli("audit noisy.csv --label label --ignore id --keep id")
    found = {int(row["row"]): (row["id"], row["label"], row["suggested"], row["conflicts_with"]) for row in result.rows}
    assert found == {
        11: ("10", "refund", "pin", ""),
        42: ("41", "card", "refund", ""),
        151: ("5", "pin", "refund", "6"),
        6: ("5", "refund", "", "151"),
    }
    chances = [float(row["label_probability"]) for row in result.rows[:3]]
    assert chances == sorted(chances)
    assert "dispute 3 of 150 labels" in result.err

    cli("audit train.csv --label label -o clean.csv")
    assert (
        Path("clean.csv").read_text()
        == "row,label,suggested,label_probability,suggested_probability,conflicts_with,fingerprint\n"
    )


def test_explain_adds_whole_words_and_changes_no_prediction(trained):
    plain, explained = (trained(f"predict model test.csv --top 2{flag}").rows for flag in ("", " --explain"))
    for before, row, text in zip(plain, explained, pd.read_csv("test.csv").text, strict=True):
        assert before.items() <= row.items()
        assert row["runner_up"] == row["prediction_2"]
        assert row["explanation"].removeprefix("text: ").split()[0] in set(text.split()) & set(
            TOPICS[row["prediction"]]
        )
    ticket_table()[:0].to_csv("none.csv", index=False)
    assert trained("predict model none.csv --explain").out == "prediction,probability,runner_up,explanation\n"


def test_a_neighbour_model_names_words_and_in_python_the_rows_of_the_training_file(cli):
    table = write_noisy("noisy.csv").drop(columns="id")
    cli("train noisy.csv --label label -o model --ignore id --estimator neighbors")
    (rows := table.iloc[[1, 3, 149]]).to_csv("new.csv", index=False)
    for row in cli("predict model new.csv --explain").rows:
        assert row["explanation"].split()[1] in TOPICS[row["prediction"]]
        assert "training row" not in row["explanation"]
    assert [own.neighbours[0].row for own in mc.load("model").explain(rows)] == [1, 3, 149]


def test_a_regression_is_neither_explained_nor_compared(trained):
    trained("train train.csv --label amount -o numbers --estimator robust-regression")
    for command in (
        "predict numbers test.csv --explain",
        "evaluate numbers test.csv --report page.html",
        "compare model numbers test.csv",
    ):
        assert "numbers predicts a number" in trained(command, status=2).err


def test_inspect_lists_each_classes_words(trained):
    lines = trained("inspect model --features 2").out.partition("Most telling features:\n")[2].splitlines()[:3]
    for line, (label, words) in zip(lines, TOPICS.items(), strict=True):
        name, *found = line.replace(",", "").split()
        assert (name, len(found)) == (label, 2)
        assert set(found) <= set(words)
    assert "telling" not in trained("inspect model --features 0").out


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_inspect_opens_every_earlier_model(cli, path):
    assert cli("inspect", str(path)).out.startswith(str(path))


@pytest.mark.parametrize("name", ["auto-text", "auto-table", "auto-tree", "auto-coupled", "auto-neighbors"])
def test_earlier_models_explain_and_report(cli, name):
    path = next(path for path in FIXTURES if path.stem == name)
    recorded = json.loads(path.with_suffix(".json").read_text("utf-8"))
    table = pd.DataFrame(recorded["input"]).set_axis(list(mc.load(path).features_.types_), axis=1)
    table.assign(truth=recorded["classes"][0]).to_csv("old.csv", index=False)
    assert cli("predict", str(path), "old.csv", "--explain").rows[0]["explanation"]
    cli("evaluate", str(path), "old.csv", "--label=truth", "--report=page.html")
    assert sum(data_of(page())["matrix"]["totals"]) == 3


def test_awkward_names_steer_neither_the_terminal_nor_a_spreadsheet(cli):
    codes, names = np.arange(160) % 8, np.array(AWKWARD_NAMES)
    labels = np.where(np.arange(160) < 8, names[(codes + 1) % 8], names[codes])
    table = pd.DataFrame({"=column\x1b[2J": names[codes], "noise": np.arange(160) % 7, "label": labels})
    table.to_csv("train.csv", index=False)
    cli(TRAIN)
    cli("train train.csv --label label -o weak --ignore", table.columns[0])
    for command in ("compare weak model train.csv", "inspect model", "evaluate model train.csv"):
        out = cli(command).out
        assert not re.search("[\x1b\u202e]", out)
        assert "W" * 60 not in out
    for command in ("audit train.csv --label label", "predict model train.csv --explain"):
        cells = [cell for row in cli(command).rows for key, cell in row.items() if key != "prediction"]
        assert any(cell.startswith("'=") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)
