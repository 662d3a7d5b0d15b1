"""Times, zones, years of two digits, counted dates, units and padded codes."""

import os
import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from manyclass.data.dates import parse_dates, parse_times
from manyclass.utils.errors import DataWarning


def fitted(cells, name="x"):
    return mc.TableFeatures().fit(pd.DataFrame({name: cells, "other": np.arange(len(cells)) / 2}))


def type_of(cells, name="x"):
    return fitted(cells, name).types_[name]


def features_of(cells, name="x"):
    return mc.TableFeatures().fit_transform(pd.DataFrame({name: cells}))


@pytest.mark.parametrize(
    "cell",
    [
        "2021-05-06 18:00:00",
        "2021-05-06T18:00:00.000Z",
        "2021-05-06 14:00:00 EDT",
        "2021-05-06 20:00 CEST",
        "5/6/21 11:00 AM PDT",
        "2021-05-06 23:30:00+05:30",
        "2021-05-06 20:00:00 GMT+2",
        "2021-05-06 14:00:00 -0400 EDT",
        "2021-05-06 14:00:00 America/New_York",
        "2021-05-06T20:00:00+02:00[Europe/Paris]",
        "Thu May 06 18:00:00 +0000 2021",
        "Thu May  6 14:00:00 EDT 2021",
        "Thu May  6 18:00:00 2021",
        "Thu, 06 May 2021 18:00:00 GMT",
        "Thu, 6 May 2021 11:00:00 -0700 (PDT)",
        "Thu May 06 2021 14:00:00 GMT-0400 (Eastern Daylight Time)",
        "06/May/2021:20:00:00 +0200",
        "May 6, 2021 at 2:00 PM EDT",
        "44322.75",
    ],
)
def test_a_moment_is_the_same_in_any_zone_and_spelling(cell, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "TZ", "EDT-9")  # a machine whose own zone has such a name
        time.tzset()
        found = parse_dates([cell], "mdy")
    time.tzset()
    assert found.tolist() == [datetime(2021, 5, 6, 18, tzinfo=UTC).timestamp()]


def test_two_digits_are_a_year_from_1950_to_2049():
    short, whole = ["31/12/49", "31/12/50", "31-Dec-76", "31/12/00"], ["2049", "1950", "1976", "2000"]
    assert_array_equal(parse_dates(short, "dmy"), parse_dates([f"{year}-12-31" for year in whole], ""))


def test_times_of_day_are_seconds_since_midnight():
    cells = ["14:03:27", "2:03:27 PM", "12:00 a.m.", "12 pm", "9:05", "09:05:00.5", "09:05:00+02:00", "26:00:00"]
    assert parse_times(cells).tolist() == [50607, 50607, 0, 43200, 32700, 32700.5, 32700, 93600]
    assert np.isnan(parse_times(["16:9", "1:100", "12", "9:75", "10:00-11:00"])).all()


def test_a_time_of_day_has_flags_for_its_hour_and_stays_a_time():
    features = fitted([f"{n % 24:02}:{n:02}:{n:02}" for n in range(60)])
    assert features.types_["x"] == "time"
    row = features.transform(pd.DataFrame({"x": ["2:30 PM"], "other": [0]}))[0]
    assert features.get_feature_names_out()[row == 1].tolist() == ["x hour=14"]
    with pytest.raises(ValueError, match="not a time of day"):
        features.transform(pd.DataFrame({"x": ["noon"], "other": [0]}))


DAYS = pd.Series(pd.date_range("1948-03-01", periods=60, freq="400D"))


@pytest.mark.parametrize("name", ["date", "OrderDate", "date of birth", "created_at", "Lieferdatum"])
def test_numbers_in_a_column_named_as_a_date_are_dates_if_all_could_be(name):
    excel = (DAYS - pd.Timestamp("1899-12-30")).dt.days
    mixed = DAYS.astype(str).where(excel % 3 > 0, excel.astype(str))
    for cells in (excel, excel.astype(str), mixed, DAYS.dt.strftime("%Y%m%d").astype(int)):
        assert_allclose(features_of(cells, name), features_of(DAYS, name))
    assert_allclose(features_of(excel + 0.75, name), features_of(DAYS + pd.Timedelta(hours=18), name))
    assert type_of([1, 15, 31] * 20, name) == type_of([20250101, 20251399, 20260101] * 20, name) == "number"


@pytest.mark.parametrize("name", ["salary", "sales to date", "update", "candidate"])
def test_the_same_numbers_under_another_name_are_numbers(name):
    assert type_of([44_000, 45_123, 39_000] * 20, name) == "number"


@pytest.mark.parametrize("form", ["{} mm", "{}mm", "{} °C", "{}°", "{} km/h", "{} m²", "{} m2", "{} mg/dL", "{} Years"])
def test_numbers_with_one_unit_throughout_are_numbers(form):
    numbers = [*np.random.default_rng(0).normal(20, 30, 40).round(1), np.nan]
    cells = [form.format(number) for number in numbers[:-1]] + ["n/a"]
    assert_allclose(features_of(cells), features_of(numbers))


def test_an_odd_cell_among_numbers_with_a_unit_is_a_gap():
    with pytest.warns(DataWarning, match='1 cell such as "too large"'):
        assert_allclose(
            features_of([*(f"{n / 2} mm" for n in range(30)), "too large"]), features_of([*np.arange(30) / 2, None])
        )


def test_later_numbers_may_lack_the_unit_but_have_no_other():
    features = fitted(["1 year", "2 years", "1,5 years"] * 5)
    rows = features.transform(pd.DataFrame({"x": ["2", "2 Years", "2years"], "other": 0}))
    assert_allclose(rows[:, 0], 1.5**0.5, rtol=1e-6)
    with pytest.raises(ValueError, match=r'"24 months".*numbers in "year"'):
        features.transform(pd.DataFrame({"x": ["24 months"], "other": 0}))


@pytest.mark.parametrize(
    "cells", [["3G", "4G", "5G"], ["1st", "2nd", "3rd"], ["5 m", "5 ms"], ["2 cats", "none at all"]]
)
def test_names_that_start_with_a_digit_are_categories(cells):
    assert type_of(cells * 20) == "category"


def test_zero_padded_codes_are_categories_and_zero_padded_measurements_are_not():
    assert type_of(["003.0", "007.1", "250.0"] * 20) == "category"
    assert type_of([f"{n:03}.{n % 12}" for n in range(120)] + ["V45.1"]) == "category"
    assert type_of([f"{n * 1.7:05.1f}" for n in range(200)]) == type_of(["0.5", "0.25", "10.5"] * 20) == "number"
