"""The page for a model that gives several labels a row."""

from typing import Any

import numpy as np

from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.data.table import Table
from manyclass.metrics.confusions import confusion_of
from manyclass.metrics.label_sets import paired
from manyclass.metrics.predictions import Predictions
from manyclass.report.advice import Advice
from manyclass.report.automation import leading, levels_of
from manyclass.report.examples import Examples
from manyclass.report.findings import MAX_FIXES
from manyclass.report.layout import Layout
from manyclass.report.model_page import class_data, reliability_data, row_data, search_data
from manyclass.report.rendering import render
from manyclass.utils.errors import InputError

_NOTHING = "(no label)"


class SetExamples(Examples):
    """Examples for sets of labels, where a row shows in the cell of each of its pairs."""

    def add_sets(self, table: Table, outcomes: SetOutcomes) -> None:
        pairs, rows = paired(outcomes)
        if len(rows):
            self.add(table.take(rows), pairs, table.row_numbers[rows])


def sets_page(
    outcomes: SetOutcomes,
    names: list[str],
    examples: Examples,
    title: str,
    source: str,
    model: AutoLabelSets,
    advice: Advice,
    are_held_out: bool = False,
) -> str:
    """As `model_page`. `names` are the model's labels, and then any others."""
    pairs, nothing = paired(outcomes)[0], _NOTHING + " " * (_NOTHING in names)
    if not len(pairs.true):
        raise InputError("No row has a label or was given one, so there is nothing to report.")
    confusion = confusion_of(Predictions([*names, nothing], len(model.classes_), pairs, None))
    layout, rows = Layout(confusion), examples.chosen()
    hardest = [result for result in confusion.hardest() if result.label != nothing]
    shown = pairs.take(np.array([row.place for row in rows], np.intp))
    data: dict[str, Any] = {
        "names": layout.names,
        "matrix": layout.matrix_data(confusion.matrix, confusion.matrix.sum(axis=1)),
        "classes": class_data(hardest, layout, model=None, may_quote=False),
        "rows": row_data(rows, shown, layout, has_probabilities=False) if examples.show_rows else None,
        **({"reliability": reliability_data(*outcomes.likely_cells())} if outcomes.likely.nnz else {}),
        **search_data(model.leaderboard_),
    }
    actual, predicted, hits = outcomes.class_totals()
    mistakes = actual + predicted - 2 * hits
    worst = [code for code in np.argsort(-mistakes, kind="stable")[:MAX_FIXES].tolist() if mistakes[code] > 1e-9]
    levels = levels_of(model.evidence_.cuts()) if model.evidence_ and len(model.evidence_.weights) else []
    context = {
        "outcomes": outcomes,
        "n_labels": len(hardest),
        "precision": hits.sum() / (predicted.sum() or 1),
        "recall": hits.sum() / (actual.sum() or 1),
        "baseline": 2 * actual.max() / (actual.sum() + outcomes.weights.sum()),
        "commonest": names[actual.argmax()],
        "fixes": [(names[code], actual[code] - hits[code], predicted[code] - hits[code]) for code in worst],
        "model": model,
        "advice": advice,
        "lead": levels and leading(levels),
        "are_held_out": are_held_out,
        "estimates": [own for own in model.estimates_ if own.differs and are_held_out],
    }
    return render("sets.html", title, source, data, layout=layout, examples=examples, **context)
