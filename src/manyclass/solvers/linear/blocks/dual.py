"""The dual solvers on sparse blocks that lie on disk. Only the weights stay in memory: each block's duals wait in a
file of their own. The blocks must be shuffled, or a pass would learn one class at a time."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from manyclass.compute.lanes import NO_CLASS, WIDTH, aligned_zeros, padded, unpadded
from manyclass.compute.rows import add_rows
from manyclass.compute.sparse import SparseRows
from manyclass.solvers.linear.blocks.pages import Pages, Sheet
from manyclass.solvers.linear.blocks.storage import Outline
from manyclass.solvers.linear.dual import ascent, hinge, softmax
from manyclass.solvers.linear.dual.ascent import HARD_ROUNDS, RESTING, State
from manyclass.solvers.linear.losses import Softmax
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils import progress
from manyclass.utils.parts import DiskParts
from manyclass.utils.threads import run_all


class BlockDual:
    """A dual solver whose solves each start where the last ended.

    Softmax has one group of classes, and one-vs-all one for each sixteen.
    """

    def __init__(self, parts: DiskParts, C: float, seed: int) -> None:
        self._parts, self._C = parts, C
        self._pages = Pages(lambda number: parts.load(parts.places[number]), parts.spool(), [])
        self._random, self._intercept = np.random.default_rng(seed), np.empty(0)

    def solve(self, outline: Outline, stopping: Stopping, patience: int) -> Solution:
        """Sweep until `stopping` is met, or `patience` passes gain little."""
        self._start(outline)
        certify = self._certify_softmax if self._is_softmax else self._certify_hinge
        certificate, passes = ascent.converge(self._shared, self._sweep, certify, stopping, patience)
        weights, intercept, n_scores = self._shared.weights, self._shared.intercept, outline.problem.loss.n_scores
        del self._shared
        self._intercept = intercept[:n_scores].astype(np.float64)
        joined = weights.swapaxes(0, 1).reshape(-1, len(intercept))
        return Solution(unpadded(joined, n_scores), self._intercept, certificate, passes)

    def _start(self, outline: Outline) -> None:
        """Make or reopen each block's sheet, and sum the weights from their duals."""
        problem, n_scores, earlier = outline.problem, outline.problem.loss.n_scores, getattr(self, "_outline", None)
        self._outline, self._is_softmax, self._passes = outline, isinstance(problem.loss, Softmax), 0
        width = padded(n_scores) if self._is_softmax else WIDTH
        weights = aligned_zeros(padded(n_scores) // width, problem.design.n_features, width)
        intercept, imbalance = aligned_zeros(2, padded(n_scores))
        intercept[n_scores:] = NO_CLASS if self._is_softmax else hinge.PADDING_INTERCEPT
        if problem.fit_intercept:
            labels = problem.codes, problem.row_weights
            intercept[:n_scores] = self._intercept if earlier else problem.loss.best_constant(*labels)
        self._class_costs, pace, (_, spool, places) = np.zeros(len(intercept)), 0.0, self._pages
        for number, block in enumerate(self._parts.at(range(len(self._parts)))):
            own, shape = outline.of(block), (len(weights), len(block.codes))
            if not earlier:
                blank = Sheet._make([*np.zeros((2, shape[1])), *np.zeros((2, *shape)), aligned_zeros(*shape, width)])
                places.append(spool.put(blank))
            sheet = spool.mapped(places[number])
            if earlier and self._is_softmax:
                softmax.Targets(earlier.of(block), self._C).duals_from(sheet.duals[0])
            self._open(sheet, own, weights, imbalance.reshape(-1, width))
            if problem.fit_intercept and not pace and len(own.members):
                pace = ascent.intercept_pace(sheet.costs, sheet.norms, 0)
        if problem.penalty.reference is not None:
            weights[0, :, problem.penalty.reference] = 0
        self._shared = State(*np.empty((5, 0)), weights, intercept, imbalance, pace)  # type: ignore[call-arg]

    def _open(self, sheet: Sheet, problem: Problem, weights: np.ndarray, imbalance: np.ndarray) -> None:
        """Add the sheet's duals to the weights, and leave them in the solver's own form."""
        targets = softmax.Targets(problem, self._C) if self._is_softmax else None
        sheet.costs[:] = targets.costs if targets else self._C * problem.row_weights
        sheet.norms[:], sheet.gaps[:] = problem.design.profile[0], np.where(sheet.costs > 0, 0, RESTING)
        sheet.gains[:] = 0
        if targets:
            softmax.make_feasible(sheet.duals[0], targets)
        for group, duals in enumerate(sheet.duals):
            add_rows(problem.design.sparse, duals, weights[group])
            imbalance[group] += ascent.column_sums(duals)
        if targets:
            self._class_costs += targets.class_costs
            targets.beliefs_from(sheet.duals[0])

    def _states(self, sheet: Sheet) -> list[State]:
        shared = self._shared
        lanes = (own.reshape(len(shared.weights), -1) for own in (shared.intercept, shared.imbalance))
        groups = zip(sheet.gaps, sheet.gains, sheet.duals, shared.weights, *lanes, strict=True)
        return [State(sheet.costs, sheet.norms, *own, shared.pace) for own in groups]  # type: ignore[call-arg]

    def _blocks(
        self, pages: Pages, order: Iterable[int] | None = None
    ) -> Iterator[tuple[Problem, SparseRows, list[State]]]:
        for block, sheet in pages.at(range(len(pages.places)) if order is None else order):
            yield (problem := self._outline.of(block)), problem.design.sparse, self._states(sheet)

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
        for problem, rows, states in self._blocks(pages, self._random.permutation(len(pages.places))):
            tasks = enumerate(zip(states, self._random.spawn(len(states)), strict=True))
            run_all(partial(self._sweep_group, problem, rows, is_whole), tasks)
        if is_whole:
            return
        del problem, rows, states, tasks
        bar, hard_gap = pages.hard_gap()
        if hard_gap > (others := pages.sums()[0] - hard_gap):
            with pages.harder_than(bar) as hard:
                for _ in range(HARD_ROUNDS):
                    if hard.sums()[0] > others:
                        self._visit_hard_rows_most(hard)

    def _sweep_group(
        self, problem: Problem, rows: SparseRows, is_whole: bool, task: tuple[int, tuple[State, np.random.Generator]]
    ) -> None:
        group, (state, random) = task
        if self._is_softmax:
            scratch, reference = aligned_zeros(2, len(state.intercept)), problem.penalty.reference
            fixed = -1 if reference is None else reference
            ascent.sweep(state, lambda order: softmax.visit(rows, order, state, fixed, scratch), random, is_whole)
        else:
            classes = hinge.class_block(problem, group * WIDTH)
            ascent.sweep(state, lambda order: hinge.visit(rows, order, state, classes), random, is_whole)

    def _certify_softmax(self) -> Certificate:
        blocks = ((rows, state) for _, rows, (state,) in self._blocks(self._pages))
        return softmax.certify(self._shared, blocks, self._class_costs, aligned_zeros(2, len(self._class_costs)))

    def _certify_hinge(self) -> Certificate:
        """The certificate of `dual.hinge`, summed over blocks and groups."""
        positive = np.zeros((len(self._shared.weights), WIDTH))
        for sheet in self._pages.sheets():
            positive += np.array([ascent.column_sums(np.maximum(duals, 0)) for duals in sheet.duals], np.float64)
        corrections = list(map(hinge.correction_for, positive, self._states(sheet)))

        def measured(problem: Problem, rows: SparseRows, states: list[State], group: int) -> tuple[float, float]:
            classes = hinge.class_block(problem, group * WIDTH)
            return hinge.measure(rows, states[group], classes, corrections[group])

        sums = [run_all(partial(measured, *block), range(len(corrections))) for block in self._blocks(self._pages)]
        (loss, gap), moved = np.sum(sums, axis=(0, 1)).tolist(), np.array(corrections)[:, 2]
        return Certificate(loss + ascent.half_squared_norm(self._shared.weights), gap + ascent.half_squared_norm(moved))
