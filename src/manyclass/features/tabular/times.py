"""When each row happened, as a number that sorts."""

import re

import narwhals as nw
import numpy as np

from manyclass.core.model import Input
from manyclass.data.dates import looks_like_date
from manyclass.data.frames import table_of
from manyclass.data.numbers import is_missing_word
from manyclass.data.table import Column
from manyclass.features.tabular.column_types import ENCODERS, guess_type
from manyclass.features.tabular.date_encoders import Calendar, Date
from manyclass.features.tabular.encoders import Number
from manyclass.utils.errors import InputError, counted, quoted, warn

_STANDARD_ERRORS, _MATERIAL = 4, 0.005  # the second is about the gain in log-loss
_MONTH = r"^(\d{4})[-/](\d\d?)$"


def times_in(column: Column, kind: str | None = None) -> np.ndarray:
    """A column's times, with NaN where missing. `kind` is "number" or one of the date types, in place of the guess."""
    column.refuse_nested()
    if kind is None and (column.kind == "M" or column.plain_numbers is None):
        column = column if column.kind == "M" else _with_days(column)
        kind = "date" if column.kind == "M" or any(map(looks_like_date, column.distinct[0][:100])) else None
    encoder = ENCODERS.get(kind or "number", Number)(column.name)
    if not isinstance(encoder, Date | Number):
        raise InputError(f"Column {quoted(column.name)} holds times, so its type must be a date or number.")
    if isinstance(encoder, Number) and column.plain_numbers is None:
        cells, places = column.distinct
        if (is_word := np.array([any(map(str.isalpha, cell)) and not is_missing_word(cell) for cell in cells])).any():
            fault = "which is neither a date nor a number. Write times as 2025-12-31 or 2025-12-31 23:59."
            raise column.error(is_word[places].argmax(), fault)
    return encoder.values(column, learn=True)


def _with_days(column: Column) -> Column:
    """The column with each month, such as 2025-03, as its first day."""
    cells, places = column.distinct
    days = np.array([re.sub(_MONTH, r"\1-\2-1", cell) for cell in cells], dtype=object)
    return Column(column.name, days[places], column.row_numbers)


def checked_times(times: Input, weights: np.ndarray) -> np.ndarray:
    """The user's `times` as numbers. Raises `InputError` unless some row with weight is later than another."""
    series = nw.from_native(times, pass_through=True, allow_series=True)
    if np.shape(times) != weights.shape:
        raise InputError(f"times has shape {np.shape(times)}, but there are {len(weights)} rows. Give one for each.")
    if isinstance(series, nw.Series):
        column = table_of(series.alias("times").to_frame().to_native()).columns[0]
    else:
        column = Column("times", np.asarray(times), range(len(weights)))
    values = times_in(column)
    known = values[(weights > 0) & ~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        raise InputError("No row has a later time than another, so the latest cannot be held out. Check the times.")
    if missing := int(np.count_nonzero(weights)) - len(known):
        warn(f"{counted(missing, 'row')} without a time will stay in training.")
    return values


def calendar_type(column: Column, kind: str | None, labels: Column) -> str | None:
    """The type that gives the weekday, hour and month of a column of times, if those tell the class."""
    if not (kind := kind or guess_type(column, may_be_id=False)).startswith("date"):
        return None
    encoder = ENCODERS[kind := kind.replace("date", "calendar")](column.name)
    assert isinstance(encoder, Calendar)
    cycles, codes = encoder.cycles(encoder.values(column, learn=True)).values(), labels.distinct[1]
    moments = Date.values(encoder, column, learn=False)
    is_later = moments > np.nanmedian(moments)
    return kind if any(_tells_class(own, codes, is_later) for own in cycles) else None


def _tells_class(places: np.ndarray, codes: np.ndarray, is_later: np.ndarray) -> bool:
    """Whether the classes differ by the place in a cycle, alike in the earlier and later rows: a drift is no cycle."""
    places = np.unique(places, return_inverse=True)[1]
    np.add.at(counts := np.zeros((2, places.max() + 1, codes.max() + 1)), (is_later.astype(int), places, codes), 1)
    earlier, later = map(_pearson_residuals, counts)
    error = max(np.linalg.norm(earlier), np.linalg.norm(later))
    return bool(np.vdot(earlier, later) > max(_STANDARD_ERRORS * float(error), _MATERIAL * len(codes)))


def _pearson_residuals(counts: np.ndarray) -> np.ndarray:
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    return (counts - expected) / np.sqrt(np.maximum(expected, 1))
