"""Prototype selection. Each function takes float32 points and their classes, and returns the points to keep."""

from collections.abc import Iterator

import numpy as np

from manyclass.compute.distance.nearest import Nearest
from manyclass.compute.distance.proximity import block, rows_of
from manyclass.compute.sparse import Matrix
from manyclass.utils.arrays import chunks
from manyclass.utils.threads import checkpoint

_VOTERS = 3
_BLOCK_CELLS = 2**21


def edited(points: Matrix, codes: np.ndarray, is_manhattan: bool) -> np.ndarray:
    """Drop each point that is outvoted among its three nearest others (Wilson 1972), but never a whole class."""
    votes = codes[Nearest(points, is_manhattan).to(points, _VOTERS + 1)[1][:, 1:]]
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    is_kept = (votes == codes[:, None]).sum(axis=1) >= support.max(axis=1, initial=0)
    return np.flatnonzero(is_kept | (np.bincount(codes, is_kept) == 0)[codes])


def condensed(points: Matrix, codes: np.ndarray, is_manhattan: bool) -> np.ndarray:
    """Enough points for the nearest of them to classify every point rightly (Hart 1968).

    It grows in rounds, as Angiulli's (2005) does: of the points that each prototype gets wrong, the nearest joins.
    """
    kept = fresh = np.unique(codes, return_index=True)[1]
    distances, nearest = np.full(len(codes), np.inf), np.zeros(len(codes), np.intp)
    while len(fresh):
        reaches, found = (part[:, 0] for part in Nearest(points[fresh], is_manhattan).to(points, 1))
        is_nearer = (reaches < distances) | ((reaches == distances) & (fresh[found] < nearest))  # ties as in prediction
        distances[is_nearer], nearest[is_nearer] = reaches[is_nearer], fresh[found[is_nearer]]
        distances[fresh], nearest[fresh] = -1, fresh
        wrong = np.flatnonzero(codes[nearest] != codes)
        wrong = wrong[np.argsort(distances[wrong], kind="stable")]
        fresh = np.sort(wrong[np.unique(nearest[wrong], return_index=True)[1]])
        kept = np.union1d(kept, fresh)
    return kept


def covering(points: Matrix, codes: np.ndarray, is_manhattan: bool, radius: float | None) -> np.ndarray:
    """Centres of balls that cover each class (Bien and Tibshirani 2011).

    The next ball is the one with the most points of its class not yet covered, less its points of other classes, while
    that is positive. The usual `radius` is the lower quartile of the distances to the nearest point of another class.
    """
    index, kept = Nearest(points, is_manhattan), []
    rows = rows_of(points, index.measure)

    def distances_from(members: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in chunks(members, max(1, _BLOCK_CELLS // len(codes))):
            yield part, index.from_sums(block(rows, part, index.others, index.measure)[:, : len(codes)])

    if radius is None:
        sample = distances_from(np.arange(0, len(codes), max(1, len(codes) // 2000)))
        reaches = [np.where(codes[part, None] == codes, np.inf, found).min(axis=1) for part, found in sample]
        radius = float(np.quantile(np.concatenate(reaches), 0.25, method="lower"))
    for code in np.unique(codes):
        members, balls, crowds = np.flatnonzero(codes == code), [], []
        for _, found in distances_from(members):
            inside = found < radius
            balls.append(inside[:, members])
            crowds.append(np.count_nonzero(inside, axis=1))
        kept.append(members[_greedy_cover(np.vstack(balls), np.concatenate(crowds))])
    return np.sort(np.concatenate(kept))


def _greedy_cover(balls: np.ndarray, crowds: np.ndarray) -> list[int]:
    """The balls to keep: at least one. `balls` is symmetric, and `crowds` counts the points of any class in each."""
    gains, is_bare, chosen = 2 * balls.sum(axis=1) - crowds, np.ones(len(balls), bool), list[int]()
    while gains[best := int(gains.argmax())] > 0 or not chosen:
        checkpoint()
        covered = balls[best] & is_bare
        gains, is_bare = gains - balls[covered].sum(axis=0), is_bare & ~covered
        chosen.append(best)
    return chosen
