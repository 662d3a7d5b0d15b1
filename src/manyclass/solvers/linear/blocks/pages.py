"""Blocks of rows on disk, each beside a dual solver's state for it; and the hardest rows, copied into fewer blocks."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from manyclass.solvers.linear.blocks.sheets import HardRows, Sheet, gap_and_gain, stacked
from manyclass.solvers.linear.blocks.storage import Block
from manyclass.solvers.linear.dual.ascent import HARD_RATIO
from manyclass.utils.spool import Place, Spool
from manyclass.utils.threads import checkpoint

_JUDGED_GAPS = 2**18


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
        return gap_and_gain(self.sheets())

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
            records = [self._gather(group, bar, spool) for group in groups]
            hard = Pages(lambda number: spool.mapped(records[number][0]), spool, [own[1] for own in records])
            yield hard
            for group, sheet, (*_, origins) in zip(groups, hard.sheets(), records, strict=True):
                chosen = spool.get(origins)
                for number, rows, changed in zip(group, chosen, sheet.split(map(len, chosen)), strict=True):
                    self.spool.mapped(self.places[number]).put(rows, changed)

    def _gather(self, numbers: Iterable[int], bar: float, spool: Spool) -> list[Place]:
        """Write one block and sheet of these pages' rows over `bar`, and which rows came from each page."""
        pieces = [HardRows.over(bar, *page) for page in self.at(numbers)]
        return list(map(spool.put, (*stacked(pieces), [piece.rows for piece in pieces])))
