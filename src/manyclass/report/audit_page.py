"""The page for an audit: its rows, with their pictures."""

from typing import Any

import numpy as np

from manyclass.data.table import Table
from manyclass.report.examples import described, with_thumbnails
from manyclass.report.rendering import render

_MAX_ROWS = 500


def audit_page(findings: list[dict[str, Any]], places: np.ndarray, table: Table, n_checked: int, source: str) -> str:
    """`findings` are the lines of the audit's table, for the rows of `table` at `places`."""
    shown = places[:_MAX_ROWS]
    rows = with_thumbnails(described(table.take(shown), shown, table.row_numbers[shown]))
    context = {"lines": list(zip(rows, findings, strict=False)), "n_found": len(findings), "n_checked": n_checked}
    return render("audit.html", "Audit of labels", source, {}, **context)
