"""Dual ascent on sparse blocks that lie on disk. Only the weights stay in memory: each block's duals wait in a
file of their own. The blocks must be shuffled, or a pass would learn one class at a time."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from manyclass.core.dask.cluster import ClusterParts
from manyclass.solvers.linear.blocks.groups import Groups, first_intercept, pace_for, solution_of
from manyclass.solvers.linear.blocks.pages import Pages
from manyclass.solvers.linear.blocks.ring import RingDual, suits_ring
from manyclass.solvers.linear.blocks.sheets import Sheet, positive_sums
from manyclass.solvers.linear.blocks.storage import Blocks, Outline
from manyclass.solvers.linear.dual import ascent
from manyclass.solvers.linear.dual.ascent import HARD_ROUNDS
from manyclass.solvers.linear.losses import Softmax
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils import progress
from manyclass.utils.parts import DiskParts


class BlockDual(Protocol):
    """A dual solver whose solves each start where the last ended."""

    def solve(self, outline: Outline, stopping: Stopping, patience: int) -> Solution:
        """Sweep until `stopping` is met, or `patience` passes gain little."""


def dual_solver(blocks: Blocks, problem: Problem, C: float, seed: int) -> BlockDual | None:
    """The dual solver that suits the blocks, if any does."""
    if blocks.centre is None and isinstance(blocks.parts, DiskParts):
        return DiskDual(blocks.parts, C, seed)
    if blocks.centre is None and isinstance(blocks.parts, ClusterParts):
        shards = blocks.parts.shards()
        return RingDual(shards, C, seed) if suits_ring(problem, len(shards)) else None
    return None


class DiskDual:
    """Provides `BlockDual`."""

    def __init__(self, parts: DiskParts, C: float, seed: int) -> None:
        self._parts, self._C, self._random = parts, C, np.random.default_rng(seed)
        self._pages = Pages(lambda number: parts.load(parts.places[number]), parts.spool(), [])
        self._intercept: np.ndarray | None = None

    def solve(self, outline: Outline, stopping: Stopping, patience: int) -> Solution:
        self._start(outline)
        shared = self._groups.shared
        outcome = ascent.converge(shared, self._sweep, self._certify, stopping, patience)
        del self._groups
        solution = solution_of(shared.weights, shared.intercept, outline.problem.loss.n_scores, outcome)
        self._intercept = solution.intercept
        return solution

    def _start(self, outline: Outline) -> None:
        """Make or reopen each block's sheet, and sum the weights from their duals."""
        earlier, numbers = None if self._intercept is None else self._outline, range(len(self._parts))
        self._outline: Outline = outline
        pace = pace_for(map(outline.of, self._parts.at(numbers)))
        self._groups = Groups.blank(outline.problem, 0, first_intercept(outline.problem, self._intercept), pace)
        self._passes, (_, spool, places) = 0, self._pages
        for number, block in enumerate(self._parts.at(numbers)):
            if not earlier:
                places.append(spool.put(self._groups.blank_sheet(len(block.codes))))
            self._groups.open(
                outline.of(block), spool.mapped(places[number]), self._C, earlier.of(block) if earlier else None
            )

    def _blocks(self, pages: Pages, order: Iterable[int]) -> Iterator[tuple[Problem, Sheet]]:
        return ((self._outline.of(block), sheet) for block, sheet in pages.at(order))

    def _sweep(self) -> np.ndarray:
        self._passes += 1
        progress.report(f"Fitting on all rows, pass {self._passes}")
        self._visit_hard_rows_most(self._pages)
        return self._pages.sums()

    def _visit_hard_rows_most(self, pages: Pages) -> None:
        """Visit every row, then gather the hardest eighth and revisit it, as `ascent` does in memory.

        Rows that undo each other's steps lie in different blocks. Left there, they cost two to five times the passes.
        """
        is_whole = len(pages.places) == 1
        for problem, sheet in self._blocks(pages, self._random.permutation(len(pages.places))):
            self._groups.sweep(problem, sheet, self._random, is_whole)
        if is_whole:
            return
        del problem, sheet
        bar, hard_gap = pages.hard_gap()
        if hard_gap > (others := pages.sums()[0] - hard_gap):
            with pages.harder_than(bar) as hard:
                for _ in range(HARD_ROUNDS):
                    if hard.sums()[0] > others:
                        self._visit_hard_rows_most(hard)

    def _certify(self) -> Certificate:
        positive = None if isinstance(self._outline.problem.loss, Softmax) else positive_sums(self._pages.sheets())
        return self._groups.certify(self._blocks(self._pages, range(len(self._parts))), positive)
