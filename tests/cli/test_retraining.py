import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass.model_selection.search import Search
from tests.cli.conftest import ticket_table
from tests.support import TOPICS, blobs, mixed_table
from tools import save_fixtures

FIXTURES = Path(__file__).parents[1] / "fixtures"
JOBS = {name: (table, flags) for name, table, flags in save_fixtures.commands()}
EXACT = [name for name in JOBS if "--max-size" not in JOBS[name][1]]


@contextlib.contextmanager
def attempts(monkeypatch):
    """Gives a list of the settings that searches score."""
    tried, attempt = [], Search.attempt
    with monkeypatch.context() as patch:
        patch.setattr(Search, "attempt", lambda self, *args: tried.extend(args[1]) or attempt(self, *args))
        yield tried


def scores(path, table):
    found = (model := mc.load(path)).score_rows(model.validate(table))
    return getattr(found, "probabilities", found)


@pytest.mark.parametrize("name", JOBS)
def test_the_same_rows_give_the_same_model_without_a_search(cli, monkeypatch, name):
    table, flags = JOBS[name]
    table.to_csv("rows.csv", index=False)
    save_fixtures.write_inputs()
    cli(f"train rows.csv -o old {flags} {'' if '--label ' in flags else '--label label'}")
    with attempts(monkeypatch) as tried:
        said = cli("train rows.csv --like old -o new").err
    old, new = mc.load("old"), mc.load("new")
    assert "as many rows" in said
    assert new.column_names == old.column_names
    assert type(new.estimator_) is type(old.estimator_)
    if name in EXACT:
        assert len(tried) <= 1
        assert repr(new.estimator_) == repr(old.estimator_) or name == "table-regression"
        assert np.allclose(scores("new", table), scores("old", table), atol=0.02)
    else:
        assert Path("new").stat().st_size <= old.max_size


@pytest.mark.parametrize("name", [name for name in JOBS if (FIXTURES / f"models/a21a6f3/{name}.model").exists()])
@pytest.mark.slow
def test_a_released_model_can_be_trained_again(cli, name):
    JOBS[name][0].to_csv("rows.csv", index=False)
    save_fixtures.write_inputs()
    old = str(FIXTURES / f"models/a21a6f3/{name}.model")
    assert "no record of --weight" in cli("train rows.csv -o new --like", old).err
    assert type(mc.load("new").estimator_) is type(mc.load(old).estimator_)


def test_new_rows_classes_and_columns_are_reported(trained):
    more = ticket_table(60, seed=3).assign(text="a mortgage for " + pd.Series(range(60)).astype(str), label="mortgage")
    pd.concat([pd.read_csv("train.csv"), more]).assign(answer=lambda rows: rows.label).to_csv("more.csv", index=False)
    said = trained("train more.csv --like model -o model").err
    assert '60 more rows; 1 new class ("mortgage")' in said
    assert 'Left out "answer"' in said
    assert (model := mc.load("model")).column_names == ["text", "amount"]
    assert model.predict([{"text": "my mortgage", "amount": 3}]).tolist() == ["mortgage"]


def test_a_missing_column_is_refused_unless_it_is_ignored(trained):
    pd.read_csv("train.csv").drop(columns="amount").to_csv("fewer.csv", index=False)
    assert 'The old model reads "amount"' in trained("train fewer.csv --like model -o new", status=2).err
    for file in ("fewer.csv", "train.csv"):
        trained(f"train {file} --like model -o new --ignore amount")
        assert mc.load("new").column_names == ["text"]


def test_a_later_file_need_not_have_the_columns_that_were_ignored(cli):
    cli("train train.csv --label label --estimator logistic --ignore amount -o old")
    pd.read_csv("test.csv").drop(columns="amount").to_csv("later.csv", index=False)
    assert "30 more rows" in cli("train train.csv later.csv --like old -o new").err
    assert 'Did you mean "text"' in cli("train later.csv --like old -o new --ignore txet", status=2).err


def test_the_roles_and_options_carry_over_and_flags_replace_them(cli):
    table = mixed_table(400)
    table.assign(w=1 + table.index % 3, shop=table.index % 40).to_csv("rows.csv", index=False)
    roles = "--weight w --group shop --time-column day --metric macro_f1 --class-weight balanced --seed 4"
    cli(f"train rows.csv --label label --estimator logistic --type a=category {roles} -o old")
    cli("train rows.csv --like old -o new")
    assert np.allclose(scores("new", table), scores("old", table), atol=0.02)
    schema = mc.load("new").input_schema_
    assert (schema.weight_name, schema.group_name, schema.time_name) == ("w", "shop", "day")
    cli("train rows.csv --like old -o new --metric accuracy")
    assert (mc.load("new").metric, mc.load("new").class_weight) == ("accuracy", "balanced")


def test_maps_add_up(cli):
    first, second, third = sorted(TOPICS)
    Path("one.csv").write_text(f"from,to\n{first},x\n")
    Path("two.csv").write_text(f"from,to\nx,{second}\n")
    cli("train train.csv --label label --estimator logistic --label-map one.csv --validation test.csv -o old")
    said = cli("train train.csv --like old --label-map two.csv -o new").err
    assert '1 class gone ("x")' in said
    assert "the old model had --validation" in said
    cli("train train.csv --like new -o newest")
    assert mc.load("newest").classes_.tolist() == [second, third]


@pytest.mark.parametrize("flag", ["--estimator auto", "--param C=1", "--budget 5", "--embeddings any"])
def test_flags_that_ask_for_a_search_are_refused(trained, flag):
    assert "asks for a search" in trained(f"train train.csv --like model -o new {flag}", status=2).err


@pytest.mark.parametrize("family", ["boosting", "forest", "neural-network", "bayes-svm"])
def test_retrain_keeps_a_familys_chosen_parameters(family):
    X, y = blobs(300)
    old = mc.AutoClassifier(family).fit(X, y)
    new = old.retrain(X, y)
    assert new is not old
    assert new.estimator_.get_params() == old.estimator_.get_params()
    assert np.allclose(new.predict_proba(X), old.predict_proba(X), atol=0.02)


def test_retrain_keeps_a_blend_and_takes_new_classes():
    table, old = JOBS["auto-blend"][0], mc.load(FIXTURES / "models/unreleased/auto-blend.model")
    labels = table.label.mask(table.x1 > 1.5, "e")
    new = old.set_params(max_size=None, order=list("abcde")).retrain(
        table.drop(columns="label").assign(y=labels), labels
    )
    assert new.column_names == old.column_names
    assert np.array_equal(new.estimator_.weights_, old.estimator_.weights_)
    assert '1 new class ("e")' in " ".join(new.notes_)
