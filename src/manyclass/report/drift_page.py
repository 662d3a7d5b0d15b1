"""The page on drift."""

import numpy as np

from manyclass.data.table import Table
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.report.advice import Advice
from manyclass.report.examples import Example, described, with_thumbnails
from manyclass.report.rendering import render
from manyclass.runtime.drift.result import Drift

_MAX_ROWS, _MAX_COLUMNS, _MAX_CLASSES = 20, 60, 12


class StrangestRows:
    """Keeps the least familiar of the `rows` that are added, without duplicates."""

    def __init__(self) -> None:
        self._kept = dict[object, tuple[float, Example]]()

    def add(self, table: Table, familiarity: np.ndarray) -> None:
        usable = np.flatnonzero(~unusable_rows(table))
        places = usable[np.argsort(familiarity[usable], kind="stable")[: 10 * _MAX_ROWS]]
        for row in described(table.take(places), places, table.row_numbers[places]):
            self._kept.setdefault(row.text or row.number, (float(familiarity[row.place]), row))
        self._kept = dict(sorted(self._kept.items(), key=lambda item: item[1][0])[:_MAX_ROWS])

    @property
    def rows(self) -> list[Example]:
        return [row for _, row in self._kept.values()]


def drift_page(found: Drift, rows: list[Example] | None, title: str, source: str, advice: Advice | None = None) -> str:
    """The page on what was `found`. Without `rows`, it shows no word or category of the data either."""
    columns = [column for column in found.columns if column.shares or column.unknown_words or column.new_values]
    context = {"columns": columns[:_MAX_COLUMNS], "n_columns": len(columns), "classes": found.classes[:_MAX_CLASSES]}
    shown = None if rows is None else with_thumbnails(rows)
    return render(
        "drift.html", title, source, {}, found=found, rows=shown, show_rows=rows is not None, advice=advice, **context
    )
