"""Results as Polars frames. Only the jobs that give a table import this, since Polars takes 40 MB."""

import contextlib
import re
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from manyclass.data import cells
from manyclass.data.table import Column, format_cell
from manyclass.runtime.output import Coded, Columns
from manyclass.utils.errors import InputError, listed
from manyclass.workflows.options import OutputOptions

if TYPE_CHECKING:
    from manyclass.explanations.explainer import Explanation

SET_SEPARATOR = "|"

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*$"


def blanked(table: pl.DataFrame, rows: np.ndarray | None) -> pl.DataFrame:
    """The table with the marked `rows` emptied and sent to review."""
    if rows is None or not rows.any():
        return table
    blanks = {name: pl.lit("review" if name == "decision" else None) for name in table.columns}
    return table.select(
        pl.when(pl.Series(rows)).then(blank).otherwise(name).alias(name) for name, blank in blanks.items()
    )


def explanation_columns(explanations: list["Explanation"], output: OutputOptions) -> list[pl.Series]:
    """The runner-up of each row, and why it lost."""
    runners_up = pl.Series("runner_up", [format_cell(found.runner_up) for found in explanations], pl.String)
    reasons = pl.Series("explanation", [_worded(found) or None for found in explanations], pl.String)
    return [escaped(runners_up, output), escaped(reasons, output)]


def _worded(found: "Explanation") -> str:
    """An explanation as one cell."""
    return "; ".join(f"{name} ({strength:+.3g})" for name, strength in found.features) or " and ".join(found.path)


def _kept_series(column: Column, output: OutputOptions) -> pl.Series:
    """A column of the input as one of the output."""
    if output.is_typed and column.kind in "biufM":
        is_odd_time = column.kind == "M" and np.datetime_data(column.cells.dtype)[0] not in ("D", "ms", "us", "ns")
        return pl.Series(
            column.name, column.cells.astype("datetime64[us]") if is_odd_time else column.cells, nan_to_null=True
        )
    if output.is_typed and column.kind == "O":
        with contextlib.suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):  # of mixed types
            series = pl.Series(column.name, column.cells.tolist())
            if not re.search("Binary|Object", str(series.dtype)):  # which JSON cannot hold
                return series
    texts = map(cells.as_text, column.cells.tolist()) if column.is_nested else column.strings()
    series = pl.Series(column.name, [text or None for text in texts], pl.String)
    return escaped(series, output).alias(escaped(pl.Series([column.name]), output)[0])


def escaped(texts: pl.Series, output: OutputOptions) -> pl.Series:
    """The texts, with an apostrophe before any that a spreadsheet would run."""
    if output.is_typed or output.raw_cells:
        return texts
    risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(risky.fill_null(False), texts).alias(texts.name)


def output_frame(columns: Columns, output: OutputOptions, separator: str = SET_SEPARATOR) -> pl.DataFrame:
    """The columns of `output_columns` as a frame, in which a set is its members joined by `separator`."""

    def series(name: str, values: np.ndarray | Coded | list[list[Any]]) -> pl.Series:
        if isinstance(values, Coded):
            labels = values.values.tolist()
            return safe(pl.Series(labels if output.is_typed else list(map(format_cell, labels)))).gather(values.codes)
        if isinstance(values, list):  # harmless labels can join into a formula: -1|+1
            member = "{:.4f}".format if name == "label_probabilities" else format_cell
            return safe(pl.Series([separator.join(map(member, row)) or None for row in values], dtype=pl.String))
        return pl.Series(values) if values.dtype.kind == "f" else safe(pl.Series(values.tolist(), dtype=pl.String))

    safe = partial(escaped, output=output)

    return pl.DataFrame({name: series(name, values) for name, values in columns.items()})


def check_kept(kept: list[Column], own: Iterable[str]) -> None:
    if clashes := {column.name for column in kept} & set(own):
        raise InputError(f"--keep {listed(clashes)} clashes with a column of the output. Rename it in the data.")


def with_kept(kept: list[Column], results: pl.DataFrame, output: OutputOptions) -> pl.DataFrame:
    """The results, after the columns that are copied from the input."""
    check_kept(kept, results.columns)
    return pl.DataFrame([*(_kept_series(column, output) for column in kept), *results])
