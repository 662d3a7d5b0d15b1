"""The columns of a job's output, as batches of results."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from manyclass.data.results import Coded, ResultColumn, Results, Typed
from manyclass.data.table import Column, format_cell
from manyclass.decision.decisions import REVIEW
from manyclass.runtime.output import Columns
from manyclass.utils.errors import InputError, listed

SET_SEPARATOR = "|"


def as_results(columns: Columns, separator: str = SET_SEPARATOR) -> Results:
    """The columns of `output_columns` as results, in which a set is its members joined by `separator`."""

    def result(name: str, values: np.ndarray | Coded | list[list[Any]]) -> ResultColumn:
        if isinstance(values, Coded):
            return values
        if isinstance(values, list):
            member = "{:.4f}".format if name == "label_probabilities" else format_cell
            return Typed(str, [separator.join(map(member, row)) or None for row in values])
        if values.dtype.kind != "f":
            return Typed(str, values.tolist())
        return Typed(float, values.tolist()) if name == "prediction" else values  # a regression keeps all its digits

    return {name: result(name, values) for name, values in columns.items()}


def blanked(results: Results, rows: np.ndarray | None) -> Results:
    """The results with the marked `rows` emptied and sent to review."""
    if rows is None or not rows.any():
        return results

    def blank(name: str, column: ResultColumn) -> ResultColumn:
        if isinstance(column, Coded):
            return Coded(column.values, np.where(rows, -1, column.codes))
        if isinstance(column, Typed):
            empty = REVIEW if name == "decision" else None
            return Typed(
                column.kind, [empty if is_own else own for own, is_own in zip(column.values, rows, strict=True)]
            )
        return np.where(rows, np.nan, column)

    return {name: blank(name, column) for name, column in results.items()}


def check_kept(kept: list[Column], own: Iterable[str]) -> None:
    if clashes := {column.name for column in kept} & set(own):
        raise InputError(f"--keep {listed(clashes)} clashes with a column of the output. Rename it in the data.")


def with_kept(kept: list[Column], results: Results) -> Results:
    """The results, after the columns that are copied from the input."""
    check_kept(kept, results)
    return {**{column.name: column for column in kept}, **results}
