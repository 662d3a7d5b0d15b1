import json
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manyclass.data.results import Coded, Typed
from manyclass.io.writers import write_results
from tests.io.reading import cells_of

NAMES = ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "out.jsonl", "out.jsonl.gz", "out.json", "out.XLSX"]
TEXT = st.text(st.sampled_from("aé😀 ,;\"'=<&\n"), max_size=6).map(lambda text: f"x{text}x")
ROW = st.tuples(TEXT, st.integers(-(2**62), 2**62), st.floats(-1e9, 1e9).map(lambda value: round(value, 4)))


def write_tables(frames, path):
    batches = ({own.name: Typed(own.dtype.to_python(), own.to_list()) for own in frame} for frame in frames)
    write_results(batches, path)


@pytest.mark.parametrize("name", NAMES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.lists(ROW, min_size=1, max_size=3), min_size=1, max_size=3))
def test_what_is_written_is_read_back(tmp_path, name, batches):
    write_tables((pl.DataFrame(rows, ["label", "n", "x"], orient="row") for rows in batches), tmp_path / name)
    cells = cells_of(tmp_path / name)
    rows = list(zip(cells["label"], map(int, cells["n"]), map(float, cells["x"]), strict=True))
    assert rows == [row for rows in batches for row in rows]


def test_no_cell_of_a_workbook_is_a_formula_or_a_link(tmp_path):
    texts = ["=1+1", "{=SUM(A1)}", "+cmd|x", "@x", "http://example.org", "<r><t>x</t></r>", "007", "#N/A"]
    write_tables([pl.DataFrame({"=head": texts, "n": -1.5, "day": date(2024, 1, 31)})], tmp_path / "out.xlsx")
    words, numbers, days = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in words] == [
        (t, "s", None) for t in ["=head", *texts]
    ]
    assert (numbers[1].value, days[1].value.date()) == (-1.5, date(2024, 1, 31))


@pytest.mark.parametrize(
    ("table", "message"),
    [(pl.DataFrame({"text": ["a", "b" * 40_000]}), "in row 2"), (pl.DataFrame({"n": range(2**20)}), "1,048,575 rows")],
)
def test_what_a_sheet_cannot_hold_is_refused_and_not_cut(tmp_path, table, message):
    with pytest.raises(ValueError, match=message):
        write_tables([table], tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_no_rows_are_still_json(tmp_path):
    write_tables([pl.DataFrame({"n": []})], tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == []


def test_a_probability_has_six_digits_in_csv_and_all_of_them_in_a_typed_format(tmp_path):
    labels = Coded(np.array(["a,b", "=c", "unused"], object), np.array([1, 0, -1]))
    results = {"prediction": labels, "probability": np.array([2 / 3, 1.23456789e-9, np.nan])}
    for name in ("out.csv", "out.json"):
        write_results([results], tmp_path / name)
    assert (tmp_path / "out.csv").read_text() == 'prediction,probability\n\'=c,0.666667\n"a,b",1.23457e-09\n,\n'
    rows = [list(row.values()) for row in json.loads((tmp_path / "out.json").read_text())]
    assert rows == [["=c", 2 / 3], ["a,b", 1.23456789e-9], [None, None]]
