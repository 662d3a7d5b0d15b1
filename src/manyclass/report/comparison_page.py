"""The pages that compare two models, and that show an audit."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.outcomes import Outcomes
from manyclass.data.table import Table
from manyclass.metrics.comparison import PairedComparison, comparison_notes, verdict
from manyclass.metrics.confusions import Confusion
from manyclass.report.examples import Examples, content_data, described, with_thumbnails
from manyclass.report.layout import Layout
from manyclass.report.rendering import render

_MAX_CLASSES = 2**20
_MAX_ROWS = 500


def changes(first: Outcomes, second: Outcomes, is_changed: np.ndarray) -> Outcomes:
    """What `Examples` chooses by: only the rows whose prediction changed, in a cell for each pair of predictions."""
    pairs = (1 + first.predicted) * _MAX_CLASSES + second.predicted
    return replace(first, predicted=pairs, true_probability=first.confidence, weights=is_changed.astype(np.float64))


def comparison_page(
    comparison: PairedComparison, examples: Examples, title: str, source: str, models: tuple[str, str]
) -> str:
    """The page on where two `models` differ."""
    first, second = comparison.outcomes
    size = len(comparison.classes)
    cells = np.tile(first.true, 2), np.r_[first.predicted, second.predicted]
    both = Confusion(sp.coo_array((np.ones(2 * comparison.rows), cells), (size, size)))
    both.classes = comparison.classes
    layout, results = Layout(both), comparison.per_class
    data: dict[str, Any] = {
        "names": layout.names,
        "models": models,
        "matrix": layout.matrix_data(comparison.matrix, np.bincount(first.true, minlength=size)),
        "changes": {
            "fixed": [result.fixed for result in results],
            "broken": [result.broken for result in results],
            "place": [layout.place_of[result.label] for result in results],
            "before": [round(result.first_recall * result.rows) for result in results],
        },
        "rows": None,
    }
    if examples.show_rows:
        rows = examples.chosen()
        places = np.array([row.place for row in rows], np.intp)
        codes = {"truth": first.true, "earlier": first.predicted, "predicted": second.predicted}
        data["rows"] = {name: layout.places[values[places]].tolist() for name, values in codes.items()}
        data["rows"] |= content_data(rows)
    context = {"result": comparison, "models": models, "notes_of": comparison_notes, "verdict_of": verdict}
    return render("comparison.html", title, source, data, layout=layout, examples=examples, **context)


def audit_page(findings: list[dict[str, Any]], places: np.ndarray, table: Table, n_checked: int, source: str) -> str:
    """The page of an audit, whose `findings` are for the rows of `table` at `places`."""
    shown = places[:_MAX_ROWS]
    rows = with_thumbnails(described(table.take(shown), shown, table.row_numbers[shown]))
    context = {"lines": list(zip(rows, findings, strict=False)), "n_found": len(findings), "n_checked": n_checked}
    return render("audit.html", "Audit of labels", source, {}, **context)
