"""Scores of kernel machines that share their support vectors. Each kernel value is computed once, for them all."""

from collections.abc import Callable

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.distance.proximity import Measure, Rows, block, others_of
from manyclass.compute.lanes import aligned_zeros, padded
from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.utils.arrays import frozen
from manyclass.utils.threads import pieces, run_all

_QUERIES, _VECTORS = 128, 1024  # a block of kernel values that stays in a core's cache
_MAX_SUMS = 2**20


def expand(
    queries: Matrix, vectors: Rows, measure: Measure, coef: Matrix, finish: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`finish(K(queries, vectors) @ coef)`, a block of queries at a time. The sums are float64."""
    offsets, machines = frozen(coef.indptr, np.int64), frozen(coef.indices, np.int32)
    values, ids = frozen(coef.data, np.float64), np.arange(coef.shape[0])
    step = min(_QUERIES * (4 if is_sparse(queries) else 1), padded(_MAX_SUMS // coef.shape[1] + 1))

    def scored(start: int) -> np.ndarray:
        part = queries[start : start + step]
        others, sums = others_of(part, measure), aligned_zeros(coef.shape[1], padded(part.shape[0]), dtype=np.float64)
        for first in pieces(len(ids), _VECTORS):
            kernel_values = block(vectors, ids[first : first + _VECTORS], others, measure)
            _add_terms(kernel_values, offsets[first:], machines, values, sums)
        return finish(sums[:, : part.shape[0]].T)

    return np.concatenate(run_all(scored, range(0, queries.shape[0], step)))


@compiled
def _add_terms(
    kernel_values: np.ndarray, offsets: np.ndarray, machines: np.ndarray, coef: np.ndarray, sums: np.ndarray
) -> None:
    """`sums += coef.T @ kernel_values`, for the CSR arrays of `coef`."""
    for vector in range(len(kernel_values)):
        values = kernel_values[vector]
        for at in range(offsets[vector], offsets[vector + 1]):
            totals, weight = sums[machines[at]], coef[at]
            for query in range(len(totals)):
                totals[query] += weight * values[query]
