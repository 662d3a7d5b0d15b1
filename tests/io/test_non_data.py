"""Totals, notes and units are skipped, and rows that only resemble them are not."""

import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from manyclass.io.readers.request import FastPathOptions, ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import read_batches, read_small_table
from manyclass.utils.errors import DataWarning
from tests.io.reading import cells_of

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")

HEADER = ["size", "age", "label"]


def rows_of(count):
    random = np.random.default_rng(0)
    return [[round(random.uniform(1, 45), 2), int(random.integers(20, 70)), "abc"[n % 3]] for n in range(count)]


def sums(rows):
    return round(sum(row[0] for row in rows), 2), sum(row[1] for row in rows)


def write(path, rows):
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        return path
    csv.writer(text := io.StringIO()).writerows(rows)
    path.write_text(text.getvalue(), "utf-8")
    return path


TAILS = {
    "named in the label": (lambda size, age, n: [[size, age, "Total"]], "1 row of totals"),
    "named in a column of numbers": (lambda size, age, n: [["Grand total:", age, ""]], "1 row of totals"),
    "without a name": (lambda size, age, n: [[size, "", ""]], "1 row of"),
    "in any language": (lambda size, age, n: [[round(size), age, "Yhteensä"]], "1 row of totals"),
    "a sum and a mean": (lambda size, age, n: [[size, round(age / n, 1), "All"]], "1 row of totals"),
    "out of date": (lambda size, age, n: [[size + 70, age + 70, "TOTAL"]], "1 row of totals"),
    "two rows": (lambda size, age, n: [[size, age, "Sum"], [size / n, age / n, "Average"]], "2 rows of totals"),
    "after a gap": (lambda size, age, n: [[], [size, age, "Total"]], "1 row of totals"),
    "a note": (lambda *_: [[], ["Source: our survey"]], 'notes or headings: "Source: our survey"'),
    "a note with no gap": (lambda *_: [["Confidential"]], "1 row of notes"),
    "a count": (lambda *_: [["(40 rows)"]], "1 row of notes"),
    "notes in cells": (lambda *_: [[], ["Exported by", "me", "today"], ["", "", "* estimated"]], "2 rows of notes"),
    "totals and notes": (lambda size, age, n: [[size, age, "Total"], ["", "", ""], ["See page 2", "", ""]], "totals"),
}


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
@pytest.mark.parametrize("tail", TAILS)
def test_totals_and_notes_below_a_table_are_skipped_and_named(tmp_path, name, tail):
    rows, (make, message) = rows_of(40), TAILS[tail]
    clean = cells_of(write(tmp_path / name, [HEADER, *rows]))
    with pytest.warns(DataWarning, match=message):
        assert cells_of(write(tmp_path / name, [HEADER, *rows, *make(*sums(rows), 40)])) == clean


@pytest.mark.parametrize("count", [8192, 8193, 20_000, 200_000])
@pytest.mark.parametrize("tail", ["named in the label", "two rows", "totals and notes", "a note with no gap"])
def test_they_are_skipped_wherever_a_batch_ends_and_on_the_fast_path(tmp_path, count, tail):
    rows = (rows_of(100) * 2000)[:count]
    tail = TAILS["named in the label" if tail == "two rows" and count > 100_000 else tail]
    path = write(tmp_path / "data.csv", [HEADER, *rows, *tail[0](*sums(rows), count)])
    expected = replace(ReadHints(["label"]), fast_path=FastPathOptions(["label"], 2**20))
    tables = [table for _, table in read_batches(Source([str(path)]), expected)]
    assert [float(cell) for table in tables for cell in table.columns[0].cells] == [row[0] for row in rows]


@pytest.mark.parametrize("writer", ["to_parquet", "to_json"])
def test_totals_are_skipped_in_formats_with_types(tmp_path, writer):
    rows = rows_of(40)
    getattr(pd.DataFrame([*rows, [*sums(rows), "Total"]], columns=HEADER), writer)(tmp_path / "data")
    assert cells_of(tmp_path / "data")["label"] == [row[2] for row in rows]


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
@pytest.mark.parametrize(
    "units",
    [
        [["mm", "years", ""]],
        [["[mm]", "-", "-"]],
        [["1/s", "", ""]],
        [["%", "1000 EUR", ""]],
        [["mm", "", "kind"]],
        [["----", "---", "-"]],
        [["Size", "Age", "Kind"], ["m2", "a", ""]],
    ],
)
def test_rows_of_units_are_skipped_and_named(tmp_path, name, units):
    rows = rows_of(12)
    clean = cells_of(write(tmp_path / name, [HEADER, *rows]))
    with pytest.warns(DataWarning, match="as one of units"):
        assert cells_of(write(tmp_path / name, [HEADER, *units, *rows])) == clean


def test_a_note_that_its_comma_cuts_in_two_is_skipped(tmp_path):
    path = write(tmp_path / "data.csv", [HEADER, *rows_of(20), ["Source: our survey", "2024"]])
    assert len(cells_of(path)["label"]) == 20


def test_a_heading_between_rows_is_skipped(tmp_path):
    rows = rows_of(20)
    path = write(tmp_path / "data.csv", [HEADER, ["North"], *rows[:10], [], ["South", "", ""], *rows[10:]])
    assert cells_of(path)["label"] == [row[2] for row in rows]


def test_a_note_with_a_comma_gives_no_class(tmp_path):
    rows = [["buy it all now", "spam"], ["see you at noon", "ham"]] * 10
    path = write(tmp_path / "data.csv", [["text", "label"], *rows, [], ["Source: our inbox", "2024"], ["Ask Kim"]])
    assert cells_of(path)["label"] == [row[1] for row in rows]


def test_a_heading_over_several_columns_names_each(tmp_path):
    path = write(tmp_path / "data.csv", [["size", "", "label"], ["least", "most", ""], *rows_of(12)])
    assert list(cells_of(path)) == ["size", "size.1", "label"]


def test_a_note_is_no_class_where_labels_come_first(tmp_path):
    rows = [["spam", "buy it all now"], ["ham", "see you at noon"]] * 10
    path = write(tmp_path / "data.csv", [["label", "text"], *rows, ["Source: our inbox"]])
    assert cells_of(path)["label"] == [row[0] for row in rows]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ([], [[20.5, 30, "Total"]]),  # an oil company
        ([], [[20.5, 30, "Average"]]),
        ([[3.5, 30, "Total"]], [[9000, 9000, "Total"]]),
        ([], [[9000, 9000, "new"]]),
        ([], [[], [20.5, 30, "new"]]),
        ([], [[20.5, "", ""]]),
        ([], [["unknown", "", ""]]),
        ([["pending", 30, "a"]], []),
        ([["pending", "", "a"]], []),
        ([["unknown", "n.d.", "new"]], []),
        ([["<5", ">90", "new"]], []),
    ],
)
def test_rows_that_only_resemble_them_are_data(tmp_path, first, last):
    rows = [*first, *rows_of(40), *last]
    assert cells_of(write(tmp_path / "data.csv", [HEADER, *rows]))["label"] == [row[2] for row in rows if row]


def test_what_looks_like_totals_is_data_if_rows_follow(tmp_path):
    rows = rows_of(8191)
    rows += [[*sums(rows), "Total"], *rows_of(3)]
    assert cells_of(write(tmp_path / "data.csv", [HEADER, *rows]))["label"] == [row[2] for row in rows]


def test_a_text_without_a_label_is_no_note(tmp_path):
    rows = [*([f"where is my card number {n}", "card"] for n in range(20)), ["Note: it has not come in a week", ""]]
    assert len(cells_of(write(tmp_path / "data.csv", [["text", "label"], *rows]))["text"]) == 21


def test_a_long_name_without_a_label_is_no_note_where_rows_follow(tmp_path):
    rows = [*([f"Town{n}", "a"] for n in range(20)), ["San Juan de los Lagos", ""], ["Lyon", "b"]]
    assert len(cells_of(write(tmp_path / "data.csv", [["town", "label"], *rows]))["town"]) == 22


def test_every_row_of_a_small_table_counts(tmp_path):
    path = write(tmp_path / "tree.csv", [["child", "parent"], ["root", ""], [1, 2], [3, 2], ["top", ""]])
    assert read_small_table(str(path), ["child"]).columns[0].strings() == ["root", "1", "3", "top"]
