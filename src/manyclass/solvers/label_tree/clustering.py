"""A tree of classes, by balanced spherical k-means on their mean rows (Prabhu et al. 2018)."""

import math

import numpy as np
import scipy.sparse as sp

from manyclass.compute.lanes import aligned_zeros, padded
from manyclass.compute.rows import add_rows, on_own_columns, score_rows, sparse_rows
from manyclass.core.folds import row_keys
from manyclass.utils.threads import checkpoint, run_all

_ROUNDS = 6
_SLACK = 1.25  # how much more than its even part a cluster may take


def learned_tree(directions: sp.csr_array, branching: int, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The classes in the order of the leaves; and for each level, where the children of each node above it start.

    `directions` has a row of unit length for each class. All leaves are equally deep.
    """
    n_classes = directions.shape[0]
    depth = max(1, math.ceil(math.log(n_classes, branching) - 1e-9))
    groups, levels = [np.argsort(row_keys(directions), kind="stable")], []  # so that the classes' names have no say
    for left in range(depth, 1, -1):

        def split(members: np.ndarray, left: int = left) -> list[np.ndarray]:
            count = round(len(members) ** (1 / left))
            cluster_of = _clusters(directions[members], count, np.random.default_rng([seed, left, len(members)]))
            return [members[cluster_of == cluster] for cluster in np.unique(cluster_of)]

        parts = run_all(split, groups)
        levels.append(np.cumsum([0, *map(len, parts)]))
        groups = [group for part in parts for group in part]
    return np.concatenate(groups), [*levels, np.cumsum([0, *map(len, groups)])]


def _clusters(directions: sp.csr_array, count: int, random: np.random.Generator) -> np.ndarray:
    """Each class's cluster. A class is compared with its own centre less itself."""
    n_classes, stride = directions.shape[0], padded(count)
    rows, used = on_own_columns(sparse_rows(directions), directions.shape[1], 0)
    cluster_of, capacity = random.permutation(n_classes) % count, math.ceil(_SLACK * n_classes / count)
    likeness, centres = aligned_zeros(n_classes, stride), aligned_zeros(len(used), stride)
    own = np.arange(n_classes)
    for _ in range(_ROUNDS):
        checkpoint()
        members = aligned_zeros(n_classes, stride)
        members[own, cluster_of] = 1
        centres[:] = 0
        add_rows(rows, members, centres)
        score_rows(rows, 0, centres, likeness)
        squares = np.bincount(cluster_of, likeness[own, cluster_of], count).clip(1e-9)
        # Sparse classes have little in common, so each would be most like the centre that it is a part of.
        cosines = likeness[:, :count] / np.sqrt(squares)
        inside = likeness[own, cluster_of]
        cosines[own, cluster_of] = (inside - 1) / np.sqrt((squares[cluster_of] - 2 * inside + 1).clip(1e-3))
        cluster_of = _filled(cosines, capacity)
    return cluster_of


def _filled(cosines: np.ndarray, capacity: int) -> np.ndarray:
    """Assign each class to its best cluster that is not full. A cluster takes those that have most to lose."""
    cluster_of, vacancies = np.full(len(cosines), -1), np.full(cosines.shape[1], capacity)
    while len(waiting := np.flatnonzero(cluster_of < 0)):
        offers = np.where(vacancies > 0, cosines[waiting], -np.inf)
        wanted = offers.argmax(axis=1)
        order = np.lexsort((cosines[waiting].mean(axis=1) - offers.max(axis=1), wanted))
        waiting, wanted = waiting[order], wanted[order]
        is_taken = np.arange(len(wanted)) - np.searchsorted(wanted, wanted) < vacancies[wanted]
        cluster_of[waiting[is_taken]] = wanted[is_taken]
        vacancies -= np.bincount(wanted[is_taken], minlength=len(vacancies))
    return cluster_of
