"""Blocks of rows on disk, each beside a dual solver's state for it; and the hardest rows, copied into fewer blocks."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.solvers.linear.blocks.storage import Block
from manyclass.solvers.linear.dual.ascent import HARD_RATIO, running_sums
from manyclass.utils.spool import Place, Spool
from manyclass.utils.threads import checkpoint

_JUDGED_GAPS = 2**18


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


class Pages(NamedTuple):
    """Blocks and their sheets. Sheets are mapped, so changes to them last."""

    block_at: Callable[[int], Block]
    spool: Spool
    places: list[Place]

    def sheets(self) -> Iterator[Sheet]:
        return map(self.spool.mapped, self.places)

    def at(self, numbers: Iterable[int]) -> Iterator[tuple[Block, Sheet]]:
        for number in numbers:
            checkpoint()
            yield self.block_at(number), self.spool.mapped(self.places[number])

    def sums(self) -> np.ndarray:
        return np.sum([running_sums(sheet.gaps, sheet.gains) for sheet in self.sheets()], axis=0)

    def hard_gap(self) -> tuple[float, float]:
        """The gap above which a row is among the hardest, and the sum of those rows' gaps."""
        step = 1 + sum(len(sheet.costs) for sheet in self.sheets()) // _JUDGED_GAPS
        sample = np.concatenate([sheet.row_gaps[::step] for sheet in self.sheets()])
        bar = float(np.quantile(sample, 1 - 1 / HARD_RATIO))
        return bar, sum(float(gaps[gaps > bar].sum()) for gaps in (sheet.row_gaps for sheet in self.sheets()))

    @contextlib.contextmanager
    def harder_than(self, bar: float) -> Iterator["Pages"]:
        """New pages of the rows whose gap is over `bar`. What is done to their sheets is copied back at the end."""
        numbers = range(len(self.places))
        groups = [numbers[first : first + HARD_RATIO] for first in numbers[::HARD_RATIO]]
        with Spool() as spool:
            records = [list(map(spool.put, _gathered(self.at(group), bar))) for group in groups]
            hard = Pages(lambda number: spool.mapped(records[number][0]), spool, [own[1] for own in records])
            yield hard
            for group, own, (*_, origins) in zip(groups, hard.sheets(), records, strict=True):
                ends = itertools.pairwise(np.cumsum([0, *map(len, chosen := spool.get(origins))]))
                for number, rows, (start, stop) in zip(group, chosen, ends, strict=True):
                    for array, changed in zip(self.spool.mapped(self.places[number])[2:], own[2:], strict=True):
                        array[:, rows] = changed[:, start:stop]


def _gathered(pages: Iterable[tuple[Block, Sheet]], bar: float) -> tuple[Block, Sheet, list[np.ndarray]]:
    """One block and sheet of the rows whose gap is over `bar`, and which rows came from each page."""
    blocks, sheets, origins = [], [], []
    for block, sheet in pages:
        origins.append(rows := np.flatnonzero(sheet.row_gaps > bar))
        blocks.append([own[rows] for own in block])
        sheets.append([*(own[rows] for own in sheet[:2]), *(own.take(rows, axis=1) for own in sheet[2:])])
    matrices, *labels = zip(*blocks, strict=True)
    fields = (np.concatenate(own, axis=min(1, own[0].ndim - 1)) for own in zip(*sheets, strict=True))
    return Block(sp.vstack(matrices, format="csr"), *map(np.concatenate, labels)), Sheet._make(fields), origins
