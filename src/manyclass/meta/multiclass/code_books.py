"""Code books: a row for each class and a column for each binary problem, holding 1, -1, or 0 to leave a class out.

No two rows are equal. In those made here, no column is one-sided, repeats another or is its opposite.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from manyclass.utils.errors import InputError

MAX_EXHAUSTIVE = 12

_TRIES = 200
_MAX_COMPARISONS = 1e9  # of entries, spent on choosing among random books


def exhaustive(n_classes: int) -> np.ndarray:
    """Every way of splitting the classes in two (Dietterich and Bakiri 1995)."""
    if n_classes > MAX_EXHAUSTIVE:
        raise InputError(
            f"An exhaustive code for {n_classes:,} classes has 2**{n_classes - 1} - 1 columns, and the limit is "
            f'{MAX_EXHAUSTIVE} classes. Use code="dense".'
        )
    return _bits(np.arange(1, 2 ** (n_classes - 1)), n_classes).T


def usual_length(n_classes: int, is_sparse: bool) -> int:
    """The columns of a random code, as in Allwein, Schapire and Singer 2000."""
    return math.ceil((15 if is_sparse else 10) * math.log2(n_classes))


def random_book(n_classes: int, length: int, is_sparse: bool, seed: int) -> np.ndarray:
    """Of several random code books, the one with the largest minimum distance between rows. A sparse one is half 0."""
    few = min(n_classes, 40)
    length = min(length, (3**few + 1) // 2 - 2**few if is_sparse else 2 ** (few - 1) - 1)
    if length < math.log2(n_classes):
        raise InputError(f"n_columns is {length}, too few to tell {n_classes:,} classes apart. Raise it.")
    random, books = np.random.default_rng(seed), []
    wanted = int(np.clip(_MAX_COMPARISONS // (n_classes**2 * length), 1, 30))
    for _ in range(_TRIES):
        if not is_sparse and 2**length < 4 * n_classes**2:  # rows drawn by chance would collide
            book = _useful_columns(_bits(random.choice(2**length, n_classes, replace=False), length))
        else:
            signs = np.array([-1, 1, 0, 0][: 4 if is_sparse else 2], np.int8)
            drawn = random.choice(signs, (n_classes, length * (2 if n_classes > 12 else 30)))
            book = _useful_columns(drawn)[:, :length]
        if book.shape[1] == length and len(np.unique(book, axis=0)) == n_classes and book.any(axis=1).all():
            books.append(book)
            if len(books) == wanted:
                break
    if not books:
        raise InputError(
            f"No code of {length} columns was found that tells {n_classes:,} classes apart. Raise n_columns."
        )
    return max(books, key=_least_opposition) if len(books) > 1 else books[0]


def given_book(code: ArrayLike, is_present: np.ndarray) -> np.ndarray:
    """The rows of the classes that are present, and the columns that still have two sides."""
    n_classes = len(is_present)
    try:
        book = np.asarray(code, np.float64)
    except ValueError as error:
        raise InputError("code must be a table of numbers, with a row for each class.") from error
    if book.ndim != 2 or len(book) != n_classes or not book.size:
        raise InputError(f"code has the shape {book.shape}, for {n_classes} classes. Give a row for each.")
    if not np.isin(book, (-1, 0, 1)).all():
        raise InputError("code must hold only 1, -1 and 0, or only 1 and 0 for the two sides.")
    book = (book if book.min() < 0 else 2 * book - 1).astype(np.int8)
    if not (is_useful := _has_two_sides(book)).all():
        raise InputError(f"Column {is_useful.argmin()} of code has only one side. Give it both, or drop it.")
    book = book[is_present][:, _has_two_sides(book[is_present])]
    if not book.size or len(np.unique(book, axis=0)) < len(book):
        raise InputError("code gives two classes the same row, so they could never be told apart. Add a column.")
    return book


def _bits(numbers: np.ndarray, count: int) -> np.ndarray:
    return (2 * (numbers[:, None] >> np.arange(count) & 1) - 1).astype(np.int8)


def _has_two_sides(book: np.ndarray) -> np.ndarray:
    return (book.max(axis=0) > 0) & (book.min(axis=0) < 0)


def _useful_columns(book: np.ndarray) -> np.ndarray:
    """The columns that have two sides, and neither repeat an earlier one nor are its opposite."""
    book = book[:, _has_two_sides(book)]
    leading = book[(book != 0).argmax(axis=0), np.arange(book.shape[1])]
    firsts = {column.tobytes(): place for place, column in reversed(list(enumerate((book * leading).T)))}
    return book[:, sorted(firsts.values())]


def _least_opposition(book: np.ndarray) -> float:
    opposed = (book > 0).astype(np.float32) @ (book < 0).T.astype(np.float32)
    return float((opposed + opposed.T)[~np.eye(len(book), dtype=bool)].min())
