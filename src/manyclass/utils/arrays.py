"""Small functions of arrays and row weights."""

from collections.abc import Iterable, Iterator, Sized
from itertools import islice
from numbers import Real

import numpy as np
from numpy.typing import DTypeLike

from manyclass.utils.errors import InputError
from manyclass.utils.threads import slices

LARGEST_VALUE = 1e30


def sorted_distinct(integers: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting. Left to itself it hashes integers, which for many is ten times slower."""
    return np.unique(integers, return_counts=True)[0]


def row_count(X: Sized) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def chunks(array: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The array, `size` rows at a time, with a checkpoint before each."""
    return (array[rows] for rows in slices(len(array), size))


def as_copies(weights: np.ndarray) -> np.ndarray:
    """How many rows each weight counts as: k for a weight of k, but one for any under 1 that is not zero."""
    return np.maximum(weights, weights > 0)


def check_spread(variances: np.ndarray) -> None:
    """Refuse columns with these variances if their squared distances would not fit float32."""
    if variances.any() and not 1e-30 < variances.sum() < 1e30:
        raise InputError(
            f"The rows lie about {variances.sum() ** 0.5:.0e} apart, and distances must be from 1e-15 to 1e15. "
            "Scale the features."
        )


def frozen(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A contiguous read-only view: Numba compiles a kernel again for every other type, layout or flag."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def is_missing(value: object) -> bool:
    """None, NaN, or pandas' NA and NaT."""
    return (
        value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Real) and value != value)
    )


def ratio_or_zero(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom` in float64, and zero where `bottom` is not positive."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def in_one_fold(units: np.ndarray, fold_of: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """For each row, whether all the members of its unit lie in one fold."""
    one_fold = np.zeros(units.max() + 1, np.intp)
    one_fold[units[is_member]] = fold_of[is_member]
    return np.bincount(units, is_member & (fold_of != one_fold[units]))[units] == 0


def class_scores(scores: np.ndarray) -> np.ndarray:
    """A column for each class: two classes that share one score get half of it each, with opposite signs."""
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores


def side_by_side(blocks: Iterable[np.ndarray], shape: tuple[int, int], dtype: type) -> np.ndarray:
    """`np.hstack`, for many narrow blocks. It takes a few at a time, which is quicker and needs no second copy."""
    matrix: np.ndarray = np.empty(shape, dtype)
    start, blocks = 0, iter(blocks)
    while group := [block.T for block in islice(blocks, 32)]:
        columns = np.vstack(group)
        matrix[:, start : (start := start + len(columns))] = columns.T
    return matrix
