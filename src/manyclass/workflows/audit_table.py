"""An audit as a table."""

import numpy as np
import polars as pl

from manyclass.core.targets.class_spelling import class_key
from manyclass.data.table import Column, format_cell
from manyclass.metrics.auditing import Audit
from manyclass.workflows.predictions import as_text

SCHEMA = {
    "row": pl.Int64,
    "label": pl.String,
    "suggested": pl.String,
    "label_probability": pl.Float64,
    "suggested_probability": pl.Float64,
    "conflicts_with": pl.Int64,
}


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
