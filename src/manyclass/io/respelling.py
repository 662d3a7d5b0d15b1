"""One format for a column that comes from files with different decimal signs or orders of dates."""

from dataclasses import replace

import numpy as np

from manyclass.data.dates import DAY_FIRST, MONTH_FIRST, looks_like_date, order_of, parse_dates
from manyclass.data.table import Column

_JUDGED_ROWS = 100


def in_one_spelling(parts: list[Column]) -> list[Column]:
    """Rewrite a column's parts in one format if their files disagree. Each file settles its own ambiguous cells."""
    files: dict[int, list[int]] = {}
    for at, part in enumerate(parts):
        if part.kind == "T":
            files.setdefault(id(part.locale), []).append(at)
    if len(files) < 2:
        return parts
    parts, groups = list(parts), list(files.values())
    signs = [_has_decimal_comma([parts[at] for at in places]) for places in groups]
    if {True, False} == set(signs) and any(map(_has_marks, parts)):  # whole numbers may be codes, such as 007
        for places, decimal_comma in zip(groups, signs, strict=True):
            for at in places:
                parts[at] = _as_numbers(parts[at], bool(decimal_comma))
        return parts
    if any(map(looks_like_date, parts[groups[0][0]].cells[:20].tolist())):
        orders = [order_of([cell for at in places for cell in parts[at].distinct[0]])[0] for places in groups]
        if {DAY_FIRST, MONTH_FIRST} <= set(orders):
            for places, order in zip(groups, orders, strict=True):
                for at in places if order else []:
                    parts[at] = _with_iso_dates(parts[at], order)
    return parts


def _has_decimal_comma(parts: list[Column]) -> bool | None:
    """Whether one file's first cells have a decimal comma, or None if they are not numbers."""
    first = parts[0].take(np.arange(min(len(parts[0]), _JUDGED_ROWS)))
    _, words, decimal_comma = first.parsed_numbers(first.locale.leans_to_comma)
    return None if words.sum() > 0.1 * len(words) else decimal_comma


def _has_marks(part: Column) -> bool:
    return part.kind == "T" and any(bool((np.strings.find(part.cells, mark) >= 0).any()) for mark in ".,")


def _as_numbers(part: Column, decimal_comma: bool) -> Column:
    values, words, _ = part.parsed_numbers(decimal_comma)
    return replace(part, cells=np.where(words, part.cells.astype(object), values.astype(object)))


def _with_iso_dates(part: Column, order: str) -> Column:
    """The column with its dates rewritten in ISO format, and other cells as they are."""
    cells, places = part.distinct
    seconds = parse_dates(cells, order)
    iso = np.datetime_as_string(np.nan_to_num(seconds).astype(np.int64).astype("datetime64[s]")).astype("T")
    return replace(part, cells=np.where(np.isnan(seconds), np.array(cells, "T"), iso)[places])
