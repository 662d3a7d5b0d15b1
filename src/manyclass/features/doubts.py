"""Signs that a column of words is not what its owner thinks."""

import re

import numpy as np

from manyclass.core.errors import listed, quoted, warn
from manyclass.features.table_input import Column, twin_spellings

_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*+ ?([^\W\d]{1,4}|°\w?)")
_LEAST_DIFFERENT, _SAMPLE = 10, 200


def warn_of_units(column: Column) -> None:
    cells = set(map(str.strip, column.take(np.arange(min(_SAMPLE, len(column)))).strings())) - {""}
    units = [match[1] for cell in cells if (match := _WITH_UNIT.fullmatch(cell))]
    if len(units) >= max(_LEAST_DIFFERENT, 0.9 * len(cells)) and len(set(units)) <= 2:
        warn(
            f"Column {quoted(column.name)} has numbers with the unit {quoted(units[0])}, so they are taken as words. "
            "To have them count as numbers, move the unit to the header."
        )


def warn_of_twin_levels(name: str, levels: list[str]) -> None:
    if twins := twin_spellings(levels):
        warn(
            f"Column {quoted(name)} has values that differ only in case or the like: {listed(twins[0])}. "
            "They are kept apart; spell them alike if they are one."
        )
