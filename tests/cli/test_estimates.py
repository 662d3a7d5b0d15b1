"""What `train`, `calibrate` and `predict` say of rows that differ."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from benchmarks.situations import grouped, points
from manyclass.workflows import scoring
from manyclass.workflows.out_of_core import training_file
from tests.auto.test_estimates import customers

QUICK = "--label label -o model --estimator logistic --param C=1"
SHARE, SCORE = r"[\d.]+% \([\d.]+% to [\d.]+%\)", r"[\d.]+ \([\d.]+ to [\d.]+\)"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", f"an accuracy of about {SHARE} on rows like these"),
        ("--metric macro_f1 --group id", f"a macro-F1 of about {SCORE} on rows of new groups"),
        ("--metric log_loss --time-column id", f"a log-loss of about {SCORE} on later rows"),
        ("--label-separator |", f"a micro-F1 of about {SCORE} on rows like these"),
    ],
)
def test_the_closing_line_has_an_interval_in_the_metric_asked_for(cli, flags, expected):
    assert re.search(f"Expect {expected}.\n$", cli(f"train train.csv {QUICK} {flags}").out)


@pytest.mark.parametrize("flags", ["", "--label-separator |", "--max-size 25kB", "--memory 1TB"])
def test_the_closing_line_and_the_report_have_known_and_new_customers(cli, flags):
    customers().to_csv("rows.csv", index=False)
    said = cli(f"train rows.csv {QUICK} {flags} --report page.html").out
    assert re.search('on rows with a known "customer_id", but .* on rows with a new "customer_id".\n$', said)
    assert "on rows with a new &#34;customer_id&#34;" in Path("page.html").read_text()
    assert 'new "customer_id"' in cli("inspect model").out


def test_a_counter_is_dropped_from_disk_too(cli, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 1_000_000)
    rows = points(np.random.default_rng(0), 50_000).sort_values("label")
    rows.assign(c=np.cumsum(np.random.default_rng(0).integers(1, 6, len(rows)))).to_csv("rows.csv", index=False)
    assert 'Dropped "c" as ids' in cli(f"train rows.csv {QUICK} --memory 1TB").err
    assert "trained on many of these rows" in cli("calibrate model rows.csv -o model", status=2).err


def test_groups_and_times_go_together_from_disk(cli, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 3_000_000)
    rows = points(np.random.default_rng(0), 30_000).assign(day=range(30_000), who=np.arange(30_000) % 2000)
    rows.to_csv("rows.csv", index=False)
    said = cli(f"train rows.csv {QUICK} --memory 1TB --group who --time-column day")
    assert "Searched on a sample" in said.err
    (estimate,) = mc.load("model").estimates_
    assert estimate.rows == "later rows of new groups"
    assert 0.8 < estimate.low < 0.907 < estimate.high < 0.97


def test_a_plain_predict_names_the_strange_columns_once(cli, monkeypatch):
    points(np.random.default_rng(0), 500).assign(site=["north", "south"] * 250).to_csv("rows.csv", index=False)
    cli(f"train rows.csv {QUICK}")
    assert cli("predict model rows.csv").err == ""
    monkeypatch.setattr(scoring, "_BATCH_PROBABILITIES", 4)
    Path("new.csv").write_text("a,b,site\n2,0,north\n2,90,north\n2,0,north\n2,0,north\n2,0,west\n2,90,south\n")
    (warning,) = cli("predict model new.csv").err.splitlines()
    assert re.search('Found 3 rows .* in "b", "site"', warning)
    decisions = [row["decision"] for row in cli("predict model new.csv --min-precision 0.9").rows]
    assert decisions == ["accept", "review", "accept", "accept", "review", "review"]


def test_calibrate_takes_the_groups_of_training_or_those_named(cli):
    for name, seed, n_groups in (("rows.csv", 0, 300), ("fresh.csv", 1, 10)):
        rows = grouped(np.random.default_rng(seed), n_groups, 1000)
        rows.assign(label=rows.a > 0).to_csv(name, index=False)
    pd.read_csv("fresh.csv").rename(columns={"customer": "who"}).to_csv("renamed.csv", index=False)
    cli(f"train rows.csv {QUICK} --group customer")
    for arguments, decision in (
        ("fresh.csv", "review"),
        ("renamed.csv --group who", "review"),
        ("renamed.csv", "accept"),
    ):
        said = cli(f"calibrate model {arguments} -o again").err
        assert ("came in groups" in said) == (decision == "accept")
        assert cli("predict again rows.csv --min-precision 0.98").rows[0]["decision"] == decision


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_validation_gives_the_model_that_python_gives(cli, suffix):
    random = np.random.default_rng(0)
    rows, validation = (
        own.assign(label=1 * (own.label == "up")) for own in (points(random, 300), points(random, 200, 1))
    )
    getattr(rows, f"to_{suffix}")(f"rows.{suffix}", index=False)
    validation[["label", "b", "a"]].to_csv("val.csv", sep=";", decimal=",", index=False)
    said = cli(f"train rows.{suffix} --label label -o model --validation val.csv --report page.html")
    expected = mc.AutoClassifier().fit(rows[["a", "b"]], rows.label, X_val=validation, y_val=validation.label)
    np.testing.assert_allclose(mc.load("model").predict_proba(rows), expected.predict_proba(rows), atol=1e-5)
    assert "on rows like the validation rows" in said.out
    assert re.search("200 held-out rows of .*val.csv", Path("page.html").read_text())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("bad.csv", 'Error: bad.csv: Column "amount" has "lots" in row 30'),
        ("bare.csv", 'Error: bare.csv has no column "amount"'),
        ("none.csv", "Error: none.csv: No such file"),
        ("train.csv", "trained on 150 of these 150 rows"),
        ("test.csv --memory 1GB", "--validation cannot go with --memory"),
        ("test.csv --time-column id", "--validation cannot go with --time-column"),
        ("test.csv --label-separator |", "--validation is for one class a row"),
    ],
)
def test_a_validation_file_that_cannot_serve_is_refused(cli, flags, message):
    rows = pd.read_csv("test.csv")
    rows.assign(amount=[*rows.amount[:-1], "lots"]).to_csv("bad.csv", index=False)
    rows.drop(columns="amount").to_csv("bare.csv", index=False)
    assert message in cli(f"train train.csv {QUICK} --validation {flags}", status=2).err
