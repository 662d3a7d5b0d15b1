"""A fitted ensemble: its binning, its trees and its baseline."""

import copy
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from manyclass.compute.binning import as_tiles
from manyclass.compute.lanes import TILE, WIDTH, aligned_zeros
from manyclass.compute.sparse import Matrix, as_dense
from manyclass.compute.trees import COLUMN, LEAF, LOW, JoinedTrees, Tree, score_stride
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Nested, Schema
from manyclass.models.ensemble.features import Binning
from manyclass.utils.threads import checkpoint, run_all

_BLOCK_ROWS = 16 * TILE
_LEVELS = 31  # of rounded values, from zero to the largest
_STEPS_AN_OCTAVE = 4  # of the leaves' weights, which only weigh means


class Trees(Cached):
    """A row's scores are `baseline`, plus the `values` of the leaves that it reaches. The layout is `JoinedTrees`'.

    `log_weights` gives each leaf's weight in training, and `gains` what the splits on each feature gained.
    """

    schema = Schema(
        "trees",
        1,
        {
            "binning": Nested(Binning),
            "baseline": Array(("float32",), ("classes",)),
            "splits": Array(("int32",), ("splits", 4)),
            "starts": Array(("int64",), ("trees and end",)),
            "values": Nested(StoredMatrix),
            "log_weights": Array(("int16",), ("leaves",)),
            "gains": Array(("float32",), ("features",)),
        },
    )

    def __init__(self, binning: Binning, baseline: np.ndarray, trees: list[Tree], codes: np.ndarray) -> None:
        """Class k is column `codes[k]` of `baseline` and of the trees' values."""
        self.baseline = baseline[codes].astype(np.float32)
        self.binning, self.splits = binning.pruned(np.concatenate([tree.splits for tree in trees]))
        self.starts = np.cumsum([0, *(len(tree.splits) for tree in trees)], dtype=np.int64)
        values = [tree.values for tree in trees]
        if sp.issparse(values[0]):
            joined = sp.vstack(values, format="csr")
            arrays = joined.data, np.argsort(codes)[joined.indices], joined.indptr
            self.values = StoredMatrix(sp.csr_array(arrays, (joined.shape[0], len(codes))))
        else:
            self.values = StoredMatrix(np.concatenate(values).take(codes, axis=1))
        weights = np.concatenate([tree.weights for tree in trees]).clip(1e-30)
        self.log_weights = np.rint(_STEPS_AN_OCTAVE * np.log2(weights)).astype(np.int16)
        gains = np.concatenate([tree.gains for tree in trees])
        self.gains = np.bincount(self.splits[:, COLUMN], gains, self.binning.n_features).astype(np.float32)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def _joined(self) -> JoinedTrees:
        values, shape = self.values.matrix, (len(self.log_weights), score_stride(len(self.baseline)))
        if not sp.issparse(values) or shape[0] * shape[1] <= WIDTH * values.nnz:  # a vector costs what an entry does
            values = aligned_zeros(*shape)
            values[:, : len(self.baseline)] = as_dense(self.values.matrix)
        return JoinedTrees(np.ascontiguousarray(self.splits), self.starts, values)

    def scores(self, matrix: Matrix) -> np.ndarray:
        """(n_samples, n_classes)."""
        scores, joined = np.empty((matrix.shape[0], len(self.baseline))), self._joined

        def fill(start: int) -> None:
            checkpoint()
            cells = self.binning.transform(matrix[start : start + _BLOCK_ROWS])
            joined.add_to(sums := aligned_zeros(len(cells), score_stride(len(self.baseline))), as_tiles(cells))
            np.add(sums[:, : len(self.baseline)], self.baseline, out=scores[start : start + _BLOCK_ROWS])

        run_all(fill, range(0, len(scores), _BLOCK_ROWS))
        return scores

    def contributions(self, matrix: Matrix, classes: np.ndarray) -> sp.csr_array:
        """What each column adds to row i's score for `classes[i]`, beyond an average training row's.

        Each split on a row's path is credited with the change in the mean score of the rows that came so far.
        """
        cells, weights = self.binning.transform(matrix), 2.0 ** (self.log_weights / _STEPS_AN_OCTAVE)
        credits, values = np.empty(cells.shape), self.values.matrix
        for code in np.unique(classes):
            checkpoint()
            rows, own = np.flatnonzero(classes == code), as_dense(values[:, [code]])[:, 0]
            credits[rows] = self._joined.credits(as_tiles(cells[rows]), len(rows), own, weights)
        return self.binning.by_input(credits, matrix)

    @property
    def column_gains(self) -> np.ndarray:
        """For each column of the input."""
        return self.binning.by_input(self.gains[None]).toarray()[0]

    def rounded(self) -> "Trees":
        """A copy whose leaf values and weights take so few values that they pack into a few bits."""
        trees, values = copy.copy(self), self.values.matrix.copy()
        numbers = values.data if sp.issparse(values) else values
        step = np.abs(numbers).max(initial=1e-30) / np.float32(_LEVELS)
        numbers[...] = np.round(numbers / step) * step + 0  # which takes the sign from -0
        trees.values, trees.log_weights = StoredMatrix(values), self.log_weights // _STEPS_AN_OCTAVE * _STEPS_AN_OCTAVE
        return trees

    def is_consistent(self) -> bool:
        starts, splits, values = self.starts, self.splits, self.values
        if len(starts) < 2 or starts[0] != 0 or starts[-1] != len(splits) or (starts[1:] < starts[:-1]).any():
            return False
        places, n_leaves = np.arange(len(splits)) - starts[:-1].repeat(np.diff(starts)), len(splits) + len(self)
        return bool(
            (splits >= 0).all()
            and (splits[:, LEAF] <= places).all()
            and (splits[:, COLUMN] < self.binning.n_features).all()
            and (splits[:, LOW:] < 256).all()
            and values.values.dtype == np.float32
            and values.matrix.shape == (n_leaves, len(self.baseline))
            and (len(self.log_weights), len(self.gains)) == (n_leaves, self.binning.n_features)
            and (np.abs(self.log_weights.astype(np.int64)) < 200 * _STEPS_AN_OCTAVE).all()
        )
