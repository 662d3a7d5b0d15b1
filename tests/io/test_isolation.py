"""Reading a file changes no setting of the process, and imports only what its format needs."""

import csv
import os
import subprocess
import sys

import pandas as pd
import pytest

from manyclass.utils.errors import InputError
from tests.io.reading import cells_of


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays(tmp_path):
    before, text = csv.field_size_limit(), "word\n" * 100_000
    assert cells_of(tmp_path / "a.csv", f'text,label\n"{text}",a\n')["text"] == [text]
    assert csv.field_size_limit() == before < len(text)


def test_a_zone_that_polars_refuses_is_reported_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.delenv(setting := "POLARS_IGNORE_TIMEZONE_PARSE_ERROR", raising=False)
    pd.DataFrame({"at": pd.to_datetime(["2024-01-01 10:00+05:30"]), "label": ["a"]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=f"Set {setting}=1"):
        cells_of(tmp_path / "a.parquet")
    assert setting not in os.environ
    monkeypatch.setenv(setting, "1")
    assert cells_of(tmp_path / "a.parquet")["at"] == ["2024-01-01T04:30"]


_IMPORTS = """
import importlib, sys
for name in "tables writers outputs labelled image_paths class_tables readers.csv.fast_path".split():
    importlib.import_module(f"manyclass.io.{name}")
from manyclass.io.readers import formats
for format in "csv jsonl parquet excel fasttext lines".split():
    importlib.import_module(f"manyclass.io.readers.{formats._FORMATS[format][0]}")
print(*{"sklearn", "scipy.sparse", "manyclass.solvers"}.intersection(sys.modules))
"""


def test_dense_formats_need_no_scikit_learn_scipy_or_solver():
    assert subprocess.check_output([sys.executable, "-c", _IMPORTS], text=True).split() == []
