"""Guessing what a column holds."""

import re
from collections.abc import Callable

import numpy as np

from manyclass.features.dates import DAY_FIRST, MONTH_FIRST, looks_like_date, parse_dates
from manyclass.features.embedded import IMAGE, Picture, holds_pictures
from manyclass.features.encoders import Boolean, Category, Date, Encoder, Number, Text
from manyclass.features.numbers import TRUTH, is_missing_word, parse_numbers
from manyclass.features.sequences import DNA, Protein, sequence_type
from manyclass.features.sparse import SPARSE, Sparse
from manyclass.features.table_input import Column

ID, CONSTANT = "id", "constant"
ENCODERS: dict[str, Callable[[str], Encoder]] = {
    "text": Text,
    "category": Category,
    "number": Number,
    "boolean": Boolean,
    "date": Date,
    "protein": Protein,
    "dna": DNA,
    IMAGE: Picture,
    SPARSE: Sparse,
    "date-dmy": lambda name: Date(name, DAY_FIRST),
    "date-mdy": lambda name: Date(name, MONTH_FIRST),
}

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|row)$|^id[\W_]|^unnamed)|[a-z](Id|ID)$")
_ID_ROWS = 20  # in fewer rows, all values may differ by chance
_SAMPLE = 500
_NUMBER_SHARE = 0.9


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


def _type_of_numbers(column: Column, numbers: np.ndarray, may_be_id: bool) -> str:
    known = numbers[~np.isnan(numbers)]
    if np.isinf(known).any():
        return "number"  # whose encoder names the row
    if len(known) == 0 or (len(known) == len(numbers) and known.min() == known.max()):
        return CONSTANT
    if column.is_categorical:
        return "category"
    if (known != np.round(known)).any():
        return "number"
    if may_be_id and len(np.unique(known)) > 0.98 * len(numbers):
        counts_rows = len(known) >= _ID_ROWS and np.ptp(known) < 1.5 * len(known)
        if counts_rows or _ID_NAME.search(column.name):
            return ID
    if column.kind in "biuf":
        return "number"
    sample = column.take(np.arange(0, len(column), max(1, len(column) // _SAMPLE))).strings()
    return "category" if any(re.fullmatch(r"0\d{2,}", cell.strip()) for cell in sample) else "number"  # postcodes


def _type_of_words(column: Column, may_be_id: bool) -> str:
    cells, places = column.distinct
    counts = np.bincount(places)
    filled = [place for place, cell in enumerate(cells) if len(cell) > 8 or not is_missing_word(cell)]
    if len(cells) == 1 or not filled:
        return CONSTANT if len(cells) == 1 else "category"
    sampled = filled[:: max(1, len(filled) // _SAMPLE)]
    sample, shares = [cells[place] for place in sampled], counts[sampled] / counts[sampled].sum()
    if all(cell.casefold() in TRUTH for cell in sample):
        truths = {TRUTH[cell.casefold()] for cell in sample}
        if len(truths) == 2 or all(len(cell) > 1 for cell in sample):
            return "boolean"
    if all(map(looks_like_date, sample)):
        readable = ~np.isnan(parse_dates(sample, DAY_FIRST)) | ~np.isnan(parse_dates(sample, MONTH_FIRST))
        if readable.mean() > _NUMBER_SHARE:
            return "date"
    words = parse_numbers([cell[:50] for cell in sample], False)[1]
    if not words.any() or (shares @ ~words >= _NUMBER_SHARE and words.mean() < 0.25):
        return _type_of_numbers(column, column.parsed_numbers()[0], may_be_id)

    n_words = shares @ [cell.count(" ") + 1 for cell in sample]
    size = shares @ [len(cell.encode(errors="replace")) for cell in sample]
    variety = len(filled) / counts[filled].sum()
    if may_be_id and variety > 0.98 and n_words < 1.5:
        is_code = size <= 64 and shares @ [cell.isascii() and any(map(str.isdigit, cell)) for cell in sample] > 0.9
        if (is_code and len(filled) >= _ID_ROWS) or _ID_NAME.search(column.name):
            return ID
    is_prose = n_words >= 4 or size >= 40 or (len(filled) > 20 and (n_words >= 2.5 or variety > 0.5))
    if is_prose and any(map(str.isalnum, "".join(sample[:50]))):
        return sequence_type(sample) or "text"
    return "category"
