"""What `train` says, the flags for its aim, and the calendar of a time column."""

import json

import numpy as np
import pandas as pd
import pytest

import manyclass as mc

TRAIN = "train rows.csv --label label -o model"


@pytest.fixture
def rows(cli):
    random = np.random.default_rng(0)
    x, moments = (
        random.normal(size=900),
        pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(4000, size=900), "h"),
    )
    grades = np.digitize(x + 2 * (moments.hour < 8) + 0.4 * random.normal(size=900), [0, 1.5])
    frame = pd.DataFrame({"id": np.arange(900), "same": 1, "x": x.round(3), "at": moments.strftime("%d/%m/%Y %H:%M")})
    (frame := frame.assign(label=np.array(["low", "mid, or so", "high"])[grades])).to_csv("rows.csv", index=False)
    return frame


def test_train_says_the_data_the_model_the_estimate_and_the_next_command(cli, rows):
    said = cli(TRAIN)
    lines = [line for line in said.err.splitlines() if not line.endswith("...")]
    assert [line.split()[0] for line in lines] == ["Trained", "Read", "Chose", "Next:"]
    assert 'Dropped "id"' in lines[1]
    assert "Expect an accuracy" in said.out
    assert len((said.err + said.out).splitlines()) <= 10
    assert "Leaderboard" in cli(f"{TRAIN} --verbose").err
    assert "Leaderboard" in cli("inspect model").out


def test_an_order_gives_evaluate_its_measures(cli, rows):
    flags = "--estimator logistic --metric mean_absolute_error --folds 3 --order"
    said = cli(f"{TRAIN} {flags}", 'low, "mid, or so", high')
    found, model = json.loads(cli("evaluate model rows.csv --json").out), mc.load("model")
    steps = {"low": 0, "mid, or so": 1, "high": 2}
    assert "Expect a mean absolute error" in said.out
    assert found["mean_absolute_error"] == pytest.approx(
        abs(rows.label.map(steps) - list(map(steps.get, model.predict(rows)))).mean()
    )
    assert {"weighted kappa", "balanced accuracy"} <= {
        line.strip().split("  ")[0] for line in cli("evaluate model rows.csv").out.splitlines()
    }


def test_evaluate_and_compare_count_the_class_that_is_predicted(cli, rows):
    cli(f"{TRAIN} --estimator logistic --ignore at --metric balanced_accuracy")
    model = mc.load("model")
    assert model.score(rows, rows.label) != np.mean(
        model.classes_[model.predict_proba(rows).argmax(axis=1)] == rows.label
    )
    assert json.loads(cli("evaluate model rows.csv --json").out)["accuracy"] == pytest.approx(
        model.score(rows, rows.label)
    )
    compared = json.loads(cli("compare model model rows.csv --json").out)
    assert compared["accuracy"]["first"] == pytest.approx(model.score(rows, rows.label))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--order low,high", 'lacks "mid, or so"'),
        ("--order numeric", "is no number"),
        ("--metric weighted_kappa", "needs the order"),
        ("--metric balanced_accuracy --label-separator ,", "for one class a row"),
        ("--folds 3 --time-column at", "--folds cannot go with --time-column"),
    ],
)
def test_a_mistake_in_the_aim_gets_one_message(cli, rows, flags, message):
    assert message in cli(f"{TRAIN} {flags}", status=2).err


def test_a_time_column_gives_its_calendar_but_not_its_moment(cli, rows):
    cli(f"{TRAIN} --estimator logistic --time-column at --ignore at")
    without = mc.load("model")
    cli(f"{TRAIN} --estimator logistic --time-column at")
    model, moments = mc.load("model"), pd.to_datetime(rows["at"], dayfirst=True)
    later = rows.assign(at=(moments + pd.Timedelta(weeks=500)).dt.strftime("%d/%m/%Y %H:%M"))
    assert "at" not in without.features_.types_
    assert model.accuracy_ > without.accuracy_ + 0.15
    assert np.array_equal(model.predict_proba(later), model.predict_proba(rows))
    assert np.mean(model.decide(later, min_precision=0.7).decision == "accept") > 0.5
    assert "at hour=" in cli("inspect model").out


def test_a_calendar_has_months_once_training_spans_a_year():
    days = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=800).strftime("%Y-%m-%d")})
    calendar, date = (mc.TableFeatures(types={"day": kind}).fit_transform(days) for kind in ("calendar", "date"))
    assert np.array_equal(calendar[:, 1:], date[:, 1:])
    assert mc.TableFeatures(types={"day": "calendar"}).fit(days[:300]).encoders_[0].units == ("weekday",)
