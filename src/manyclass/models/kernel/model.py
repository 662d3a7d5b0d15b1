"""Fitted kernel machines that share their support vectors."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from manyclass.compute.distance.expansions import expand
from manyclass.compute.distance.heavy_rows import expand_gaps, squared_gaps, suits_lanes
from manyclass.compute.distance.points import narrowed
from manyclass.compute.distance.proximity import EXPONENTIAL, GIVEN, Measure, Rows, rows_of
from manyclass.compute.distance.tiles import PRODUCT, SQUARED_GAP
from manyclass.compute.sparse import as_dense
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Nested, Schema, Value
from manyclass.utils.errors import InputError

KERNELS = ("rbf", "poly", "linear", "precomputed")
MAX_DEGREE = 30

Finish = Callable[[np.ndarray], np.ndarray]


class KernelSpec(NamedTuple):
    kind: str
    gamma: float
    degree: int
    coef0: float

    @property
    def measure(self) -> Measure:
        if self.kind == "rbf":
            return Measure(SQUARED_GAP, -self.gamma, power=EXPONENTIAL)
        if self.kind == "poly":
            return Measure(PRODUCT, self.gamma, self.coef0, self.degree)
        return Measure(PRODUCT if self.kind == "linear" else GIVEN)


class KernelMachines(Cached):
    """Machine m scores `sum_i coef[i, m] K(x - centre, vectors[i]) + intercept[m]`."""

    schema = Schema(
        "kernel-machines",
        1,
        {
            **{name: Value(kind) for name, kind in KernelSpec.__annotations__.items()},
            "width": Value(int, size="features"),
            "centre": Array(("float64",), ("features",), nullable=True),
            "support": Array(("int64",), ("vectors",)),
            "vectors": Nested(StoredMatrix, nullable=True),
            "coef": Nested(StoredMatrix),
            "intercept": Array(("float64",), ("machines",)),
        },
    )

    def __init__(
        self,
        spec: KernelSpec,
        points: Any,
        centre: np.ndarray | None,
        ids: np.ndarray,
        coef: Any,
        intercept: np.ndarray,
    ) -> None:
        """Row i of `coef` belongs to row `ids[i]` of `points`. Only those that are in use are kept."""
        self.kind, self.gamma, self.degree, self.coef0 = spec
        used = np.flatnonzero(np.diff(coef.indptr))
        self.width = points.shape[1]
        self.centre = centre
        self.support = ids[used].astype(np.int64)
        self.vectors = None if spec.kind == "precomputed" else StoredMatrix(points[self.support])
        self.coef, self.intercept = StoredMatrix(coef[used]), intercept

    @property
    def spec(self) -> KernelSpec:
        return KernelSpec(self.kind, self.gamma, self.degree, self.coef0)

    @cached_property
    def _rows(self) -> Rows:
        assert self.vectors is not None
        return rows_of(self.vectors.matrix, self.spec.measure)

    def margins(self, matrix: Any, finish: Finish = np.asarray) -> np.ndarray:
        """`finish` gets them a block of rows at a time, so that those of all pairs need never be held at once."""

        def finished(sums: np.ndarray) -> np.ndarray:
            if not np.isfinite(sums).all():
                raise InputError(
                    "A row is so large that its kernel values overflow. Scale it as the training rows were."
                )
            return finish(sums + self.intercept)

        if self.vectors is None:
            given = matrix[:, self.support]
            return finished(as_dense(given).astype(np.float64) @ self.coef.matrix)
        queries = narrowed(matrix, self.centre, as_sparse=self.vectors.offsets is not None)
        if points := self.vectors.on_device():
            return points.expand(queries, self.spec.measure, self.coef.matrix, finished)
        rows, coef = self._rows, self.coef.matrix
        if self.kind == "rbf" and suits_lanes(self.vectors.matrix, rows.sizes, self.gamma):
            return expand_gaps(
                lambda part: squared_gaps(rows, queries[part]), queries.shape[0], self.gamma, coef, finished
            )
        return expand(queries, rows, self.spec.measure, coef, finished)

    def only(self, machine: int) -> "KernelMachines":
        column, intercept = self.coef.matrix[:, [machine]], self.intercept[[machine]]
        points = np.empty((0, self.width)) if self.vectors is None else self.vectors.matrix
        single = KernelMachines(self.spec, points, self.centre, np.arange(len(self.support)), column, intercept)
        single.support = self.support[single.support]
        return single

    def is_consistent(self) -> bool:
        count = len(self.support)
        if self.vectors is None:
            has_vectors = self.kind == "precomputed" and all(0 <= row < self.width for row in self.support.tolist())
        else:
            has_vectors = self.kind in KERNELS[:3] and self.vectors.matrix.shape == (count, self.width)
        has_coef = self.coef.offsets is not None and self.coef.matrix.shape == (count, len(self.intercept))
        return has_vectors and has_coef and 0 <= self.degree <= MAX_DEGREE
