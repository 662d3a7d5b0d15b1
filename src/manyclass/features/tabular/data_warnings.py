"""Signs that a column of words is not what its owner thinks."""

import numpy as np

from manyclass.data.numbers import units_of
from manyclass.data.table import Column, twin_spellings
from manyclass.utils.errors import listed, quoted, warn

MIN_DIFFERENT, _SAMPLE = 10, 200


def warn_of_units(column: Column) -> None:
    cells = set(map(str.strip, column.take(np.arange(min(_SAMPLE, len(column)))).strings()))
    if len(cells) >= MIN_DIFFERENT and 2 <= len(units := units_of(cells)) <= 3:
        warn(
            f"Column {quoted(column.name)} has numbers with the units {listed(sorted(units))}, so they are taken as "
            "words. To have them count as numbers, give them all one unit."
        )


def warn_of_twin_levels(name: str, levels: list[str]) -> None:
    if twins := twin_spellings(levels):
        warn(
            f"Column {quoted(name)} has values that differ only in case or the like: {listed(twins[0])}. "
            "They are kept apart; spell them alike if they are one."
        )
