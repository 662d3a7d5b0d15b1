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
from manyclass.core.errors import InputError, quoted
from manyclass.explanations.explainer import Explanation
from manyclass.features.table_input import Column, spelled
from manyclass.probability.policy import Decisions
from manyclass.probability.ranking import top_classes

SET_SEPARATOR = "|"

_UNWRITTEN = (".xlsx", ".xls", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".zst")
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*$"


def prediction_names(top: int) -> list[str]:
    suffixes = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    return [name + suffix for suffix in suffixes for name in ("prediction", "probability")]


def ranked_classes(decisions: Decisions, top: int) -> np.ndarray:
    """The prediction, which costs may have chosen, and then the likeliest of the other classes."""
    if top == 1:
        return decisions._codes[:, None]
    led = decisions.probabilities.copy()
    np.put_along_axis(led, decisions._codes[:, None], np.inf, axis=1)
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
        sets = decisions._sets_of(np.array(names, dtype=object))
        cells = pl.Series("set", [SET_SEPARATOR.join(members) or None for members in sets], pl.String)
        columns.append(cells if raw else as_text(cells))  # harmless labels can join into a formula: -1|+1
    numbers = {"expected_cost": decisions.expected_cost, "familiarity": decisions.familiarity}
    return columns + [pl.Series(name, values) for name, values in numbers.items() if values is not None]


def explanation_columns(explanations: list[Explanation], raw: bool) -> list[pl.Series]:
    runners_up = pl.Series("runner_up", [spelled(found.runner_up) for found in explanations], pl.String)
    reasons = pl.Series("explanation", [_worded(found) or None for found in explanations], pl.String)
    return [column if raw else as_text(column) for column in (runners_up, reasons)]


def _worded(found: Explanation) -> str:
    """A file's rows count from 1."""
    features = [f"{name} ({strength:+.3g})" for name, strength in found.features]
    rows = [
        f"training row {row + 1} ({quoted(spelled(label))}, {gap:.3g} away)" for row, label, gap in found.neighbours
    ]
    return "; ".join(features + rows) or " and ".join(found.path)


def kept_series(column: Column, typed: bool, raw: bool) -> pl.Series:
    """A column copied to the output. Unless `raw`, an apostrophe stops a spreadsheet from running a cell."""
    if typed and column.kind != "T":
        return pl.Series(column.name, column.cells.tolist() if column.kind == "O" else column.cells)
    cells = pl.Series(column.name, [cell or None for cell in column.strings()], pl.String)
    return cells if typed or raw else as_text(cells)


def as_text(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def is_parquet(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".parquet"


def check_table_name(output: Path | None) -> None:
    if output and (suffix := output.suffix.lower()) in _UNWRITTEN:
        raise InputError(f"Cannot write {suffix} files. End the name with .csv, .tsv, .csv.gz or .parquet.")


def write_predictions(tables: Iterable[pl.DataFrame], output: Path | None) -> None:
    """The name picks the format: Parquet, TSV or CSV, the last two perhaps gzipped. None is standard output."""
    check_table_name(output)
    suffixes = [suffix.lower() for suffix in output.suffixes] if output else []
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
