import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import manyclass as mc
from manyclass.io.class_tables import read_priors
from tests.support import blobs

NAMES = ["Card lost", "pin", "refund"]
COSTS = [[0, 10, 2.5], [1, 0, 1], [4, 3, 0]]
ALL = "--min-precision 90% --set-coverage 0,9 --out-of-scope 0.05 --review-cost 0.3"
WISHES = {"min_precision": 0.9, "set_coverage": 0.9, "out_of_scope": 0.05, "review_cost": 0.3}


@pytest.fixture(scope="module")
def table():
    X, y = blobs(n_rows=2400, n_features=3, n_classes=3, spread=1.8)
    return pd.DataFrame(X.round(3), columns=list("abc")).assign(label=np.array(NAMES)[y])


@pytest.fixture(scope="module")
def model(table):
    return mc.AutoClassifier("logistic").fit(table[list("abc")][:1200], table.label[:1200])


@pytest.fixture
def rows(cli, table, model):
    """The folder now has `model`, and these rows as new.csv."""
    mc.save(model, "model")
    table[1200:].to_csv("new.csv", index=False)
    return table[1200:]


@pytest.mark.parametrize("kind", ["smallest", "Adaptive", "per-class"])
def test_predict_writes_what_decide_gives_and_states_the_caveat_once(cli, rows, model, kind):
    output = cli(f"predict model new.csv {ALL} --set-kind {kind}")
    wanted, found = model.decide(rows, set_kind=kind.lower().replace("-", "_"), **WISHES), pd.DataFrame(output.rows)
    assert list(found) == ["prediction", "probability", "decision", "set", "expected_cost", "familiarity"]
    assert found.decision.tolist() == wanted.decision.tolist()
    assert found["set"].tolist() == ["|".join(members) for members in wanted.sets]
    assert_allclose(found.familiarity.astype(float), wanted.familiarity, atol=1e-5)
    assert output.err.count("only for rows like the held-out ones") == 1


def test_a_set_stays_text_in_a_spreadsheet(cli, table):
    table[:300].assign(label=table.label.map(dict(zip(NAMES, ["-1", "+1", "0"], strict=True)))).to_csv("signs.csv")
    cli("train signs.csv --label label -o model --estimator logistic")
    safe, raw = (
        {row["set"] for row in cli(f"predict model signs.csv --set-coverage 0.99 {more}").rows}
        for more in ("", "--raw-cells")
    )
    assert {"-1|+1", "-1"} <= raw
    assert safe == {"'" * ("|" in cell and cell[0] != "0") + cell for cell in raw}


def test_without_flags_there_are_no_more_columns_or_notes(cli, rows):
    output = cli("predict model new.csv")
    assert (list(output.rows[0]), output.err) == (["prediction", "probability"], "")


def test_evaluate_sets_promises_beside_results(cli, rows, model):
    found, wanted = json.loads(cli(f"evaluate model new.csv {ALL} --top 2 --json").out), model.decide(rows, **WISHES)
    is_accepted, is_right = wanted.decision == "accept", wanted.prediction == rows.label
    delivered = {
        "precision": is_right[is_accepted].mean(),
        "accepted": is_accepted.mean(),
        "coverage": np.mean([label in members for label, members in zip(rows.label, wanted.sets, strict=True)]),
        "false_alarms": np.mean(wanted.decision == "out_of_scope"),
        "cost": np.where(is_accepted, ~is_right, 0.3).mean(),
        "top_k_accuracy": mc.metrics.top_k_accuracy(rows.label, wanted.probabilities, k=2),
    }
    assert {name: found["decisions"][name]["delivered"] for name in delivered} == pytest.approx(delivered)
    line = next(line for line in cli(f"evaluate model new.csv {ALL}").out.splitlines() if "of accepted" in line)
    assert line.split()[-3:] == ["90.00%", f"{delivered['precision']:.2%}", f"{is_accepted.sum():,}"]


@pytest.mark.parametrize(
    "content",
    [
        "true,Card lost,pin,refund\nCard lost,0,10,2.5\npin,1,0,1\nrefund,4,3,0\n",
        "refund,pin,Card lost,true,remarks\n2.5,10,0,Card lost,ask Legal\n1,0,1,pin,\n0,3,4,refund,\n",
        ",refund,Card lost,pin\npin,1,1,\nrefund,,4,3\nCard lost,2.5,,10\n",
        "Costs in euros\n\n;CARD LOST;Pin;Refund;\ncard lost;0;10;2,5;\n\npin;1;0;1;\nrefund;4;3;0;\n;;;;\n",
        "true\tCard lost\tpin\trefund\r\nCard lost\t-\t10\t2.5\r\npin\t1\t-\t1\r\nrefund\t4\t3\t-\r\n",
    ],
)
def test_a_cost_file_as_people_save_it_gives_the_cheapest_class(cli, rows, model, content):
    Path("costs.csv").write_text(content)
    found, expected = (
        pd.DataFrame(cli("predict model new.csv --costs costs.csv --top 2").rows),
        model.predict_proba(rows) @ COSTS,
    )
    assert found.prediction.tolist() == np.array(NAMES)[expected.argmin(axis=1)].tolist()
    assert_allclose(found.expected_cost.astype(float), expected.min(axis=1), atol=1e-5)
    assert (found.prediction != found.prediction_2).all()


def test_a_cost_file_may_price_review_for_each_class(cli, rows, model):
    pd.DataFrame(COSTS, NAMES, NAMES).assign(Review=[1, 0.1, 0.5]).to_csv("costs.csv")
    wanted = model.decide(rows, costs=COSTS, review_cost=[1, 0.1, 0.5]).decision
    assert [row["decision"] for row in cli("predict model new.csv --costs costs.csv").rows] == wanted.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "class,share\npin,0.1\nCard lost,0.7\nrefund,0.2\n",
        "card lost;70%\npin;10%\nrefund;20%\n",
        "Card lost,7\npin,1\nrefund,2",
        "count,note,class\n7,since May,Card lost\n1,,pin\n2,,refund",
    ],
)
def test_priors_come_as_shares_or_counts_with_or_without_a_header(cli, rows, model, content):
    Path("priors.csv").write_text(content)
    found = [float(row["probability"]) for row in cli("predict model new.csv --priors priors.csv").rows]
    assert_allclose(found, model.decide(rows, priors=[0.7, 0.1, 0.2]).probability, atol=1e-5)


def test_priors_are_estimated_from_all_batches(cli, rows, model, monkeypatch):
    monkeypatch.setattr("manyclass.workflows.scoring._BATCH_PROBABILITIES", 150)
    (skewed := rows.sort_values("label")[:500]).to_csv("skewed.csv", index=False)
    found = [float(row["probability"]) for row in cli("predict model skewed.csv --priors estimate --keep a").rows]
    assert_allclose(found, model.decide(skewed, priors="estimate").probability, atol=1e-5)


def test_a_file_without_rows_keeps_its_columns_and_parquet_its_types(cli, rows):
    rows[:0].to_csv("none.csv", index=False)
    header = cli(f"predict model none.csv {ALL} --priors estimate").out.strip().split(",")
    cli(f"predict model new.csv {ALL} -o out.parquet")
    assert pl.read_parquet("out.parquet").schema == dict(
        zip(header, [pl.String, pl.Float64, pl.String, pl.String, pl.Float64, pl.Float64], strict=True)
    )


def test_a_precision_out_of_reach_sends_all_to_review_and_says_why(cli, rows):
    output = cli("predict model new.csv --min-precision 0.9999")
    assert {row["decision"] for row in output.rows} == {"review"}
    assert "The best possible is 0.9" in output.err


@pytest.mark.parametrize("method", ["auto", "Asymmetric-Laplace"])
def test_calibrate_does_what_python_does_and_may_replace_the_model(cli, rows, method):
    wanted = mc.load("model").calibrate(rows, rows.label, method=method.lower().replace("-", "_"))
    assert "1,200 fresh rows" in cli(f"calibrate model new.csv -o model --method {method}").err
    assert_allclose(mc.load("model").predict_proba(rows), wanted.predict_proba(rows))
    assert "fresh rows" in cli("inspect model").out


def test_calibrate_keeps_labels_that_are_numbers(cli, table):
    numbered = table.assign(label=table.label.map(dict(zip(NAMES, [10, 2, 33], strict=True))))
    model = mc.AutoClassifier("logistic", class_weight={10: 3}).fit(table[list("abc")][:600], numbered.label[:600])
    mc.save(model, "model")
    numbered[600:].to_csv("new.csv", index=False)
    cli("calibrate model new.csv -o fresh")
    model.calibrate(numbered[600:], numbered.label[600:])
    assert mc.load("fresh").classes_.tolist() == [2, 10, 33]
    assert_allclose(mc.load("fresh").predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y %H:%M", "%b %d, %Y", "%Y%m%d"])
def test_the_time_column_holds_out_the_latest_rows_and_is_no_feature(cli, table, spelling):
    days = np.random.default_rng(0).permutation(500)
    dated = table[:500].assign(day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime(spelling))
    dated.loc[days >= 400, "label"] = "pin"
    dated.to_csv("dated.csv", index=False)
    assert (
        "latest" in cli("train dated.csv --label label -o model --time-column Day --estimator logistic --verbose").err
    )
    assert mc.load("model").summary_.labels.tolist() == [1] * 100
    assert mc.load("model").feature_names_in_.tolist() == list("abc")


@pytest.mark.parametrize("name", ["auto-text", "auto-table", "auto-coupled", "auto-tree"])
def test_a_model_of_an_earlier_release_can_decide_and_be_calibrated(name):
    path = Path(__file__).parents[1] / "fixtures" / "models" / "a21a6f3" / f"{name}.model"
    model, X = mc.load(path), json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))["input"]
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = model.decide(X, min_precision=0.6, set_coverage=0.8, out_of_scope=0.1)
        assert_allclose(found.probabilities, model.predict_proba(X))
        assert_allclose(model.decide(X, priors="estimate").probabilities.sum(axis=1), 1)
        assert model.calibrate(X, found.prediction).accuracy_ == 1


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        (
            "--costs",
            ",pin,fraud\npin,0,1\nfraud,1,0",
            'names "fraud", which the model does not know, and lacks "Card lost", "refund"',
        ),
        (
            "--costs",
            ",Card lost,pin,refund\npin,1,0,1\nrefund,4,3,0",
            'The first column of given.csv lacks "Card lost"',
        ),
        ("--costs", ",Card lost,pin,refund\nCard lost,0,,2\npin,1,0,1\nrefund,4,3,0", "row 1, which is not a number"),
        ("--costs", "Card lost,pin,refund\n0,1,2\n1,0,1\n4,3,0", 'after its first column, lacks "Card lost"'),
        ("--priors", "class,share\npin,1\nPIN,2\nrefund,1", '"pin" more than once'),
        ("--priors", "class,share\nCard lost,-1\npin,1\nrefund,1", "zero or more"),
        ("--priors", "class\npin", "and one of shares or counts"),
    ],
)
def test_a_faulty_table_of_classes_is_refused_by_name(cli, rows, flag, content, message):
    Path("given.csv").write_text(content)
    output = cli(f"predict model new.csv {flag} given.csv", status=2)
    assert message in output.err
    assert not output.out


def test_accents_may_be_encoded_either_way(tmp_path):
    (tmp_path / "priors.csv").write_text("class,share\ncafe\u0301,3\ntea,1\n", encoding="utf-8")
    assert read_priors(str(tmp_path / "priors.csv"), ["caf\u00e9", "tea"]).tolist() == [0.75, 0.25]
