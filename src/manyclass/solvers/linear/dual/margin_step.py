"""One row's exact step for the Crammer-Singer and Weston-Watkins losses.

The row has a dual a_k >= 0 for each wrong class, and its own class gets their sum. With margins short by
`m_k = 1 + s_k - s_y` and a row of squared length q, the step maximises

    sum_k (a_k - old_k) m_k - q/2 (|a - old|^2 + (sum a - sum old)^2)

subject to `sum a <= cost` (Crammer-Singer, where the classes share the cost) or each `a_k <= cost`. Either way
`a = clip(v - level, 0, cost)` for `v = m / q + old + sum old`, and only the level has to be found. Nothing is sorted.
"""

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import element


@inline
def step_level(pulls: np.ndarray, count: int, cost: float, shares_cost: bool) -> float:
    """The level for the first `count` values of v."""
    level, size, top = 0.0, -1, 0.0
    while True:  # Newton's method on a convex, piecewise linear equation: it climbs to the root and stops there
        total, above = 0.0, 0
        for at in range(count):
            pull = element(pulls, at)
            total += pull if pull > level else 0.0
            above += 1 if pull > level else 0
            top = max(top, pull)
        if above == size or above == 0:
            break
        level, size = max(level, total / (above + 1), (total - cost) / above if shares_cost else 0.0), above
    if shares_cost or top - level <= cost:
        return level
    low, high = 0.0, level
    for _ in range(100):  # with duals at their bound the equation is no longer convex, and needs a bracket
        total, free = 0.0, 0
        for at in range(count):
            pull = element(pulls, at)
            if pull - level >= cost:
                total += cost
            elif pull > level:
                total, free = total + pull, free + 1
        guess = total / (free + 1)
        if abs(guess - level) <= 1e-14 * level:
            break
        low, high = (level, high) if guess > level else (low, level)
        level = guess if low < guess < high else 0.5 * (low + high)
    return level


@compiled
def step_levels(pulls: np.ndarray, costs: np.ndarray, shares_cost: bool, levels: np.ndarray) -> None:
    for row in range(len(levels)):
        levels[row] = step_level(pulls[row], pulls.shape[1], costs[row], shares_cost)
