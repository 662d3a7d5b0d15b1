"""A fitted ensemble: its binning, its trees and its baseline."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from manyclass.compute import sparse
from manyclass.compute.binning import as_tiles
from manyclass.compute.lanes import TILE, WIDTH, aligned_zeros
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import CSR, Matrix, as_dense, is_sparse, values_of, with_values
from manyclass.compute.trees import COLUMN, LEAF, LOW, JoinedTrees, Tree, score_stride
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Field, Nested, Schema
from manyclass.models.ensemble.features import Binning
from manyclass.models.ensemble.one_row import RowScorer
from manyclass.models.tabular.model import TABULAR_FIELDS, TabularModel
from manyclass.utils.threads import map_blocks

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
        if is_sparse(values[0]):
            joined = sparse.vstack(values)
            arrays = joined.data, np.argsort(codes)[joined.indices], joined.indptr
            self.values = StoredMatrix(CSR(*arrays, (joined.shape[0], len(codes))))
        else:
            self.values = StoredMatrix(np.concatenate(values).take(codes, axis=1))
        weights = np.concatenate([tree.weights for tree in trees]).clip(1e-30)
        self.log_weights = np.rint(_STEPS_AN_OCTAVE * np.log2(weights)).astype(np.int16)
        gains = np.concatenate([tree.gains for tree in trees])
        self.gains = np.bincount(self.splits[:, COLUMN], gains, self.binning.n_features).astype(np.float32)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def joined(self) -> JoinedTrees:
        """The trees as the kernels take them."""
        values, shape = self.values.matrix, (len(self.log_weights), score_stride(len(self.baseline)))
        if not is_sparse(values) or shape[0] * shape[1] <= WIDTH * values.nnz:  # a vector costs what an entry does
            values = aligned_zeros(*shape)
            values[:, : len(self.baseline)] = as_dense(self.values.matrix)
        return JoinedTrees(np.ascontiguousarray(self.splits), self.starts, values)

    @cached_property
    def _one_row(self) -> RowScorer | None:
        suits = all(own.categories is not None for own in self.binning.statistics)
        return RowScorer(self.binning, self.joined, self.baseline) if suits else None

    def scores(self, matrix: Matrix) -> np.ndarray:
        """The summed scores, (n_samples, n_classes)."""
        if isinstance(matrix, np.ndarray) and len(matrix) == 1 and self._one_row:
            return self._one_row.scores(np.array(matrix, np.float64))
        scores, joined = np.empty((matrix.shape[0], len(self.baseline))), self.joined

        def fill(block: slice) -> None:
            cells = self.binning.transform(matrix[block])
            joined.add_to(sums := aligned_zeros(len(cells), score_stride(len(self.baseline))), as_tiles(cells))
            np.add(sums[:, : len(self.baseline)], self.baseline, out=scores[block])

        map_blocks(fill, len(scores), _BLOCK_ROWS)
        return scores

    @property
    def leaf_weights(self) -> np.ndarray:
        return 2.0 ** (self.log_weights / _STEPS_AN_OCTAVE)

    def round_values(self) -> None:
        """Give the leaves' values and weights so few levels that they pack into a few bits."""
        values = values_of(matrix := self.values.matrix)
        step = np.abs(values).max(initial=1e-30) / np.float32(_LEVELS)
        self.values = StoredMatrix(with_values(matrix, np.round(values / step) * step + 0))  # -0 loses its sign
        self.log_weights = self.log_weights // _STEPS_AN_OCTAVE * _STEPS_AN_OCTAVE
        for name in ("joined", "_one_row"):
            vars(self).pop(name, None)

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


_FIELDS: dict[str, Field] = {**TABULAR_FIELDS, "_trees": Nested(Trees, attribute="trees_")}


class EnsembleModel(TabularModel):
    """The fitted half of a classifier that sums many trees."""

    trees_: Trees

    def is_consistent(self) -> bool:
        return self._takes(self.trees_.binning.width) and len(self.trees_.baseline) == len(self.present_)


class BoostingModel(EnsembleModel):
    """The fitted half of `GradientBoosting`."""

    schema = Schema("boosting", 1, _FIELDS)

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return self.trees_.scores(matrix)

    @lazy_on_dask
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, for each row of `X`."""
        return self._output(X, lambda matrix: softmax(self.trees_.scores(matrix)), 0.0)

    @lazy_on_dask
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log-odds of each class, for each row of `X`; for two classes, of the second against the first."""
        return self._decision(X, self.trained_scores)


class ForestModel(EnsembleModel):
    """The fitted half of `RandomForest`."""

    schema = Schema("forest", 1, _FIELDS)

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return log_votes(self.trees_, matrix)

    @lazy_on_dask
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The mean of the leaves' class fractions, for each row of `X`. `AutoClassifier("forest")` calibrates them."""
        return self._output(X, lambda matrix: _votes(self.trees_, matrix), 0.0)


def _votes(trees: Trees, matrix: Matrix) -> np.ndarray:
    votes = trees.scores(matrix) + 1e-30  # rounding for a small file may have emptied every leaf
    return votes / votes.sum(axis=1, keepdims=True)


def log_votes(trees: Trees, matrix: Matrix) -> np.ndarray:
    """The log of the mean vote. Half a tree's vote, spread over the classes, keeps any from being ruled out."""
    return np.log(_votes(trees, matrix) + 0.5 / len(trees) / len(trees.baseline))
