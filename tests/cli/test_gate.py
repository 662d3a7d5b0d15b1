import json
from pathlib import Path

import numpy as np
import pandas as pd

import manyclass as mc
from tests.cli.conftest import ticket_table

QUICK = "--label label --estimator logistic --param C=10"


def with_twins(table):
    """The class "card" split in two at random, so that a merge of them gains much."""
    return table.assign(label=table.label.mask((table.label == "card") & (table.id % 2 == 0), "twin"))


def test_a_worse_model_fails_the_gate_even_after_a_merge(cli):
    with_twins(ticket_table(300)).to_csv("train.csv", index=False)
    with_twins(ticket_table(300, seed=1)).to_csv("test.csv", index=False)
    table = pd.read_csv("train.csv")
    is_spoiled = (table.label == "pin") & table.text.str.contains("please|help")
    table.assign(label=table.label.mask(is_spoiled, "refund")).to_csv("spoiled.csv", index=False)
    Path("map.csv").write_text("from,to\ntwin,card\n")
    cli(f"train train.csv {QUICK} -o old")
    cli("train spoiled.csv --like old --label-map map.csv -o worse")
    cli("train train.csv --like old --label-map map.csv -o merged")
    result = json.loads(cli("compare old worse test.csv --json --fail-if-worse", status=1).out)
    assert (result["rows"], result["accuracy"]["first"], result["only_first"]) == (300, 1, [])
    assert "old is more accurate" in cli("compare old worse test.csv --report page.html").out
    assert "worse is more accurate" not in cli("compare worse old test.csv --fail-if-worse").out
    assert "the same rows right" in cli("compare old merged test.csv --fail-if-worse").out
    assert json.loads(cli("compare old old test.csv --label-map map.csv --json").out)["accuracy"]["first"] == 1


def test_without_labels_it_shows_where_the_models_differ(trained):
    table, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    table[table.label != "pin"].to_csv("fewer.csv", index=False)
    trained(f"train fewer.csv {QUICK} -o fewer")
    test.drop(columns="label").to_csv("absent.csv", index=False)
    test.assign(label=None).to_csv("empty.csv", index=False)
    differing = np.flatnonzero(mc.load("model").predict(test) != mc.load("fewer").predict(test)) + 1
    for file in ("absent.csv", "empty.csv"):
        result = json.loads(trained(f"compare model fewer {file} --json").out)
        assert (result["rows"], result["differing"]) == (30, len(differing))
        assert {own["first"] for own in result["pairs"]} == {"pin"}
        assert {row for own in result["pairs"] for row in own["examples"]} <= set(differing)
    assert f"differ on {len(differing)} rows" in trained("compare model fewer absent.csv").out
    assert "needs labels" in trained("compare model fewer absent.csv --fail-if-worse", status=2).err
    assert 'no column "answer"' in trained("compare model fewer absent.csv --label answer", status=2).err
