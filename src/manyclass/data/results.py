"""A batch of results, as columns that any format can be written from."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.data.cells import as_text
from manyclass.data.table import Column


class Coded(NamedTuple):
    """A column of labels, `values[codes]`, so that each label need be formatted only once. Code -1 is no label."""

    values: np.ndarray
    codes: np.ndarray

    def tolist(self) -> list[object]:
        return self.values[self.codes].tolist()


class Typed(NamedTuple):
    """Python values of one `kind`, or None."""

    kind: type
    values: list[Any]


# An array holds probabilities or the like, with NaN for none. A `Column` is copied from the input.
ResultColumn = Coded | Typed | np.ndarray | Column
Results = dict[str, ResultColumn]


def texts_in(column: Column) -> list[str]:
    """The cells of a copied column, with any lists as JSON."""
    return list(map(as_text, column.cells.tolist())) if column.is_nested else column.strings()
