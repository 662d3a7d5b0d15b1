"""The values that a model's promises were tested on, column by column.

A cell is a number here: a category is its code, or `UNSEEN`, and an empty cell is NaN.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from manyclass.format.schema import Array, Schema, Serializable

UNSEEN = -1.0

_MIN_MARGIN = 0.5  # of a column's range, on either side of it
_ROWS_PER_OUTLIER, _ROWS_PER_RARE = 1000, 400  # ordinary rows for each that may fall outside, by a value or a rare cell
_ENOUGH_ROWS = 30  # with an empty cell or an unseen category, for that to count as tested however rare it is
_WIDEST = 1e38


class Cells(NamedTuple):
    """The `values`, (n_columns, n_samples), of the columns at `places`. Only numbers and dates `are_ordered`."""

    places: np.ndarray
    values: np.ndarray
    are_ordered: bool


class Domain(Serializable):
    """Each column's bounds, and whether it may be empty. A category's lower bound admits `UNSEEN`, or does not."""

    schema = Schema(
        "domain", 1, {"bounds": Array(("float64",), (2, "columns")), "may_be_empty": Array(("bool",), ("columns",))}
    )

    def __init__(self, bounds: np.ndarray, may_be_empty: np.ndarray) -> None:
        self.bounds, self.may_be_empty = bounds, may_be_empty

    @classmethod
    def fitted(cls, blocks: Iterable[Cells], n_columns: int, is_tested: np.ndarray) -> Self:
        """Find bounds that hold nearly all the rows, and the kinds of cell that enough tested rows have."""
        allowance = 1 + len(is_tested) // _ROWS_PER_OUTLIER
        bounds, spans, minima = np.outer([0, _WIDEST], np.ones(n_columns)), *np.zeros((2, n_columns))
        excess, counts = np.zeros(len(is_tested)), np.zeros((2, n_columns))
        for places, values, are_ordered in blocks:
            counts[0, places] = np.count_nonzero(np.isnan(values) & is_tested, axis=1)
            if are_ordered:
                low, high, span = _ranges(values)
                beyond = np.fmax(low[:, None] - values, values - high[:, None]) / span[:, None]
                excess = np.fmax(excess, np.fmax.reduce(beyond, axis=0))
                bounds[:, places], spans[places], minima[places] = (low, high), span, np.fmin.reduce(values, axis=1)
            else:
                counts[1, places] = np.count_nonzero((values == UNSEEN) & is_tested, axis=1)
        # Heavy tails and many columns put ordinary rows far out, so the margin grows until it holds nearly all.
        margin = max(_MIN_MARGIN, np.sort(excess)[-1 - allowance] if len(excess) > allowance else 0)
        # Kilograms in place of grams lie near zero, which the margin below an amount that is always large would admit.
        floors = np.where((bounds[0] > spans / 20) & (minima > bounds[0] / 10), bounds[0] / 10, -np.inf)
        bounds += np.outer([-margin, margin], spans)
        bounds[0] = np.maximum(bounds[0], floors)
        may_be_empty, may_be_unseen = _are_common(counts, 1 + is_tested.sum() // _ROWS_PER_RARE)
        bounds[0, may_be_unseen] = UNSEEN
        return cls(bounds.clip(-_WIDEST, _WIDEST), may_be_empty)

    def widen(self, other: "Domain") -> None:
        """Admit the numbers and dates that `other` admits, too."""
        is_ordered = self.bounds[1] < _WIDEST
        self.bounds[0, is_ordered] = np.minimum(self.bounds[0], other.bounds[0])[is_ordered]
        self.bounds[1, is_ordered] = np.maximum(self.bounds[1], other.bounds[1])[is_ordered]

    def opened(self, places: list[int]) -> "Domain":
        """A copy that admits any cell in these columns."""
        domain = Domain(self.bounds.copy(), self.may_be_empty.copy())
        domain.bounds[:, places], domain.may_be_empty[places] = [[-np.inf], [np.inf]], True
        return domain

    def is_outside(self, cells: Cells) -> np.ndarray:
        """A mask of the cells that lie outside the domain, (n_columns, n_samples)."""
        return beyond_limits(cells.values, *self.limits(cells.places))

    def limits(self, places: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These columns' lower and upper bounds, and whether they must be filled; each (n_columns, 1)."""
        return self.bounds[0, places, None], self.bounds[1, places, None], ~self.may_be_empty[places, None]


def beyond_limits(values: np.ndarray, low: np.ndarray, high: np.ndarray, must_be_filled: np.ndarray) -> np.ndarray:
    return (values < low) | (values > high) | (np.isnan(values) & must_be_filled)


def _ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's low and high value and the span between, without its most extreme rows, which may be slips."""
    ordered, columns = np.nan_to_num(np.sort(values, axis=1)), np.arange(len(values))
    last = (np.count_nonzero(~np.isnan(values), axis=1) - 1).clip(0)
    skipped = np.minimum(1 + last // 10_000, last // 2)
    skipped *= ordered[columns, skipped] < ordered[columns, last - skipped]  # unless they are all that varies
    low, high = ordered[columns, skipped], ordered[columns, last - skipped]
    return low, high, np.where(high > low, high - low, np.abs(high).clip(1))


def _are_common(counts: np.ndarray, allowance: int) -> np.ndarray:
    """All kinds of cell but the rarest, which together have at most `allowance` rows."""
    sizes, repeats = np.unique(counts, return_counts=True)
    return counts > sizes[(np.cumsum(sizes * repeats) <= allowance) & (sizes < _ENOUGH_ROWS)].max(initial=0)
