"""Files that could be read in two ways: each gives the clean file's answers, or a message."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

QUICK = "--estimator logistic --param C=10"
TEXTS = ["Hi, my invoice is wrong", "Hi, the app will crash", "Hi, my invoice came late"]
ROWS = [[2, 5, 2], [5, 2, 2], [2, 2, 5]]


def numbers(columns=("p", "q", "r")):
    cells = np.tile(ROWS, (20, 1)) + np.random.default_rng(0).normal(0, 0.3, (60, 3)).round(2)
    return pd.DataFrame(cells, columns=list(columns)).assign(label=list("abc") * 20)


@pytest.fixture
def given(cli):
    """Trains a model of some kind, and gives its predictions for a file's content."""

    def predictions(kind, name, content, flags="", status=0):
        texts = pd.DataFrame({"text": TEXTS[:2] * 10, "label": list("ab") * 10})
        data, label = {
            "named": (numbers().to_csv(index=False), "--label label"),
            "numbered": (numbers("012").to_csv(index=False), "--label label"),
            "bare": (numbers().to_csv(index=False, header=False), "--label last"),
            "text": (texts.to_csv(index=False), "--label label"),
            "fasttext": ("".join(f"__label__{row.label} {row.text}\n" for row in texts.itertuples()), ""),
        }[kind]
        Path("data").write_text(data)
        Path(name).write_text(content, encoding="utf-8")
        cli(f"train data {label} -o model {QUICK}")
        result = cli(f"predict model {name} {flags}", status=status)
        return result.err if status else "".join(row["prediction"] for row in result.rows)

    return predictions


@pytest.mark.parametrize(
    ("kind", "name", "content", "flags", "wanted"),
    [
        ("fasttext", "x.csv", "my invoice is wrong\nthe app will crash\n", "", "ab"),
        ("fasttext", "x.csv", "message\nthe app will crash\n", "", "b"),
        *((kind, "x.txt", "\n".join(TEXTS), "", "aba") for kind in ("text", "fasttext")),
        ("text", "x.txt", "my invoice\nthe app crash\ninvoice by email, text, and letter\n", "", "aba"),
        ("text", "x.txt", "invoice 12:45\nthe crash at 10:30\n", "", "ab"),
        ("text", "x.csv", "1,my invoice is wrong\n2,the app will crash\n", "--keep 1", "ab"),
        *((kind, "x.csv", "101,2,5,2\n102,5,2,2\n", "--keep first", "ab") for kind in ("bare", "named")),
        ("bare", "x.csv", "2,5,2,a\n5,2,2,\n", "", "ab"),
        ("bare", "x.csv", "2,04;5,1;2,0\n5,5;1,9;2,2\n", "", "ab"),
        ("bare", "x.csv", ",5,\n5,2,2\n2,2,5\n", "", "abc"),
        ("bare", "x.csv", "2,5,2\n5,2,2,\n", "", "ab"),
        ("bare", "x.csv", "2,5,", "", "a"),
        ("text", "x.csv", "a,my invoice\nb,a crash\n", "--no-header --keep 1", "ab"),
        ("numbered", "x.csv", "2.1,5.2,2\n5.1,2.2,2\n1,2,0\n2,2,5\n", "", "ab.c"),
        (
            "bare",
            "x.arff",
            "@relation r\n" + "".join(f"@attribute {n} real\n" for n in "xyz") + "@data\n5,2,2\n",
            "",
            "b",
        ),
        ("named", "x.csv", ",p,q,r\n0,2,5,2\n,p,q,r\n0,5,2,2\n", "", "ab"),
        ("named", "x.csv", "p ,q,r\n2,5,2\n\ufeffp ,q,r\n5,2,2\n", "", "ab"),
        (
            "text",
            "x.json",
            '{"x": {"text": "invoice", "ents": [{"k": 1}]}, "y": {"text": "crash", "ents": []}}',
            "",
            "ab",
        ),
        ("text", "x.json", '{"text": ["invoice", "crash"], "source": "web"}', "", "ab"),
        ("text", "x.jsonl", '{"text": "invoice"}\n{"Text": "crash"}', "", "ab"),
        ("named", "x.json", '{"data": {"p": [2, 5], "q": [5, 2], "r": [2, 2]}}', "", "ab"),
        ("bare", "x.json", pd.DataFrame([ROWS[0], ROWS[0], ROWS[1]], columns=list("pqr")).to_json(), "", "aab"),
        ("bare", "x.jsonl", '{"q": 5, "r": 2}\n{"p": 5, "q": 2, "r": 2}', "", "ab"),
    ],
)
def test_each_row_gets_its_own_answer(given, kind, name, content, flags, wanted):
    found = given(kind, name, content, flags)
    assert [own for own, right in zip(found, wanted, strict=True) if right != "."] == list(wanted.replace(".", ""))


@pytest.mark.parametrize("content", ["101,2,5,2\n102,5,2,2\n", "id,p,q,r\n101,2,5,2\n"])
def test_an_extra_column_is_not_taken_for_the_label(given, content):
    assert "gives 4 columns, but the model needs 3" in given("bare", "x.csv", content, status=2)


def amounts(low=5.0, step=0.01):
    return pd.DataFrame({"amount": (low + step * np.arange(60)).round(3), "label": ["low"] * 30 + ["high"] * 30})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.jsonl", '{"amount": 5.125}\n{"amount": "n/a"}'),
        ("x.jsonl", '{"amount": 5.125}\n{"amount": "2,5"}'),
        ("x.csv", "id,amount\n1,5.125"),
        ("x.csv", "id;amount\n1;5,125"),
    ],
)
@pytest.mark.parametrize("decimal", ",.")
def test_a_number_with_three_decimals_is_not_thousands(cli, name, content, decimal):
    amounts().to_csv("a.csv", sep=";", decimal=decimal, index=False)
    Path(name).write_text(content)
    Path("clean.json").write_text('[{"amount": 5.125}]')
    cli(f"train a.csv --label label -o model {QUICK}")
    assert cli(f"predict model {name}").rows[0] == cli("predict model clean.json").rows[0]


def test_thousands_that_training_knew_hold_between_semicolons(cli):
    table = amounts(4000, 40)
    table.assign(amount=table.amount.map("{:,.2f}".format)).to_csv("a.csv", sep=";", index=False)
    Path("x.csv").write_text("id;amount\n1;6,000")
    cli(f"train a.csv --label label -o model {QUICK}")
    assert cli("predict model x.csv").rows[0]["prediction"] == "high"


def test_each_of_several_files_keeps_its_own_customs(cli):
    table = amounts(1.005).assign(day=pd.date_range("2024-01-01", periods=60), label=["1.10"] * 30 + ["1.1"] * 30)
    table[::2].to_csv("us.csv", index=False, date_format="%m/%d/%Y")
    table[1::2].assign(amount=table.amount.round(2)).to_csv(
        "de.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y"
    )
    pd.concat([table[::2], table[1::2].assign(amount=table.amount.round(2))]).to_csv("clean.csv", index=False)
    cli(f"train us.csv de.csv --label label -o model {QUICK}")
    cli(f"train clean.csv --label label -o clean {QUICK}")
    assert cli("predict model clean.csv").rows == cli("predict clean clean.csv").rows


@pytest.mark.parametrize("cell", ["20240131", "45322", "1706659200000", "2024-Jan-31", "31JAN2024", "31. Jan 2024"])
def test_a_known_date_column_reads_other_spellings(cli, cell):
    days = pd.date_range("2024-01-01", periods=90)
    pd.DataFrame({"day": days, "label": days.month}).to_csv("a.csv", index=False)
    Path("x.csv").write_text(f"day\n{cell}\n2024-01-31")
    cli(f"train a.csv --label label -o model {QUICK}")
    first, second = cli("predict model x.csv").rows
    assert first == second


@pytest.mark.parametrize(("trained", "other"), [(0, 1), (1, 0)])
def test_a_libsvm_file_of_another_base_can_be_told(cli, trained, other):
    table = numbers()
    for base in (0, 1):
        dump_svmlight_file(table[list("pqr")], np.arange(60) % 3, f"{base}.svm", zero_based=base == 0)
    cli(f"train {trained}.svm -o model {QUICK}")
    assert cli(f"predict model {other}.svm --format libsvm-{other}").rows == cli(f"predict model {trained}.svm").rows


def test_a_label_given_by_its_place_says_that_words_are_no_header(given, cli):
    given("text", "x.tsv", "a\tinvoice\nb\tcrash\n", "--no-header --keep 1")
    assert json.loads(cli("evaluate model x.tsv --label 1 --json").out)["rows"] == 2
    Path("named.csv").write_text("text,label\ninvoice,a\ncrash,b\n")
    assert 'Choose from "text", "label"' in cli("train named.csv --label 2 -o other", status=2).err


def test_a_class_named_last_is_no_header(cli):
    numbers().replace({"label": {"c": "last"}}).to_csv("a.csv", index=False, header=False)
    assert "60 rows of 3 classes" in cli(f"train a.csv --label last -o model {QUICK}").err


def test_folders_named_one_by_one_are_the_classes(cli):
    for row in range(12):
        (folder := Path("ab"[row % 2])).mkdir(exist_ok=True)
        (folder / f"{row}.txt").write_text(f"{TEXTS[row % 2]} {row}")
    assert "12 rows of 2 classes" in cli(f"train a b -o model {QUICK}").err


def test_what_a_folder_of_tables_leaves_out_is_named(trained):
    Path("parts").mkdir()
    Path("test.csv").rename("parts/a.csv")
    Path("parts/b.txt").write_text("text,amount\nhello,1\n")
    assert 'skipped "b.txt"' in trained("predict model parts").err


@pytest.mark.parametrize("files", ["y.npy X.npy", "X.npy flags.npy"])
def test_two_arrays_are_paired_in_either_order(cli, files):
    for name, array in {
        "X": numbers()[list("pqr")],
        "y": np.arange(60) % 3,
        "flags": np.tile(np.eye(3), (20, 1)),
    }.items():
        np.save(f"{name}.npy", array)
    assert "60 rows of 3 classes" in cli(f"train {files} -o model {QUICK}").err


def test_formulas_without_results_are_pointed_out(trained):
    book = openpyxl.Workbook()
    book.active.append(["text", "amount"])
    book.active.append(["hello", "=2+3"])
    book.save("x.xlsx")
    assert "formulas without results" in trained("predict model x.xlsx").err


def test_a_kept_column_of_odd_or_changing_types_keeps_its_values(trained):
    for number, cell in enumerate([7, pd.Timestamp("2024-01-01").date(), True, b"a"]):
        pl.DataFrame({"text": "hello", "amount": 1, "id": [cell]}).write_parquet(f"{number}.parquet")
    for name in ("out.parquet", "out.jsonl"):
        trained(f"predict model 0.parquet 1.parquet 2.parquet 3.parquet --keep id -o {name}")
    assert pl.read_parquet("out.parquet")["id"].to_list() == ["7", "2024-01-01", "True", "a"]
    assert [json.loads(line)["id"] for line in Path("out.jsonl").read_text().splitlines()] == [
        7,
        "2024-01-01",
        True,
        "a",
    ]
