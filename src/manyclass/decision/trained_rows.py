"""Digests of the rows that a model was trained on, so that none of them is later taken for fresh evidence."""

import numpy as np

from manyclass.format.schema import Array, Schema, Serializable, Value
from manyclass.utils.errors import InputError, counted, warn

_MAX_ROWS, _ROW_BYTES = 100_000, 5
_RARE = 3  # copies in training
_STANDARD_ERRORS = 4
_MIN_FRESH = 20


def copy_numbers(digests: np.ndarray) -> np.ndarray:
    """For each digest, how many equal ones come before it."""
    order, numbers = np.argsort(digests, kind="stable"), np.empty(len(digests), np.intp)
    numbers[order] = np.arange(len(digests)) - np.searchsorted(digests[order], digests[order])
    return numbers


class TrainedRows(Serializable):
    """The sorted `digests` of different rows, with their `counts` among `n_rows`. They may not be `all_there`.

    None are kept if rows `repeat_by_chance`: where the columns allow few different rows, a copy is independent.
    """

    schema = Schema(
        "trained-rows",
        1,
        {
            "digests": Array(("uint32",), ("rows",)),
            "counts": Array(("uint8",), ("rows",)),
            "n_rows": Value(int),
            "all_there": Value(bool),
            "repeat_by_chance": Value(bool),
        },
    )

    def __init__(self, digests: np.ndarray, repeat_by_chance: bool, size_budget: float = np.inf) -> None:
        """Keep as many of the 64-bit `digests` as about `size_budget` bytes of a file hold."""
        distinct, counts = np.unique(digests.astype(np.uint32), return_counts=True)
        max_rows = 0 if repeat_by_chance else int(min(_MAX_ROWS, size_budget / _ROW_BYTES))
        self.digests, self.counts = distinct[:max_rows], counts[:max_rows].clip(max=255).astype(np.uint8)
        self.n_rows, self.all_there, self.repeat_by_chance = len(digests), len(distinct) <= max_rows, repeat_by_chance

    def holds(self, digests: np.ndarray) -> np.ndarray:
        """Mark the copies of training rows, as far as their digests were kept."""
        if not len(self.digests):
            return np.zeros(len(digests), bool)
        return self.digests[self._places(digests)] == digests.astype(np.uint32)

    def _places(self, digests: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.digests, digests.astype(np.uint32)).clip(max=len(self.digests) - 1)

    def without_trained(self, digests: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`weights`, with zero for training rows. Raises `InputError` if those cannot be set apart."""
        members, kept = np.flatnonzero(weights), np.zeros(len(weights))
        fresh = members[self._fresh_among(digests[members])]
        kept[fresh] = weights[fresh]
        return kept

    def _fresh_among(self, digests: np.ndarray) -> np.ndarray:
        """The places of the rows that are not training rows.

        Fresh rows repeat training rows too, at a rate that Good and Turing's estimate foretells. Only if far more of
        them repeat rare training rows are they taken for those rows themselves.
        """
        if not len(self.digests):
            return np.arange(len(digests))
        places = self._places(digests)
        is_trained = self.holds(digests) & (copy_numbers(digests.astype(np.uint32)) < self.counts[places])
        min_count = int(self.counts.min())
        counts = self.counts / (min_count if min_count <= _RARE else 1)  # a file may hold every row twice
        rate = self.counts[(counts > 1) & (counts <= _RARE + 1)].sum() / self.n_rows
        expected, found = rate * len(digests), np.count_nonzero(is_trained & (counts[places] <= _RARE))
        variance = (expected + 1) * (1 + _RARE * len(digests) / self.n_rows)
        if found <= min(expected + _STANDARD_ERRORS * variance**0.5, (expected + len(digests)) / 2):
            return np.arange(len(digests))
        if not self.all_there or np.count_nonzero(~is_trained) < _MIN_FRESH:
            how_many = f"{is_trained.sum():,} of these {len(digests):,}" if self.all_there else "many of these"
            raise InputError(
                f"The model was trained on {how_many} rows, so they would flatter it. Give rows that it has not seen."
            )
        warn(f"Skipped {counted(int(is_trained.sum()), 'row')} that the model was trained on.")
        return np.flatnonzero(~is_trained)

    def is_consistent(self) -> bool:
        return self.n_rows > 0 and bool(self.counts.all())
