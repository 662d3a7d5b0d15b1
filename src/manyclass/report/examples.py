"""The rows that a page shows: a bounded choice, made a batch at a time, with some for every cell of the matrix."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from manyclass.core.outcomes import Outcomes
from manyclass.data.image_io import pillow
from manyclass.data.table import Column, Table
from manyclass.features.embeddings.images import is_blank
from manyclass.report.findings import suspects_in
from manyclass.report.rendering import as_json
from manyclass.report.thumbnails import caption, picture_column, thumbnail
from manyclass.utils import progress
from manyclass.utils.errors import shortened
from manyclass.utils.threads import run_all, using_threads

MAX_SUSPECTS = 500
_MAX_ROWS, _MAX_A_CELL, _MAX_BYTES = 20_000, 40, 2_200_000
_BYTES_BESIDE_TEXT = 24
_MAX_PICTURES = 1000  # of about 3 kB
_MISTAKES_A_HIT = 4  # mistakes teach more, so more of them are shown
_LONGEST, _MAX_COLUMNS = 400, 30


class Example(NamedTuple):
    """A row to show. `place` is its index among the rows that were added, and `number` its number in its file.

    `picture` is the image's cell, which `with_thumbnails` replaces by a thumbnail.
    """

    place: int
    number: int
    text: str | None
    picture: Any = None


class Examples:
    """Keeps the most instructive of the rows that are added."""

    def __init__(self, show_rows: bool, n_classes: int | None = None) -> None:
        """Without `show_rows`, only the suspects' row numbers are kept. `n_classes` is as for `suspects_in`."""
        self.show_rows, self._n_classes, self._seen = show_rows, n_classes, 0
        self._kept: list[Example] = []
        self._outcomes: list[Outcomes] = []

    def add(self, table: Table | None, outcomes: Outcomes, numbers: np.ndarray) -> None:
        """Consider a batch. Rows share a cell if they have the same true and predicted codes."""
        known, joined = len(self._kept), Outcomes.joined([*self._outcomes, outcomes])
        chosen = _most_wanted(joined, self._n_classes, self.show_rows)
        fresh = chosen[chosen >= known] - known
        shown = table.take(fresh) if table is not None and self.show_rows else None
        added = iter(described(shown, self._seen + fresh, numbers[fresh]))
        self._kept = [self._kept[at] if at < known else next(added) for at in chosen.tolist()]
        self._outcomes, self._seen = [joined.take(chosen)], self._seen + len(numbers)

    def chosen(self) -> list[Example]:
        """The rows to show, most wanted first, as many as fit on a page."""
        sizes = list(map(_size, self._kept))
        return with_thumbnails(self._kept[: np.searchsorted(np.cumsum(sizes), _MAX_BYTES)])


def described(table: Table | None, places: np.ndarray, numbers: np.ndarray, longest: int = _LONGEST) -> list[Example]:
    """The rows as examples. If there is a `table`, they have its pictures, and its texts cut to about `longest`."""
    texts: Any = repeat(None)
    pictures: Any = repeat(None)
    if table is not None:
        if (column := picture_column(table)) is not None:
            pictures = [None if is_blank(cell) else cell for cell in column.cells.tolist()]
            captions = Column(column.name, np.fromiter(map(caption, pictures), object), column.row_numbers)
            table = Table([captions if own is column else own for own in table.columns], True)
        texts = _texts(table, longest)
    return list(map(Example, places.tolist(), numbers.tolist(), texts, pictures))


def in_full(table: Table, places: np.ndarray) -> tuple[list[Example], bool]:
    """The rows at `places` with their whole texts, or else with the longest cut to fit on a page; and which it is."""
    shown, numbers, longest = table.take(places), table.row_numbers[places], 2 * _MAX_BYTES
    rows = whole = described(shown, places, numbers, longest)
    while longest > _LONGEST and sum(map(_size, rows)) > _MAX_BYTES:
        longest = min(longest, max(len(row.text or "") for row in rows)) * 3 // 4
        rows = described(shown, places, numbers, longest)
    return with_thumbnails(rows), rows is whole


def _size(row: Example) -> int:
    """About how many bytes a row takes on a page, without its picture."""
    return _BYTES_BESIDE_TEXT + len(as_json(row.text).encode(errors="replace"))


def with_thumbnails(rows: list[Example]) -> list[Example]:
    """The first rows with their pictures as thumbnails, as many as fit on a page."""
    if all(row.picture is None for row in rows):
        return rows
    progress.report("Making thumbnails")
    pillow()
    with using_threads(None):
        made = run_all(lambda row: None if row.picture is None else thumbnail(row.picture), rows[:_MAX_PICTURES])
    return [row._replace(picture=own) for row, own in zip(rows, made, strict=False)]


def listed_suspects(outcomes: Outcomes, n_classes: int | None) -> np.ndarray:
    """The rows whose labels a page lists: those that the model is sure are wrong, or failing any, those it disputes."""
    sure, others = suspects_in(outcomes, n_classes)
    return (sure if len(sure) else others)[:MAX_SUSPECTS]


def _most_wanted(outcomes: Outcomes, n_classes: int | None, for_cells: bool) -> np.ndarray:
    """Rank the rows to show: suspects, then round-robin over the matrix's cells, most confident rows first."""
    suspects = listed_suspects(outcomes, n_classes)
    if not for_cells:
        return suspects
    rows = np.flatnonzero(outcomes.weights)
    cells = outcomes.true[rows] * (outcomes.predicted.max(initial=0) + 1) + outcomes.predicted[rows]
    order = np.lexsort((-outcomes.confidence[rows], cells))
    rows, cells = rows[order], cells[order]
    starts, stops = (np.searchsorted(cells, cells, side) for side in ("left", "right"))
    ranks = np.arange(len(rows)) - starts
    turns = np.where(outcomes.correct[rows], _MISTAKES_A_HIT * ranks + 0.5, ranks)
    wanted = rows[np.lexsort((starts - stops, turns))[: min(_MAX_ROWS, (turns < _MAX_A_CELL).sum())]]
    return np.r_[suspects, wanted[~np.isin(wanted, suspects)]]


def _texts(table: Table, longest: int) -> list[str]:
    """A lone column as it is; otherwise each filled cell after its column's name."""
    if len(table.columns) == 1:
        return [_tidy(cell, longest) for cell in table.columns[0].strings()]
    columns, lines = table.columns[:_MAX_COLUMNS], []
    names = [_isolated(_tidy(column.name, longest // 4)) for column in columns]
    more = " ..." * (len(table.columns) > len(columns))
    for cells in zip(*(column.strings() for column in columns), strict=True):
        named = (
            f"{name}: {_isolated(_tidy(cell, longest // 2))}" for name, cell in zip(names, cells, strict=True) if cell
        )
        lines.append(shortened(" · ".join(named) + more, 2 * longest))
    return lines


def _tidy(text: str, max_length: int) -> str:
    return shortened(" ".join(text[: 4 * max_length].split()), max_length)


def _isolated(text: str) -> str:
    """Isolate a cell's direction, so that right-to-left text does not turn its neighbours around."""
    return text if text.isascii() else f"\u2068{text}\u2069"


def content_data(rows: list[Example]) -> dict[str, Any]:
    data: dict[str, Any] = {"number": [row.number for row in rows], "text": [row.text for row in rows]}
    if any(row.picture for row in rows):
        data["picture"] = [row.picture for row in rows]
    return data
