"""Predictions as a table, and that table as a file."""

import contextlib
import gzip
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from manyclass.compute.atomic import replacing
from manyclass.core.errors import InputError
from manyclass.features.table_input import Column
from manyclass.probability.policy import Decisions
from manyclass.probability.ranking import top_classes

SET_SEPARATOR = "|"

_UNWRITTEN = (".xlsx", ".xls", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".zst")
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*$"


def prediction_names(top: int) -> list[str]:
    suffixes = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    return [name + suffix for suffix in suffixes for name in ("prediction", "probability")]


def prediction_table(classes: pl.Series, decisions: Decisions, top: int) -> pl.DataFrame:
    """The prediction, which costs may have chosen, and then the likeliest of the other classes."""
    probabilities, ranked = decisions.probabilities, decisions._codes[:, None]
    if top > 1:
        led = probabilities.copy()
        np.put_along_axis(led, ranked, np.inf, axis=1)
        ranked = top_classes(led, top)
    shares = np.take_along_axis(probabilities, ranked, axis=1)
    columns = [column for rank in range(top) for column in (classes.gather(ranked[:, rank]), shares[:, rank])]
    return pl.DataFrame(dict(zip(prediction_names(top), columns, strict=True)))


def decision_columns(names: list[str], decisions: Decisions, with_decision: bool, raw: bool) -> list[pl.Series]:
    columns = [pl.Series("decision", decisions.decision.tolist(), pl.String)] * with_decision
    if decisions.in_set is not None:
        sets = decisions._sets_of(np.array(names, dtype=object))
        cells = pl.Series("set", [SET_SEPARATOR.join(members) or None for members in sets], pl.String)
        columns.append(cells if raw else _as_text(cells))  # harmless labels can join into a formula: -1|+1
    numbers = {"expected_cost": decisions.expected_cost, "familiarity": decisions.familiarity}
    return columns + [pl.Series(name, values) for name, values in numbers.items() if values is not None]


def kept_series(column: Column, typed: bool, raw: bool) -> pl.Series:
    """A column copied to the output. Unless `raw`, an apostrophe stops a spreadsheet from running a cell."""
    if typed and column.kind != "T":
        return pl.Series(column.name, column.cells.tolist() if column.kind == "O" else column.cells)
    cells = pl.Series(column.name, [cell or None for cell in column.strings()], pl.String)
    return cells if typed or raw else _as_text(cells)


def _as_text(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def is_parquet(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".parquet"


def write_predictions(tables: Iterable[pl.DataFrame], output: Path | None) -> None:
    """The name picks the format: Parquet, TSV or CSV, the last two perhaps gzipped. None is standard output."""
    suffixes = [suffix.lower() for suffix in output.suffixes] if output else []
    if suffixes and suffixes[-1] in _UNWRITTEN:
        raise InputError(f"Cannot write {suffixes[-1]} files. End the name with .csv, .tsv, .csv.gz or .parquet.")
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if is_parquet(output):
            pl.concat(tables, how="vertical_relaxed").write_parquet(file)
            return
        if suffixes[-1:] == [".gz"]:
            file = stack.enter_context(gzip.GzipFile(filename="", mode="wb", fileobj=file))
        for number, table in enumerate(tables):
            separator = "\t" if ".tsv" in suffixes[-2:] else ","
            file.write(table.write_csv(include_header=number == 0, separator=separator).encode())
            file.flush()
