"""The fast path through a CSV file's numbers reads what the general parser does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manyclass as mc
from manyclass.data.table import LocaleFormat
from manyclass.io.labelled import Roles
from manyclass.io.labels import Label
from manyclass.io.readers.csv import fast_path
from manyclass.io.readers.plain_numbers import plain_numbers_in
from manyclass.io.source import Source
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


@given(LINES, st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_lines_give_the_same_cells_warnings_and_errors(tmp_path_factory, lines, end):
    content = end.join(["1,2,x", "3,4,y", *lines, "5,6,z"]).encode()
    general, fast = read_both_ways(content, tmp_path_factory.getbasetemp() / "fast.csv")
    assert general == fast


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
