"""A quick way through the regular lines of a CSV file, for a caller that wants its plain numbers as floats."""

import numpy as np

from manyclass.data.table import Column, LocaleFormat
from manyclass.features.text.ngram_strings import lines_of
from manyclass.io.file_table import FileTable
from manyclass.io.readers.header import Header
from manyclass.io.readers.line_bytes import lines_in
from manyclass.io.readers.plain_numbers import Grid, scan_grid
from manyclass.utils.arrays import frozen
from manyclass.utils.threads import run_all

_PIECE_CHARACTERS = 2**19  # so that a piece's bytes and values stay in a core's cache


def table_of_lines(
    lines: list[str], separator: str, header: Header, locale: LocaleFormat, as_typed: np.ndarray
) -> FileTable | None:
    """None if some line needs the careful reader. `as_typed` marks the columns of strings, and learns of more."""
    width, step = len(header.names), max(1, _PIECE_CHARACTERS * len(lines) // sum(map(len, lines)))
    values = np.empty((width, len(lines)))

    def scanned(first: int, wanted: np.ndarray) -> dict[int, np.ndarray] | None:
        """The strings of the columns that are wanted so, or that prove to need it."""
        own = lines[first : first + step]
        data = frozen(np.frombuffer("".join(own).encode(errors="replace"), np.uint8), np.uint8)
        grid = Grid(np.empty((width, len(own))), np.empty((len(own), width, 2), np.int32))
        if data[-1] != ord("\n") or not scan_grid(data, separator, locale, grid):
            return None
        values[:, first : first + step], are_words = grid.values, wanted | np.isinf(grid.values).any(axis=1)
        return {
            at: lines_in(lines_of(data, grid.spans[:, at].astype(np.intp))) for at in np.flatnonzero(are_words).tolist()
        }

    while True:
        found = run_all(lambda first: scanned(first, as_typed), range(0, len(lines), step))
        if len(pieces := [own for own in found if own is not None]) < len(found):
            return None
        as_typed[list({at for piece in pieces for at in piece})] = True
        if all(len(piece) == as_typed.sum() for piece in pieces):
            break
    words = {at: np.concatenate([piece[at] for piece in pieces]).astype("T") for at in pieces[0]}
    if header.cells and all(
        np.strings.endswith(cells, header.cells[at]).any() for at, cells in words.items() if at < len(header.cells)
    ):
        return None  # the header may have been repeated
    rows = range(len(lines))
    columns = [Column(name, words.get(at, values[at]), rows, locale=locale) for at, name in enumerate(header.names)]
    return FileTable(columns, header.has_names, repeated=header.repeated)
