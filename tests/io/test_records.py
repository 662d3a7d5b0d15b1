"""A list of dicts is a table, as the same records in a JSON file are."""

import json

import numpy as np
import pytest

from manyclass.data.frames import table_of
from manyclass.data.image_io import pillow
from manyclass.utils.errors import InputError
from tests.io import reading

RECORDS = [
    {"age": 31, "user": {"city": "Oslo"}, "vector": [0.5, 1.5], "paid": True, "code": "007"},
    {"user": {"city": "Lima"}, "age": None, "vector": [2.5, 3.5], "paid": False, "late": 1.25},
    {"age": 45, "user": None, "vector": [4.5, 5.5], "paid": True, "code": 12},
]


def described(table):
    return {column.name: (column.kind, column.is_nested, column.strings()) for column in table.columns}


def test_a_list_of_dicts_gives_the_columns_of_a_json_file(tmp_path):
    table = table_of(RECORDS)
    assert table.has_names
    assert described(table) == described(reading.table_of(tmp_path / "rows.json", json.dumps(RECORDS), ()))


def test_a_key_that_a_record_lacks_is_a_missing_cell():
    np.testing.assert_array_equal(table_of(iter(RECORDS)).find("late").numbers(), [np.nan, 1.25, np.nan])


def test_records_may_hold_numpy_values():
    table = table_of([{"n": np.float32(0.5), "word": "a"}, {"n": np.int64(2), "word": np.nan}])
    assert [column.strings() for column in table.columns] == [["0.5", "2"], ["a", ""]]


def test_records_may_hold_images():
    photo = pillow().new("RGB", (4, 4))
    assert table_of([{"photo": photo}, {}]).find("photo").cells.tolist() == [photo, None]


@pytest.mark.parametrize(
    ("X", "message"), [({"a": 1}, "single dict"), ([{"a": 1}, [1]], r"X\[1\] is not"), ([{}], "no keys")]
)
def test_what_is_no_list_of_records_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        table_of(X)
