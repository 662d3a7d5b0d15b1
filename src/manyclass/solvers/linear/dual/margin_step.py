"""One row's exact step for the Crammer-Singer and Weston-Watkins losses.

The row has a dual a_k >= 0 for each wrong class, and its own class gets their sum. With margins short by
`m_k = 1 + s_k - s_y` and a row of squared length q, the step maximises

    sum_k (a_k - old_k) m_k - q/2 (|a - old|^2 + (sum a - sum old)^2)

subject to `sum a <= cost` (Crammer-Singer, where the classes share the cost) or each `a_k <= cost`. Either way
`a = clip(v - level, 0, cost)` for `v = m / q + old + sum old`, and only the level has to be found. Nothing is sorted.
`step_level` finds it in float64, and the two `solve_for` steps in float32 vectors.
"""

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lane_math import if_greater, maximum, minimum
from manyclass.compute.lanes import WIDTH, element, load, splat, store, total

_MAX_NEWTON_STEPS = 50


@inline
def step_level(pulls: np.ndarray, count: int, cost: float, shares_cost: bool) -> float:
    """The level for the first `count` values of v."""
    level, size, top = 0.0, -1, 0.0
    while True:  # Newton's method on a convex, piecewise linear equation: it climbs to the root and stops there
        mass, above = 0.0, 0
        for at in range(count):
            pull = element(pulls, at)
            mass += pull if pull > level else 0.0
            above += 1 if pull > level else 0
            top = max(top, pull)
        if above == size or above == 0:
            break
        level, size = max(level, mass / (above + 1), (mass - cost) / above if shares_cost else 0.0), above
    if shares_cost or top - level <= cost:
        return level
    low, high = 0.0, level
    for _ in range(100):  # with duals at their bound the equation is no longer convex, and needs a bracket
        mass, free = 0.0, 0
        for at in range(count):
            pull = element(pulls, at)
            if pull - level >= cost:
                mass += cost
            elif pull > level:
                mass, free = mass + pull, free + 1
        guess = mass / (free + 1)
        if abs(guess - level) <= 1e-14 * level:
            break
        low, high = (level, high) if guess > level else (low, level)
        level = guess if low < guess < high else 0.5 * (low + high)
    return level


@compiled
def step_levels(pulls: np.ndarray, costs: np.ndarray, shares_cost: bool, levels: np.ndarray) -> None:
    for row in range(len(levels)):
        levels[row] = step_level(pulls[row], pulls.shape[1], costs[row], shares_cost)


@inline
def solve_for_shared_cost(
    duals: np.ndarray,
    shortfalls: np.ndarray,
    size: int,
    reach: np.float32,
    cost: np.float32,
    old_sum: np.float32,
    worst: float,
) -> np.float32:
    """Replace `size` lanes of `duals` by Crammer-Singer's new ones, and return their sum.

    `reach` is 1 / q, and `worst` the largest m. v and the level are taken less `base`, or beside a large
    `m / q` float32 would lose the cost.
    """
    base, level, n_above = worst * reach + old_sum, np.float32(-1e-6) * cost, np.float32(-1)
    for at in range(0, size, WIDTH):
        store(duals, at, load(duals, at) + (load(shortfalls, at) - worst) * reach)
    for _ in range(_MAX_NEWTON_STEPS):  # the first guess picks about the classes that had duals, and is often right
        masses = counts = splat(0.0)
        for at in range(0, size, WIDTH):
            pull = load(duals, at)
            masses, counts = masses + if_greater(pull, level, pull, 0.0), counts + if_greater(pull, level, 1.0, 0.0)
        mass, count = total(masses), total(counts)
        if count == n_above or count == 0:
            break
        level, n_above = max((mass - base) / (count + np.float32(1)), (mass - cost) / count), count
    return _clip(duals, size, level, cost)


@inline
def solve_for_separate_costs(
    duals: np.ndarray, shortfalls: np.ndarray, size: int, reach: np.float32, cost: np.float32, old_sum: np.float32
) -> np.float32:
    """The same for Weston-Watkins. v and the level are taken less `old_sum`, which is the first guess."""
    level, low, high = np.float32(0), -old_sum - cost, np.float32(size) * cost
    for at in range(0, size, WIDTH):
        store(duals, at, load(duals, at) + load(shortfalls, at) * reach)
    for _ in range(_MAX_NEWTON_STEPS):
        masses = counts = splat(0.0)
        for at in range(0, size, WIDTH):
            dual = maximum(load(duals, at) - level, 0.0)
            masses, counts = (
                masses + minimum(dual, cost),
                counts + if_greater(dual, cost, 0.0, if_greater(dual, 0.0, 1.0, 0.0)),
            )
        mass = total(masses)
        excess = mass - old_sum - level
        if abs(excess) <= np.float32(1e-3) * abs(level) + np.float32(1e-6) * mass:
            break
        low, high = (level, high) if excess > 0 else (low, level)
        guess = level + excess / (total(counts) + np.float32(1))
        level = guess if low < guess < high else np.float32(0.5) * (low + high)
    return _clip(duals, size, level, cost)


@inline
def _clip(pulls: np.ndarray, size: int, level: np.float32, cost: np.float32) -> np.float32:
    """Turn v into duals, and return their sum."""
    masses = splat(0.0)
    for at in range(0, size, WIDTH):
        store(pulls, at, minimum(maximum(load(pulls, at) - level, 0.0), cost))
        masses += load(pulls, at)
    return total(masses)
