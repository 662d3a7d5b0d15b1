"""A kernel SVM within the span of some landmark rows, where it is a linear one (Williams and Seeger 2001).

With `K(L, L) = U diag(v) U'`, the features `K(x, L) U diag(v)^-1/2` have about the kernel's own products.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from manyclass.compute.distance.proximity import Measure, block, others_of, rows_of
from manyclass.compute.sparse import Matrix
from manyclass.core.folds import row_keys
from manyclass.core.targets.multiclass import Target
from manyclass.model_selection.dataset import Dataset
from manyclass.models.linear.svm import LinearSVM
from manyclass.solvers.kernel.binary import KernelExpansion
from manyclass.solvers.linear.problem import Design
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import map_blocks

_MIN_EIGENVALUE = 1e-7  # of the largest: below that, float32 kernel values hold only noise
_BLOCK_ROWS = 1024


def usual_landmarks(n_rows: int) -> int:
    return int(np.clip(5e8 // n_rows, 256, 2048))


def landmark_order(points: Matrix, members: np.ndarray, seed: int) -> np.ndarray:
    """The `members` in random order, with only one of each set of duplicates."""
    distinct = members[np.unique(row_keys(points)[members], return_index=True)[1]]
    return np.random.default_rng(seed).permutation(distinct)


def solve(
    linear: LinearSVM,
    dataset: Dataset,
    points: Matrix,
    measure: Measure,
    count: int,
    weights: np.ndarray,
    Cs: list[float],
) -> tuple[np.ndarray, list[KernelExpansion]]:
    """The landmarks' rows, and for each C the expansion over them that `linear` finds."""
    members, target = np.flatnonzero(weights), dataset.target
    count = min(count, len(members))
    check_memory(
        8 * (len(members) + 4 * count) * (count + target.n_classes),
        f"The kernel between {len(members):,} rows and {count:,} landmarks",
        "Use fewer landmarks, or LinearSVM.",
    )
    ids = landmark_order(points, members, dataset.seed)[:count]
    features, basis = _features(points, members, ids, measure)

    own = replace(dataset, design=Design(features), target=Target(target.classes, target.codes[members]))
    expansions, solution = [], None
    for C in Cs:
        solution = linear.solve(own, weights[members], C, solution)
        stopping = linear.stopping(linear.problem(own, weights[members]), C)
        error = 0.0 if stopping.is_met(solution.certificate) else stopping.relative_error(solution.certificate)
        coef = sp.csr_array(basis @ solution.weights.astype(np.float64))
        expansions.append(KernelExpansion(coef, solution.intercept, np.array([solution.passes]), error))
    return ids, expansions


def _features(points: Matrix, members: np.ndarray, ids: np.ndarray, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
    """The members' features, and the basis that gives them from kernel values against the landmarks `ids`."""
    rows, landmarks = rows_of(points, measure), others_of(points[ids], measure)
    sizes, vectors = np.linalg.eigh(block(rows, ids, landmarks, measure)[:, : len(ids)].astype(np.float64))
    kept = sizes >= _MIN_EIGENVALUE * sizes[-1]
    kept[-1] = True
    basis = (vectors[:, kept] / np.sqrt(np.maximum(sizes[kept], 1e-30))).astype(np.float32)
    features = np.empty((len(members), basis.shape[1]), np.float32)

    def project(part: slice) -> None:
        np.matmul(block(rows, members[part], landmarks, measure)[:, : len(ids)], basis, out=features[part])

    map_blocks(project, len(members), _BLOCK_ROWS)
    return features, basis
