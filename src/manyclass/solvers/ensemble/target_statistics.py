"""Ordered target statistics (CatBoost, Prokhorenkova et al. 2018), for categories and for bags of words alike.

A row has some levels: one category, or many words. A level's statistic is the smoothed mean of its rows' class vectors.
A training row sees only the rows before it, so its own label cannot leak into its features.
"""

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import compiled

PRIOR_ROWS = 10.0  # rows of the average class that every level starts with
WAVES = 8


def class_vectors(
    levels: sp.csr_array, labels: np.ndarray, weights: np.ndarray, n_classes: int, rank: int
) -> np.ndarray:
    """A centred vector for each class, (n_classes, at most `rank`).

    Few classes get a coordinate each. Many get the directions in which the levels' class frequencies vary most.
    """
    priors = np.bincount(labels, weights, n_classes) / weights.sum()
    if n_classes <= rank:
        return (np.eye(n_classes) - priors)[:, n_classes == 2 :]
    counts = levels.T @ sp.csr_array((weights, labels, np.arange(len(labels) + 1)), (len(labels), n_classes))
    scales, totals = (priors + 1e-9) ** -0.25, counts.sum(axis=1)[:, None]
    vectors = np.random.default_rng(0).standard_normal((n_classes, rank))
    for _ in range(4):  # subspace iteration, on the counts less those expected
        vectors = scales[:, None] * vectors
        means = (counts @ vectors - totals * (priors @ vectors)) / (totals + PRIOR_ROWS)
        vectors = np.linalg.qr(scales[:, None] * (counts.T @ means - np.outer(priors, totals.T @ means)))[0]
    vectors = scales[:, None] * vectors
    return vectors - priors @ vectors


def ordered_statistics(
    levels: sp.csr_array, labels: np.ndarray, weights: np.ndarray, vectors: np.ndarray, n_trained: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum of its levels' statistics, and each level's statistics from all rows.

    The first `n_trained` rows see those before them. The others are held out, and see those rows but not each other.
    """
    sums, totals = np.zeros((levels.shape[1], vectors.shape[1])), np.full(levels.shape[1], PRIOR_ROWS)
    out = np.zeros((len(labels), vectors.shape[1]))
    offsets, indices = _entries(levels)
    vectors = np.ascontiguousarray(vectors)
    _accumulate((offsets, indices, labels[:n_trained], weights), vectors, sums, totals, out)
    if n_trained < len(labels):
        out[n_trained:] = levels[n_trained:] @ (sums / totals[:, None])
        rest = offsets[n_trained:], indices, labels[n_trained:], weights[n_trained:]
        _accumulate(rest, vectors, sums, totals, out[:0])
    return out, sums / totals[:, None]


class WaveSums:
    """The same for rows in parts, which have no one order. Each is in a wave, and sees only the waves before it.

    Held-out rows are in wave `WAVES`, after all the others.
    """

    def __init__(self, n_levels: int, vectors: np.ndarray) -> None:
        self._vectors = np.ascontiguousarray(vectors)
        self.sums, self.totals = np.zeros((WAVES + 2, n_levels, vectors.shape[1])), np.zeros((WAVES + 2, n_levels))

    def add(self, levels: sp.csr_array, waves: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        sums, rows = (
            self.sums.reshape(self.totals.size, -1),
            (*_entries(in_waves(levels, waves + 1)), labels, weights),
        )
        _accumulate(rows, self._vectors, sums, self.totals.ravel(), sums[:0])

    def joined(self, other: "WaveSums") -> "WaveSums":
        self.sums += other.sums
        self.totals += other.totals
        return self

    def tables(self) -> np.ndarray:
        """The levels' statistics before each wave, and after the last: (WAVES + 2, n_levels, rank)."""
        tables, sums, totals = np.empty(self.sums.shape, np.float32), np.zeros(1), np.full(1, PRIOR_ROWS)
        for table, own_sums, own_totals in zip(tables, self.sums, self.totals, strict=True):
            sums, totals = sums + own_sums, totals + own_totals[:, None]
            table[:] = sums / totals
        return tables


def in_waves(levels: sp.csr_array, waves: np.ndarray) -> sp.csr_array:
    """The levels, with a column for each pair of a wave and a level."""
    indices = levels.indices + levels.shape[1] * waves.repeat(np.diff(levels.indptr))
    return sp.csr_array((levels.data, indices, levels.indptr), (len(waves), (WAVES + 2) * levels.shape[1]))


def _entries(levels: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return levels.indptr.astype(np.int64), levels.indices.astype(np.int32)


@compiled
def _accumulate(
    rows: tuple[np.ndarray, ...], vectors: np.ndarray, sums: np.ndarray, totals: np.ndarray, out: np.ndarray
) -> None:
    """Add the rows to their levels' `sums` and `totals`; and what each saw before to `out`, unless that is empty."""
    offsets, levels, labels, weights = rows
    for row in range(len(labels)):
        for at in range(offsets[row], offsets[row + 1]):
            level = levels[at]
            for k in range(sums.shape[1]):
                if len(out):
                    out[row, k] += sums[level, k] / totals[level]
                sums[level, k] += weights[row] * vectors[labels[row], k]
            totals[level] += weights[row]
