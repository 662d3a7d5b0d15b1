"""The points that a nearest-neighbour model remembers, and how they vote."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.distance.nearest import Nearest
from manyclass.compute.distance.points import fingerprints, narrowed, round_centre, tidy
from manyclass.compute.moments import column_moments
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Nested, Schema, Value
from manyclass.utils.arrays import check_spread

METRICS = ("euclidean", "cosine", "manhattan")


class NeighborSet(Cached):
    """Copies of a row are one point, with a weight for each class. It takes `places` among the k neighbours: as many
    as its rows weigh, though a light row is still a row. Its rows are `rows[starts[p] : starts[p + 1]]`.

    Points lie in an order that follows from their values alone, and that order settles equal distances.
    """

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

    def __init__(self, metric: str, matrix: Any, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        self.metric = metric
        self.centre = None
        members = np.flatnonzero(weights)
        matrix = self._embedded(matrix if len(members) == len(weights) else matrix[members])
        codes, weights = codes[members], weights[members]
        if not sp.issparse(matrix):
            moments = column_moments(matrix, weights)
            check_spread(moments.variance)
            self.centre = round_centre(moments)
        points = narrowed(matrix, self.centre, sp.issparse(matrix))
        _, firsts, point_of = np.unique(fingerprints(points), return_index=True, return_inverse=True)
        self.points = StoredMatrix(points[firsts])
        self.weights = StoredMatrix(sp.csr_array((weights, (point_of, codes)), (len(firsts), n_classes)))
        self.places = np.bincount(point_of, np.maximum(weights, 1))
        self.rows, self.starts = members[np.argsort(point_of, kind="stable")], np.r_[0, np.bincount(point_of).cumsum()]

    def _embedded(self, matrix: Any) -> Any:
        """For cosines, rows of unit length. An empty row gets a direction of its own, square to all others."""
        matrix = tidy(matrix)
        if self.metric != "cosine":
            return matrix
        matrix = matrix.astype(np.float64)
        lengths = np.sqrt((matrix * matrix).sum(axis=1))[:, None]
        scales = 1 / np.where(lengths > 0, lengths, 1)
        is_empty = (lengths == 0).astype(np.float64)
        if sp.issparse(matrix):
            return sp.hstack([matrix * scales, sp.csr_array(is_empty)], format="csr")
        return np.hstack([matrix * scales, is_empty])

    def only(self, kept: np.ndarray) -> Self:
        counts, fewer = np.diff(self.starts), object.__new__(type(self))
        fewer.metric, fewer.centre, fewer.places = self.metric, self.centre, self.places[kept]
        fewer.points, fewer.weights = StoredMatrix(self.points.matrix[kept]), StoredMatrix(self.weights.matrix[kept])
        fewer.rows = self.rows[np.isin(np.arange(len(counts)), kept).repeat(counts)]
        fewer.starts = np.r_[0, counts[kept].cumsum()]
        return fewer

    @cached_property
    def _index(self) -> Nearest:
        return Nearest(self.points.matrix, self.metric == "manhattan")

    def search(self, matrix: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and point numbers, nearest first. An empty row has no cosine, and its distances are NaN."""
        embedded = self._embedded(matrix)
        queries = narrowed(embedded, self.centre, self.points.offsets is not None)
        points = self.points.on_device()
        distances, ids = (
            points.nearest(queries, count, self.metric == "manhattan") if points else self._index.to(queries, count)
        )
        if self.metric != "cosine":
            return distances, ids
        return np.where(embedded[:, [-1]].sum(axis=1)[:, None] > 0, np.nan, distances**2 / 2), ids

    def shares(self, distances: np.ndarray, ids: np.ndarray, k: int, by_distance: bool, tie_break: float) -> np.ndarray:
        """Each class's share of the vote. The last point may have only a part of its places. Being nearer adds up to
        `tie_break` to a vote."""
        distances, ids = distances[:, :k], ids[:, :k]
        is_lost, places = ~np.isfinite(distances[:, 0]), self.places[ids]
        votes = np.clip((k - places.cumsum(axis=1)) / places + 1, 0, 1)
        votes *= 1 + tie_break / np.arange(1, ids.shape[1] + 1)
        if by_distance:  # a point at no distance has the only say
            votes *= np.divide(distances[:, :1], distances, out=np.ones(ids.shape), where=distances > distances[:, :1])
        offsets = ids.shape[1] * np.arange(len(ids) + 1)
        ballots = sp.csr_array((votes.ravel(), ids.ravel(), offsets), (len(ids), len(self.places)))
        totals = (ballots @ self.weights.matrix).toarray()
        if is_lost.any():
            totals[is_lost] = self.weights.matrix.sum(axis=0)
        return totals / totals.sum(axis=1, keepdims=True)

    def nearest_rows(self, distances: np.ndarray, ids: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """With each point spelled out as its rows."""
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
            and sp.issparse(weights)
            and bool((weights.data > 0).all() and np.diff(weights.indptr).min() > 0 and self.places.min() >= 1)
            and bool(self.starts[0] == 0 and self.starts[-1] == len(self.rows) and np.diff(self.starts).min() > 0)
        )
