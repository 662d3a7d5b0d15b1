"""Which consecutive rows form a sequence."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manyclass.utils.arrays import is_missing
from manyclass.utils.errors import InputError, quoted


def sequences_of(
    names: ArrayLike | None, n_rows: int, row_numbers: np.ndarray | None = None, earlier: dict[Any, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sequence, counting from 0, and whether it follows the row before. A row with no name stands alone.

    `earlier` has the first row of each sequence so far, and learns of these.
    """
    if names is None:
        return np.arange(n_rows), np.zeros(n_rows, bool)
    cells = np.asarray(names, dtype=object)
    if cells.shape != (n_rows,):
        raise InputError(f"sequences has shape {cells.shape}, but there are {n_rows} rows. Name each row's sequence.")
    row_numbers = np.arange(n_rows) if row_numbers is None else row_numbers
    first_row = {} if earlier is None else earlier
    goes_on, previous = np.zeros(n_rows, bool), None
    for row, name in enumerate(cells.tolist()):
        if is_missing(name) or name == "":
            name = None
        elif name == previous:
            goes_on[row] = True
        elif (first := first_row.setdefault(name, row_numbers[row])) != row_numbers[row]:
            raise InputError(
                f"The rows of sequence {quoted(name)} are scattered: it begins in row {first}, and again in row "
                f"{row_numbers[row]}. Sort the rows by sequence, or give different sequences different names."
            )
        previous = name
    return np.cumsum(~goes_on) - 1, goes_on & (np.diff(row_numbers, prepend=-2) == 1)


def starts_of(follows: np.ndarray) -> np.ndarray:
    """Where each sequence starts, and where the last ends."""
    return np.r_[np.flatnonzero(~follows), len(follows)].astype(np.int64)
