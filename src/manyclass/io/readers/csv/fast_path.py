"""The fast path through a CSV file's regular lines, for a caller that wants plain numbers as floats.

Polars in its place made whole commands up to 1.4 times slower on 784 columns, with up to 140 MB more memory.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import as_int, compiled
from manyclass.data.table import Column, LocaleFormat
from manyclass.features.text.ngram_counts import lines_of
from manyclass.io.file_table import FileTable
from manyclass.io.readers.layout.header import Header
from manyclass.io.readers.line_bytes import NEWLINE, SPACE, lines_in
from manyclass.io.readers.plain_numbers import MISSING_CODES, plain_number_at, point_rule, word_value
from manyclass.utils.arrays import frozen
from manyclass.utils.threads import run_all

_PIECE_CHARACTERS = 2**19  # so that a piece's bytes and values stay in a core's cache
_QUOTE, _RETURN = b'"\r'


class _Scanned(NamedTuple):
    """What `_scan` fills in. `values` are as `plain_numbers_in` gives them."""

    values: np.ndarray  # (n_columns, n_rows)
    spans: np.ndarray  # (n_rows, n_columns, 2): each cell's first byte, and the one past its last


def table_of_lines(
    lines: list[str], separator: str, header: Header, locale: LocaleFormat, as_typed: np.ndarray
) -> FileTable | None:
    """Parse lines into a batch, or return None if one needs the general parser.

    `as_typed` marks the columns to keep as strings. Those that prove to hold other than plain numbers are marked too.
    """
    width, step = len(header.names), max(1, _PIECE_CHARACTERS * len(lines) // sum(map(len, lines)))
    values = np.empty((width, len(lines)))

    def scanned(first: int, wanted: np.ndarray) -> dict[int, np.ndarray] | None:
        """The strings of the columns that are wanted so, or that prove to need it."""
        own = lines[first : first + step]
        data = frozen(np.frombuffer("".join(own).encode(errors="replace"), np.uint8), np.uint8)
        grid = _Scanned(np.empty((width, len(own))), np.empty((len(own), width, 2), np.int32))
        if data[-1] != NEWLINE or not _scan(data, ord(separator), point_rule(locale), MISSING_CODES, grid):
            return None
        values[:, first : first + step], are_words = grid.values, wanted | np.isinf(grid.values).any(axis=1)
        places = np.flatnonzero(are_words).tolist()
        return {at: lines_in(lines_of(data, grid.spans[:, at].astype(np.intp))) for at in places}

    while True:
        found = run_all(lambda first: scanned(first, as_typed), range(0, len(lines), step))
        if len(pieces := [own for own in found if own is not None]) < len(found):
            return None
        as_typed[list({at for piece in pieces for at in piece})] = True
        if all(len(piece) == as_typed.sum() for piece in pieces):
            break
    words = {at: np.concatenate([piece[at] for piece in pieces]).astype("T") for at in pieces[0]}
    are_named = (np.strings.endswith(words[at], header.cells[at]).any() for at in words if at < len(header.cells))
    if header.cells and all(are_named):
        return None  # the header may have been repeated
    rows = range(len(lines))
    columns = [Column(name, words.get(at, values[at]), rows, locale=locale) for at, name in enumerate(header.names)]
    return FileTable(columns, header.has_names, repeated=header.repeated)


@compiled
def _scan(data: np.ndarray, separator: int, rule: int, missing: np.ndarray, grid: _Scanned) -> bool:
    """Fill `grid`. Returns whether each line was one full row, with two or more filled cells and no inner quote."""
    (values, spans), at = grid, 0
    for row in range(len(spans)):
        n_filled = 0
        for column in range(len(values)):
            if at >= len(data):
                return False
            while data[at] == SPACE:
                at += 1
            is_quoted = data[at] == _QUOTE
            start, closer = at + as_int(is_quoted), _QUOTE if is_quoted else separator
            value, stop = plain_number_at(data, start, rule)
            if value == np.inf or not (data[stop] == closer or data[stop] == NEWLINE or data[stop] == _RETURN):
                while data[stop] != closer and data[stop] != NEWLINE and data[stop] != _RETURN:
                    stop += 1
                value = word_value(data, start, stop, missing)
            if is_quoted and data[stop] != _QUOTE:
                return False
            values[column, row], spans[row, column, 0], spans[row, column, 1] = value, start, stop
            n_filled += as_int(stop > start and data[start] > SPACE)
            at = stop + as_int(is_quoted)
            is_last = column == len(values) - 1
            at += as_int(is_last and data[at] == _RETURN)
            if data[at] != (NEWLINE if is_last else separator):
                return False
            at += 1
        if n_filled < 2:
            return False
    return at == len(data)
