"""Crediting an ensemble's scores, and its splits' gains, to the columns of its input."""

import numpy as np
import scipy.sparse as sp

from manyclass.compute.binning import as_tiles
from manyclass.compute.sparse import Matrix, as_dense, take_columns
from manyclass.core.validation import as_scipy
from manyclass.models.ensemble.features import Binning
from manyclass.models.ensemble.model import Trees
from manyclass.utils.threads import checkpoint


def contributions(trees: Trees, matrix: Matrix, classes: np.ndarray) -> sp.csr_array:
    """What each column adds to row i's score for `classes[i]`, beyond an average training row's.

    Each split on a row's path is credited with the change in the mean score of the rows that came so far.
    """
    cells, weights = trees.binning.transform(matrix), trees.leaf_weights
    credits = np.empty(cells.shape)
    for code in np.unique(classes):
        checkpoint()
        rows, own = np.flatnonzero(classes == code), as_dense(take_columns(trees.values.matrix, code[None]))[:, 0]
        credits[rows] = trees.joined.credits(as_tiles(cells[rows]), len(rows), own, weights)
    return by_input(trees.binning, credits, matrix)


def by_input(binning: Binning, credits: np.ndarray, matrix: Matrix | None = None) -> sp.csr_array:
    """Amounts for each feature, (n_samples, n_features), as amounts for each column of the input.

    A statistic's amount is shared among the row's levels in `matrix`, by their sizes in it; or else among all.
    """
    credits_of = np.split(credits, binning.statistics_starts, axis=1)
    parts = [(sp.coo_array(credits_of[0]), binning.columns)]
    for own, amounts in zip(binning.statistics, credits_of[1:], strict=False):
        if own.categories is None:
            levels = (
                sp.csr_array(np.ones((len(credits), len(own.table))))
                if matrix is None
                else as_scipy(own.levels(matrix))
            )
            sizes, cells = np.abs(own.table) + 1e-9, levels.tocoo()
            per_size = amounts / np.maximum(levels @ sizes, 1e-9)
            cells.data = np.einsum("ij,ij->i", per_size[cells.row], sizes[cells.col])
        else:
            cells = sp.coo_array(amounts.sum(axis=1, keepdims=True))
        parts.append((cells, own.columns))
    values, rows, columns = map(np.concatenate, zip(*((c.data, c.row, own[c.col]) for c, own in parts), strict=True))
    return sp.csr_array((values, (rows, columns)), (len(credits), binning.width))
