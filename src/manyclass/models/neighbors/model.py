"""The points that a nearest-neighbour model remembers, and how they vote."""

from functools import cached_property
from typing import Self

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.distance.nearest import Nearest
from manyclass.compute.distance.proximity import fingerprints, narrowed, round_centre
from manyclass.compute.moments import column_moments
from manyclass.compute.sparse import CSR, Matrix, as_dense, canonical, is_sparse, values_of, with_values
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import Input
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Nested, Schema, Value
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel
from manyclass.utils.arrays import check_spread
from manyclass.utils.devices import using_device
from manyclass.utils.threads import slices

_TIE_BREAK, FLOAT32_TIE_BREAK = 1e-9, 1e-3  # held-out scores are float32, and must still show it
_BLOCK_CELLS = 2**22
METRICS = ("euclidean", "cosine", "manhattan")


class NeighborSet(Cached):
    """Copies of a row are one point, with a weight for each class. It takes `places` among the k neighbours: as many
    as its rows weigh, though a light row is still a row. Its rows are `rows[starts[p] : starts[p + 1]]`.

    Points lie in an order that follows from their values alone, and that order settles equal distances.
    """

    holds_rows = True
    schema = Schema(
        "neighbour-set",
        1,
        {
            "metric": Value(str),
            "centre": Array(("float64",), ("features",), nullable=True),
            "points": Nested(StoredMatrix),
            "weights": Nested(StoredMatrix),
            "places": Array(("float64",), ("points",)),
            "rows": Array(("int64",), ("rows",)),
            "starts": Array(("int64",), ("points and end",)),
        },
    )

    def __init__(self, metric: str, matrix: Matrix, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        self.metric = metric
        self.centre = None
        members = np.flatnonzero(weights)
        matrix = self._embedded(matrix if len(members) == len(weights) else matrix[members])
        codes, weights = codes[members], weights[members]
        if not is_sparse(matrix):
            moments = column_moments(matrix, weights)
            check_spread(moments.variance)
            self.centre = round_centre(moments)
        points = narrowed(matrix, self.centre, is_sparse(matrix))
        _, firsts, point_of = np.unique(fingerprints(points), return_index=True, return_inverse=True)
        self.points = StoredMatrix(points[firsts])
        self.places = np.bincount(point_of, np.maximum(weights, 1))
        order = np.argsort(point_of, kind="stable")
        self.rows, self.starts = members[order], np.r_[0, np.bincount(point_of).cumsum()]
        self.weights = StoredMatrix(canonical(CSR(weights[order], codes[order], self.starts, (len(firsts), n_classes))))

    def _embedded(self, matrix: Matrix) -> Matrix:
        """For cosines, rows of unit length. An empty row gets a direction of its own, square to all others."""
        matrix = canonical(matrix)
        if self.metric != "cosine":
            return matrix
        matrix = matrix.astype(np.float64)
        lengths = np.sqrt(sparse.row_sums(with_values(matrix, values_of(matrix) ** 2)))[:, None]
        scales = 1 / np.where(lengths > 0, lengths, 1)
        is_empty = (lengths == 0).astype(np.float64)
        if is_sparse(matrix):
            return sparse.hstack([with_values(matrix, matrix.data * scales[sparse.entry_rows(matrix), 0]), is_empty])
        return np.hstack([matrix * scales, is_empty])

    def only(self, kept: np.ndarray) -> Self:
        """A set of just the points `kept`."""
        counts, fewer = np.diff(self.starts), object.__new__(type(self))
        fewer.metric, fewer.centre, fewer.places = self.metric, self.centre, self.places[kept]
        fewer.points, fewer.weights = StoredMatrix(self.points.matrix[kept]), StoredMatrix(self.weights.matrix[kept])
        fewer.rows = self.rows[np.isin(np.arange(len(counts)), kept).repeat(counts)]
        fewer.starts = np.r_[0, counts[kept].cumsum()]
        return fewer

    def round_values(self) -> None:
        self.points.quantize()

    @cached_property
    def _index(self) -> Nearest:
        return Nearest(self.points.matrix, self.metric == "manhattan")

    def located(self, matrix: Matrix) -> Matrix:
        """The rows as the points are stored."""
        return narrowed(self._embedded(matrix), self.centre, self.points.offsets is not None)

    def search(self, matrix: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and point numbers, nearest first. An empty row has no cosine, and its distances are NaN."""
        embedded = self._embedded(matrix)
        queries = narrowed(embedded, self.centre, self.points.offsets is not None)
        points, is_manhattan = self.points.on_device(), self.metric == "manhattan"
        distances, ids = points.nearest(queries, count, is_manhattan) if points else self._index.to(queries, count)
        if self.metric != "cosine":
            return distances, ids
        is_empty = as_dense(sparse.take_columns(embedded, np.array([embedded.shape[1] - 1]))) > 0
        return np.where(is_empty, np.nan, distances**2 / 2), ids

    def vote(self, distances: np.ndarray, ids: np.ndarray, k: int, by_distance: bool, tie_break: float) -> np.ndarray:
        """Each class's fraction of the vote. The last point may have only a part of its places. Being nearer adds up
        to `tie_break` to a vote.
        """
        distances, ids = distances[:, :k], ids[:, :k]
        is_lost, places = ~np.isfinite(distances[:, 0]), self.places[ids]
        votes = np.clip((k - places.cumsum(axis=1)) / places + 1, 0, 1)
        votes *= 1 + tie_break / np.arange(1, ids.shape[1] + 1)
        if by_distance:  # a point at no distance has the only say
            votes *= np.divide(distances[:, :1], distances, out=np.ones(ids.shape), where=distances > distances[:, :1])
        offsets = ids.shape[1] * np.arange(len(ids) + 1)
        ballots = CSR(votes.ravel(), ids.ravel(), offsets, (len(ids), len(self.places)))
        totals = sparse.sparse_product(ballots, self.weights.matrix)
        if is_lost.any():
            totals[is_lost] = np.bincount(self.weights.columns, self.weights.values, self.weights.width)
        return totals / totals.sum(axis=1, keepdims=True)

    def nearest_rows(self, distances: np.ndarray, ids: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and numbers of the k nearest rows, with each point expanded to its rows."""
        counts = np.diff(self.starts)[ids]
        taken = np.clip(k - counts.cumsum(axis=1) + counts, 0, counts).ravel()
        within = np.arange(taken.sum()) - (taken.cumsum() - taken).repeat(taken)
        rows = self.rows[self.starts[ids].ravel().repeat(taken) + within]
        return np.nan_to_num(distances, nan=1).ravel().repeat(taken).reshape(len(ids), -1), rows.reshape(len(ids), -1)

    def is_consistent(self) -> bool:
        count, weights = len(self.places), self.weights.matrix
        return (
            self.metric in METRICS
            and count == self.points.matrix.shape[0] == weights.shape[0] == len(self.starts) - 1 > 0
            and (self.centre is None or len(self.centre) == self.points.width)
            and is_sparse(weights)
            and bool((weights.data > 0).all() and np.diff(weights.indptr).min() > 0 and self.places.min() >= 1)
            and bool(self.starts[0] == 0 and self.starts[-1] == len(self.rows) and np.diff(self.starts).min() > 0)
        )


class NeighborsModel(ClassifierModel):
    """The fitted half of `KNeighbors`."""

    schema = Schema(
        "neighbors",
        1,
        {**CLASSIFIER_FIELDS, "_set": Nested(NeighborSet, attribute="points_"), "n_neighbors_": Value(int)},
    )

    applied_params = ("weights",)
    has_log_scores = False  # they are fractions of the vote
    weights: str
    points_: NeighborSet
    n_neighbors_: int

    def _search(self, points: NeighborSet, matrix: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        with using_device(self.device):
            return points.search(matrix, k)

    def trained_scores(self, matrix: Matrix, tie_break: float = FLOAT32_TIE_BREAK) -> np.ndarray:
        k, by_distance = self.n_neighbors_, self.weights == "distance"
        blocks = slices(matrix.shape[0], _BLOCK_CELLS // min(k, len(self.points_.places)))
        parts = (self._search(self.points_, matrix[block], k) for block in blocks)
        return np.vstack([self.points_.vote(*found, k, by_distance, tie_break) for found in parts])

    @lazy_on_dask
    def predict_proba(self, X: Input) -> np.ndarray:
        """The classes' fractions of the vote, for each row of `X`. `AutoClassifier("neighbors")` calibrates them."""
        return self._output(X, lambda matrix: self.trained_scores(matrix, _TIE_BREAK), 0.0)

    def is_consistent(self) -> bool:
        points = self.points_
        sizes = points.points.width - (points.metric == "cosine"), points.weights.width
        return self.n_neighbors_ > 0 and sizes == (self.n_features_in_, len(self.present_))
