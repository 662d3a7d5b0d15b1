"""Predictions as a table."""

import contextlib
import re
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.targets.multilabel import LISTS, in_form
from manyclass.data import cells
from manyclass.data.table import Column, format_cell
from manyclass.decision.decisions import Decisions, label_sets
from manyclass.decision.ranking import top_classes
from manyclass.explanations.explainer import Explanation
from manyclass.utils.errors import quoted

SET_SEPARATOR = "|"

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*$"


def prediction_names(top: int) -> list[str]:
    suffixes = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    return [name + suffix for suffix in suffixes for name in ("prediction", "probability")]


def ranked_classes(decisions: Decisions, top: int) -> np.ndarray:
    """The prediction, which costs may have chosen, and then the likeliest of the other classes."""
    if top == 1:
        return decisions.codes[:, None]
    led = decisions.probabilities.copy()
    np.put_along_axis(led, decisions.codes[:, None], np.inf, axis=1)
    return top_classes(led, top)


def prediction_table(classes: pl.Series, decisions: Decisions, top: int) -> pl.DataFrame:
    ranked = ranked_classes(decisions, top)
    shares = np.take_along_axis(decisions.probabilities, ranked, axis=1)
    columns: list[Any] = [
        column for rank in range(top) for column in (classes.gather(ranked[:, rank]), shares[:, rank])
    ]
    if decisions.path is not None:
        columns[:2] = pl.Series(decisions.path.tolist(), dtype=pl.String), decisions.path_probability
    return pl.DataFrame(dict(zip(prediction_names(top), columns, strict=True)))


def decision_columns(names: list[str], decisions: Decisions, with_decision: bool, raw: bool) -> list[pl.Series]:
    columns = [pl.Series("decision", decisions.decision.tolist(), pl.String)] * with_decision
    if decisions.in_set is not None:
        sets = label_sets(decisions, np.array(names, dtype=object))
        joined = pl.Series("set", [SET_SEPARATOR.join(members) or None for members in sets], pl.String)
        columns.append(joined if raw else as_text(joined))  # harmless labels can join into a formula: -1|+1
    numbers = {"expected_cost": decisions.expected_cost, "familiarity": decisions.familiarity}
    return columns + [pl.Series(name, values) for name, values in numbers.items() if values is not None]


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


def set_table(model: AutoLabelSets, shares: np.ndarray, top: int, raw: bool) -> pl.DataFrame:
    """`probability` is that the whole set is right, if the labels were independent."""
    given, join = model.estimator_._rule.chosen(shares), model.label_separator.join
    own = np.char.mod("%.4f", shares[np.arange(len(shares)).repeat(np.diff(given.indptr)), given.indices]).tolist()
    labels = pl.Series("prediction", [join(row) or None for row in in_form(given, model.classes_, LISTS)], pl.String)
    columns = [
        labels if raw else as_text(labels),  # harmless labels can join into a formula: -1|+1
        pl.Series("probability", np.where(given.toarray(), shares, 1 - shares).prod(axis=1)),
        pl.Series("label_probabilities", [join(own[a:b]) or None for a, b in pairwise(given.indptr)], pl.String),
    ]
    ranked, names = top_classes(shares, top * (top > 1)), pl.Series(model.classes_.tolist())
    for rank, codes in enumerate(ranked.T, 1):
        columns.append((names if raw else as_text(names)).gather(codes).alias(f"label_{rank}"))
        columns.append(pl.Series(f"probability_{rank}", shares[np.arange(len(shares)), codes]))
    return pl.DataFrame(columns)
