"""Trees, sets and sequences through every verb."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import manyclass as mc
from manyclass.io.class_tables import read_taxonomy
from manyclass.workflows import scoring
from tests.report.pages import cells_of, text_of
from tests.support import chains, tickets

PATHS = {"card": "bank/card", "pin": "bank/pin", "refund": "shop"}
QUICK = "--estimator linear-svm --param C=1"


def tree_table(n_rows=240, seed=0):
    """A third of the bank's texts do not say which of its classes they are."""
    texts, labels = tickets(n_rows, seed)
    table = pd.DataFrame({"text": texts, "name": labels}).assign(path=lambda rows: rows.name.map(PATHS))
    is_vague = (table.name != "refund") & (table.index % 9 < 3)
    table.loc[is_vague, "text"] = [
        f"bank account {text}" for text in np.random.default_rng(seed).integers(1e6, size=is_vague.sum())
    ]
    return table.join(table.path.str.split("/", expand=True).set_axis(["top", "leaf"], axis=1))


def set_table(n_rows=200, seed=0):
    (texts, labels), random = tickets(3 * n_rows, seed), np.random.default_rng(seed)
    picks = [3 * row + np.flatnonzero(random.random(3) < 0.4) for row in range(n_rows)]
    joined = [
        (f"hello {row} " + " ".join(texts[at] for at in own), "; ".join(labels[at] for at in own))
        for row, own in enumerate(picks)
    ]
    return pd.DataFrame(joined, columns=["text", "label"])


def chain_table(n_chains=60, seed=0):
    X, y, names = chains(n_chains, longest=8, seed=seed, noise=0.7)
    return (
        pd.DataFrame(X.round(3))
        .add_prefix("x")
        .assign(word=[f"w{name}" for name in names], label=np.array(list("abc"))[y])
    )


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        (["path"], "--label path --path-separator /"),
        (["top", "leaf"], "--label top --label leaf"),
        (["leaf_or_top"], "--label leaf_or_top --taxonomy tree.csv"),
    ],
)
def test_a_tree_in_any_form_gives_paths_that_stop_where_they_must(cli, columns, flags):
    for name, seed in (("train.csv", 0), ("test.csv", 1)):
        table = tree_table(seed=seed)
        table.assign(leaf_or_top=table.leaf.fillna(table.top))[["text", *columns]].to_csv(name, index=False)
    Path("tree.csv").write_text("child,parent\ncard,bank\npin,bank\nshop,\n")
    assert "tree of 4 nodes, 2 levels deep" in cli(f"train train.csv {flags} -o model {QUICK} --report page.html").err
    assert "1 100.0% 100.0% 2 " in text_of(Path("page.html").read_text(), "depths")
    assert {row["prediction"] for row in cli("predict model test.csv").rows} == set(PATHS.values())

    found = np.array([row["prediction"] for row in cli("predict model test.csv --min-precision 0.95").rows])
    assert set(found[table.text.str.startswith("bank account")]) >= {"bank"}
    is_right = np.array([f"{true}/".startswith(f"{path}/") for true, path in zip(table.path, found, strict=True)])
    measures = json.loads(cli("evaluate model test.csv --json --min-precision 0.95").out)
    assert measures["decisions"]["precision"]["delivered"] == pytest.approx(is_right.mean())
    assert is_right.mean() >= 0.95 > measures["accuracy"]
    assert measures["hierarchical_f1"] == pytest.approx(mc.metrics.evaluate_paths(table.path, found).hierarchical_f1)
    assert "Precision against depth" in cli("evaluate model test.csv").out
    assert "240 fresh rows" in cli("calibrate model test.csv -o model").err
    assert "fixes 0 rows" in cli("compare model model test.csv").out


def test_a_path_is_never_a_formula(cli):
    pd.DataFrame({"text": tickets(24)[0], "top": "-1", "leaf": np.resize([2, 3, 4], 24)}).to_csv(
        "train.csv", index=False
    )
    cli(f"train train.csv --label top --label leaf -o model {QUICK}")
    assert cli("predict model train.csv").rows[0]["prediction"] == "'-1/2"
    assert cli("predict model train.csv --raw-cells").rows[0]["prediction"] == "-1/2"


def test_spaces_around_the_steps_of_a_path_mean_nothing(cli):
    table = tree_table(60)[["text", "path"]]
    table.path = np.where(table.index % 2, table.path.str.replace("/", " > "), table.path.str.replace("/", ">"))
    table.to_csv("train.csv", index=False)
    assert (
        "of 3 classes" in cli("train train.csv --label path --path-separator > -o model --estimator hierarchical").err
    )
    assert json.loads(cli("evaluate model train.csv --json").out)["unknown_labels"] == []


@pytest.mark.parametrize(
    "text",
    [
        "child,parent\ncard,bank\npin,bank\nshop,\n",
        "Our tree\n\n Parent ; Child \r\nbank;card\r\n\r\n bank ;pin\r\nNULL;shop\r\n",
        "card\tbank\npin\tbank\nshop\t\n",
        "bank,\ncard,bank\npin,bank\nshop,\n",
        "category,parent_category\ncard,bank\npin,bank\nshop,\nbank,\n",
        "child,ParentId\ncard,bank\npin,BANK.\nshop,-\n",
        "note,child,parent\nx,card,bank\ny,pin,bank\n,shop,\n",
    ],
)
def test_a_taxonomy_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "tree.csv").write_text(text)
    assert read_taxonomy(str(tmp_path / "tree.csv"), None) == {"bank": "", "card": "bank", "pin": "bank", "shop": ""}


def test_sets_of_labels_go_through_every_verb(cli):
    set_table().to_csv("train.csv", index=False)
    (test := set_table(60, seed=1)).to_csv("test.csv", index=False)
    done = cli("train train.csv --label label --label-separator ; -o model --report page.html")
    assert f"200 rows of 3 labels, {set_table().label.str.count(r'[a-z]+').mean():.3g} a row; " in done.err
    assert "Expect a micro-F1" in done.out
    assert "200 held-out rows" in text_of(Path("page.html").read_text())

    rows = cli("predict model test.csv --top 2").rows
    given, true = (
        pd.Series(cells).str.replace(" ", "").str.get_dummies(";")
        for cells in ([r["prediction"] for r in rows], test.label)
    )
    measures = json.loads(cli("evaluate model test.csv --json --top 2 --report page.html").out)
    assert measures["micro_f1"] == pytest.approx(f1_score(true, given, average="micro"))
    assert measures["macro_f1"] == pytest.approx(f1_score(true, given, average="macro"))
    assert measures["precision_at_1"] == np.mean(
        [row["label_1"] in own for row, own in zip(rows, test.label, strict=True)]
    )
    assert (measures["rows"], measures["micro_f1"] > 0.9, "precision_at_2" in measures) == (60, True, True)
    assert cells_of(Path("page.html").read_text())["pin", "pin"] == (true.pin & given.pin).sum()
    for row in rows:
        assert row["prediction"].count(";") == row["label_probabilities"].count(";")
    assert cli("predict model --text", "refund money back pin code blocked").rows[0]["prediction"].count(";") == 1
    assert "on 60 fresh rows" in cli("calibrate model test.csv -o model").err
    assert "held-out micro-F1" in cli("inspect model").out
    for line in ("predict model test.csv --out-of-scope 0.1", "evaluate model test.csv --review-cost 0.5"):
        assert "predicts several labels a row" in cli(line, status=2).err
    Path("empty.csv").write_text("text\n")
    assert cli("predict model empty.csv").out == "prediction,probability,label_probabilities\n"


def test_sets_may_be_lists_in_parquet_and_take_a_family_with_its_parameters(cli):
    table = set_table(60)
    table.assign(label=table.label.str.findall("[a-z]+")).to_parquet("train.parquet")
    flags = "--estimator logistic --param C=30 --param chain=true --param threshold=0.5 --test train.parquet"
    assert "micro-F1" in cli(f"train train.parquet --label label --label-separator | -o model {flags}").out
    model = mc.load("model").estimator_
    assert (model.classes_.tolist(), model.thresholds_.tolist()) == (["card", "pin", "refund"], [0.5] * 3)
    assert (type(model.estimator), model.C_, model.chain) == (mc.LogisticRegression, 30, True)


def test_sets_that_look_like_ids_are_refused(cli):
    assert "look like ids" in cli("train train.csv --label id --label-separator | -o model", status=2).err


def test_joined_labels_are_never_a_formula(cli):
    set_table(60).assign(label="=1+1|@x").assign(label=lambda rows: rows.label.where(rows.index % 5 > 0, "@x")).to_csv(
        "train.csv", index=False
    )
    cli(f"train train.csv --label label --label-separator | -o model {QUICK}")
    assert {
        row[name][0] for row in cli("predict model train.csv --top 2").rows for name in ("prediction", "label_2")
    } == {"'"}


@pytest.mark.parametrize(
    ("labels", "hint"),
    [
        (["a|b", "a", "b|c"], "--label-separator '|'"),
        (["a, b", "b, c", "a, c", "a"], "--label-separator ','"),
        (["a > x", "a > y", "b > z", "b > w"], "--path-separator '>'"),
        (["Paris, France", "Lyon, France", "Rome, Italy", "Milan, Italy"], None),
        (["and/or", "b", "c"], None),
    ],
)
def test_labels_full_of_separators_get_a_hint(cli, labels, hint):
    pd.DataFrame({"text": tickets(24)[0], "label": np.resize(labels, 24)}).to_csv("train.csv", index=False)
    said = cli(f"train train.csv --label label -o model {QUICK}").err
    assert hint in said if hint else "separator" not in said


def test_sequences_stay_whole_however_the_file_is_batched(cli, monkeypatch):
    chain_table().to_csv("train.csv", index=False)
    (test := chain_table(30, seed=1)).to_csv("test.csv", index=False)
    said = cli("train train.csv --label label --sequence word --param degree=1 -o model --report page.html").err
    assert 'Linked them into 60 sequences, by "word"' in said
    whole = cli("predict model test.csv --keep word").rows
    assert [row["prediction"] for row in whole] == mc.load("model").predict(test).tolist()
    is_right = pd.Series([row["prediction"] for row in whole]) == test.label
    for max_rows in (1, 3, 7):
        monkeypatch.setattr(scoring, "BATCH_ROWS", max_rows)
        assert cli("predict model test.csv --keep word").rows == whole
        measures = json.loads(cli("evaluate model test.csv --json").out)
        assert (measures["accuracy"], measures["sequences"]) == (pytest.approx(is_right.mean()), 30)
        assert measures["sequence_accuracy"] == pytest.approx(is_right.groupby(test.word).all().mean())
    assert is_right.mean() > 0.8
    assert "fresh rows" in cli("calibrate model test.csv -o model").err
    assert cli("predict model test.csv --explain --min-precision 0.8").rows[0]["decision"]

    pd.concat([test, test[:1]]).to_csv("test.csv", index=False)
    for line in ("predict model test.csv -o out.csv", "train test.csv --label label --sequence word -o other"):
        assert f'"w0" are scattered: it begins in row 1, and again in row {len(test) + 1}' in cli(line, status=2).err
    test.drop(columns="word").to_csv("test.csv", index=False)
    assert 'no column "word". It names the sequences' in cli("predict model test.csv", status=2).err


def test_sequences_of_one_row_work(cli):
    assert (
        "sequence accuracy        100.00%"
        in cli("train train.csv --label label --sequence id -o model --test test.csv").out
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label-separator | --sequence id", "--label-separator cannot go with --sequence"),
        ("--label id --taxonomy tree.csv", "Several --label cannot go with --taxonomy"),
        ("--path-separator / --estimator robust-regression", "cannot go with a regression"),
        ("--label label", "names a column twice"),
        ("--label-separator=", "cannot be empty"),
        ("--sequence label", "is the label"),
        ("--sequence id --estimator logistic", "leave --estimator out"),
        ("--label-separator | --estimator one-vs-one", "cannot give several labels"),
        ("--param chain=true", "It belongs to multi-label"),
        ("--taxonomy tree.csv", 'lacks 1 label: "refund"'),
        ("--taxonomy test.csv", 'Give it two, named "child" and "parent"'),
        ("--taxonomy loop.csv", "loop.csv: The taxonomy has a cycle"),
    ],
)
def test_a_mistake_about_the_labels_is_named(cli, flags, message):
    Path("tree.csv").write_text("child,parent\ncard,bank\npin,bank\n")
    Path("loop.csv").write_text("child,parent\ncard,bank\nbank,card\n")
    assert message in cli(f"train train.csv --label label -o model {flags}", status=2).err
    assert not Path("model").exists()
