"""Predictions and audits as tables."""

import contextlib
import re
from typing import Any

import numpy as np
import polars as pl

from manyclass.core.targets.class_spelling import class_key
from manyclass.data import cells
from manyclass.data.table import Column, format_cell
from manyclass.explanations.explainer import Explanation
from manyclass.metrics.auditing import Audit
from manyclass.runtime.output import Coded, Columns
from manyclass.utils.errors import quoted

SET_SEPARATOR = "|"

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*$"
SCHEMA = {
    "row": pl.Int64,
    "label": pl.String,
    "suggested": pl.String,
    "label_probability": pl.Float64,
    "suggested_probability": pl.Float64,
    "conflicts_with": pl.Int64,
}


def blanked(table: pl.DataFrame, rows: np.ndarray | None) -> pl.DataFrame:
    """The marked `rows` lose their results, and go to review."""
    if rows is None or not rows.any():
        return table
    blanks = {name: pl.lit("review" if name == "decision" else None) for name in table.columns}
    return table.select(
        pl.when(pl.Series(rows)).then(blank).otherwise(name).alias(name) for name, blank in blanks.items()
    )


def explanation_columns(explanations: list[Explanation], raw: bool) -> list[pl.Series]:
    runners_up = pl.Series("runner_up", [format_cell(found.runner_up) for found in explanations], pl.String)
    reasons = pl.Series("explanation", [_worded(found) or None for found in explanations], pl.String)
    return [column if raw else as_text(column) for column in (runners_up, reasons)]


def _worded(found: Explanation) -> str:
    """A file's rows count from 1."""
    features = [f"{name} ({strength:+.3g})" for name, strength in found.features]
    rows = [
        f"training row {row + 1} ({quoted(format_cell(label))}, {gap:.3g} away)" for row, label, gap in found.neighbours
    ]
    return "; ".join(features + rows) or " and ".join(found.path)


def kept_series(column: Column, typed: bool, raw: bool) -> pl.Series:
    """A column copied to the output. Unless `raw`, an apostrophe stops a spreadsheet from running a cell."""
    if typed and column.kind in "biufM":
        is_odd_time = column.kind == "M" and np.datetime_data(column.cells.dtype)[0] not in ("D", "ms", "us", "ns")
        return pl.Series(
            column.name, column.cells.astype("datetime64[us]") if is_odd_time else column.cells, nan_to_null=True
        )
    if typed and column.kind == "O":
        with contextlib.suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):  # of mixed types
            series = pl.Series(column.name, column.cells.tolist())
            if not re.search("Binary|Object", str(series.dtype)):  # which JSON cannot hold
                return series
    texts = map(cells.as_text, column.cells.tolist()) if column.is_nested else column.strings()
    series = pl.Series(column.name, [text or None for text in texts], pl.String)
    return series if typed or raw else as_text(series).alias(as_text(pl.Series([column.name]))[0])


def as_text(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(risky.fill_null(False), texts).alias(texts.name)


def output_frame(columns: Columns, typed: bool, raw: bool, separator: str = SET_SEPARATOR) -> pl.DataFrame:
    """The output's columns for a file. Labels keep their type if it is `typed`, and unless `raw` can be no formula."""

    def series(name: str, values: np.ndarray | Coded | list[list[Any]]) -> pl.Series:
        if isinstance(values, Coded):
            labels = values.values.tolist()
            return escaped(pl.Series(labels if typed else list(map(format_cell, labels)))).gather(values.codes)
        if isinstance(values, list):  # harmless labels can join into a formula: -1|+1
            member = "{:.4f}".format if name == "label_probabilities" else format_cell
            return escaped(pl.Series([separator.join(map(member, row)) or None for row in values], dtype=pl.String))
        return pl.Series(values) if values.dtype.kind == "f" else escaped(pl.Series(values.tolist(), dtype=pl.String))

    def escaped(labels: pl.Series) -> pl.Series:
        return labels if raw or typed else as_text(labels)

    return pl.DataFrame({name: series(name, values) for name, values in columns.items()})


def audit_table(audit: Audit, labels: Column, raw: bool) -> tuple[np.ndarray, pl.DataFrame]:
    """The places of its rows, and the table: the disputed rows, worst first, and then the other duplicates."""
    names, numbers, rival_of = labels.strings(), np.asarray(labels.row_numbers).tolist(), dict[int, int]()
    for copies in audit.duplicates:
        is_like_first = [class_key(names[row]) == class_key(names[copies[0]]) for row in copies]
        first, other = copies[0], copies[is_like_first.index(False)]
        rival_of |= {row: numbers[other if alike else first] for row, alike in zip(copies, is_like_first, strict=True)}
    doubts = zip(map(format_cell, audit.suggested), audit.label_probability, audit.suggested_probability, strict=True)
    doubt_of = dict(zip(audit.rows.tolist(), doubts, strict=True))
    rows = list(doubt_of | rival_of)
    lines = [(numbers[row], names[row], *doubt_of.get(row, (None,) * 3), rival_of.get(row)) for row in rows]
    table = pl.DataFrame(lines, SCHEMA, orient="row")
    return np.array(rows, np.intp), table if raw else table.with_columns(map(as_text, table["label", "suggested"]))
