from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from manyclass.data.table import Column, Table
from manyclass.utils.errors import DataWarning
from tests.support import tickets

N = 60
DAYS = [date(2025, 1, 1) + timedelta(5 * row) for row in range(N)]
MIXED = {
    "id": list(range(100, 100 + N)),
    "reference": [f"T-{7 * row}x" for row in range(N)],
    "amount": [None if row % 7 == 0 else 1.5 * (row % 11) for row in range(N)],
    "count": [None if row == 3 else row % 4 for row in range(N)],
    "colour": [["red", "dark green", None][row % 3] for row in range(N)],
    "zip": [["01234", "90210"][row % 2] for row in range(N)],
    "urgent": [None if row == 5 else row % 5 == 0 for row in range(N)],
    "opened": [None, *DAYS[1:]],
    "body": tickets(N)[0],
    "source": ["web"] * N,
    "blank": [None] * N,
}


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def encoded(cells, **options):
    return dense(mc.TableFeatures(**options).fit_transform(pd.DataFrame({"x": cells})))


def as_strings(columns):
    return pl.DataFrame(
        {name: ["" if cell is None else str(cell) for cell in cells] for name, cells in columns.items()}
    )


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, lambda data: pd.DataFrame(data).convert_dtypes(), pl.DataFrame, pa.table, as_strings]
)
def test_every_kind_of_frame_gives_the_same_types_and_matrix(frame):
    features = mc.TableFeatures()
    matrix = features.fit_transform(frame(MIXED))
    types = ["id", "id", "number", "number", "category", "category", "boolean", "date", "text", "constant", "constant"]
    assert features.types_ == dict(zip(MIXED, types, strict=True))
    assert matrix.shape[1] == len(features.get_feature_names_out())
    assert_allclose(dense(matrix), dense(mc.TableFeatures().fit_transform(pl.DataFrame(MIXED))), atol=1e-6)
    assert_allclose(dense(features.transform(as_strings(MIXED))), dense(matrix), atol=1e-6)


def test_columns_go_by_name_and_dropped_ones_are_not_needed():
    frame = pd.DataFrame(MIXED)
    features = mc.TableFeatures().fit(frame)
    other = frame.drop(columns=["id", "source"]).iloc[:, ::-1].assign(extra=1).rename(columns={"body": " Body"})
    assert_array_equal(dense(features.transform(other)), dense(features.transform(frame)))
    with pytest.raises(ValueError, match='no column "amount"'):
        features.transform(frame.drop(columns="amount"))


def test_a_missing_number_is_the_weighted_mean_with_a_flag():
    matrix = mc.TableFeatures().fit_transform([[0], [4], [np.nan], [99]], sample_weight=[3, 1, 1, 0])
    assert_allclose(matrix[:3], [[-(3**-0.5), 0], [3**0.5, 0], [0, 1]], rtol=1e-6)


def test_an_unseen_category_raises_no_flag():
    features = mc.TableFeatures(types={"x0": "category"}).fit([[0], [1], [1]])
    assert features.transform([[2], [1.0]]).tolist() == [[0, 0], [0, 1]]
    assert features.transform([["1.0"]]).tolist() == [[0, 1]]


def test_a_date_gives_its_month_weekday_and_hour():
    features = mc.TableFeatures().fit(pd.DataFrame({"at": ["2025-12-31 23:30", "2024-02-29T01:00:00+01:00"]}))
    row = features.transform(pd.DataFrame({"at": pd.to_datetime(["2024-02-29 00:00Z"])}))[0]
    assert features.get_feature_names_out()[row == 1].tolist() == ["at month=2", "at weekday=4", "at hour=0"]
    assert row[0] == pytest.approx(-1)


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-20", "0.25", "NA"],
        ["1.234,5", "-20", "0,25", "n/a"],
        ["1 234,50 €", "−20,00 €", "0,25 €", "-"],
        ["$1,234.50", "($20.00)", " $0.25 ", ""],
        ["123450%", "-2000%", "25%", "#N/A"],
        ["１２３４．５", "－２０", "０．２５", "#DIV/0!"],
        ["1.2345E3", "-20.", ".25", None],
    ],
)
def test_numbers_as_people_type_them(cells):
    features = mc.TableFeatures().fit(pd.DataFrame({"x": [1234.5, -20, 0.25, None]}))
    assert_allclose(encoded(cells), encoded([1234.5, -20, 0.25, None]))
    assert_allclose(features.transform(pd.DataFrame({"x": cells})), encoded(cells))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%Y", "%A, %B %d, %Y"])
def test_dates_as_people_type_them(spelling):
    assert_allclose(encoded([day.strftime(spelling) for day in DAYS]), encoded(DAYS))


def test_an_ambiguous_date_is_refused_until_a_type_settles_it_for_good():
    cells = ["01/02/2025", "03/04/2025"]
    with pytest.raises(ValueError, match=r'"01/02/2025" in row 0, which is ambiguous.*date-dmy'):
        encoded(cells)
    features = mc.TableFeatures(types={"x": "date-dmy"}).fit(pd.DataFrame({"x": cells}))
    assert_allclose(features.transform(pd.DataFrame({"x": cells})), encoded(["2025-02-01", "2025-04-03"]))


def test_values_that_look_alike_are_one_at_prediction_and_pointed_out_in_training():
    features = mc.TableFeatures(types={"x": "category"}).fit(pd.DataFrame({"x": ["café", "cafe\u0301", "tea"] * 3}))
    assert (
        features.transform(pd.DataFrame({"x": ["café", "cafe\u0301", "Tea.", "ｔｅａ"]})).tolist()
        == [[1, 0]] * 2 + [[0, 1]] * 2
    )
    with pytest.warns(DataWarning, match='"Tea", "tea"'):
        mc.TableFeatures().fit(pd.DataFrame({"x": ["Tea", "tea"]}))
    with pytest.warns(DataWarning, match='the units "cm", "mm"'):
        mc.TableFeatures().fit(pd.DataFrame({"x": [f"{n / 2} {'cm'[n % 2]}m" for n in range(30)] * 2}))


def test_a_few_words_among_numbers_are_gaps_and_are_named():
    with pytest.warns(DataWarning, match='1 cell such as "pending"'):
        matrix = encoded([*map(str, np.arange(30) / 4), "pending"])
    assert_allclose(matrix, encoded([*np.arange(30) / 4, None]))


@pytest.mark.parametrize("word", ["NA", "n/a", "null", "-", "?", "#N/A", "unknown", "nil", "n.d.", "(blank)"])
def test_the_usual_words_for_a_missing_number_are_gaps_even_if_training_had_none(word):
    features = mc.TableFeatures().fit(pd.DataFrame({"x": ["1", "2", "6"]}))
    assert features.transform(pd.DataFrame({"x": [word, "3"]})).tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("amount", "lots", "not a number"),
        ("amount", np.inf, "infinite"),
        ("opened", "soon", "not a date"),
        ("opened", 3.5, "not a date"),
        ("urgent", "perhaps", "neither true nor false"),
        ("colour", 3, "held categories"),
        ("body", "3.5", "held text"),
    ],
)
def test_a_retyped_column_is_refused_by_name(column, cell, message):
    features = mc.TableFeatures().fit(pd.DataFrame(MIXED))
    with pytest.raises(ValueError, match=f'Column "{column}" has .* in row 0, .*{message}'):
        features.transform(pd.DataFrame(MIXED).assign(**{column: cell}))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1_700_000_000 + 977 * row**2 for row in range(N)], "number"),
        (["MKVLAAGIVG" * 6 + "ACDEFGHIKL"[row % 10] * row for row in range(N)], "protein"),
        (["我的卡丢了" + chr(0x4E00 + row) for row in range(N)], "text"),
        ([f"{row:032x}f" for row in range(N)], "id"),
        (["yes", "No", "", "YES"] * 15, "boolean"),
        (pd.Categorical([1, 2, 3] * 20), "category"),
        (pd.to_timedelta(np.arange(N) ** 2, unit="h"), "number"),
        (["NA", "EU", "None", "AS"] * 15, "category"),
        (["New York", "Los Angeles", "Rio de Janeiro"] * 20, "category"),
    ],
)
def test_types_are_guessed(cells, expected):
    assert mc.TableFeatures().fit(pd.DataFrame({"x": cells, "other": np.arange(N) % 3})).types_["x"] == expected


@pytest.mark.parametrize(
    ("types", "message"), [({"amuont": "text"}, 'mean "amount"'), ({"amount": "real"}, "not a column type")]
)
def test_a_wrong_override_is_refused(types, message):
    with pytest.raises(ValueError, match=message):
        mc.TableFeatures(types=types).fit(pd.DataFrame(MIXED))


@pytest.mark.parametrize("mark", [",", "."])
def test_whole_numbers_with_thousands_marks_are_not_taken_for_decimals(mark):
    numbers = [985, 2670, 41, 1003, 310, 12500]
    cells = np.array([[f"{number:,}".replace(",", mark)] for number in numbers], dtype="T")
    table = Table([Column("x", cells[:, 0], range(6))], has_names=True)
    assert_allclose(mc.TableFeatures().fit_transform(table), encoded(numbers))
    features = mc.TableFeatures().fit(table)
    assert_allclose(features.transform(table.take(np.array([1]))), encoded(numbers)[[1]])


def test_a_number_is_read_as_in_training_whatever_stands_beside_it():
    features, cells = (
        mc.TableFeatures().fit(pd.DataFrame({"x": [0.5, 3000]})),
        ["1.125", "2.375", "3.625", "20", "25", "40"],
    )
    table = Table([Column("x", np.array(cells, "T"), range(6))], has_names=True)
    assert_allclose(features.transform(table), features.transform(pd.DataFrame({"x": list(map(float, cells))})))
