"""What a file's first rows show of its decimal sign. It settles a cell such as 1,234 where its own column cannot."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from manyclass.data.numbers import decimal_signs
from manyclass.data.table import LocaleFormat
from manyclass.io.readers.request import Request
from manyclass.utils.errors import warn

_JUDGED_COLUMNS, _JUDGED_ROWS = 100, 50


def customs_of(rows: Iterable[list[Any]], request: Request, separator: str = "") -> LocaleFormat:
    """Only cells of text count. A quoted 1,2 among commas may be two labels, so it speaks for no other column."""
    first = [row[:_JUDGED_COLUMNS] for row in itertools.islice(rows, _JUDGED_ROWS)]
    columns = [list({cell.strip() for cell in cells if type(cell) is str}) for cells in itertools.zip_longest(*first)]
    shown_by = [(decimal_signs(cells) - {separator}, cells) for cells in columns]
    signs = {sign for own, _ in shown_by for sign in own}
    if len(shown := signs - {"?"}) == 1:
        return request.locale(shown == {","})
    if signs != {"?"} or separator == "," or request.reading.decimal_comma is not None:
        return request.locale()
    warn(
        f"{request.name} does not show whether 1,234 and 1.234 are near 1 or over 1000, so that is guessed. "
        "--decimal point or --decimal comma settles it."
    )
    has_commas = separator == ";" and any("," in cell for own, cells in shown_by if own for cell in cells)
    return replace(request.locale(), leans_to_comma=has_commas)
