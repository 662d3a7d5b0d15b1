"""How familiar a row is: the fraction of held-out rows that looked no more like any class (a conformal p-value).

The sign of a strange text is that no class scores high. A strange row of numbers may score very high, far beyond a
boundary, so there the distance to the nearest class counts too.
"""

import numpy as np

from manyclass.decision.conformal import next_weight
from manyclass.decision.summary import HeldOutSummary
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**18


class ClassCentres(Serializable):
    """The classes' mean rows, less `origin` and over `scales`."""

    schema = Schema(
        "class-centres",
        1,
        {
            "origin": Array(("float64",), ("features",)),
            "scales": Array(("float64",), ("features",)),
            "centres": Array(("float32",), ("classes", "features")),
        },
    )

    def __init__(self, origin: np.ndarray, scales: np.ndarray, centres: np.ndarray) -> None:
        self.origin, self.scales, self.centres = origin, scales, centres

    def centroid_distance(
        self, matrix: np.ndarray, taken: np.ndarray | None = None, own: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """The distance from each row, or from those `taken`, to the nearest centre.

        For training rows, `own` has their class and their fraction of its weight, to measure them as if left out.
        """
        taken = np.arange(len(matrix)) if taken is None else taken
        found, step = np.empty(len(taken), np.float32), max(16, _BLOCK_CELLS // max(self.centres.shape))
        lengths = np.einsum("kj,kj->k", self.centres, self.centres)
        for block in slices(len(taken), step):
            rows = ((matrix[taken[block]] - self.origin) / self.scales).clip(-1e12, 1e12).astype(np.float32)
            squares = np.einsum("ij,ij->i", rows, rows)[:, None] + lengths - 2 * rows @ self.centres.T
            if own is not None:
                at, rest = (np.arange(len(rows)), own[0][block]), 1 - own[1][block]
                squares[at] = np.where(rest > 1e-6, squares[at] / rest.clip(1e-6) ** 2, 1e30)
            found[block] = np.sqrt(squares.min(axis=1).clip(0))
        return found

    def is_consistent(self) -> bool:
        return bool(self.centres.size > 0 and self.scales.min() > 0)


class EmpiricalCdf:
    """The weighted fraction of a sample at or below a value, with the new row counted in."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(values)
        totals = next_weight(weights) + np.r_[0, np.cumsum(weights[order])]
        self.values, self.levels = values[order], totals / totals[-1]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.levels[np.searchsorted(self.values, values.astype(self.values.dtype), side="right")]


class Familiarity:
    """The p-value of a top score; or with distances, the lesser of the two p-values, calibrated again."""

    def __init__(self, summary: HeldOutSummary) -> None:
        known, weights = summary.is_known, summary.weights[summary.is_known]
        self.by_score, self.by_distance = EmpiricalCdf(summary.top_score[known], weights), None
        self.min_value = next_weight(weights) / (weights.sum() + next_weight(weights))
        if summary.centroid_distance is not None:
            self.by_distance = EmpiricalCdf(-summary.centroid_distance[known], weights)
            # A held-out row counts itself and the newcomer, where a new row counts only itself.
            lesser = self._lesser(summary.top_score[known], summary.centroid_distance[known])
            self.by_both = EmpiricalCdf(lesser - 0.5 * self.min_value, weights)

    def _lesser(self, top_score: np.ndarray, centroid_distance: np.ndarray) -> np.ndarray:
        assert self.by_distance is not None
        return np.minimum(self.by_score(top_score), self.by_distance(-centroid_distance))

    def of(self, top_score: np.ndarray, centroid_distance: np.ndarray | None) -> np.ndarray:
        if self.by_distance is None or centroid_distance is None:
            return self.by_score(top_score)
        return self.by_both(self._lesser(top_score, centroid_distance))
