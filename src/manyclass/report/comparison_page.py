"""The pages that compare two models, and that show an audit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.outcomes import Outcomes
from manyclass.data.table import Table
from manyclass.metrics.comparison import PairedComparison, comparison_notes, verdict
from manyclass.metrics.confusions import Confusion
from manyclass.metrics.disagreement import Disagreement
from manyclass.metrics.set_comparison import SetComparison, set_verdict
from manyclass.report.advice import Step
from manyclass.report.examples import Examples, content_data, in_full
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
    layout = Layout(both)
    data: dict[str, Any] = {
        "names": layout.names,
        "models": models,
        "matrix": layout.matrix_data(comparison.matrix, np.bincount(first.true, minlength=size)),
        "changes": _change_data(comparison, layout),
        "rows": None,
    }
    if examples.show_rows:
        rows = examples.chosen()
        places = np.array([row.place for row in rows], np.intp)
        codes = {"truth": first.true, "earlier": first.predicted, "predicted": second.predicted}
        data["rows"] = {name: layout.places[values[places]].tolist() for name, values in codes.items()}
        data["rows"] |= content_data(rows)
    context: dict[str, object] = {
        "result": comparison,
        "models": models,
        "notes_of": comparison_notes,
        "verdict_of": verdict,
    }
    context["gains"] = [own for own in comparison.per_class if own.fixed > own.broken]
    context["losses"] = [own for own in reversed(comparison.per_class) if own.fixed < own.broken]
    return render("comparison.html", title, source, data, layout=layout, examples=examples, **context)


def differences_page(result: SetComparison | Disagreement, title: str, source: str, models: tuple[str, str]) -> str:
    """The page on two `models` of sets of labels, or on any two without labels. It holds no rows."""
    if isinstance(result, Disagreement):
        return render("disagreement.html", title, source, {}, result=result, models=models, most=_MAX_ROWS)
    context = {"result": result, "models": models, "verdict": set_verdict(result, *models), "most": _MAX_ROWS}
    return render("set_comparison.html", title, source, {}, **context)


def _change_data(comparison: PairedComparison, layout: Layout) -> dict[str, Any]:
    """The table of classes, greatest change first. Recall and precision are pairs: before, and after."""
    results = sorted(comparison.per_class, key=lambda result: -abs(result.fixed - result.broken))
    places = [layout.place_of[result.label] for result in results]
    totals = [own.class_totals(len(comparison.classes)) for own in comparison.outcomes]
    return {
        "place": places,
        "fixed": [result.fixed for result in results],
        "broken": [result.broken for result in results],
        "recall": [[round(result.first_recall, 6), round(result.second_recall, 6)] for result in results],
        "precision": [
            [round(hits[code] / predicted[code], 6) if predicted[code] else None for _, predicted, hits in totals]
            for code in layout.codes[places].tolist()
        ],
    }


def audit_page(
    findings: list[dict[str, Any]],
    places: np.ndarray,
    table: Table,
    n_checked: int,
    source: str,
    steps: Sequence[Step] = (),
) -> str:
    """The page of an audit, whose `findings` are for the rows of `table` at `places`. The `steps` act on them."""
    rows, are_whole = in_full(table, places[:_MAX_ROWS])
    context = {"lines": list(zip(rows, findings, strict=False)), "n_found": len(findings), "n_checked": n_checked}
    return render("audit.html", "Audit of labels", source, {}, are_whole=are_whole, steps=steps, **context)
