"""A stand-in for the inverse Hessian in which each class has its own covariance of the features.

Near the optimum a class's curvature comes from the rows at its own border, and those differ too much for one shared
covariance. For one-vs-all these blocks are the whole Hessian. For softmax, the classes' whitened gradients are then
mixed by the correlation of their slopes.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.linalg import get_lapack_funcs

from manyclass.solvers.linear.primal.preconditioner import MAX_COUPLED_CLASSES, Preconditioner
from manyclass.utils.threads import checkpoint, run_all

_RowsAt = Callable[[np.ndarray], np.ndarray]
_BORROWED_ROWS = 0.5  # for each feature, from all the classes: a sample may miss a rare feature altogether
_COUPLING = 0.5  # how far the correlation is trusted
_MAX_CELLS = 2**23
_CALL_WORK = 4e6  # floating-point operations that take as long as the Python around one class


def build_work(n_rows: int, n_features: int, n_classes: int) -> float:
    """The floating-point operations of one build; infinite if the blocks would take too much memory."""
    if n_classes * n_features**2 > _MAX_CELLS:
        return np.inf
    n_sampled = min(_sample_size(n_features), 3 * n_rows / n_classes)
    return n_classes * ((n_sampled + 4 * n_features) * n_features**2 + _CALL_WORK)


def _sample_size(n_features: int) -> int:
    """The rows to draw for a class. Wide ones get fewer for each feature, since the work grows with the cube."""
    return min(10 * n_features + 400, 4 * n_features + 1500)


def blockwise_inverse(
    rows_at: _RowsAt,
    curvatures: np.ndarray,
    leverages: np.ndarray,
    slope_products: np.ndarray | None,
    fit_intercept: bool,
    random: Generator,
) -> Preconditioner | None:
    """The preconditioner, or None if rounding has spoilt a block.

    `rows_at` copies rows, which end in a 1 if there is an intercept. `curvatures` is (n_classes, n_samples). For
    softmax, `slope_products` is (n_classes, n_classes).
    """
    totals = curvatures.sum(axis=1, dtype=np.float64)
    blocks = _sampled_blocks(rows_at, curvatures, leverages, totals, random)
    width = blocks.shape[1]
    pooled = blocks.sum(axis=0) * float(_BORROWED_ROWS * width / _sample_size(width) / (totals.sum() + 1e-30))
    penalty = np.ones(width)
    if fit_intercept:
        penalty[-1] = 1e-6 * totals.mean() + 1e-12  # a class may have no curvature, yet its step must stay finite
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), (blocks,))
    for block, total in zip(blocks, totals.tolist(), strict=True):
        checkpoint()
        block += total * pooled
        block.reshape(-1)[:: width + 1] += penalty
        # In place, which leaves R with R R' the block's inverse.
        if factorise(block.T, lower=True, overwrite_a=True)[1] or invert(block.T, lower=True, overwrite_c=True)[1]:
            return None
    mixing = _mixing(slope_products, blocks.dtype)

    def step(gradient: np.ndarray) -> np.ndarray:
        whitened = (np.ascontiguousarray(gradient.T, blocks.dtype)[:, None] @ blocks)[:, 0]
        whitened = whitened if mixing is None else mixing @ whitened
        moves = (blocks @ whitened[:, :, None])[:, :, 0].astype(np.float64)
        if slope_products is not None:  # softmax ignores what all classes share, and the penalty wants none of it
            moves -= moves.sum(axis=0) / len(moves)
        return np.ascontiguousarray(moves.T)

    return step


def _sampled_blocks(
    rows_at: _RowsAt, curvatures: np.ndarray, leverages: np.ndarray, totals: np.ndarray, random: Generator
) -> np.ndarray:
    """Each class's Hessian, from rows drawn by curvature and leverage. Classes with a common border share its draws."""
    no_rows = rows_at(np.zeros(0, np.intp))
    n_rows, width = curvatures.shape[1], no_rows.shape[1]
    blocks = np.empty((len(totals), width, width), no_rows.dtype)
    draws = random.random(n_rows, np.float32) / leverages

    def fill(number: int) -> None:
        checkpoint()
        own, surely_drawn = curvatures[number], float(totals[number]) / _sample_size(width)
        chosen = np.flatnonzero(own > surely_drawn * draws)
        rows = rows_at(chosen)
        rows *= np.sqrt(np.maximum(own[chosen], surely_drawn / leverages[chosen]))[:, None]
        np.matmul(rows.T, rows, out=blocks[number])

    is_quick = build_work(n_rows, width, len(totals)) < 10 * _CALL_WORK * len(totals)
    run_all(fill, range(len(totals)), at_once=1 if is_quick else None)
    return blocks


def _mixing(slope_products: np.ndarray | None, dtype: np.dtype) -> np.ndarray | None:
    if slope_products is None or len(slope_products) > MAX_COUPLED_CLASSES:
        return None
    sizes = np.sqrt(slope_products.diagonal(), dtype=np.float64) + 1e-30
    trusted = _COUPLING * slope_products / np.outer(sizes, sizes) + (1 - _COUPLING) * np.eye(len(sizes))
    return np.linalg.inv(trusted).astype(dtype)
