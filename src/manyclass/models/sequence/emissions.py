"""The features in which a chain's emissions are linear, and the way back from their weights to a fitted scorer."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from manyclass.compute.distance.proximity import block, narrowed, others_of, rows_of
from manyclass.core.validation import as_scipy
from manyclass.model_selection.dataset import Dataset
from manyclass.models.kernel.model import KernelMachines, KernelSpec
from manyclass.models.kernel.nystrom import landmark_order
from manyclass.models.sequence.model import LinearEmissions
from manyclass.solvers.linear.problem import Design
from manyclass.utils.arrays import check_spread
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import map_blocks

_MAX_LANDMARKS, _MAX_CELLS = 5000, 1e8
_JITTER = 1e-6  # rounding of float32 kernel values must not make their matrix indefinite
_BLOCK_ROWS = 1024


class LinearFeatures:
    """The rows as they are; or with an intercept, dense columns centred, and a constant one added."""

    def __init__(self, dataset: Dataset, fit_intercept: bool) -> None:
        design, self._centre = dataset.design, None
        self.design = design
        constant = np.ones((design.n_rows, 1), design.matrix.dtype)
        if fit_intercept and design.is_sparse:
            self.design = Design(sp.hstack([design.matrix, sp.csr_array(constant)], format="csr"))
            self._centre = np.zeros(design.n_features)
        elif fit_intercept:
            self._centre = _mean_row(dataset)
            self.design = Design(np.hstack([design.matrix - self._centre, constant]))

    def emissions(self, weights: np.ndarray) -> LinearEmissions:
        if self._centre is None:
            return LinearEmissions(weights, np.zeros(weights.shape[1]))
        return LinearEmissions(weights[:-1], weights[-1] - self._centre @ weights[:-1])


class KernelFeatures:
    """With `K(L, L) = R R'` for some landmark rows L, the features `K(x, L) R'^-1` have the kernel's own products:
    exactly among the landmarks, and otherwise about (Williams and Seeger 2001)."""

    def __init__(self, dataset: Dataset, kind: str, gamma: float | None, degree: int, landmarks: int | None) -> None:
        design, members = dataset.design, np.flatnonzero(dataset.weights)
        self._centre = None if design.is_sparse else _mean_row(dataset)
        self._points = points = as_scipy(narrowed(design.matrix, self._centre, design.is_sparse))
        squares = np.asarray((points * points).sum(axis=1, dtype=np.float64))
        spread = np.average(squares, weights=dataset.weights, keepdims=True)
        check_spread(spread)
        self._spec = KernelSpec(kind, float(gamma or 1 / (spread[0] or 1)), int(degree), 1.0)

        distinct = landmark_order(points, members, dataset.seed)
        count = min(len(distinct), landmarks or int(np.clip(_MAX_CELLS // design.n_rows, 256, _MAX_LANDMARKS)))
        what = f"The kernel between {design.n_rows:,} rows and {count:,} landmarks"
        check_memory((12 * design.n_rows + 16 * count) * count, what, "Use fewer landmarks.")
        self._ids = distinct[:count]
        self.design = Design(self._features())

    def _features(self) -> np.ndarray:
        """Every row's features, (n_samples, n_landmarks). Keeps the Cholesky factor R."""
        measure, ids, n_rows = self._spec.measure, self._ids, self._points.shape[0]
        rows, landmarks = rows_of(self._points, measure), others_of(self._points[ids], measure)
        features = np.empty((n_rows, len(ids)), np.float32)

        def fill(part: slice) -> None:
            features[part] = block(rows, np.arange(*part.indices(n_rows)), landmarks, measure)[:, : len(ids)]

        def project(places: slice) -> None:
            part = others[places]
            features[part] = scipy.linalg.solve_triangular(self._root, features[part].T, lower=True).T

        map_blocks(fill, n_rows, _BLOCK_ROWS)
        if not np.isfinite(features).all():
            raise InputError("The kernel's values overflow. Lower gamma or degree.")
        among = features[ids].astype(np.float64)
        among[np.diag_indices_from(among)] *= 1 + _JITTER * len(ids) ** 0.5
        self._root = scipy.linalg.cholesky(among.T, lower=True, overwrite_a=True).astype(np.float32)
        features[ids] = self._root
        others = np.setdiff1d(np.arange(n_rows), ids)
        map_blocks(project, len(others), _BLOCK_ROWS)
        return features

    def emissions(self, weights: np.ndarray) -> KernelMachines:
        coef = scipy.linalg.solve_triangular(self._root.astype(np.float64), weights, lower=True, trans="T")
        intercept = np.zeros(weights.shape[1])
        return KernelMachines(self._spec, self._points, self._centre, self._ids, sp.csr_array(coef), intercept)


def _mean_row(dataset: Dataset) -> np.ndarray:
    design = dataset.design
    return design.centre + np.average(design.matrix - design.centre, axis=0, weights=dataset.weights)
