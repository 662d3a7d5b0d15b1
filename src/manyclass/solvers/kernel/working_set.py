"""The points that a kernel solver is moving, and the small kernel matrix among them, which fits a core's own cache."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import inline
from manyclass.compute.lanes import WIDTH, aligned_zeros, element
from manyclass.solvers.kernel.cache import MAX_PINNED, Cache, row_at


class WorkingSet(NamedTuple):
    """The `members`: places in the cache's frame, pinned there. Rows of `gram` are gathered on first use."""

    size: np.ndarray  # one number
    members: np.ndarray
    gathered: np.ndarray  # how much of each row
    gram: np.ndarray


def new_working_set(cache: Cache) -> WorkingSet:
    max_size = min(MAX_PINNED, len(cache.slot_of))
    # Rows a power of two apart would compete for the same lines of the processor's cache.
    members, gathered = np.zeros((2, max_size), np.int32)
    return WorkingSet(np.zeros(1, np.int64), members, gathered, aligned_zeros(max_size, max_size + WIDTH))


@inline
def capacity(active: WorkingSet, cache: Cache) -> int:
    return min(len(active.members), cache.frame[0].slots)


@inline
def empty(active: WorkingSet, cache: Cache) -> None:
    for place in active.members[: active.size[0]]:
        cache.is_pinned[place] = False
    active.size[0] = 0


@inline
def admit(active: WorkingSet, cache: Cache, place: int) -> None:
    active.members[active.size[0]], active.gathered[active.size[0]] = place, 0
    active.size[0] += 1
    cache.is_pinned[place] = True


@inline
def admit_largest(active: WorkingSet, cache: Cache, places: np.ndarray, sizes: np.ndarray, quota: int) -> None:
    """Admit about the `quota` places with the largest `sizes`, which are not negative. Bisection finds the cut."""
    low, high, limit = np.float32(-1), np.float32(0), active.size[0] + quota
    if len(places) > quota:
        low = np.float32(0)
        for size in sizes:
            high = max(high, size)
        for _ in range(12):
            middle, above = np.float32(0.5) * (low + high), 0
            for at in range(len(sizes)):
                above += sizes[at] > middle
            low, high = (middle, high) if above > quota else (low, middle)
    for at in range(len(places)):
        if sizes[at] > high:
            admit(active, cache, places[at])
    for at in range(len(places)):
        if low <= sizes[at] <= high and active.size[0] < limit:
            admit(active, cache, places[at])


@inline
def gram_row(active: WorkingSet, cache: Cache, member: int) -> int:
    """Where the member's kernel values against all members start in `gram`."""
    size, done = active.size[0], active.gathered[member]
    if done < size:
        start = row_at(cache, active.members[member])
        cells, places = active.gram[member, done:size], active.members[done:]
        for at in range(len(cells)):
            cells[at] = element(cache.values, start + element(places, at))
        active.gathered[member] = size
    return member * active.gram.shape[1]
