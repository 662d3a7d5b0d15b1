"""Scores of kernel machines that share their support vectors. Each kernel value is computed once, for them all."""

from collections.abc import Callable

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.distance.proximity import Measure, Rows, block, others_of
from manyclass.compute.lanes import aligned_zeros, padded
from manyclass.compute.sparse import Matrix, SparseRows, is_sparse, kernel_rows
from manyclass.utils.threads import pieces, run_all

_QUERIES, _VECTORS = 128, 1024  # a block of kernel values that stays in a core's cache
_MAX_SUMS = 2**20
Finish = Callable[[np.ndarray], np.ndarray]  # from a block of queries' sums to their scores


def expand(queries: Matrix, vectors: Rows, measure: Measure, coef: Matrix, finish: Finish) -> np.ndarray:
    """`finish(K(queries, vectors) @ coef)`, a block of queries at a time. The sums are float64."""
    terms, ids = kernel_rows(coef, np.float64), np.arange(coef.shape[0])
    step = min(_QUERIES * (4 if is_sparse(queries) else 1), padded(_MAX_SUMS // coef.shape[1] + 1))

    def scored(start: int) -> np.ndarray:
        part = queries[start : start + step]
        others, sums = others_of(part, measure), aligned_zeros(coef.shape[1], padded(part.shape[0]), dtype=np.float64)
        for first in pieces(len(ids), _VECTORS):
            _add_terms(block(vectors, ids[first : first + _VECTORS], others, measure), terms, first, sums)
        return finish(sums[:, : part.shape[0]].T)

    return np.concatenate(run_all(scored, range(0, queries.shape[0], step)))


@compiled
def _add_terms(kernel_values: np.ndarray, coef: SparseRows, first: int, sums: np.ndarray) -> None:
    """`sums += coef[first:].T @ kernel_values`."""
    offsets, machines, weights = coef.offsets[first:], coef.columns, coef.values
    for vector in range(len(kernel_values)):
        values = kernel_values[vector]
        for at in range(offsets[vector], offsets[vector + 1]):
            totals, weight = sums[machines[at]], weights[at]
            for query in range(len(totals)):
                totals[query] += weight * values[query]
