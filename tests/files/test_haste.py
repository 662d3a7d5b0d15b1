"""The quick way through a CSV file's numbers reads what the careful one does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyclass.features.table_input import Customs
from manyclass.files.readers import delimited_numbers
from manyclass.files.readers.plain_numbers import plain_numbers_in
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
    careful, hasty = read_both_ways(content, tmp_path_factory.getbasetemp() / "haste.csv")
    assert careful == hasty


@pytest.mark.parametrize("cell", [b"\0", b"\0\0NA"])
def test_a_nul_is_no_missing_value(tmp_path, cell):
    careful, hasty = read_both_ways(cell + b",2,x\n5,6,z", tmp_path / "rows.csv")
    assert careful == hasty
    assert hasty[0][0][0] == cell.decode()


def test_regular_lines_take_the_quick_way(tmp_path, monkeypatch):
    tables, quick = [], delimited_numbers.table_of_lines
    monkeypatch.setattr(delimited_numbers, "table_of_lines", lambda *own: tables.append(quick(*own)) or tables[-1])
    careful, hasty = read_both_ways(b'1.5,NA,"01"\r\n' * 20, tmp_path / "rows.csv")
    assert careful == hasty
    assert sum(map(len, tables)) >= 19
    assert [column.kind for column in tables[0].columns] == ["f", "f", "T"]


@pytest.mark.parametrize(
    ("decimal_comma", "wanted"),
    [(False, [1.234, 0.125, 12]), (None, [np.inf, 0.125, 12]), (True, [np.inf, np.inf, 12])],
)
def test_a_point_is_taken_only_as_far_as_the_file_allows(decimal_comma, wanted):
    assert plain_numbers_in(["1.234", "0.125", "12"], Customs(decimal_comma)).tolist() == wanted
