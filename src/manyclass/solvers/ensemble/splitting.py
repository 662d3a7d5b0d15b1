"""The best split of a histogram.

With gradient sums G and masses H on the left and right, and m = (G_l + G_r) / (H_l + H_r), the gain is

    |G_l - m H_l|^2 (1 / (H_l + ridge) + 1 / (H_r + ridge))

which is what a Newton step in each child gains over the parent's, if the ridge pulls towards the parent. Where G counts
classes and the ridge is zero, it is the fall in Gini impurity.
"""

import numpy as np

from manyclass.compute.compile import as_float32, as_int, inline
from manyclass.compute.lane_math import if_greater, largest, maximum, minimum, tag_of_largest, tagged
from manyclass.compute.lanes import HALF, WIDTH, Lanes, element, load_transposed, splat, store_half
from manyclass.solvers.ensemble.histogram import MASS, take_slot
from manyclass.solvers.ensemble.sampling import random_below

SIDES_SIZE = (2 * 256 + WIDTH) * HALF


@inline
def list_sides(
    histograms: np.ndarray,
    base: int,
    twin: int,
    first: int,
    count: int,
    is_categorical: bool,
    sides: np.ndarray,
    mean: np.ndarray,
) -> tuple[int, float]:
    """Write the sums on the left of each candidate split to `sides`, and clear the histogram at `base`.

    Its `count` slots from `first` give a threshold after each. A second run of candidates may follow: each category
    alone, or each threshold with the missing values on its left. Returns the number of candidates and the node's mass;
    `mean` gets m.
    """
    has_more = is_categorical or element(histograms, base + MASS) + element(histograms, base + twin + MASS) > 0
    missing, running = take_slot(histograms, base, twin), splat(0)
    kept, added = as_float32(not is_categorical), missing * as_float32(not is_categorical)
    for slot in range(count):
        own = take_slot(histograms, base + (first + slot) * HALF, twin)
        if has_more:
            store_half(sides, (count + slot) * HALF, running * kept + added + own)
        running += own
        store_half(sides, slot * HALF, running)
    store_half(mean, 0, running + missing)
    mass = element(mean, MASS)
    store_half(mean, 0, (running + missing) * (as_float32(1) / mass))
    return count * (1 + has_more), mass


@inline
def _excess(gradients: Lanes, masses: Lanes, mean: np.ndarray, lane: int) -> Lanes:
    difference = gradients - masses * element(mean, lane)
    return difference * difference


@inline
def best_side(
    sides: np.ndarray, start: int, stop: int, mean: np.ndarray, mass: float, ridge: float, min_mass: float
) -> tuple[float, int]:
    """The largest gain among the candidates from `start` to `stop`, and the last that has it."""
    for at in range(stop, stop + WIDTH):  # the rest of the last vector has no mass, and so no gain
        store_half(sides, at * HALF, splat(0))
    best = splat(0)
    for at in range(start, stop, WIDTH):
        a, b, c, d, e, f, g, left = load_transposed(sides, at * HALF)
        right, zero = mass - left, as_int(0)
        excess = _excess(a, left, mean, zero) + _excess(b, left, mean, zero + 1) + _excess(c, left, mean, zero + 2)
        excess += _excess(d, left, mean, zero + 3) + _excess(e, left, mean, zero + 4)
        excess += _excess(f, left, mean, zero + 5) + _excess(g, left, mean, zero + 6)
        gains = excess * (mass + 2 * ridge) / ((left + ridge) * (right + ridge))
        # A floor keeps the tag from making a subnormal number, which is slow.
        best = maximum(best, tagged(if_greater(minimum(left, right), min_mass, gains, 0) + 1e-30, at))
    return largest(best), tag_of_largest(best)


@inline
def random_side(sides: np.ndarray, n_sides: int, count: int, mass: float, state: np.ndarray) -> int:
    """A random candidate, within the slots that the node's rows span."""
    first, last, run = 0, count - 1, random_below(state, n_sides // count)
    while first < last and element(sides, first * HALF + MASS) == 0:
        first += 1
    while first < last and element(sides, last * HALF + MASS) == mass:
        last -= 1
    return run * count + first + random_below(state, last + 1 - first)


@inline
def bins_of_side(
    sides: np.ndarray, at: int, first: int, count: int, grid: int, is_categorical: bool, mass: float
) -> tuple[int, int]:
    """The LOW and SPAN of a candidate's left side. It must be the last of any candidates that part the rows alike.

    A threshold lies halfway across empty slots. Missing values that the node never saw go with its heavier side.
    """
    left, slot = element(sides, at * HALF + MASS), at - count * (at >= count)
    if is_categorical and at >= count:
        return first + slot, as_int(0)
    n_empty, width = 0, 1
    while n_empty < slot and element(sides, (at - n_empty - 1) * HALF + MASS) == left:
        n_empty += 1
    while 2 * width <= grid:
        width *= 2
    high = 255 if slot == count - 1 else (first + slot) * width - (grid - width) - n_empty * width // 2
    has_missing = element(sides, (count - 1) * HALF + MASS) != mass
    low = 0 if at >= count or (not has_missing and 2 * left > mass) else 1
    return low, high - low
