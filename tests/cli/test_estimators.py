"""Every model and parameter is within reach of `train`."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc

TRAIN = "train train.csv --label label -o model"


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("--estimator perceptron --param average=False --param max_iter=3", {"average": False, "max_iter": 3}),
        ("--estimator linear-svm --param multi_class=crammer_singer", {"multi_class": "crammer_singer"}),
        ("--param multi_class=weston_watkins --param C=2", {"multi_class": "weston_watkins", "C": 2}),
        ("--param loss=hinge", {"loss": "hinge"}),
        ("--param l1_ratio=1 --param grouped=true --param cv_rule=one_standard_error", {"grouped": True}),
        ("--param l1_ratio=0.9 --param penalty_cap=1 --param loss_cap=3", {"penalty_cap": 1, "loss_cap": 3}),
        ("--param C=inf --param label_smoothing=0.1", {"C": np.inf}),
        ("--estimator kernel-svm --param kernel=poly --param coef0=1 --param degree=2", {"degree": 2}),
        ("--param landmarks=100 --param gamma=0.1 --budget 600", {"landmarks": 100}),
        ("--estimator neighbors --param metric=cosine --param n_neighbors=9 --ignore amount", {"n_neighbors": 9}),
        ("--estimator decision-tree --param criterion=entropy", {"criterion": "entropy"}),
        ("--estimator naive-bayes --param priors=uniform", {"priors": "uniform"}),
        ("--estimator gaussian-discriminant --param covariance=shared", {"covariance": "shared"}),
        ("--estimator one-vs-all --param positive_weight=balanced", {"positive_weight": "balanced"}),
        ("--estimator one-vs-one --param estimator=logistic --param combine=sum --param C=9", {"estimator__C": 9}),
        ("--estimator output-codes --param decoding=hamming", {"decoding": "hamming"}),
        ("--param reference_class=pin --param loss_cap=None", {"reference_class": "pin"}),
    ],
)
def test_a_pinned_model_is_trained_calibrated_and_saved(cli, options, settings):
    cli(f"{TRAIN} {options}")
    assert settings.items() <= mc.load("model").estimator_.get_params().items()
    measures = json.loads(cli("evaluate model test.csv --json").out)
    assert measures["accuracy"] > 0.85
    assert measures["log_loss"] < 0.5
    assert "How it was trained" in cli("inspect model").out


def test_a_degree_separates_what_no_line_can(cli):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    table.assign(label=np.where(table.a * table.b > 0, "01", "1")).to_csv("train.csv", index=False)
    cli(f"{TRAIN} --param degree=2 --param reference_class=01")
    assert json.loads(cli("evaluate model train.csv --json").out)["accuracy"] > 0.95


def test_train_prints_a_leaderboard_and_inspect_a_trees_rules(cli):
    table = pd.DataFrame(
        {"age": np.arange(300) % 60 + 0.5, "plan": np.resize(["gold", "\x1b[2Jfree", "a", "a", "b", "b", "b"], 300)}
    )
    table.assign(label=np.where(table.plan.str.len() > 4, "x", np.where(table.age > 40, "y", "z"))).to_csv(
        "train.csv", index=False
    )
    assert "Leaderboard, by held-out accuracy:\n  1. " in cli(f"{TRAIN} --verbose").err
    cli(f"{TRAIN} --estimator decision-tree")
    assert 'if age <= 40 and plan is not "\\x1b[2Jfree": "z" (100% of 171)' in cli("inspect model").out
    assert "and 3 more; --rules 4 shows them all" in cli("inspect model --rules 1").out


@pytest.mark.parametrize("estimator", ["boosting", "forest", "decision-tree"])
def test_inspect_and_the_report_rank_the_columns_of_a_model_of_trees(cli, estimator):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["noise", "<b>size"])
    table.assign(label=np.digitize(table["<b>size"], [-0.5, 0.5])).to_csv("train.csv", index=False)
    cli(f"{TRAIN} --estimator {estimator} --report page.html")
    assert re.search(r"Importance of the columns.*\n +<b>size +(9\d|100)\.\d%", cli("inspect model").out)
    page = Path("page.html").read_text(encoding="utf-8").partition("Importance of the columns")[2]
    assert "&lt;b&gt;size" in page.partition("</tr>")[2].partition("</tr>")[0]
    assert "<b>size" in cli("predict model train.csv --explain").rows[0]["explanation"]


def test_penalty_factors_go_by_column(cli):
    cli(f"{TRAIN} --param l1_ratio=1 --param C=1e-4 --param", 'penalty_factor={"Amount": 0}')
    model = mc.load("model")
    assert model.features_.get_feature_names_out()[model.estimator_.coef_.any(axis=0)].tolist() == ["amount"]


@pytest.fixture
def regression(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.normal(80, 20, 200).round(1), "town": random.choice(["a", "b"], 200)})
    prices = (1000 * table["size"] + 5000 * (table.town == "b") + random.normal(0, 500, 200)).round()
    table.assign(price=prices)[100:].to_csv("test.csv", index=False)
    prices[:5] = 1e8
    table.assign(price=[f"${price:,.0f}" for price in prices[:-1]] + ["NA"]).to_csv("train.csv", index=False)
    return cli("train train.csv --label price -o model --estimator robust-regression --test test.csv")


def test_a_regression_is_trained_and_predicts_numbers(cli, regression):
    assert "Skipped 1 row" in regression.err
    assert "mean absolute error" in regression.out
    rows = cli("predict model test.csv --keep price").rows
    errors = np.array([float(row["prediction"]) - float(row["price"]) for row in rows])
    measures = json.loads(cli("evaluate model test.csv --json").out)
    assert list(rows[0]) == ["price", "prediction"]
    assert measures["mean_squared_error"] == pytest.approx((errors**2).mean())
    assert measures["mean_absolute_error"] == pytest.approx(np.abs(errors).mean())
    assert measures["mean_absolute_error"] < 500
    assert "huber_delta" in cli("inspect model").out
    assert "predicts a number" in cli("predict model test.csv --top 2", status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--estimator robust-regression", "in row 1, which is not a number"),
        ("--budget 0", "above zero"),
        ("--budget nan", "above zero"),
        ("--param kernel=precomputed", "from Python"),
        ("--estimator one-vs-one --param estimator=one-vs-all", "cannot go inside"),
        ("--estimator one-vs-one --param combine=best", "combine"),
        ("--estimator output-codes --param n_columns=1", "too few"),
        ("--estimator naive-bayes --param priors=1,2", "one for each"),
        ("--estimator logistic --param gamma=1", "belongs to kernel-svm"),
        ("--estimator robust-regression --metric log_loss", "--metric are for classes"),
        ("--estimator perceptron --param C=1", "belongs to linear-svm or bayes-svm or logistic"),
        ("--param penalty_cap=1", "Set l1_ratio above 0"),
        ("--param penalty_factor=1,2", "penalty_factor has 2 values"),
        ('--param penalty_factor={"amont":0}', 'Did you mean "amount"?'),
        ("--param reference_class=cards", "reference_class is 'cards'"),
        ("--param degree=4", "the limit is 1,000,000"),
    ],
)
def test_a_mistake_gets_one_message(cli, options, message):
    assert message in cli(f"{TRAIN} {options}", status=2).err
