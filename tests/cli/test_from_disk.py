"""`train --memory`. Most tests shrink the room, so that a small file is many parts."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import manyclass as mc
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.cli.options.scale import size_in_bytes
from manyclass.compute.sparse import as_dense
from manyclass.utils.spool import Spool
from manyclass.workflows.out_of_core import shuffling, training_file
from tests.support import blobs, families, mixed_table, objective, softmax_loss, tickets, word_counts

PINNED = "--estimator logistic --param C=1"


@pytest.fixture
def train(cli, monkeypatch):
    """Gives the model, with what the command said as its `said`."""

    def trained(table, flags="", name="rows.csv", room=2_000_000, in_memory=False):
        monkeypatch.setattr(training_file, "budget_under", lambda bound: room)
        if table is not None:
            table.to_csv(name, index=False)
        said = cli(f"train {name} --label label -o model --verbose {flags} {'' if in_memory else '--memory 1TB'}").err
        assert ("Searched on a sample" in said) != in_memory
        (model := mc.load("model")).said = said
        return model

    return trained


def texts(n_rows=3000):
    cells, labels = tickets(n_rows)
    noise = np.random.default_rng(0).integers(3, size=n_rows)
    return pd.DataFrame({"text": cells, "label": np.where(np.arange(n_rows) % 7, labels, np.array(labels)[noise])})


def assert_same_optimum(model, reference, table):
    X, y = reference.features_.transform(table), np.unique(table.label, return_inverse=True)[1]
    assert model.features_.types_ == reference.features_.types_
    assert abs(model.features_.transform(table) - X).max() < 1e-4
    found, best = (
        objective(softmax_loss, X, y, 1, own.estimator_.coef_, own.estimator_.intercept_) for own in (model, reference)
    )
    assert found == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("kind", ["table", "text", "both", "protein"])
def test_the_features_and_the_optimum_are_those_of_memory(train, kind):
    table = {
        "table": mixed_table,
        "text": texts,
        "both": lambda: mixed_table().assign(text=texts().text),
        "protein": lambda: pd.DataFrame(dict(zip(("chain", "label"), families(4000), strict=True))),
    }[kind]()
    room = {"table": 2e6, "text": 6e6, "both": 8e6, "protein": 3e7}[kind]
    assert_same_optimum(
        train(table, PINNED, room=int(room)), train(None, f"{PINNED} --param tol=1e-6", in_memory=True), table
    )


@pytest.mark.parametrize("family", ["auto", "linear-svm", "perceptron", "naive-bayes"])
@pytest.mark.parametrize("kind", ["table", "text"])
def test_each_family_is_as_accurate_as_in_memory_and_knows_it(train, family, kind):
    table = mixed_table(5000) if kind == "table" else texts(5000)
    rows, test, room = table[:3000], table[3000:], 2_000_000 if kind == "table" else 7_000_000
    model = train(rows, f"--estimator {family}", room=room)
    reference = train(None, f"--estimator {model.estimator_.schema.tag}", in_memory=True)
    assert model.score(test, test.label) > reference.score(test, test.label) - 0.015
    assert model.accuracy_ == pytest.approx(model.score(test, test.label), abs=0.06)


def declare_winner(monkeypatch, name):
    """Have the search end on this finalist, whatever its score."""
    monkeypatch.setattr(
        SuccessiveHalving,
        "_winner",
        lambda _, search, finalists: next(own.trial for own in finalists if own.trial.space.name == name),
    )


def test_softmax_gets_a_second_chance_on_all_rows(train, monkeypatch):
    """Naive Bayes is declared the winner of the sample, but cannot see that the columns share their noise."""
    declare_winner(monkeypatch, "naive-bayes")
    random, (X, y) = np.random.default_rng(0), blobs(5000, 20, 4, spread=0.5)
    table = pd.DataFrame((X + 2 * random.normal(size=(len(y), 1))).round(2)).add_prefix("x").assign(label=y)
    model = train(table)
    assert "Chose naive-bayes" in model.said
    assert isinstance(model.estimator_, mc.LogisticRegression)


def test_naive_bayes_counts_every_row(train):
    table, flags = mixed_table(), "--estimator naive-bayes --param alpha=1 --param var_smoothing=1e-9"
    ours, reference = train(table, flags).estimator_, train(None, flags, in_memory=True).estimator_
    assert ours.class_count_.tolist() == reference.class_count_.tolist()
    np.testing.assert_allclose(ours.counts_.counts, reference.counts_.counts)
    np.testing.assert_allclose(ours.var_, reference.var_, rtol=1e-5)


def with_late_news(table):
    """The last rows bring a class, a category, a gap, a word among numbers, and life to two constant columns."""
    table = table.sort_values("label").assign(flag=0, note="same", c=lambda own: own.c.astype(object))
    news = {
        "label": "late",
        "colour": "mauve",
        "a": np.nan,
        "c": "unknown",
        "flag": 1,
        "note": "other",
        "paid": "maybe",
    }
    return pd.concat([table, table[-3:].assign(**news)], ignore_index=True)


@pytest.mark.parametrize("flags", ["", "--estimator perceptron", "--type colour=text"])
def test_a_sorted_file_with_news_in_its_last_rows_gives_the_model_of_a_shuffled_one(train, flags):
    table = with_late_news(pd.concat([mixed_table(12_000), mixed_table(10).sample(500, replace=True, random_state=0)]))
    first, second = (train(own, flags, room=4_000_000) for own in (table, table.sample(frac=1, random_state=0)))
    assert first.notes_ == second.notes_
    np.testing.assert_allclose(first.predict_proba(table), second.predict_proba(table), atol=1e-6)
    assert "late" in first.classes_
    names = " ".join(first.features_.get_feature_names_out())
    assert all(name in names for name in ("mauve", "a is missing", "c is missing", "flag", "note=other", "paid=maybe"))


def test_piles_that_are_dealt_twice_give_the_same_model(train, monkeypatch):
    table = mixed_table(8000)
    first = train(table, PINNED, room=2_000_000)
    monkeypatch.setattr(shuffling, "_MAX_PILES", 2)
    assert_same_optimum(train(None, PINNED, room=2_000_000), first, table)


@pytest.mark.parametrize("link", ["copies", "--group who", "--time-column when"])
def test_nothing_that_gives_a_calibrating_row_away_is_fitted_first(train, link):
    """Labels are random, but shared by copies, by a group, or by the rows of a moment."""
    random, who = np.random.default_rng(0), np.arange(6000) // 20
    words = [f"name{one} tag{one}" + ("" if link == "copies" else f" {random.integers(10**6)}") for one in who]
    table = pd.DataFrame({"text": words, "label": random.integers(3, size=300)[who], "who": who, "when": who})
    flags = (
        "--ignore who --ignore when" if link == "copies" else f"{link} --ignore {'who' if 'when' in link else 'when'}"
    )
    model = train(table, f"{flags} --estimator linear-svm --param C=1 --type text=text", room=5_000_000)
    assert model.accuracy_ < 0.6
    assert model.score(table[["text"]], table.label.astype(str)) > 0.95


def test_weights_count_as_in_memory(train):
    table = mixed_table().assign(size=np.arange(3000) % 4)
    table = table[(table.label != "class 0") | (table.index % 5 == 0)]
    flags = f"{PINNED} --weight size --class-weight balanced --param tol=1e-5"
    ours, reference = train(table, flags), train(None, flags, in_memory=True)
    np.testing.assert_allclose(ours.estimator_.coef_, reference.estimator_.coef_, atol=0.02)


@pytest.mark.parametrize(
    "name", ["rows.parquet", "rows.jsonl", "rows.csv.gz", "rows.tsv", "parts", "dense.svm", "sparse.svm"]
)
def test_other_formats_and_several_files_do_too(train, name):
    table = mixed_table(9000)
    match Path(name).suffix:
        case ".parquet":
            table.to_parquet(name)
        case ".jsonl":
            table.to_json(name, orient="records", lines=True)
        case ".svm":
            X, y = blobs(9000) if name == "dense.svm" else word_counts(9000, 500)
            dump_svmlight_file(as_dense(X), y, name)
        case "":
            Path(name).mkdir()
            table[:5000].to_csv("parts/1.csv", index=False)
            table[5000:].rename(columns=str.upper).iloc[:, ::-1].to_parquet("parts/2.parquet")
        case suffix:
            table.to_csv(name, index=False, sep="\t" if suffix == ".tsv" else ",")
    flags = f"{PINNED} --param tol=1e-5"
    ours, reference = train(None, flags, name, room=4_000_000), train(None, flags, name, in_memory=True)
    assert list(ours.features_.get_feature_names_out()) == list(reference.features_.get_feature_names_out())
    assert (
        np.abs(ours.estimator_.coef_ - reference.estimator_.coef_).mean()
        < 0.01 * np.abs(reference.estimator_.coef_).mean()
    )


def test_a_file_that_the_sample_holds_whole_gives_the_model_of_memory(cli):
    cli("train train.csv --label label -o bounded --memory 1TB --estimator logistic")
    cli("train train.csv --label label -o free --estimator logistic")
    bounded, free = (pd.DataFrame(cli(f"predict {name} test.csv").rows) for name in ("bounded", "free"))
    assert bounded.prediction.equals(free.prediction)
    np.testing.assert_allclose(bounded.probability.astype(float), free.probability.astype(float), atol=1e-3)


def test_unlabelled_rows_are_counted_and_the_report_and_test_follow(train, cli):
    table = mixed_table(12_000)
    table[:100].to_csv("test.csv", index=False)
    table.loc[:9000, "label"] = ""
    assert "Skipped 9,001 rows without a label" in train(table, "--report page.html").said
    assert "rows.csv" in Path("page.html").read_text()
    assert "On 100 rows of test.csv" in cli("train rows.csv --label label -o model --memory 1TB --test test.csv").out


@pytest.mark.parametrize("name", ["rows.csv", "rows.txt"])
def test_it_switches_on_by_itself_when_the_rows_would_not_fit(cli, monkeypatch, name):
    """At once where the file's size tells, and otherwise once enough rows have come."""
    (table := mixed_table(20_000)).to_csv(name, index=False)
    cli(f"train {name} --label label -o whole {PINNED}")
    monkeypatch.setattr(training_file, "machine_memory", lambda: 18_000_000)
    monkeypatch.setattr(training_file, "_MIN_BUDGET", 0)
    said = cli(f"train {name} --label label -o model {PINNED}").err
    assert "would not fit in memory" in said
    assert "to all 20,000 rows" in said
    assert_same_optimum(mc.load("model"), mc.load("whole"), table)


def test_a_vocabulary_too_large_for_the_room_keeps_its_commonest(train):
    table = texts(6000)
    table["text"] += [f" {number:x}q{number * 7919:x}" for number in range(6000)]
    model = train(table, "--estimator linear-svm", room=7_000_000)
    assert "rarest n-grams were left out" in model.said
    assert "text: stolen" in model.features_.get_feature_names_out()
    assert model.score(table, table.label) > 0.88


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--memory 50MB", "cannot be met"),
        ("--memory 1000", "with its unit"),
        ("--memory 0GB", "with its unit"),
        ("--memory 1TB --estimator kernel-svm", "cannot be trained from disk"),
        ("--memory 1TB --param l1_ratio=0.5", "l1_ratio"),
        ("--memory 1TB --param multi_class=crammer_singer", "multi_class"),
        ("--memory 1TB --label-separator |", "one a row"),
        ("--memory 1TB --device cpu", "cannot go with"),
        ("--memory 1TB --ignore nothing", 'no column "nothing"'),
    ],
)
def test_what_cannot_be_done_is_refused(cli, flags, message):
    assert message in cli(f"train train.csv --label label -o model {flags}", status=2).err
    assert not Path("model").exists()


def test_a_model_too_large_for_the_bound_is_refused_before_the_file_is_read_to_its_end(cli, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 20_000_000)
    X, y = blobs(5000, 300, 200)
    pd.DataFrame(X.round(1)).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    with Path("rows.csv").open("a") as file:
        file.write('"a quotation mark that is never closed')
    assert "the bound on memory leaves 20 MB" in cli("train rows.csv --label label -o model --memory 1TB", status=2).err


def test_a_bad_cell_is_named_by_its_row_in_the_file(cli, monkeypatch):
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 2_000_000)
    table = mixed_table(12_000)
    table.loc[10_000, "a"] = np.inf
    table.to_csv("rows.csv", index=False)
    assert '"inf" in row 10001' in cli("train rows.csv --label label -o model --memory 1TB", status=2).err


def test_files_that_spell_numbers_differently_are_refused(cli):
    mixed_table(200).to_csv("point.csv", index=False)
    mixed_table(200).to_csv("comma.csv", index=False, sep=";", decimal=",")
    assert "different ways" in cli("train point.csv comma.csv --label label -o model --memory 1TB", status=2).err


@pytest.mark.parametrize("n_writes", [0, 4, 10])
def test_a_full_temporary_disk_is_named_and_nothing_is_left(cli, monkeypatch, tmp_path, n_writes):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(training_file, "budget_under", lambda bound: 2_000_000)
    mixed_table().to_csv("rows.csv", index=False)
    spools, put = [], Spool.put

    def put_until_full(spool, item):
        spools.append(spool)
        if len(spools) > n_writes:
            os.dup2(full.fileno(), spool._file.fileno())
        return put(spool, item)

    monkeypatch.setattr(Spool, "put", put_until_full)
    with Path("/dev/full").open("r+b") as full:
        said = cli("train rows.csv --label label -o model --memory 1TB", status=2).err
    assert f"{folder}: {os.strerror(errno.ENOSPC)}" in said
    assert "TMPDIR" in said
    assert all(spool._file.closed for spool in spools)
    assert not [*folder.iterdir(), *tmp_path.glob("model*")]


@pytest.mark.parametrize(
    ("size", "count"),
    [("1GB", 10**9), ("1.5 gb", 15 * 10**8), ("512MiB", 2**29), ("2G", 2 * 10**9), ("0,5GB", 5 * 10**8)],
)
def test_sizes_are_read_as_people_type_them(size, count):
    assert size_in_bytes(size, "--memory") == count


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["csv", "parquet", "text"])
def test_the_bound_holds_for_the_whole_process(tmp_path, kind):
    """In memory, each of these takes over a gigabyte."""
    import polars as pl

    X, y = blobs(100_000, 300, 5, spread=0.1)
    table = pl.from_pandas(texts(600_000)) if kind == "text" else pl.DataFrame(X.round(3)).with_columns(label=y)
    table.write_parquet(path := tmp_path / "rows") if kind == "parquet" else table.write_csv(path := tmp_path / "rows")
    job = "import sys, manyclass.cli.main as cli; cli.run(sys.argv[1:]); print(open('/proc/self/status').read())"
    flags = [
        "train",
        path,
        "--label",
        "label",
        "-o",
        tmp_path / "model",
        "--memory",
        "550MB",
        "--estimator",
        "linear-svm",
    ]
    done = subprocess.run([sys.executable, "-c", job, *flags], capture_output=True, text=True, check=True)
    assert "Searched on a sample" in done.stderr
    assert 1024 * int(done.stdout.split("VmHWM:")[1].split()[0]) < 550e6
