"""Fitting the class centres, which takes SciPy. Prediction imports nothing from here."""

import numpy as np
import scipy.sparse as sp

from manyclass.decision.novelty import ClassCentres
from manyclass.utils.arrays import chunks

_BLOCK_CELLS = 2**18


def fit_class_centres(matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> ClassCentres:
    """Find each class's weighted mean row, in standardised columns."""
    members, step = np.flatnonzero(weights), max(1, _BLOCK_CELLS // matrix.shape[1], n_classes)
    origin, sums = matrix[members[0]].astype(np.float64), np.zeros((n_classes, matrix.shape[1]))
    squares, low, high = np.zeros((3, matrix.shape[1]))
    for rows in chunks(members, step):
        block = matrix[rows] - origin
        sums += sp.csr_array((weights[rows], (codes[rows], np.arange(len(rows)))), (n_classes, len(rows))) @ block
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
        squares += weights[rows] @ np.square(block, out=block)
    mean, totals = sums.sum(axis=0) / weights.sum(), np.bincount(codes, weights, n_classes)[:, None]
    # By its standard deviation alone, a flag that is seldom raised would outweigh all else.
    scales = np.maximum(np.sqrt((squares / weights.sum() - mean**2).clip(0)), (high - low) / 10)
    scales[scales == 0] = 1
    centres = (sums / totals.clip(1e-300) - mean * (totals > 0)) / scales
    return ClassCentres(origin + mean, scales, centres.astype(np.float32))
