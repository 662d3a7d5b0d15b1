"""Testing for a change in the frequencies of a column's categories, or of the classes."""

from collections.abc import Sequence

import numpy as np

from manyclass.decision.share_tests import ShareTest, effect_size
from manyclass.runtime.drift.result import Share
from manyclass.utils.errors import counted


def level_shares(what: str, names: Sequence[str], before: np.ndarray, now: np.ndarray, test: ShareTest) -> list[Share]:
    """Test each level's share of the rows. Those that moved come first, and then the order is by effect size.

    With hundreds of levels, a large total change may be significant in none. The levels that rose are then pooled.
    """
    singly, together = test.among(2).among(len(names)), test.among(2).among_subsets(len(names))
    has_moved, has_risen = singly.moved(before, now), now > before
    order = np.lexsort((-effect_size(before, now), ~has_moved)).tolist()
    shares = [Share(what, names[at], float(before[at]), float(now[at]), bool(has_moved[at])) for at in order]
    totals = float(before[has_risen].sum()), float(now[has_risen].sum())
    if has_moved.any() or not together.rose(*totals):
        return shares
    return [Share(f"{counted(int(has_risen.sum()), what)} together", None, *totals, moved=True), *shares]
