"""Pseudo-labels for unlabelled rows: a model's probabilities, smoothed over a nearest-neighbour graph, and rebalanced.

The smoothing is label spreading (Zhou et al. 2004), from the model's probabilities in place of the labels.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from manyclass.utils.threads import pieces, slices

_NEIGHBOURS = 10
_FROM_NEIGHBOURS, _STEPS = 0.8, 12  # the part of a row's probabilities that each step takes from the graph
_BALANCE, _BALANCING_STEPS = 0.7, 5  # at 1, traffic with a few large classes would be spread over the small ones
_BLOCK_CELLS = 2**22
_DENSE = 0.1  # of the rows: a column that more of them have is quicker in BLAS


def unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    """The rows at length 1. An empty one stays so."""
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return sp.csr_array(sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ matrix, dtype=np.float32)


def cosines(rows: sp.csr_array, others: sp.csr_array) -> Iterator[tuple[slice, np.ndarray]]:
    """For blocks of `rows`, their places and their cosines with all the `others`."""
    rows, others = unit_rows(rows), unit_rows(others)
    is_dense = np.bincount(others.indices, minlength=others.shape[1]) > _DENSE * others.shape[0]
    dense, rest = others[:, is_dense].toarray().T, others[:, ~is_dense].T.tocsr()
    for block in slices(rows.shape[0], _BLOCK_CELLS // others.shape[0]):
        own = rows[block]
        yield block, own[:, is_dense].toarray() @ dense + (own[:, ~is_dense] @ rest).toarray()


def neighbour_graph(rows: sp.csr_array) -> sp.csr_array:
    """Links between each row and its nearest by cosine, symmetric and normalised by the rows' degrees."""
    n_rows = rows.shape[0]
    count = min(_NEIGHBOURS, n_rows - 1)
    ends, strengths = np.empty((n_rows, count), np.int32), np.empty((n_rows, count), np.float32)
    for block, near in cosines(rows, rows):
        np.fill_diagonal(near[:, block], -np.inf)
        ends[block] = np.argpartition(-near, count, axis=1)[:, :count]
        strengths[block] = np.take_along_axis(near, ends[block], axis=1).clip(0) ** 3
    links = sp.csr_array((strengths.ravel(), ends.ravel(), count * np.arange(n_rows + 1)), (n_rows, n_rows))
    links = links + links.T
    scaling = sp.diags_array(links.sum(axis=1).clip(1e-9) ** -0.5)
    return sp.csr_array(scaling @ links @ scaling, dtype=np.float32)


def pseudo_labels(proba: np.ndarray, graph: sp.csr_array, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class and the confidence in it, from a model's `proba`, (n_samples, n_classes).

    A model of a few examples favours some classes, and self-training would feed that. So the classes' totals are moved
    part of the way to the `priors`, by damped Sinkhorn steps.
    """
    smoothed = start = proba.astype(np.float32)
    for _ in pieces(_STEPS, 1):
        smoothed = _FROM_NEIGHBOURS * (graph @ smoothed) + (1 - _FROM_NEIGHBOURS) * start
    sharpened, factors = _normalised(smoothed.astype(np.float64) ** 2), np.ones(len(priors))
    for _ in range(_BALANCING_STEPS):
        totals = _normalised(sharpened * factors).mean(axis=0)
        factors = (factors * priors / totals.clip(1e-9)) ** _BALANCE
    balanced = _normalised(sharpened * factors)
    return balanced.argmax(axis=1), balanced.max(axis=1)


def _normalised(masses: np.ndarray) -> np.ndarray:
    return masses / masses.sum(axis=1, keepdims=True).clip(1e-300)
