"""The fast path through a CSV file's numbers reads what the general parser does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manyclass as mc
from manyclass.data.table import LocaleFormat
from manyclass.io.labelled import Roles
from manyclass.io.labels import Label
from manyclass.io.readers import request
from manyclass.io.readers.csv import fast_path, reader
from manyclass.io.readers.csv.records import Records
from manyclass.io.readers.plain_numbers import plain_numbers_in
from manyclass.io.readers.request import FastPathOptions, ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import read_batches
from manyclass.workflows.out_of_core import training_file
from tests.fuzz.readers import read_both_ways

CELLS = [
    "1",
    "-2.5",
    "1e3",
    "0.125",
    "1.234",
    "007",
    "+1",
    "",
    " 3",
    "3 ",
    "NA",
    "nan",
    "x",
    "é",
    '"4"',
    '"a,b"',
    '"a""b"',
]
CELLS += ['"two\nlines"', "12345678901234567", "1e999", "-", "label", '"', 'a"b', "\t"]
LINES = st.lists(
    st.lists(st.sampled_from(CELLS), min_size=3, max_size=3).map(",".join)
    | st.sampled_from(["", ",,", "a,b,label", "1,2", "1,2,3,4"]),
    max_size=12,
)


@pytest.mark.parametrize("numbers", [None, []], ids=["numbers", "strings"])
@given(lines=LINES, end=st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_lines_give_the_same_cells_warnings_and_errors(tmp_path_factory, numbers, lines, end):
    content = end.join(["1,2,x", "3,4,y", *lines, "5,6,z"]).encode()
    general, fast = read_both_ways(content, tmp_path_factory.getbasetemp() / "fast.csv", numbers)
    assert general == fast


@pytest.mark.parametrize("odd", ["", '""', '"two\nlines"', '"a, b"', "a, b", " ", "text"])
@pytest.mark.parametrize("place", [199, 200, 201, 399, 400, 401, 999])
def test_a_column_of_texts_is_read_in_bulk_as_it_is_line_by_line(tmp_path, monkeypatch, odd, place):
    lines, in_bulk, split = [f"message {number}" for number in range(1000)], [], Records.columns_in
    lines[place : place + 1] = [odd] * 2
    (path := tmp_path / "texts.csv").write_text("\n".join(["text", *lines, ""]))
    for module in (request, reader):
        monkeypatch.setattr(module, "BATCH_ROWS", 200)
    monkeypatch.setattr(Records, "columns_in", lambda *own: in_bulk.append(split(*own)) or in_bulk[-1])

    def cells(fast_path):
        batches = read_batches(Source([str(path)]), ReadHints(["text"], fast_path=fast_path))
        return [cell for _, table in batches for cell in table.columns[0].strings()]

    assert cells(FastPathOptions(batch_bytes=400, numbers=[])) == cells(FastPathOptions())
    assert any(in_bulk)


@pytest.mark.parametrize("cell", [b"\0", b"\0\0NA"])
def test_a_nul_is_no_missing_value(tmp_path, cell):
    general, fast = read_both_ways(cell + b",2,x\n5,6,z", tmp_path / "rows.csv")
    assert general == fast
    assert fast[0][0][0] == cell.decode()


def test_regular_lines_take_the_fast_path(tmp_path, monkeypatch):
    tables, quick = [], fast_path.table_of_lines
    monkeypatch.setattr(fast_path, "table_of_lines", lambda *own: tables.append(quick(*own)) or tables[-1])
    general, fast = read_both_ways(b'1.5,NA,"01"\r\n' * 20, tmp_path / "rows.csv")
    assert general == fast
    assert sum(map(len, tables)) >= 19
    assert [column.kind for column in tables[0].columns] == ["f", "f", "T"]


@pytest.mark.parametrize(
    ("decimal_comma", "wanted"),
    [(False, [1.234, 0.125, 12]), (None, [np.inf, 0.125, 12]), (True, [np.inf, np.inf, 12])],
)
def test_a_point_is_taken_only_as_far_as_the_file_allows(decimal_comma, wanted):
    assert plain_numbers_in(["1.234", "0.125", "12"], LocaleFormat(decimal_comma)).tolist() == wanted


LATE_CELLS = {
    "numbers": lambda row: f"{row / 8}",
    "with missing": lambda row: "NA" if row % 7 == 0 else f"{row}.5",
    "a late word": lambda row: "broken" if row == 8500 else f"{row / 4}",
    "late postcodes": lambda row: f"{row % 5 + 10_000 * (row < 8500) + 1000:05}",
    "late levels": lambda row: "None" if row < 8500 else ["None", "mild", "severe"][row % 3],
    "given as a category": lambda row: f"1.{row % 3}0",
}


def test_a_large_training_file_takes_the_fast_path_to_the_same_features(tmp_path, monkeypatch):
    rows = ([*(cell(row) for cell in LATE_CELLS.values()), f"{row % 3}.10"] for row in range(9000))
    (path := tmp_path / "rows.csv").write_text("\n".join(map(",".join, [[*LATE_CELLS, "label"], *rows])))
    types = {"given as a category": "category"}

    def read():
        rows = training_file.TrainingFile(Source([str(path)]), Label(["label"]), Roles(), types, None, True).rows
        with pytest.warns(UserWarning, match='"broken" will count as missing'):
            features = mc.TableFeatures(types=types).fit(rows.features)
        return rows, features.get_feature_names_out().tolist(), features.transform(rows.features)

    general, names, matrix = read()
    monkeypatch.setattr(training_file, "_FAST_PATH_CELLS", 0)
    fast, fast_names, fast_matrix = read()
    assert [column.kind for column in general.features.columns[:2]] == ["T", "T"]
    assert [column.kind for column in fast.features.columns[:2]] == ["f", "f"]
    assert (fast_names, fast.labels.strings()) == (names, general.labels.strings())
    np.testing.assert_array_equal(fast_matrix, matrix)
