"""Partitioned folders, CoNLL, splits in JSON, the base of LIBSVM, and Parquet's rarer types."""

import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import manyclass as mc
from tests.support import tickets

QUICK = "--estimator logistic --param C=1"


def predictions(cli, arguments):
    return [row["prediction"] for row in cli(f"predict {arguments}").rows]


def sales():
    regions = ["eu/north", "us", None] * 30
    return pd.DataFrame(
        {"x": np.arange(90) % 7 / 2, "region": regions, "year": [2023, 2024] * 45, "label": [*"abc"] * 30}
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda: sales().to_parquet("sales", partition_cols=["region", "year"]),
        lambda: sales().to_parquet("sales", partition_cols=["label", "region"]),
        lambda: pl.from_pandas(sales()).write_parquet("sales", partition_by=["region"]),
    ],
)
def test_a_partitioned_folder_has_its_partition_columns(cli, write):
    write()
    Path("sales/_SUCCESS").touch()
    Path("sales/_temporary").mkdir()
    sales().to_parquet("sales/_temporary/0.parquet")
    assert "90 rows of 3 classes" in cli(f"train sales --label label -o model {QUICK}").err
    assert mc.load("model").predict(sales()).tolist() == sales().label.tolist()
    rows = cli("predict model sales --keep region --keep label").rows
    assert len(rows) == 90
    assert {(row["region"], row["label"], row["prediction"]) for row in rows} == {
        ("eu/north", "a", "a"),
        ("us", "b", "b"),
        ("", "c", "c"),
    }


def test_a_delta_table_is_refused(cli):
    sales().to_parquet("sales", partition_cols=["year"])
    Path("sales/_delta_log").mkdir()
    assert "is a Delta table" in cli("train sales --label label -o model", status=2).err


def test_a_file_that_is_named_itself_gets_no_column_from_its_path(cli):
    Path("seed=1").mkdir()
    sales().to_parquet("seed=1/a.parquet")
    cli(f"train seed=1/a.parquet --label label -o model {QUICK}")
    assert "seed" not in mc.load("model").features_.types_


def sentences(count):
    """Only its neighbour tells whether "Paris" is a person."""
    people, places = [("Ms", "NNP", "B-PER"), ("Paris", "NNP", "I-PER")], [("in", "IN", "O"), ("Paris", "NNP", "B-LOC")]
    return [[(f"w{n}", "NN", "O"), ("#", "#", "O"), *(people, places)[n % 2]] for n in range(count)]


def conll(sentences, separator=" ", width=3):
    return "".join("".join(separator.join(token[:width]) + "\n" for token in own) + "\n" for own in sentences)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conll", conll(sentences(40))),
        ("train.tsv", conll(sentences(40), "\t")),
        ("eng.train", "-DOCSTART- -X- O\n\n" + conll(sentences(40)).rstrip()),
        ("a.txt", conll(sentences(40), "\t").replace("\n\n", "\n\t\n\n").replace("\n", "\r\n")),
    ],
)
def test_the_empty_lines_of_conll_end_sequences(cli, name, content):
    Path(name).write_bytes(content.encode())
    assert "into 80 sequences" in cli(f"train {name} {name} -o model").err
    tags = [token[2] for own in sentences(6) for token in own]
    for width in (2, 3):
        Path("new.txt").write_text(conll(sentences(6), width=width))
        assert predictions(cli, "model new.txt") == tags
    assert [row["sentence"] for row in cli("predict model new.txt --keep sentence").rows[3:5]] == ["1", "2"]
    measures = json.loads(cli("evaluate model new.txt --json").out)
    assert (measures["sequences"], measures["sequence_accuracy"]) == (6, 1)


def test_tokens_are_classified_one_by_one_by_a_named_estimator(cli):
    Path("a.conll").write_text(conll(sentences(40)))
    assert "one by one" in cli(f"train a.conll --label 2 --ignore last -o model {QUICK}").err
    model = mc.load("model")
    assert (type(model), model.classes_.tolist()) == (mc.AutoClassifier, ["#", "IN", "NN", "NNP"])
    assert model.features_.types_ == {"column 1": "text"}


def test_conll_u_gives_parts_of_speech_from_words_alone(cli):
    def lines(number):
        words = [("1", "Dogs", "NOUN"), ("2-3", "don't", "_"), ("2", f"do{number}", "AUX"), ("3", "n't", "PART")]
        rows = ["\t".join([at, word, word.lower(), tag, tag[:2], "_", "0", "dep", "_", "_"]) for at, word, tag in words]
        return [f"# sent_id = {number}", "# text = Dogs don't", *rows, ""]

    Path("a.conllu").write_text("\n".join(line for number in range(30) for line in lines(number)))
    cli("train a.conllu -o model")
    assert mc.load("model").features_.types_ == {"form": "text"}
    assert predictions(cli, "model a.conllu") == ["NOUN", "AUX", "PART"] * 30


def test_a_ragged_line_of_conll_is_refused_by_its_number(cli):
    Path("a.conll").write_text("a O\n\nNew York B-LOC\n")
    assert "line 3: 3 cells" in cli("train a.conll -o model", status=2).err


def test_splits_of_pairs_in_json_are_sheets(cli):
    pairs = list(zip(*tickets(90), strict=True))
    Path("a.json").write_text(json.dumps({"train": pairs[:60], "test": pairs[60:]}))
    assert "Choose one with --sheet" in cli("train a.json --label last -o model", status=2).err
    result = cli(f"train a.json --sheet train --label last -o model --test a.json --test-sheet test {QUICK}")
    assert "60 rows of 3 classes" in result.err
    assert "On 30 rows" in result.out
    assert predictions(cli, "model a.json --sheet test") == [label for _, label in pairs[60:]]


def libsvm(name, X, first):
    dump_svmlight_file(X, np.argmax(X, axis=1), name, zero_based=first == 0)
    return list(map(str, np.argmax(X, axis=1)))


def dense_rows(count):
    return (np.eye(4)[np.arange(count) % 4] * 5 + np.random.default_rng(count).random((count, 4))).round(3)


def sparse_rows(count):
    X = sp.random(count, 600, 0.005, random_state=count).toarray().round(2)
    X[np.arange(count), np.arange(count) % 4] = 5
    return X


@pytest.mark.parametrize(("rows", "first"), [(dense_rows, 0), (dense_rows, 1), (sparse_rows, 1)])
def test_a_libsvm_file_that_shows_another_base_is_moved_to_that_of_training(cli, rows, first):
    libsvm("train.svm", rows(200), first)
    labels = libsvm("new.svm", rows(40), 1 - first)
    cli(f"train train.svm -o model {QUICK}")
    result = cli("predict model new.svm")
    assert [row["prediction"] for row in result.rows] == labels
    assert "moved by one" in result.err


def test_an_index_0_that_training_merely_lacked_moves_nothing(cli):
    X = np.c_[np.zeros(240), dense_rows(240)]
    X[-1, 0] = 0.1
    libsvm("train.svm", X[:200], 0)
    labels = libsvm("new.svm", X[200:], 0)
    cli(f"train train.svm -o model {QUICK}")
    assert predictions(cli, "model new.svm") == labels


def test_training_files_of_two_bases_are_refused(cli):
    libsvm("zero.svm", dense_rows(40), 0)
    libsvm("one.svm", dense_rows(44), 1)
    assert "zero.svm counts its features from 0" in cli("train one.svm zero.svm -o model", status=2).err


def test_a_column_of_parquet_that_cannot_be_read_is_named_or_left_out(cli):
    wide = pa.array([decimal.Decimal(n) for n in range(90)], pa.decimal256(76, 38))
    pq.write_table(pa.Table.from_pandas(sales()).append_column("amount", wide), "a.parquet")
    assert 'column "amount" cannot be read' in cli("train a.parquet --label label -o model", status=2).err
    cli(f"train a.parquet --label label --ignore amount -o model {QUICK}")
    assert predictions(cli, "model a.parquet") == sales().label.tolist()


def test_whole_parquet_that_is_refused_is_not_called_damaged(cli):
    pq.write_table(pa.table([[1], [2], ["a"]], names=["x", "x", "label"]), "a.parquet")
    message = cli("train a.parquet --label label -o model", status=2).err
    assert "'x' has more than one occurrence" in message
    assert "not a whole" not in message


def test_parquet_with_a_zone_of_half_hours_is_read(cli):
    opened = pd.to_datetime([f"2024-01-{n % 28 + 1:02} 10:00+05:30" for n in range(90)])
    sales().assign(opened=opened).to_parquet("a.parquet")
    cli(f"train a.parquet --label label -o model {QUICK}")
    assert cli("predict model a.parquet --keep opened").rows[0]["opened"] == "2024-01-01T04:30"
