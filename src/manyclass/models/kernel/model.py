"""Fitted kernel machines that share their support vectors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyclass.calibration.pairs import min_margins, pair_count, votes
from manyclass.compute.distance.expansions import expand
from manyclass.compute.distance.heavy_rows import expand_distances, squared_distances, suits_lanes
from manyclass.compute.distance.nearest import Nearest
from manyclass.compute.distance.proximity import EXPONENTIAL, GIVEN, Measure, Rows, narrowed, rows_of
from manyclass.compute.distance.tiles import PRODUCT, SQUARED_DISTANCE
from manyclass.compute.sparse import Matrix, is_sparse, sparse_product, take_columns
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import Input
from manyclass.core.stored_matrix import StoredMatrix
from manyclass.format.schema import Array, Cached, Nested, Schema, Value
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel, Finish
from manyclass.utils.arrays import class_scores
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError

KERNELS = ("rbf", "poly", "linear", "precomputed")
MAX_DEGREE = 30


class KernelSpec(NamedTuple):
    """A kernel function and its parameters."""

    kind: str
    gamma: float
    degree: int
    coef0: float

    @property
    def measure(self) -> Measure:
        if self.kind == "rbf":
            return Measure(SQUARED_DISTANCE, -self.gamma, power=EXPONENTIAL)
        if self.kind == "poly":
            return Measure(PRODUCT, self.gamma, self.coef0, self.degree)
        return Measure(PRODUCT if self.kind == "linear" else GIVEN)


class KernelMachines(Cached):
    """Machine m scores `sum_i coef[i, m] K(x - centre, vectors[i]) + intercept[m]`."""

    holds_rows = True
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
        points: Matrix,
        centre: np.ndarray | None,
        ids: np.ndarray,
        coef: Matrix,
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

    def margins(self, matrix: Matrix, finish: Finish = np.asarray) -> np.ndarray:
        """The margins, (n_samples, n_machines). `finish` gets a block of rows at a time, so all are never held."""

        def finished(sums: np.ndarray) -> np.ndarray:
            if not np.isfinite(sums).all():
                raise InputError(
                    "A row is so large that its kernel values overflow. Scale it as the training rows were."
                )
            return finish(sums + self.intercept)

        if self.vectors is None:
            return finished(sparse_product(take_columns(matrix, self.support), self.coef.matrix))
        queries = narrowed(matrix, self.centre, as_sparse=self.vectors.offsets is not None)
        if points := self.vectors.on_device():
            return points.expand(queries, self.spec.measure, self.coef.matrix, finished)
        rows, coef = self._rows, self.coef.matrix
        if self.kind == "rbf" and suits_lanes(self.vectors.matrix, rows.sizes, self.gamma):
            return expand_distances(
                lambda part: squared_distances(rows, queries[part]), queries.shape[0], self.gamma, coef, finished
            )
        return expand(queries, rows, self.spec.measure, coef, finished)

    @cached_property
    def _index(self) -> Nearest:
        assert self.vectors is not None
        return Nearest(self.vectors.matrix, is_manhattan=False)

    def nearest(self, matrix: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and places of each row's nearest support vectors."""
        return self._index.to(narrowed(matrix, self.centre, is_sparse(self._index.points)), count)

    def round_values(self) -> None:
        for stored in filter(None, (self.vectors, self.coef)):
            stored.quantize()

    def is_consistent(self) -> bool:
        count = len(self.support)
        if self.vectors is None:
            has_vectors = self.kind == "precomputed" and all(0 <= row < self.width for row in self.support.tolist())
        else:
            has_vectors = self.kind in KERNELS[:3] and self.vectors.matrix.shape == (count, self.width)
        has_coef = self.coef.offsets is not None and self.coef.matrix.shape == (count, len(self.intercept))
        return has_vectors and has_coef and 0 <= self.degree <= MAX_DEGREE


class KernelSVMModel(ClassifierModel):
    """The fitted half of `KernelSVM`."""

    schema = Schema(
        "kernel-svm",
        1,
        {
            **CLASSIFIER_FIELDS,
            "_machines": Nested(KernelMachines, attribute="machines_"),
            "_are_pairs": Value(bool, attribute="has_pairs_"),
            "_vector_codes": Array(("int64",), ("vectors",), below="trained", attribute="vector_codes_"),
            "C_": Value(float),
            "landmarks_": Value(int, nullable=True),
            "n_iter_": Array(("int64",), ("problems",)),
        },
    )

    machines_: KernelMachines
    vector_codes_: np.ndarray

    def pair_margins(self, matrix: Matrix, finish: Finish) -> np.ndarray:
        with using_device(self.device):
            return self.machines_.margins(matrix, finish)

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return self.pair_margins(matrix, min_margins if self.has_pairs_ else class_scores)

    @lazy_on_dask
    def decision_function(self, X: Input) -> np.ndarray:
        """A score for each row of `X` and each class; for two classes, that of the second against the first.

        For one-vs-one, a class's score is its votes.
        """
        return self._decision(X, lambda rows: self.pair_margins(rows, votes if self.has_pairs_ else class_scores))

    def is_consistent(self) -> bool:
        n_classes, machines = len(self.present_), self.machines_
        count = pair_count(n_classes) if self.has_pairs_ or n_classes == 2 else n_classes
        sizes = machines.width, len(machines.support), len(machines.intercept)
        return count > 0 and sizes == (self.n_features_in_, len(self.vector_codes_), count)
