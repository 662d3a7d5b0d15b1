"""For each class, the rising curve from score to probability with the least squared error on held-out rows."""

from typing import Self

import numpy as np
import scipy

from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.threads import pieces


class IsotonicCurves(Serializable):
    """Class k's curve joins the `knots` and `heights` up to `ends[k]` by straight lines, and is level beyond them."""

    schema = Schema(
        "isotonic-curves",
        1,
        {
            "ends": Array(("int64",), ("classes",)),
            "knots": Array(("float64",), ("knots",)),
            "heights": Array(("float64",), ("knots",)),
        },
    )

    def __init__(self, ends: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> None:
        self.ends, self.knots, self.heights = ends, knots, heights

    @classmethod
    def fitted(cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Self:
        curves = [_curve(scores[:, code], codes == code, weights) for code in pieces(scores.shape[1], 1)]
        knots, heights = zip(*curves, strict=True)
        ends = np.cumsum(list(map(len, knots)), dtype=np.int64)
        return cls(ends, np.concatenate(knots, dtype=np.float64), np.concatenate(heights))

    def chances(self, scores: np.ndarray) -> np.ndarray:
        curves = zip(
            scores.T, np.split(self.knots, self.ends[:-1]), np.split(self.heights, self.ends[:-1]), strict=True
        )
        return np.array([np.interp(*curve) for curve in curves]).T

    def __len__(self) -> int:
        return len(self.ends)

    def is_consistent(self) -> bool:
        are_ends = len(self) > 0 and (np.diff(self.ends, prepend=0) > 0).all() and self.ends[-1] == len(self.knots)
        return bool(are_ends and self.heights.min() >= 0 and self.heights.max() <= 1)


def _curve(scores: np.ndarray, is_own: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, places = np.unique(scores, return_inverse=True)
    totals = np.bincount(places, weights)
    fit = scipy.optimize.isotonic_regression(np.bincount(places, weights * is_own) / totals, weights=totals)
    corners = np.unique(np.r_[fit.blocks[:-1], fit.blocks[1:] - 1])
    return values[corners], fit.x[corners].clip(0, 1)
