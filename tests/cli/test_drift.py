import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass.workflows.out_of_core import training_file
from tests.cli.conftest import ticket_table
from tests.cli.test_start_up import imported_by
from tests.encoders import write_photos
from tests.support import chains, mixed_table, word_counts

PINNED = "--estimator logistic --param C=1"
RELEASED = Path(__file__).parents[1] / "fixtures/models/a21a6f3"


@pytest.fixture
def drifted(trained):
    """The folder also holds like.csv, and new.csv with larger amounts and a new topic. Neither has labels."""
    rows = ticket_table(400, seed=2).drop(columns="label")
    rows.to_csv("like.csv", index=False)
    rows.assign(amount=rows.amount + 15, text=rows.text.mask(rows.id < 150, "mortgage")).to_csv("new.csv", index=False)
    return trained


def test_like_rows_end_with_status_0(drifted):
    out = drifted("drift model like.csv").out
    assert "Set 400 rows of like.csv beside 150 of the model's own.\nNo drift that matters." in out
    assert "Columns that moved" not in out


def test_drift_ends_with_status_1_and_says_what_moved(drifted):
    out = drifted("drift model new.csv --min-precision 90%", status=1).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert any(line.startswith("amount over ") for line in lines)
    assert any(line.endswith('word "mortgage" <= 0.0% 37.5%') for line in lines)
    assert 'Unknown words are 37.5% of those in "text", and were 0.0%. The commonest: "mortgage".' in lines
    assert any(line.startswith("accepted at 90% precision") for line in lines)
    assert "the truth is often lower" in lines[-1]


def test_the_json_is_what_python_finds(drifted):
    found = json.loads(drifted("drift model new.csv --json", status=1).out)
    expected = mc.drift(mc.load("model"), pd.read_csv("new.csv")).as_dict()
    assert sorted(found["moved_columns"]) == ["amount", "text"]
    assert found.pop("accuracy") == pytest.approx(expected.pop("accuracy"))
    for name in ("drifted", "findings", "rows", "columns", "unfamiliar", "accepted", "notes"):
        assert found[name] == expected[name]


def test_the_page_holds_rows_and_words_unless_they_are_to_be_left_out(drifted):
    assert "Wrote page.html." in drifted("drift model new.csv --report page.html", status=1).err
    page = Path("page.html").read_text()
    assert "The least familiar rows" in page
    assert "mortgage" in page
    assert "manyclass calibrate model FRESH_FILE" in re.sub("<.*?>", "", page)
    drifted("drift model new.csv --report page.html --no-rows", status=1)
    page = Path("page.html").read_text()
    assert "a word" in page
    assert not any(word in page for word in ("mortgage", "stolen", "The least familiar rows"))


def test_it_imports_no_scikit_learn_scipy_or_solver(drifted):
    unwanted = "sklearn scipy.sparse scipy.stats scipy.special manyclass.solvers pandas jinja2"
    assert imported_by("drift model like.csv", unwanted) == "[]"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model header.csv", "header.csv: There are no rows"),
        ("model narrow.csv", '"amount"'),
        ("model like.csv --min-precision 2", "not above 0 and below 1"),
        ("model like.csv --no-rows", "--report"),
        ("model like.csv --report like.csv", "like.csv"),
        ("auto-label-sets.model like.csv", "predicts several labels a row, and drift is for one class a row"),
        ("table-regression.model like.csv", "predicts a number"),
    ],
)
def test_a_mistake_ends_with_status_2(drifted, line, message):
    rows = pd.read_csv("like.csv")
    rows[:0].to_csv("header.csv", index=False)
    rows.drop(columns="amount").to_csv("narrow.csv", index=False)
    for name in ("auto-label-sets.model", "table-regression.model"):
        shutil.copy(RELEASED / name, name)
    assert message in drifted(f"drift {line}", status=2).err


def test_calibrating_on_the_new_rows_ends_the_alarm(drifted):
    for name, seed in (("fresh.csv", 3), ("later.csv", 4)):
        ticket_table(400, seed).pipe(lambda rows: rows.assign(amount=rows.amount + 15)).to_csv(name, index=False)
    drifted("drift model later.csv", status=1)
    drifted("calibrate model fresh.csv -o model")
    drifted("drift model later.csv")


def test_a_model_from_disk_knows_the_whole_file_although_its_sample_favours_rare_classes(cli, monkeypatch):
    rows = mixed_table(24_000)
    rows = rows[(rows.label == "class 0") | (np.arange(len(rows)) % 10 == 0)].copy()
    rows["note"] = [" ".join(map(str, own)) for own in np.random.default_rng(0).zipf(1.3, (len(rows), 4))]
    rows[:6000].to_csv("rows.csv", index=False)
    rows[6000:].to_csv("like.csv", index=False)
    rows[6000:].assign(colour="red").to_csv("new.csv", index=False)
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 4_000_000)
    assert "on a sample" in cli(f"train rows.csv --label label -o model {PINNED} --type note=text --memory 1TB").err
    columns = {own["name"]: own for own in json.loads(cli("drift model like.csv --json").out)["columns"]}
    assert (unknown := columns["note"]["unknown_words"])["before"] == pytest.approx(unknown["now"], abs=0.03)
    assert json.loads(cli("drift model new.csv --json", status=1).out)["moved_columns"] == ["colour"]


def test_the_rows_of_sequences_are_checked(cli):
    for name, seed, offset in (("rows.csv", 0, 0), ("like.csv", 1, 0), ("new.csv", 1, 2)):
        X, y, names = chains(200, seed=seed)
        pd.DataFrame({"a": X[:, 0] + offset, "b": X[:, 1], "word": names, "label": y}).to_csv(name, index=False)
    cli("train rows.csv --label label --sequence word -o model")
    assert "came in groups" in cli("drift model like.csv").err
    assert json.loads(cli("drift model new.csv --json --report page.html", status=1).out)["moved_columns"] == ["a"]


def test_a_released_model_has_its_predictions_checked_and_says_what_is_missing(cli):
    shutil.copy(RELEASED / "auto-text.model", "model")
    Path("new.txt").write_text("mortgage rates\n" * 500)
    done = cli("drift model new.txt --format lines --report page.html", status=1)
    assert "keeps no profile" in done.err
    assert "Unknown words are 100.0% of those in" in done.out
    assert "keeps no profile" in Path("page.html").read_text()


def test_sparse_features_move_by_their_count(cli):
    X, y = word_counts(900)
    for name, rows, most in (
        ("rows.svm", range(500), 99),
        ("like.svm", range(500, 900), 99),
        ("new.svm", range(400), 4),
    ):
        lines = (f"{y[at]} " + " ".join(f"{own + 1}:1" for own in X[[at]].indices[:most]) for at in rows)
        Path(name).write_text("\n".join(lines))
    cli(f"train rows.svm -o model {PINNED}")
    cli("drift model like.svm")
    assert " features  " in cli("drift model new.svm", status=1).out


def test_pictures_are_shown_and_an_unreadable_one_is_skipped(cli):
    write_photos("photos")
    write_photos("new", 2, seed=1)
    Path("new/disc/broken.jpg").write_text("junk")
    cli(f"train photos -o model {PINNED}")
    done = cli("drift model new --report page.html")
    assert "Set 6 rows" in done.out
    assert "Skipped 1 row without an image" in done.err
    assert Path("page.html").read_text().count("data:image/jpeg") == 6
