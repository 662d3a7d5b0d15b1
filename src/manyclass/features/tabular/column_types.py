"""Guessing what a column holds."""

import re
from collections.abc import Callable

import numpy as np

from manyclass.data.dates import DAY_FIRST, MONTH_FIRST, looks_like_date, parse_dates, parse_times
from manyclass.data.identifiers import MIN_ROWS, is_counter, names_date, names_group, names_id, names_numbering
from manyclass.data.image_io import IMAGE
from manyclass.data.numbers import TRUTH, is_missing_word, parse_numbers, unit_of
from manyclass.data.sparse_column import SPARSE
from manyclass.data.table import Column, Table, format_cell
from manyclass.features.bio.sequences import DNA, Protein, sequence_type
from manyclass.features.embeddings.encoders import ImageEncoder, holds_pictures
from manyclass.features.tabular.date_encoders import Calendar, Date, Time
from manyclass.features.tabular.encoders import Boolean, Category, Encoder, Number, Text
from manyclass.features.tabular.sparse import Sparse

ID, CONSTANT = "id", "constant"
ENCODERS: dict[str, Callable[[str], Encoder]] = {
    "text": Text,
    "category": Category,
    "number": Number,
    "boolean": Boolean,
    "date": Date,
    "time": Time,
    "protein": Protein,
    "dna": DNA,
    IMAGE: ImageEncoder,
    SPARSE: Sparse,
    "date-dmy": lambda name: Date(name, DAY_FIRST),
    "date-mdy": lambda name: Date(name, MONTH_FIRST),
    "calendar": Calendar,
    "calendar-dmy": lambda name: Calendar(name, DAY_FIRST),
    "calendar-mdy": lambda name: Calendar(name, MONTH_FIRST),
}

_MOSTLY_DIFFERENT, _NEARLY_ALL_DIFFERENT, _ALL_DIFFERENT = 0.5, 0.8, 0.98  # values, as a fraction of the rows
_MIN_GROUPS, _MIN_IDS, _MIN_NUMBERED = 10, 20, 100  # values that repeat, by how plainly the name says so
_SAMPLE = 500
_MIN_TYPED, _UNSEEN = 100, 0.1  # different values; and the fraction of the rows whose value no other has
_MIN_READABLE = 0.9
_MIN_MEASURED, _MAX_PADDED_CODES = 10, 50  # different values
_PADDED = re.compile(r"\n *0(?:\d{2,}|\d+\.\d+) *\n")


def guess_type(column: Column, may_be_id: bool) -> str:
    """A key of `ENCODERS`, or ID or CONSTANT for a column with nothing to learn from."""
    if column.kind == SPARSE:
        return SPARSE
    if holds_pictures(column):
        return IMAGE
    if column.kind == "M":
        return CONSTANT if len(np.unique(column.cells)) == 1 else "date"
    numbers = column.plain_numbers
    if numbers is None:
        return _type_of_words(column, may_be_id)
    return "boolean" if column.kind == "b" and np.ptp(numbers) else _type_of_numbers(column, numbers, may_be_id)


def counter_names(table: Table) -> tuple[str, ...]:
    """The columns of numbers whose values show them to be counters."""
    numbers = ((own, own.plain_numbers) for own in table.columns if own.kind != SPARSE)
    ids = ((own, values) for own, values in numbers if values is not None and guess_type(own, may_be_id=True) == ID)
    return tuple(own.name for own, values in ids if is_counter(own.name, values[~np.isnan(values)]))


def _is_named_id(name: str, n_values: int, n_filled: int) -> bool:
    """Whether the name, and enough different values, mark a column as an id. Its rows may repeat a little."""
    if names_id(name) or names_group(name):
        return n_values > (_MOSTLY_DIFFERENT if n_filled >= MIN_ROWS else _ALL_DIFFERENT) * n_filled
    return names_numbering(name) and n_filled >= MIN_ROWS and n_values > _NEARLY_ALL_DIFFERENT * n_filled


def _names_codes(name: str, n_values: int) -> bool:
    """Whether the name marks values that repeat as codes, such as customers', whose order says nothing."""
    kinds = (names_group, _MIN_GROUPS), (names_id, _MIN_IDS), (names_numbering, _MIN_NUMBERED)
    return any(n_values >= min_groups and names(name) for names, min_groups in kinds)


def _type_of_numbers(column: Column, numbers: np.ndarray, may_be_id: bool) -> str:
    """The type of a column of numbers, which may be a constant, dates, ids or codes."""
    known = numbers[~np.isnan(numbers)]
    if np.isinf(known).any():
        return "number"  # whose encoder names the row
    if len(known) == 0 or (len(known) == len(numbers) and known.min() == known.max()):
        return CONSTANT
    if column.is_categorical:
        return "category"
    if column.kind != "b" and names_date(column.name) and _are_counted_dates(known):
        return "date"
    if (known != np.round(known)).any():
        return "category" if _are_padded_codes(column, _SAMPLE // 5) else "number"
    n_values = len(np.unique(known))
    if may_be_id and (
        _is_named_id(column.name, n_values, len(known)) or (n_values >= MIN_ROWS and is_counter(column.name, known))
    ):
        return ID
    if _names_codes(column.name, n_values):
        return "category"
    return "category" if _are_padded_codes(column, _SAMPLE) else "number"


def _are_counted_dates(known: np.ndarray) -> bool:
    """Whether numbers could all be Excel's days, or all like 20251231, or all JSON's milliseconds."""
    ends = [format_cell(float(end)) for end in (known.min(), known.max())]
    if np.isnan(parse_dates(ends, "")).any() or known.max() > 10 * known.min():
        return False
    return not 1e5 < known[0] < 1e8 or not np.isnan(parse_dates(list(map(format_cell, np.unique(known))), "")).any()


def _are_padded_codes(column: Column, n_judged: int) -> bool:
    """Whether leading zeros mark numbers as codes, such as the postcode 01234 or the diagnosis 007.1."""
    if column.kind in "biuf":
        return False
    sample = "\n".join(map(format_cell, column.cells[:: max(1, len(column) // n_judged)].tolist()))
    if not _PADDED.search(f"\n{sample}\n"):
        return False
    # Measurements in a field of fixed width, such as 045.3, have many values and as many decimals each.
    decimals = {len(cell.partition(".")[2]) for cell in sample.split() if cell[-1].isdigit()}
    return decimals == {0} or len(decimals) > 1 or len(set(sample.split())) <= _MAX_PADDED_CODES


def _type_of_words(column: Column, may_be_id: bool) -> str:
    """The type of a column of strings, judged on a sample of its different cells."""
    cells, places = column.distinct
    counts = np.bincount(places)
    filled = [place for place, cell in enumerate(cells) if len(cell) > 8 or not is_missing_word(cell)]
    if len(cells) == 1 or not filled:
        return CONSTANT if len(cells) == 1 else "category"
    sampled = filled[:: max(1, len(filled) // _SAMPLE)]
    sample, fractions = [cells[place] for place in sampled], counts[sampled] / counts[sampled].sum()
    if all(cell.casefold() in TRUTH for cell in sample):
        truths = {TRUTH[cell.casefold()] for cell in sample}
        if len(truths) == 2 or all(len(cell) > 1 for cell in sample):
            return "boolean"
    are_dates = all(map(looks_like_date, sample))
    if are_dates or (names_date(column.name) and any(map(looks_like_date, sample))):  # the rest may be Excel's days
        readable = ~np.isnan(parse_dates(sample, DAY_FIRST)) | ~np.isnan(parse_dates(sample, MONTH_FIRST))
        if readable.all() or (are_dates and readable.mean() > _MIN_READABLE):
            return "date"
    if not np.isnan(parse_times(sample)).any():
        return "time"
    # A few values such as 4G and 5G are names.
    unit = unit_of(cells) if len(filled) >= _MIN_MEASURED or len(sample[0].split()) > 1 else ""
    words = parse_numbers([cell[:50] for cell in sample], False, unit=unit)[1]
    if not words.any() or (fractions @ ~words >= _MIN_READABLE and words.mean() < 0.25):
        return _type_of_numbers(column, column.parsed_numbers(unit=unit)[0], may_be_id)

    n_words = fractions @ [cell.count(" ") + 1 for cell in sample]
    size = fractions @ [len(cell.encode(errors="replace")) for cell in sample]
    variety = len(filled) / counts[filled].sum()
    if n_words < 1.5:
        is_code = size <= 64 and fractions @ [cell.isascii() and any(map(str.isdigit, cell)) for cell in sample] > 0.9
        is_numbered = len({re.sub(r"\d+", "0", cell) for cell in sample}) == 1  # as in T-1041
        is_serial = is_code and variety > (_MOSTLY_DIFFERENT if is_numbered else _NEARLY_ALL_DIFFERENT)
        is_named = (is_code or names_id(column.name)) and _is_named_id(column.name, len(filled), counts[filled].sum())
        if may_be_id and (is_named or (is_serial and len(filled) >= MIN_ROWS)):
            return ID
        if is_code and variety <= _MOSTLY_DIFFERENT and _names_codes(column.name, len(filled)):
            return "category"
    is_prose = n_words >= 4 or size >= 40 or (len(filled) > 20 and (n_words >= 2.5 or variety > 0.5))
    # Typed answers have a long tail of spellings. New rows will bring more, which only n-grams can read.
    has_tail = len(filled) > _MIN_TYPED and np.mean(counts[places] == 1) >= _UNSEEN
    is_typed = has_tail and fractions @ [not any(map(str.isdigit, cell)) for cell in sample] > 0.5
    if (is_prose or is_typed) and any(map(str.isalnum, "".join(sample[:50]))):
        return sequence_type(sample) or "text"
    return "category"
