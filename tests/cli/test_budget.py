"""`train --budget`, by a clock that only counted work moves."""

import itertools
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.cli.main import run
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.io.labels import Label
from manyclass.io.source import Source
from manyclass.workflows import timed_reading
from manyclass.workflows.out_of_core import training_file
from tests.clock import WorkClock
from tests.support import blobs

N_ROWS = 30_000
TRAIN = "train rows.csv --label label -o model --estimator logistic --param C=1"


def table(n_rows=N_ROWS):
    X, y = blobs(n_rows, n_features=3)
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(label=y).sample(frac=1, random_state=0)


@pytest.fixture
def slow_reading(cli, monkeypatch):
    WorkClock(monkeypatch).charge(timed_reading, "label_columns", lambda table, *_: len(table) / 1000)
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 20_000_000)
    return cli


@pytest.fixture
def slow_features(cli, monkeypatch):
    WorkClock(monkeypatch).charge(TableFeatures, "fit_encode", lambda self, table, *_: len(table) / 1000)
    table().to_csv("rows.csv", index=False)
    return cli


def n_trained(said):
    return int(re.search(r"Trained on ([\d,]+) rows", said)[1].replace(",", ""))


@pytest.mark.parametrize("flags", ["", "--memory 1TB"])
def test_reading_stops_early_in_a_shuffled_file(slow_reading, flags):
    table().to_csv("rows.csv", index=False)
    said = slow_reading(f"{TRAIN} --budget 20 --report page.html {flags}").err
    assert 5000 <= n_trained(said) < N_ROWS / 2
    assert f"read only the first {n_trained(said):,} rows of rows.csv" in said
    assert mc.load("model").budget == 20


def with_late_classes(rows):
    rare = np.where(np.arange(len(rows)) % 50, rows.label, 10 + np.random.default_rng(0).integers(300, size=len(rows)))
    return rows.assign(label=rare)


@pytest.mark.parametrize(
    ("change", "flags", "reason"),
    [
        (lambda rows: rows.sort_values("label"), "", "not in random order"),
        (lambda rows: rows.assign(label=np.arange(N_ROWS) > N_ROWS - 50), "", "not in random order"),
        (lambda rows: rows.assign(label=np.arange(N_ROWS) % 2 + np.arange(N_ROWS) // 3000), "", "not in random order"),
        (lambda rows: rows.assign(day=range(N_ROWS)), "--time-column day", "the latest rows may come last"),
        (lambda rows: rows, "more.csv", "its files may differ"),
    ],
)
def test_reading_goes_on_where_the_first_rows_are_no_fair_sample(slow_reading, change, flags, reason):
    (rows := change(table())).to_csv("rows.csv", index=False)
    rows[:0].to_csv("more.csv", index=False)
    said = slow_reading(f"{TRAIN} --budget 20 {flags}").err
    assert reason in said
    assert mc.load("model").input_schema_.n_rows == N_ROWS


def test_reading_goes_on_while_new_classes_turn_up(slow_reading):
    with_late_classes(table()).to_csv("rows.csv", index=False)
    assert "new classes are still turning up" in slow_reading(f"{TRAIN} --budget 20").err


def test_the_budget_counts_from_the_start_of_the_process(slow_features, capfd):
    assert run(f"{TRAIN} --budget 30".split(), age=15) == 0
    assert n_trained(capfd.readouterr().err) == pytest.approx((15 - 1.5) / 4 * 1000, abs=5)


def test_time_is_kept_for_the_test_rows(slow_features):
    table(15_000).to_csv("later.csv", index=False)
    alone, tested = (slow_features(f"{TRAIN} --budget 30 {flags}") for flags in ("", "--test later.csv"))
    assert n_trained(alone.err) - n_trained(tested.err) == pytest.approx(15_000 / 4, rel=0.05)
    assert "On 15,000 rows" in tested.out


def test_from_disk_only_a_sample_is_fitted_if_there_is_no_time_to_pass_over_all_rows(slow_features, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 10_000_000)
    said = slow_features(f"{TRAIN} --budget 10 --memory 1TB --report page.html").err
    assert f"only {n_trained(said):,} of the 30,000 rows" in said
    model, rows = mc.load("model"), table()
    assert model.accuracy_ == pytest.approx(model.score(rows, rows.label.astype(str)), abs=0.03)
    assert "Fitted logistic with C=1 to all 30,000 rows" in slow_features(f"{TRAIN} --budget 1000 --memory 1TB").err


def test_from_disk_more_time_buys_more_rows_than_the_sample_and_a_rare_class_keeps_its_prior(
    slow_features, monkeypatch
):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 2_000_000)
    rows = table().assign(label=np.where(np.arange(N_ROWS) % 3000, np.arange(N_ROWS) % 2, 2))
    rows.to_csv("rows.csv", index=False)
    said = slow_features(f"{TRAIN} --budget 60 --memory 1TB --report page.html").err
    assert 10_000 < n_trained(said) < 15_000
    assert f"to all {n_trained(said):,} rows" in said
    assert mc.load("model").predict_proba(rows)[:, 2].mean() == pytest.approx(1 / 3000, rel=0.5)


def test_from_disk_a_winner_that_went_on_alone_is_not_compared_with_those_it_left_behind(cli, monkeypatch):
    monkeypatch.setattr(time, "monotonic", itertools.count(0, 1e-6).__next__)
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 10_000_000)
    monkeypatch.setattr(SuccessiveHalving, "_survivors", lambda self, search, trials, _: [trials[0].space])
    rows = table()
    rows.assign(label=(rows.x0 * rows.x1 > 0)).to_csv("rows.csv", index=False)
    assert "Fitted boosting" in cli("train rows.csv --label label -o model --budget 1000 --memory 1TB").err


@pytest.mark.parametrize("flags", ["--label-separator |", "--sequence run"])
def test_sets_and_sequences_are_sampled_too(slow_features, flags):
    rows = table(9000).assign(run=np.arange(9000) // 9)
    rows.assign(label=rows.label.map("abcd".__getitem__) + "|e" * ("|" in flags)).to_csv("rows.csv", index=False)
    said = slow_features(f"train rows.csv --label label -o model --budget 8 --report page.html {flags}").err
    assert f"only {n_trained(said):,} of the 9,000 rows" in said
    assert Path("page.html").exists()


def test_the_length_of_a_test_file_is_forecast_from_its_first_batch(slow_features):
    n_rows, _ = timed_reading.forecast_reading(Source(["rows.csv"]), Label(["label"]), seconds=-1)
    assert n_rows == pytest.approx(N_ROWS, rel=0.02)
    assert timed_reading.forecast_reading(Source(["-"]), Label(["label"]), 1) == (0, 0)
