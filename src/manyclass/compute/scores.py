"""`X @ W + b` for prediction, summed in float64 without widening a copy of either factor."""

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import WIDTH, element, prefetch
from manyclass.compute.sparse import Matrix, is_sparse, sparse_product
from manyclass.utils.arrays import frozen
from manyclass.utils.tensors import library_of, on_host, placed

_BLOCK_CELLS, _DEVICE_CELLS = 2**20, 2**24
_TILE = 8  # rows
_AHEAD = 8  # entries, between asking for their weights and using them


def linear_scores(matrix: Matrix, weights: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """The scores, (n_samples, n_scores). `weights` is (n_features, n_scores), and fastest when C-contiguous."""
    scores = np.empty((matrix.shape[0], len(intercept)))
    scores[:] = intercept
    if is_sparse(matrix):
        add_sparse_scores(matrix.indptr, matrix.indices, matrix.data, weights, scores)
        return scores
    step, weights = max(1, _BLOCK_CELLS // matrix.shape[1]), weights.astype(np.float64, copy=False)
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step]
        # BLAS sums a last few narrow rows in another order, so their last digits would depend on the batch.
        tiled = np.zeros((len(block) + -len(block) % _TILE, block.shape[1]))
        tiled[: len(block)] = block
        scores[start : start + step] += (tiled @ weights)[: len(block)]
    return scores


def add_sparse_scores(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray, scores: np.ndarray
) -> None:
    """`scores += X @ weights`, for the CSR arrays of X."""
    rows = frozen(offsets, np.int64), frozen(columns, np.int32), frozen(values, values.dtype)
    add_products(*rows, frozen(weights, weights.dtype), scores)


def tensor_scores(
    tensor: Matrix, weights: np.ndarray, intercept: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """`linear_scores` on the tensor's device, for these `rows` or for all."""
    weights, intercept = (placed(own.astype(np.float64), tensor.device) for own in (weights, intercept))
    step = max(1, _DEVICE_CELLS // (tensor.shape[1] + len(intercept)))
    blocks = tensor.split(step) if rows is None else (tensor[own] for own in placed(rows, tensor.device).split(step))
    return np.concatenate([on_host(block.double() @ weights + intercept) for block in blocks])


def tensor_keys(tensor: Matrix) -> np.ndarray:
    """A hash of each row. Whole numbers sum exactly, in whatever order a device takes them."""
    torch, factors = library_of(tensor), np.random.default_rng(0).integers(2**62, size=tensor.shape[1]) * 2 + 1
    factors, blocks = placed(factors, tensor.device), tensor.split(max(1, _DEVICE_CELLS // tensor.shape[1]))
    bits = ((block.double() + 0).view(torch.int64) for block in blocks)  # adding zero takes the sign from -0
    return np.concatenate([on_host(((own ^ own >> 32) * factors).sum(dim=1)) for own in bits])


@compiled
def add_products(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray, scores: np.ndarray
) -> None:
    """`add_sparse_scores`, with the weights of later entries prefetched."""
    width, last = scores.shape[1], len(columns) - 1
    for row in range(len(scores)):
        sums, at, stop = scores[row], offsets[row], offsets[row + 1]
        while at + 4 <= stop:  # four entries for each visit to the sums
            for coming in range(at + _AHEAD, at + _AHEAD + 4):
                first = element(columns, min(coming, last)) * width
                for k in range(0, min(width + WIDTH - 1, 16 * WIDTH), WIDTH):
                    prefetch(weights, first + k)
            a, b = np.float64(element(values, at)), np.float64(element(values, at + 1))
            c, d = np.float64(element(values, at + 2)), np.float64(element(values, at + 3))
            of_a, of_b = element(columns, at) * width, element(columns, at + 1) * width
            of_c, of_d = element(columns, at + 2) * width, element(columns, at + 3) * width
            for k in range(width):
                sums[k] += (a * element(weights, of_a + k) + b * element(weights, of_b + k)) + (
                    c * element(weights, of_c + k) + d * element(weights, of_d + k)
                )
            at += 4
        for rest in range(at, stop):
            value, first = np.float64(element(values, rest)), element(columns, rest) * width
            for k in range(width):
                sums[k] += value * element(weights, first + k)


def product(matrix: Matrix, weights: Matrix) -> np.ndarray:
    """`matrix @ weights` as a float64 array. Either may be sparse."""
    if is_sparse(weights):
        return sparse_product(matrix, weights)
    return linear_scores(matrix, weights, np.zeros(weights.shape[1])) if is_sparse(matrix) else matrix @ weights
