"""Rows of numbers that nearly repeat each other, as after a second measurement or added noise.

They are far closer to each other than to the next row. Chance makes such pairs too, so they count only if they agree in
their labels more often than those next rows do: only then would a model gain from having seen them. A cluster
with over a fifth of a class is that class's own shape, which new rows will share.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.distance.kd_tree import KDTree
from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.folds import FOLDS, linked

_PROBES, _NEIGHBOURS, _DIMENSIONS = 400, 48, 16
_JUMP, _TIGHT_JUMP = 1.5, 4  # from the distance of a row's last near-copy to that of the next row
_MIN_ROWS, _MIN_GAIN, _STANDARD_ERRORS = 50, 0.02, 4
_GRID_VALUES = 16
_BLOCK_CELLS = 2**22


class NearCopies(NamedTuple):
    """`units` are equal for near-copies. Unless they `are_tight`, they may be just rows of one batch or speaker."""

    units: np.ndarray
    are_tight: bool


def near_copies(matrix: Matrix, rows: np.ndarray, codes: np.ndarray) -> NearCopies | None:
    """The near-copies among the different `rows`, or None if they do not matter."""
    if len(rows) < _MIN_ROWS:
        return None
    points, codes = _projected(matrix, rows), codes[rows]
    probes, class_sizes = np.random.default_rng(0).permutation(len(rows))[:_PROBES], np.bincount(codes)[codes]
    if _jumps(points, probes[: _PROBES // 4], codes, class_sizes)[2].sum() <= 1:  # most data, at a quarter of the cost
        return None
    inner, outer, gains = _jumps(points, probes, codes, class_sizes)
    if gains.sum() <= max(_MIN_GAIN * len(probes), _STANDARD_ERRORS * np.linalg.norm(gains)):
        return None
    are_tight = bool(np.median(outer / inner) >= _TIGHT_JUMP)
    if not are_tight and _is_grid(matrix[rows[probes]]):
        return None
    units = _linked_within(points, float(np.sqrt(np.median(inner) * np.median(outer))))
    is_too_large = np.bincount(units, FOLDS * np.bincount(units)[units] > class_sizes)[units] > 0
    return NearCopies(np.where(is_too_large, len(rows) + np.arange(len(rows)), units), are_tight)


def _is_grid(sample: Matrix) -> bool:
    """Whether every column has only a few values, so that a near row is just the next point of their grid."""
    values = np.sort(as_dense(sample), axis=0)
    return bool(np.count_nonzero(np.diff(values, axis=0), axis=0).max() < _GRID_VALUES)


def _jumps(
    points: np.ndarray, probes: np.ndarray, codes: np.ndarray, class_sizes: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each probe whose neighbours' distances jump: those before and after, and the gain in agreement of labels."""
    distances, neighbours = _nearest(points, probes)
    ratios = distances[:, 1:] / distances[:, :-1]
    last = ratios.argmax(axis=1)
    found = np.flatnonzero((ratios.max(axis=1) >= _JUMP) & (FOLDS * (last + 2) <= class_sizes[probes]))
    agrees, last = (codes[neighbours] == codes[probes, None]).astype(np.float64), last[found]
    return distances[found, last], distances[found, last + 1], agrees[found, 0] - agrees[found, last + 1]


def _projected(matrix: Matrix, rows: np.ndarray) -> np.ndarray:
    """The rows in few dimensions, by a random projection, which about keeps the ratios of distances."""
    if matrix.shape[1] <= _DIMENSIONS and not sp.issparse(matrix):
        return matrix[rows].astype(np.float64)
    directions = np.random.default_rng(0).standard_normal((matrix.shape[1], _DIMENSIONS), np.float32)
    return (matrix @ directions)[rows].astype(np.float64)


def _nearest(points: np.ndarray, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances and numbers of each probe's nearest other points, nearest first.

    In NumPy, since every table comes here, and most would gain nothing from a kernel for a second spent compiling it.
    """
    lengths, distances, neighbours = np.einsum("ij,ij->i", points, points), [], []
    for block in np.array_split(probes, min(len(probes), 1 + len(probes) * len(points) // _BLOCK_CELLS)):
        squares = (-2 * points[block]) @ points.T
        squares += lengths
        squares[np.arange(len(block)), block] = np.inf
        neighbours.append(nearest := np.argpartition(squares, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS].copy())
        distances.append(np.linalg.norm(points[nearest] - points[block, None], axis=2).clip(1e-12))
    order = np.argsort(distance := np.concatenate(distances), axis=1)
    return np.take_along_axis(distance, order, 1), np.take_along_axis(np.concatenate(neighbours), order, 1)


def _linked_within(points: np.ndarray, radius: float) -> np.ndarray:
    """The components of points within `radius` of each other."""
    neighbours = KDTree.of(points).query(points, _NEIGHBOURS, radius=radius)[1]
    first, place = np.nonzero(neighbours < len(points))
    return linked(len(points), first, neighbours[first, place])
