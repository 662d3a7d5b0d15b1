"""Every verb on every format, and a model of one format on the rows of another."""

import gzip
import io
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import arff
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import manyclass as mc
from tests.cli.conftest import ticket_table
from tests.support import blobs

QUICK = "--estimator logistic --param C=1"


def numbers(is_sparse=False):
    if not is_sparse:
        X, y = blobs(n_rows=90, n_features=4)
        return X.round(3), y
    y = np.arange(200) % 4
    X = sp.random(200, 400, 0.01, random_state=0).toarray().round(2)
    X[np.arange(200), y] = X[0, -1] = 1
    return X, y


def frame(X, y):
    return pd.DataFrame(X).add_prefix("m").assign(kind=y)


def as_arff(X, y, is_sparse):
    attributes = [*((f"m{n}", "REAL") for n in range(X.shape[1])), ("kind", sorted(set(map(str, y))))]
    rows = [[*row, str(label)] for row, label in zip(X.tolist(), y, strict=True)]
    data = [{at: cell for at, cell in enumerate(row) if cell} for row in rows] if is_sparse else rows
    return arff.dumps({"relation": "r", "attributes": attributes, "data": data})


def as_sparse_npz(path, X, y):
    sp.save_npz(file := io.BytesIO(), sp.csr_array(X))
    np.savez(path, y=y, **np.load(io.BytesIO(file.getvalue())))


# How to write each file, and the label that it needs.
NUMBER_FILES = {
    "a.csv": (lambda path, X, y: frame(X, y).to_csv(path, index=False), "--label kind"),
    "de.csv": (lambda path, X, y: frame(X, y).to_csv(path, index=False, sep=";", decimal=","), "--label kind"),
    "bare.data": (lambda path, X, y: frame(X, y).to_csv(path, index=False, header=False), "--label last"),
    "a.xlsx": (lambda path, X, y: frame(X, y).to_excel(path, index=False), "--label kind"),
    "a.jsonl": (lambda path, X, y: frame(X, y).to_json(path, orient="records", lines=True), "--label kind"),
    "a.feather": (lambda path, X, y: frame(X, y).to_feather(path), "--label kind"),
    "a.npz": (lambda path, X, y: np.savez(path, X=X, y=y), ""),
    "sparse.npz": (as_sparse_npz, ""),
    "a.svm": (lambda path, X, y: dump_svmlight_file(X, y, path, zero_based=False), ""),
    "a.arff": (lambda path, X, y: Path(path).write_text(as_arff(X, y, False)), ""),
    "sparse.arff": (lambda path, X, y: Path(path).write_text(as_arff(X, y, True)), ""),
}


def answers(result):
    return [row["prediction"] for row in result.rows], [float(row["probability"]) for row in result.rows]


def assert_same(found, wanted):
    assert found[0] == wanted[0]
    assert_allclose(found[1], wanted[1], atol=1e-5)


@pytest.mark.parametrize(
    ("source", "is_sparse"), [*((name, False) for name in NUMBER_FILES), ("a.svm", True), ("sparse.arff", True)]
)
def test_a_model_of_one_format_gives_the_same_answers_on_every_other(cli, source, is_sparse):
    X, y = numbers(is_sparse)
    names = [name for name in NUMBER_FILES if not (is_sparse and name in ("a.xlsx", "de.csv", "a.jsonl"))]
    for name in names:
        NUMBER_FILES[name][0](name, X, y)
    cli(f"train {source} {NUMBER_FILES[source][1]} -o model {QUICK}")
    assert ("sparse" in mc.load("model").features_.types_.values()) == is_sparse
    wanted = answers(cli(f"predict model {source}"))
    accuracy = np.mean(np.array(wanted[0]) == y.astype(str))
    assert accuracy > 0.6
    for name in names:
        label = NUMBER_FILES[name][1]
        assert_same(answers(cli(f"predict model {name} {label.replace('--label', '--keep')}")), wanted)
        assert json.loads(cli(f"evaluate model {name} {label} --json").out)["accuracy"] == pytest.approx(accuracy)
    np.save("X.npy", X)
    assert_same(answers(cli("predict model X.npy")), wanted)


@pytest.mark.parametrize(("name", "is_sparse"), [*((name, False) for name in NUMBER_FILES), ("a.svm", True)])
def test_every_verb_takes_every_format(cli, name, is_sparse):
    (X, y), (write, label) = numbers(is_sparse), NUMBER_FILES[name]
    write(name, X, np.r_[y[1], y[1:]] if y[0] != y[1] else np.r_[(y[0] + 1) % 3, y[1:]])
    assert (
        f"On {len(y)} rows of {name}" in cli(f"train {name} {label} -o model {QUICK} --test {name} --report a.html").out
    )
    assert "Most telling features" in cli("inspect model").out
    assert all(row["explanation"] for row in cli(f"predict model {name} --explain").rows[1:9])
    assert json.loads(cli(f"compare model model {name} --json").out)["rows"] == len(y)
    assert "1" in [row["row"] for row in cli(f"audit {name} {label} {QUICK}").rows]
    assert f"trained on {len(y)} of these {len(y)} rows" in cli(f"calibrate model {name} -o model", status=2).err
    write(name, 1.5 * X, y)
    assert "fresh rows" in cli(f"calibrate model {name} -o model").err


def test_base_and_width_come_from_the_model(cli):
    Path("train.svm").write_text("a 0:1 2:3\nb 1:7\n" * 5)
    Path("test.svm").write_text("b 1:7\nb 1:7 9:1 4000000000:5\n")
    cli(f"train train.svm -o model {QUICK}")
    first, second = cli("predict model test.svm").rows
    assert first == second == cli("predict model train.svm").rows[1]


def test_hashed_indices_are_remapped(cli):
    lines = (f"{n % 3} {n % 3 * 2_000_000_000 + 5}:1 {7919 * n + 10}:0.1\n" for n in range(400))
    Path("train.svm").write_text("".join(lines))
    assert "100.00%" in cli(f"train train.svm -o model {QUICK} --test train.svm").out
    assert Path("model").stat().st_size < 1e5
    assert cli("predict model train.svm --explain").rows[2]["explanation"].startswith("feature #4000000005 (+")


def test_libsvm_rows_for_named_columns_need_their_base_shown_or_told(cli):
    frame(*numbers()).to_csv("a.csv", index=False)
    cli(f"train a.csv --label kind -o model {QUICK}")
    Path("row.csv").write_text("m0,m1,m2,m3\n0,2,-1,0\n")
    Path("row.svm").write_text("1 1:2 2:-1\n")
    assert "--format libsvm-0" in cli("predict model row.svm", status=2).err
    assert cli("predict model row.svm --format libsvm-0").rows == cli("predict model row.csv").rows
    Path("row.svm").write_text("1 1:2 7:-1\n")
    assert "has 7 features, but the model needs 4" in cli("predict model row.svm", status=2).err


def test_a_file_without_a_header_may_drop_its_label(cli):
    table = frame(*numbers())[["kind", "m0", "m1", "m2", "m3"]]
    table.to_csv("a.csv", index=False, header=False)
    table.drop(columns="kind").to_csv("new.csv", index=False, header=False)
    table.drop(columns=["kind", "m0"]).to_csv("narrow.csv", index=False, header=False)
    cli(f"train a.csv --label 1 -o model {QUICK} --type 2=number")
    assert cli("predict model new.csv").rows == cli("predict model a.csv").rows
    assert "gives 3 columns, but the model needs 4" in cli("predict model narrow.csv", status=2).err
    assert "number from 1 to 5" in cli("train a.csv --label kind -o model", status=2).err


def test_features_and_labels_may_be_two_arrays(cli):
    X, y = numbers()
    np.save("X.npy", X)
    np.save("y.npy", y)
    assert "90 rows of 4 classes" in cli(f"train X.npy y.npy -o model {QUICK}").err
    assert len(cli("predict model X.npy X.npy").rows) == 180


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_column_of_lists_is_so_many_numbers(cli, name):
    X, y = numbers()
    table = pd.DataFrame({"vector": list(X), "kind": y}, index=np.arange(len(y))[::-1] ** 2)
    table.to_parquet("a.parquet")
    table.to_json("a.jsonl", orient="records", lines=True)
    np.savez("a.npz", X=X, y=y)
    cli(f"train a.npz -o plain {QUICK}")
    cli(f"train {name} --label kind -o model {QUICK}")
    for command in ("model a.parquet", "model a.jsonl", "model a.npz", f"plain {name}"):
        assert_same(answers(cli(f"predict {command}")), answers(cli("predict plain a.npz")))
    Path("long.jsonl").write_text('{"vector": [1, 2, 3, 4]}\n{"vector": [1, 2, 3, 4, 5]}\n')
    assert "in row 2, which is not a list of 4 numbers" in cli("predict model long.jsonl", status=2).err


def write_texts(table):
    table[["text", "label"]].rename(columns={"text": "message"}).to_csv("a.csv", index=False)
    Path("a.txt").write_text("".join(f"__label__{row.label} {row.text}\n" for row in table.itertuples()))
    Path("lines.txt").write_text("".join(f"{text}\n" for text in table.text))
    for row in table.itertuples():
        (Path("folder") / row.label).mkdir(parents=True, exist_ok=True)
        (Path("folder") / row.label / f"{row.id:03}.txt").write_text(row.text, ["utf-8", "utf-16"][row.id % 2])


@pytest.mark.parametrize("source", ["a.csv --label label", "a.txt", "folder"])
def test_texts_give_the_same_answers_from_a_table_fasttext_lines_and_a_folder(cli, source):
    write_texts(table := ticket_table().sort_values(["label", "id"]))
    Path("folder/.DS_Store").write_bytes(b"\0\1")
    Path("folder/card/scan.png").write_bytes(b"\x89PNG" + bytes(range(256)))
    assert "150 rows" in cli(f"train {source} -o model {QUICK}").err
    wanted = answers(cli("predict model a.csv"))
    assert np.mean(np.array(wanted[0]) == table.label) > 0.9
    for name in ("a.txt", "lines.txt", "folder"):
        assert_same(answers(result := cli(f"predict model {name}")), wanted)
    assert result.rows[0]["file"] == f"{table.label.iloc[0]}/{table.id.iloc[0]:03}.txt"
    assert 'skipped 1 file without text: "card/scan.png"' in result.err
    assert len({cli(f"evaluate model {name} --json").out for name in ("a.csv", "a.txt", "folder")}) == 1


def test_several_labels_a_row_are_found_in_each_format_that_can_give_them(cli):
    table = ticket_table()
    sets = [
        [label, "large"] if amount > 50 else [label] for label, amount in zip(table.label, table.amount, strict=True)
    ]
    texts = [f"{text} {'much' * len(own)}" for text, own in zip(table.text, sets, strict=True)]
    Path("a.txt").write_text(
        "".join(f"{t} __label__{' __label__'.join(s)}\n" for t, s in zip(texts, sets, strict=True))
    )
    pd.DataFrame({"text": texts, "label": sets}).to_json("a.json", orient="records")
    pd.DataFrame({"text": texts, "label": map("|".join, sets)}).to_csv("a.csv", index=False)
    results = set()
    for source in ("a.txt", "a.json --label label", "a.csv --label label --label-separator |"):
        cli(f"train {source} -o model {QUICK}")
        results |= {cli(f"evaluate model {name} --json").out for name in ("a.txt", "a.json", "a.csv")}
    (result,) = results
    assert json.loads(result)["micro_f1"] > 0.9
    assert len({cli(f"audit {name} {QUICK}").err.splitlines()[-1] for name in ("a.txt", "a.json --label label")}) == 1


def test_several_files_and_a_folder_of_parts_are_one_table(trained):
    table = ticket_table()
    Path("parts").mkdir()
    table[:50].to_csv("parts/1.csv", index=False)
    table[50:100].rename(columns=str.upper).iloc[:, ::-1].to_excel("parts/2.xlsx", index=False)
    table[100:].to_parquet("parts/3.parquet")
    Path("parts/_SUCCESS").touch()
    wanted = trained("predict model train.csv --keep id").rows
    assert answers(trained("predict model parts")) == answers(SimpleNamespace(rows=wanted))
    assert "also an input" in trained("predict model parts -o parts/1.csv", status=2).err
    trained("train parts/1.csv parts/2.xlsx parts/3.parquet --label label -o joined")
    assert trained("predict joined train.csv --keep id").rows == wanted


@pytest.mark.parametrize("name", NUMBER_FILES)
def test_each_format_may_come_compressed_on_standard_input(cli, monkeypatch, name):
    write, label = NUMBER_FILES[name]
    write(name, *numbers())
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(gzip.compress(Path(name).read_bytes()))))
    assert "90 rows of 4 classes" in cli(f"train - {label} -o model {QUICK}").err


def test_qid_may_name_the_sequences(cli):
    X, y = numbers()
    dump_svmlight_file(X, y, "a.svm", query_id=np.arange(len(y)) // 3)
    assert "in 30 sequences" in cli("train a.svm --sequence qid -o model --param C=1 --test a.svm").out
    assert [row["qid"] for row in cli("predict model a.svm --keep qid").rows[2:4]] == ["0", "1"]


def test_a_libsvm_label_may_be_a_number_to_regress_on(cli):
    X, _ = numbers()
    dump_svmlight_file(X, X @ [1, 2, 0, -1], "a.svm")
    cli("train a.svm --estimator robust-regression -o model")
    assert json.loads(cli("evaluate model a.svm --json").out)["r2"] > 0.99


def test_a_sparse_attribute_may_be_the_label_be_ignored_or_be_kept(cli):
    X, y = numbers(is_sparse=True)
    X[:, 0] = y == 0
    Path("a.arff").write_text(as_arff(X, y, is_sparse=True))
    assert "398 features" in cli(f"train a.arff --label m0 --ignore m1 --ignore kind -o model {QUICK}").err
    assert [float(row["m1"]) for row in cli("predict model a.arff --keep m1").rows] == X[:, 1].tolist()
    assert json.loads(cli("evaluate model a.arff --json").out)["rows"] == len(y)


def test_labels_match_however_a_program_writes_a_number(cli):
    X, y = numbers()
    frame(X, y).to_parquet("a.parquet")
    frame(X, y.astype(float)).to_csv("a.csv", index=False)
    cli(f"train a.parquet --label kind -o model {QUICK}")
    assert cli("evaluate model a.csv --json").out == cli("evaluate model a.parquet --json").out


def test_the_order_of_dates_holds_through_a_file_or_is_told(cli, monkeypatch):
    days = pd.date_range("2024-01-01", periods=120)
    pd.DataFrame({"day": days, "label": days.month}).to_csv("a.csv", index=False)
    cli(f"train a.csv --label label -o model {QUICK}")
    Path("iso.csv").write_text("day\n2024-01-31\n2024-04-02\n")
    Path("shown.csv").write_text("day\n31/01/2024\n02/04/2024\n")
    Path("hidden.csv").write_text("day\n02/04/2024\n")
    monkeypatch.setattr("manyclass.workflows.scoring.BATCH_ROWS", 1)
    wanted = cli("predict model iso.csv").rows
    assert cli("predict model shown.csv").rows == wanted
    assert "--date-order" in cli("predict model hidden.csv", status=2).err
    assert cli("predict model hidden.csv --date-order dmy").rows == wanted[1:]


def test_kept_text_stays_text_in_every_output(trained):
    cells = ["=1+1", "-5", "@x", "\x1b[31m"]
    ticket_table(4).assign(**{"=note": cells}).to_csv("new.csv", index=False)
    assert [row["'=note"] for row in trained("predict model new.csv --keep =note").rows] == [
        "'=1+1",
        "-5",
        "'@x",
        cells[3],
    ]
    assert [row["=note"] for row in trained("predict model new.csv --keep =note --raw-cells").rows] == cells
    trained("predict model new.csv --keep =note -o out.jsonl")
    assert [json.loads(line)["=note"] for line in Path("out.jsonl").read_text().splitlines()] == cells
    trained("predict model new.csv --keep =note -o out.xlsx")
    notes, _, shares = openpyxl.load_workbook("out.xlsx").active.columns
    assert ({cell.data_type for cell in notes}, {cell.data_type for cell in shares[1:]}) == ({"s"}, {"n"})


def test_a_test_sheet_may_lie_in_the_training_workbook(cli):
    with pd.ExcelWriter("book.xlsx") as book:
        ticket_table().to_excel(book, sheet_name="old", index=False)
        ticket_table(30, seed=1).to_excel(book, sheet_name="new", index=False)
    result = cli(f"train book.xlsx --label label -o model {QUICK} --sheet old --test book.xlsx --test-sheet new")
    assert "150 rows" in result.err
    assert "On 30 rows" in result.out
    assert "--test-sheet" in cli(f"train book.xlsx --label label -o model {QUICK} --sheet old --test book.xlsx").err
