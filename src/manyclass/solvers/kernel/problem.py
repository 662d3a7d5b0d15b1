"""Training rows as the kernel solvers want them: class by class, in whole vectors, and with copies merged."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyclass.compute.distance import proximity
from manyclass.compute.distance.heavy_rows import all_squared_distances, suits_lanes
from manyclass.compute.distance.proximity import EXPONENTIAL, GIVEN, Measure, Rows, others_of, rows_of
from manyclass.compute.distance.tiles import SQUARED_DISTANCE
from manyclass.compute.lanes import WIDTH
from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.solvers.kernel import binary, joint
from manyclass.solvers.kernel.binary import Jobs, KernelExpansion
from manyclass.solvers.kernel.cache import Kernel


class Plan(NamedTuple):
    """Which machines to fit. With neither `pairs` nor `signs`, one joint problem with a score for each class."""

    pairs: np.ndarray = np.zeros((0, 2), np.int64)
    signs: np.ndarray = np.zeros((0, 0))
    shares_cost: bool = False


class Effort(NamedTuple):
    """The tolerance, and the bounds on steps and on the cache."""

    tol: float
    max_steps: int
    cache_bytes: int


class KernelProblem:
    """Float32 `points`, which are rows or the kernel matrix among them, and what all fits on them reuse."""

    def __init__(self, points: Matrix, codes: np.ndarray, n_classes: int) -> None:
        self.points, self.codes, self.n_classes = points, codes, n_classes
        self._squares: np.ndarray | None = None

    @cached_property
    def _keys(self) -> np.ndarray:
        return proximity.fingerprints(self.points)

    def known_distances(self, measure: Measure) -> np.ndarray | None:
        """The squared distances among all points, if they were kept and serve this kernel."""
        return self._squares if self._squares is not None and self._suits_lanes(measure) else None

    def _suits_lanes(self, measure: Measure) -> bool:
        return measure.power == EXPONENTIAL and suits_lanes(self.points, self._rows.sizes, -measure.scale)

    @cached_property
    def _rows(self) -> Rows:
        """The points as rows whose sizes are squared lengths, which serve every kernel."""
        return rows_of(self.points, Measure(SQUARED_DISTANCE))

    def diagonal(self, measure: Measure) -> np.ndarray:
        """Each point's kernel value with itself."""
        if measure.term == GIVEN:
            return self.points.diagonal().astype(np.float64)
        if measure.power == EXPONENTIAL:
            return np.ones(len(self.codes))
        if is_sparse(self.points):
            lengths = self._rows.sizes
        else:
            lengths = np.einsum("ij,ij->i", self.points, self.points, dtype=np.float64)
        with np.errstate(over="ignore"):
            return (measure.scale * lengths + measure.offset) ** measure.power

    def solve(
        self, measure: Measure, plan: Plan, weights: list[np.ndarray], Cs: list[float], effort: Effort
    ) -> tuple[np.ndarray, list[list[KernelExpansion]]]:
        """The row that each point stands for, and an expansion for each set of weights and each C."""
        members = np.flatnonzero(np.any(weights, axis=0))
        ids, starts, point_of = self._arranged(members, pads_classes=len(plan.pairs) > 0)
        diagonal, rows = self.diagonal(measure)[ids].astype(np.float32), self._rows
        # Dear distances are worth keeping for every gamma and sample of a search.
        may_keep = 4 * len(self.codes) ** 2 <= effort.cache_bytes
        if self._squares is None and may_keep and self._suits_lanes(measure):
            self._squares = all_squared_distances(rows, self.points)
        if (squares := self.known_distances(measure)) is not None:
            measure = measure._replace(term=GIVEN)
            rows = rows_of(squares, measure)
        others = proximity.given_columns(ids) if measure.term == GIVEN else others_of(self.points[ids], measure)
        data = Kernel(rows, others, measure, ids, starts, diagonal)
        merged = np.array([np.bincount(point_of, part[members], len(ids)) for part in weights])
        machines = np.array(plan.pairs, np.int64, order="C"), np.array(plan.signs, np.float64, order="C")
        jobs = Jobs(*machines, merged, np.array(Cs, np.float64), float(effort.tol), int(effort.max_steps))
        if len(plan.pairs) + len(plan.signs):
            return ids, binary.solve(data, jobs, effort.cache_bytes)
        return ids, joint.solve(data, jobs, effort.cache_bytes, plan.shares_cost)

    def _arranged(self, members: np.ndarray, pads_classes: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's row, where each class starts, and each member's point. Padding points have no member."""
        order = np.lexsort((self._keys[members], self.codes[members]))
        keys, codes = self._keys[members[order]], self.codes[members[order]]
        is_new = np.r_[True, (keys[1:] != keys[:-1]) | (codes[1:] != codes[:-1])]
        counts = np.bincount(codes[is_new], minlength=self.n_classes)
        is_last = np.arange(self.n_classes) == self.n_classes - 1
        padding = -counts % WIDTH if pads_classes else is_last * (-counts.sum() % WIDTH)
        starts, point_of = np.r_[0, np.cumsum(counts + padding)], np.empty(len(members), np.int64)
        point_of[order] = np.cumsum(is_new) - 1 + (np.cumsum(padding) - padding)[codes]
        ids = np.full(starts[-1], members[0], np.int64)
        ids[point_of[order[is_new]]] = members[order[is_new]]
        return ids, starts, point_of
