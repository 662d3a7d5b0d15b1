"""Rows of a kernel matrix, computed in batches when a solver asks for them, and kept in bounded space.

Points lie class by class. A cache is framed on two classes, or on all points, and its rows span that frame. The part of
a row that lies in the point's own class recurs in every pair of that class, so it is kept apart, where it outlives the
frame. A value is the same whenever it is computed, so no result depends on what was kept.
"""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import inline
from manyclass.compute.distance.proximity import GIVEN, Measure, Others, Rows, fill, scratch_for
from manyclass.compute.lane_math import TAGS
from manyclass.compute.lanes import WIDTH, aligned_zeros, load, store

MAX_PINNED = TAGS
MIN_SLOTS = 4 * WIDTH

_CHEAP_FEATURES = 48  # with fewer, computing a value again is quicker than fetching it from memory
_FRAME = np.dtype([(name, np.int64) for name in ("start", "split", "second", "width", "slots", "hand", "own_used")])


class Kernel(NamedTuple):
    """The points: p is row `ids[p]` of `rows`, and the p-th of `others`. Class k has those from `starts[k]` on."""

    rows: Rows
    others: Others
    measure: Measure
    ids: np.ndarray
    starts: np.ndarray
    diagonal: np.ndarray


class Cache(NamedTuple):
    """Kernel rows. In a frame, place t is point `start + t` before `split`, and `second + t - split` from there on."""

    frame: np.ndarray  # one record
    values: np.ndarray  # (n_slots, width)
    slot_of: np.ndarray  # for each place, or -1
    place_in: np.ndarray  # for each slot, or -1
    is_pinned: np.ndarray  # for each place
    own: np.ndarray
    own_at: np.ndarray  # for each point, or -1
    sums: np.ndarray  # scratch, as are all below
    fresh: np.ndarray
    members: np.ndarray
    targets: np.ndarray


def new_cache(kernel: Kernel, width: int, n_bytes: int, for_pairs: bool) -> Cache:
    """An empty cache for frames up to `width` wide. Memory that is never written costs nothing."""
    cells, sizes = n_bytes // 4, np.diff(kernel.starts)
    is_dear = kernel.measure.term != GIVEN and not 0 < kernel.rows.dense.shape[1] < _CHEAP_FEATURES
    own_cells = 0
    if for_pairs and is_dear and len(sizes) > 2:
        own_cells = min(int(sizes @ sizes), max(cells - width * min(width, 3 * MAX_PINNED), 0))
    slots = min(width, max((cells - own_cells) // width, MIN_SLOTS))
    return Cache(
        np.zeros(1, _FRAME),
        aligned_zeros(slots * width),
        np.full(width, -1, np.int32),
        np.full(width, -1, np.int32),
        np.zeros(width, bool),
        aligned_zeros(own_cells),
        np.full(len(kernel.ids), -1, np.int64),
        scratch_for(kernel.others),
        *np.zeros((3, MAX_PINNED), np.int64),
    )


@inline
def reframe(cache: Cache, start: int, stop: int, second: int, second_stop: int) -> None:
    """Frame the cache on two runs of points, and forget its rows."""
    now = cache.frame[0]
    now.start, now.split, now.second, now.width = start, stop - start, second, stop - start + second_stop - second
    now.slots, now.hand = min(now.width, len(cache.values) // now.width), 0
    for place in range(now.width):
        cache.slot_of[place] = cache.place_in[place] = -1
        cache.is_pinned[place] = False


@inline
def point_at(cache: Cache, place: int) -> int:
    now = cache.frame[0]
    return now.start + place if place < now.split else now.second + place - now.split


@inline
def row_at(cache: Cache, place: int) -> int:
    """Where in `values` the row of a fetched place starts."""
    return cache.slot_of[place] * cache.frame[0].width


@inline
def fetch(kernel: Kernel, cache: Cache, places: np.ndarray) -> int:
    """Make the rows of these pinned places present. Returns how many were not."""
    now, count = cache.frame[0], 0
    for place in places:
        if cache.slot_of[place] < 0:
            _take_slot(cache, place)
            cache.fresh[count] = place
            count += 1
    for side in range(2):
        left, right = (0, now.split) if side == 0 else (now.split, now.width)
        start, wanted = now.start if side == 0 else now.second, 0
        for place in cache.fresh[:count]:
            point, target = point_at(cache, place), row_at(cache, place) + left
            if left <= place < right and cache.own_at[point] >= 0:
                _copy(cache.own, cache.own_at[point], cache.values, target, right - left)
            else:
                cache.members[wanted], cache.targets[wanted] = kernel.ids[point], target
                wanted += 1
        members, stop = cache.members[: wanted if right > left else 0], start + right - left
        rows, others, measure = kernel.rows, kernel.others, kernel.measure
        fill(rows, members, others, start, stop, measure, cache.values, cache.targets, -start, cache.sums)
        for place in cache.fresh[:count]:
            point = point_at(cache, place)
            if left <= place < right and cache.own_at[point] < 0 and now.own_used + right - left <= len(cache.own):
                _copy(cache.values, row_at(cache, place) + left, cache.own, now.own_used, right - left)
                cache.own_at[point] = now.own_used
                now.own_used += right - left
    return count


@inline
def _take_slot(cache: Cache, place: int) -> None:
    """Give `place` the slot of the oldest row that is not pinned."""
    now = cache.frame[0]
    while cache.place_in[now.hand] >= 0 and cache.is_pinned[cache.place_in[now.hand]]:
        now.hand = (now.hand + 1) % now.slots
    if cache.place_in[now.hand] >= 0:
        cache.slot_of[cache.place_in[now.hand]] = -1
    cache.slot_of[place], cache.place_in[now.hand] = now.hand, place
    now.hand = (now.hand + 1) % now.slots


@inline
def _copy(source: np.ndarray, start: int, target: np.ndarray, first: int, count: int) -> None:
    for at in range(0, count, WIDTH):
        store(target, first + at, load(source, start + at))
