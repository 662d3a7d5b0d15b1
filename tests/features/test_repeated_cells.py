"""Long columns are read a distinct cell at a time, or all at once, with the result of reading each cell."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from manyclass.data import frames, library_frames
from manyclass.data.dates import parse_dates

CELLS = ["b", None, " b", "", "a", "é", "b"] * 60
FRAMES = {
    "str": lambda: pd.DataFrame({"x": CELLS}),
    "string": lambda: pd.DataFrame({"x": CELLS}, dtype="string"),
    "objects": lambda: pd.DataFrame({"x": [*CELLS, 1, 1.0, True]}, dtype=object),
    "category": lambda: pd.DataFrame({"x": pd.Categorical(CELLS, ["unused", "é", "a", "", "b", " b"])}),
    "category of numbers": lambda: pd.DataFrame({"x": pd.Categorical([3, None, 2**60 + 1, 1] * 99, [1, 3, 2**60 + 1])}),
    "category of dates": lambda: pd.DataFrame({"x": pd.Categorical(pd.to_datetime(["2025-01-31", None] * 150))}),
    "empty category": lambda: pd.DataFrame({"x": pd.Categorical([None] * 300)}),
    "arrow strings": lambda: pd.DataFrame({"x": CELLS}, dtype=pd.ArrowDtype(pa.string())),
    "arrow dictionary": lambda: pa.table({"x": pa.array(CELLS).dictionary_encode()}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": lambda: pl.DataFrame({"x": CELLS}),
    "polars nulls": lambda: pl.DataFrame({"x": [None] * 300}, {"x": pl.String}),
    "polars category": lambda: pl.DataFrame({"x": CELLS}, {"x": pl.Categorical}),
    "polars enum": lambda: pl.DataFrame({"x": CELLS}, {"x": pl.Enum(["unused", "é", "a", "", "b", " b"])}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_column_of_repeated_cells_reads_as_it_does_cell_by_cell(name, monkeypatch):
    (fast,) = frames.table_of(FRAMES[name]()).columns
    monkeypatch.setattr(library_frames, "_MANY_CELLS", 10**9)
    (plain,) = frames.table_of(FRAMES[name]()).columns
    assert (fast.strings(), fast.kind, fast.is_categorical) == (plain.strings(), plain.kind, plain.is_categorical)
    assert fast.distinct[0] == plain.distinct[0]
    assert_array_equal(fast.distinct[1], plain.distinct[1])
    assert_array_equal(fast.take(np.array([4, 0])).distinct[1], plain.take(np.array([4, 0])).distinct[1])


@pytest.mark.parametrize("odd", ["", "2025-02-30", "2025-01-01 24:00", "0000-01-01", "2025-01-01\n2025-01-02"])
def test_iso_dates_read_at_once_as_they_do_beside_another_spelling(odd):
    cells = ["2024-02-29", "1969-12-31 23:59:59", "2025-07-01T08:30", odd]
    assert_array_equal(parse_dates(cells, ""), parse_dates([*cells, "1 May 2020"], "")[:-1])
    assert parse_dates(cells, "")[1] == -1
