"""How each column reaches the trees: as a number, as categories, or in a bag with other sparse columns."""

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix, as_dense
from manyclass.models.ensemble.features import (
    MISSING_LEVEL,
    Binning,
    Cuts,
    TargetStatistics,
    category_values,
    number_cuts,
)
from manyclass.utils.arrays import as_copies, sorted_distinct
from manyclass.utils.threads import run_all

MAX_CATEGORIES = 32  # that get a bin each; a column with more also gets target statistics
_RARE, _MAX_RARE_COLUMNS = 0.15, 256  # more sparse columns than this, each filled so seldom, form a bag
_MAX_CODE_COLUMNS, _MIN_CODE_ROWS, _STANDARD_ERRORS, _MATERIAL = 64, 4, 5, 0.15
_MOSTLY = 0.8  # of the rows, whose codes must have that many
_ROWS_A_WORD, _MIN_WORDS, _MAX_WORDS = 32, 32, 1024


def fit_binning(
    matrix: Matrix, weights: np.ndarray, columns: np.ndarray, max_bins: int, is_categorical: np.ndarray | None = None
) -> tuple[Binning, list[TargetStatistics]]:
    """The binning of those `columns` that can be split, and unfitted statistics for those with many categories."""
    width, uneven = matrix.shape[1], None if (weights == weights[0]).all() else weights
    by_column = None if isinstance(matrix, np.ndarray) else sp.csc_array(matrix[:, columns])

    def cut(place: int) -> tuple[Cuts, bool, TargetStatistics | None]:
        column = columns[place]
        values = matrix[:, column] if by_column is None else as_dense(by_column[:, place : place + 1])[:, 0]
        if is_categorical is None or not is_categorical[column]:
            cuts = number_cuts(values, uneven, max_bins)
            return cuts, len(cuts[0]) > 0 or 0 < int(np.isnan(values).sum()) < len(values), None
        categories, totals = weigh_categories(category_values(values), uneven)
        statistics = TargetStatistics(width, np.array([column]), categories) if len(totals) > MAX_CATEGORIES else None
        return _category_cuts(categories, totals), len(totals) > 1, statistics

    found = run_all(cut, range(len(columns)))
    # A tree needs a feature to look at, even if it then finds no split.
    useful = [place for place, (_, varies, _) in enumerate(found) if varies] or list(range(len(found)))[:1]
    binning = Binning(width, columns[useful], [], [found[place][0] for place in useful])
    return binning, [statistics for _, _, statistics in found if statistics]


def weigh_categories(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted categories, and their weights."""
    if weights is None:
        return np.unique(values, return_counts=True)
    categories, places = np.unique(values, return_inverse=True)
    return categories, np.bincount(places, weights)


def _category_cuts(categories: np.ndarray, totals: np.ndarray) -> Cuts:
    """A bin for each of the commonest categories, in their order. Any other value counts as missing."""
    common = categories[np.sort(np.argsort(-totals, kind="stable")[:MAX_CATEGORIES])]
    common = common[common != MISSING_LEVEL] + 0.0  # which takes the sign from -0
    edges, bins = common.repeat(2), np.zeros(2 * len(common) + 1, np.int64)
    edges[::2] = np.minimum(np.nextafter(common, -np.inf), common - 1e-300)  # not subnormal, which is slow
    bins[1::2] = np.arange(1, len(common) + 1)
    return edges, bins


def filled_columns(matrix: Matrix) -> np.ndarray:
    """All but the empty columns of a sparse matrix, of which there may be millions; and the first in any case."""
    return np.arange(matrix.shape[1]) if isinstance(matrix, np.ndarray) else sorted_distinct(np.r_[0, matrix.indices])


def bag_of(matrix: Matrix, is_categorical: np.ndarray) -> np.ndarray:
    """The sparse columns that are too many to bin one by one, such as a text's n-grams."""
    if isinstance(matrix, np.ndarray):
        return np.zeros(0, np.int64)
    counts = np.bincount(matrix.indices[matrix.data != 0], minlength=matrix.shape[1])
    is_rare = (counts > 0) & (counts < _RARE * matrix.shape[0]) & ~is_categorical
    return np.flatnonzero(is_rare & (is_rare.sum() > _MAX_RARE_COLUMNS))


def informative_columns(levels: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """The columns of a bag whose presence says most about the class, by its part in their mutual information."""
    counts = (levels.T @ sp.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))).tocoo()
    expected = counts.sum(axis=1)[counts.row] * (np.bincount(labels) / len(labels))[counts.col]
    information = np.bincount(counts.row, counts.data * np.log(counts.data / expected), levels.shape[1])
    count = min(max(len(labels) // _ROWS_A_WORD, _MIN_WORDS), _MAX_WORDS)
    return np.sort(np.argsort(-information.round(6), kind="stable")[:count])


def code_statistics(data: Matrix, labels: np.ndarray, weights: np.ndarray, binning: Binning) -> list[TargetStatistics]:
    """Unfitted statistics for the binned columns of whole numbers that act as codes, such as postcodes.

    Rows with one code agree in their labels far more often than rows with neighbouring codes.
    """
    found, places = list[TargetStatistics](), np.flatnonzero(binning.n_bins > MAX_CATEGORIES + 1)
    for column in binning.columns[places] if len(places) <= _MAX_CODE_COLUMNS else ():
        if not np.array_equal(head := as_dense(data[:100, [column]]), np.rint(head), equal_nan=True):
            continue
        categories, codes = np.unique(category_values(as_dense(data[:, [column]])[:, 0]), return_inverse=True)
        counts = sp.csr_array((as_copies(weights), (codes, labels)))
        sizes = counts.sum(axis=1)
        is_judged = sizes[:-1] >= _MIN_CODE_ROWS
        if is_judged.sum() < MAX_CATEGORIES or sizes[:-1] @ is_judged < _MOSTLY * sizes.sum():
            continue
        alike = (counts.power(2).sum(axis=1) - sizes) / np.maximum(sizes * (sizes - 1), 1)
        beside = counts[:-1].multiply(counts[1:]).sum(axis=1) / (sizes[:-1] * sizes[1:])
        gains = (alike[:-1] - beside)[is_judged]
        if gains.mean() > max(_STANDARD_ERRORS * gains.std() / len(gains) ** 0.5, _MATERIAL * beside.mean()):
            found.append(TargetStatistics(binning.width, np.array([column]), categories))
    return found
