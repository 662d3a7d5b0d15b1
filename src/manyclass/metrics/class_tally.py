"""Each class's totals and commonest mistake, summed over batches in a memory that does not grow with the rows."""

import numpy as np
import scipy.sparse as sp

from manyclass.core.outcomes import Outcomes


class ClassTally:
    """Later batches may know more classes."""

    def __init__(self) -> None:
        self.totals, self._mistakes = np.zeros((3, 0)), sp.csr_array((0, 0))

    def add(self, totals: tuple[np.ndarray, ...], pairs: Outcomes) -> None:
        """`totals` are by `class_totals`. A pair with a code past them is no mistake of one class for another."""
        size = len(totals[0])
        self.totals = np.pad(self.totals, ((0, 0), (0, size - self.totals.shape[1]))) + np.array(totals)
        is_wrong = ~pairs.correct & (pairs.weights > 0) & (np.maximum(pairs.true, pairs.predicted) < size)
        self._mistakes.resize((size, size))
        self._mistakes += sp.csr_array(
            (pairs.weights[is_wrong], (pairs.true[is_wrong], pairs.predicted[is_wrong])), (size, size)
        )

    def commonest_mistakes(self, last_of_equals: bool) -> dict[int, int]:
        cells = self._mistakes.tocoo()
        order = np.lexsort((cells.col if last_of_equals else -cells.col, cells.data))
        return dict(zip(cells.row[order].tolist(), cells.col[order].tolist(), strict=True))
