"""A dual solver's state for one block of rows; and the hardest rows of several blocks, gathered into one."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.solvers.linear.blocks.storage import Block
from manyclass.solvers.linear.dual.ascent import column_sums, running_sums


class Sheet(NamedTuple):
    """The first fields of a `State`, for one block. The last three have an entry for each group of classes."""

    costs: np.ndarray
    norms: np.ndarray
    gaps: np.ndarray
    gains: np.ndarray
    duals: np.ndarray

    @property
    def row_gaps(self) -> np.ndarray:
        return np.maximum(self.gaps, 0).sum(axis=0)

    def take(self, rows: np.ndarray) -> "Sheet":
        return Sheet(self.costs[rows], self.norms[rows], *(own.take(rows, axis=1) for own in self[2:]))

    def put(self, rows: np.ndarray, changed: "Sheet") -> None:
        """Undo `take`, with what a solver has changed."""
        for array, new in zip(self[2:], changed[2:], strict=True):
            array[:, rows] = new

    def split(self, counts: Iterable[int]) -> Iterator["Sheet"]:
        """Undo `stacked`, of pieces with so many rows."""
        return (self.take(np.arange(*ends)) for ends in itertools.pairwise(np.cumsum([0, *counts])))


class HardRows(NamedTuple):
    """A copy of some rows of a block, and their numbers there."""

    block: Block
    sheet: Sheet
    rows: np.ndarray

    @classmethod
    def over(cls, bar: float, block: Block, sheet: Sheet) -> "HardRows":
        """The rows whose gap is over `bar`."""
        rows = np.flatnonzero(sheet.row_gaps > bar)
        return cls(Block._make(own[rows] for own in block), sheet.take(rows), rows)


def stacked(pieces: Sequence[HardRows]) -> tuple[Block, Sheet]:
    matrices, *labels = zip(*(piece.block for piece in pieces), strict=True)
    fields = zip(*(piece.sheet for piece in pieces), strict=True)
    sheet = Sheet._make(np.concatenate(own, axis=min(1, own[0].ndim - 1)) for own in fields)
    return Block(sp.vstack(matrices, format="csr"), *map(np.concatenate, labels)), sheet


def gap_and_gain(sheets: Iterable[Sheet]) -> np.ndarray:
    """The `running_sums` of all the sheets."""
    return np.sum([running_sums(sheet.gaps, sheet.gains) for sheet in sheets], axis=0)


def positive_sums(sheets: Iterable[Sheet]) -> np.ndarray:
    """The sum of each class's positive duals, (n_groups, width)."""
    sums = [[column_sums(np.maximum(duals, 0)) for duals in sheet.duals] for sheet in sheets]
    return np.array(sums, np.float64).sum(axis=0)
