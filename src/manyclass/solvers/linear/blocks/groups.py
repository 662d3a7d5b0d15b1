"""The dual solvers' steps on one block of sparse rows, for groups of classes that share no weights.

Softmax has one group, and one-vs-all has one for each sixteen classes.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from manyclass.compute.lanes import NO_CLASS, WIDTH, aligned_zeros, padded, unpadded
from manyclass.compute.rows import add_rows
from manyclass.solvers.linear.blocks.sheets import Sheet
from manyclass.solvers.linear.dual import ascent, hinge, softmax
from manyclass.solvers.linear.dual.ascent import RESTING, State
from manyclass.solvers.linear.losses import Softmax
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import Certificate
from manyclass.utils.threads import run_all


def group_width(problem: Problem) -> int:
    return padded(problem.loss.n_scores) if isinstance(problem.loss, Softmax) else WIDTH


def group_count(problem: Problem) -> int:
    return padded(problem.loss.n_scores) // group_width(problem)


def first_intercept(problem: Problem, earlier: np.ndarray | None) -> np.ndarray:
    """The padded intercept to start from: an `earlier` fit's, or the best constant scores."""
    n_scores = problem.loss.n_scores
    intercept = aligned_zeros(padded(n_scores))
    intercept[n_scores:] = NO_CLASS if isinstance(problem.loss, Softmax) else hinge.PADDING_INTERCEPT
    if earlier is not None:
        intercept[:n_scores] = earlier
    elif problem.fit_intercept:
        intercept[:n_scores] = problem.loss.best_constant(problem.codes, problem.row_weights)
    return intercept


def pace_for(problems: Iterable[Problem]) -> float:
    """The intercept's pace, judged on the first block that has rows."""
    for problem in problems:
        if not problem.fit_intercept:
            return 0.0
        if len(problem.members):
            return ascent.intercept_pace(problem.row_weights, problem.design.profile[0], 0)
    return 1.0


def without_rows(weights: np.ndarray, intercept: np.ndarray, imbalance: np.ndarray, pace: float) -> State:
    """The part of a state that all blocks share."""
    nothing = np.empty(0)
    return State(nothing, nothing, nothing, nothing, nothing, weights, intercept, imbalance, pace)


def solution_of(
    weights: np.ndarray, intercept: np.ndarray, n_scores: int, outcome: tuple[Certificate, int]
) -> Solution:
    """The solution from the weights of all groups, (n_groups, n_features, width)."""
    joined = weights.swapaxes(0, 1).reshape(-1, len(intercept))
    return Solution(unpadded(joined, n_scores), intercept[:n_scores].astype(np.float64), *outcome)


class Groups(NamedTuple):
    """Neighbouring groups, from the class `first` on. The `shared` weights are (n_groups, n_features, width)."""

    first: int
    shared: State
    class_costs: np.ndarray  # for softmax

    @classmethod
    def blank(cls, problem: Problem, first: int, intercept: np.ndarray, pace: float) -> "Groups":
        """The groups that have this `intercept`, before any block is opened."""
        width = group_width(problem)
        weights = aligned_zeros(len(intercept) // width, problem.design.n_features, width)
        shared = without_rows(weights, intercept, aligned_zeros(len(intercept)), pace)
        return cls(first, shared, np.zeros(len(intercept)))

    def blank_sheet(self, n_rows: int) -> Sheet:
        n_groups, _, width = self.shared.weights.shape
        gaps, gains = np.zeros((2, n_groups, n_rows))
        return Sheet(np.zeros(n_rows), np.zeros(n_rows), gaps, gains, aligned_zeros(n_groups, n_rows, width))

    def states(self, sheet: Sheet) -> list[State]:
        shared = self.shared
        lanes = (own.reshape(len(shared.weights), -1) for own in (shared.intercept, shared.imbalance))
        groups = zip(sheet.gaps, sheet.gains, sheet.duals, shared.weights, *lanes, strict=True)
        return [State(sheet.costs, sheet.norms, *own, shared.pace) for own in groups]  # type: ignore[call-arg]

    def open(self, problem: Problem, sheet: Sheet, C: float, earlier: Problem | None) -> None:
        """Add a block's duals to the weights. Its sheet is blank, or was last used for the `earlier` problem."""
        targets = softmax.Targets(problem, C) if isinstance(problem.loss, Softmax) else None
        sheet.costs[:] = targets.costs if targets else C * problem.row_weights
        sheet.norms[:], sheet.gaps[:] = problem.design.profile[0], np.where(sheet.costs > 0, 0, RESTING)
        sheet.gains[:] = 0
        if targets and earlier:
            softmax.make_feasible(softmax.Targets(earlier, C).duals_from(sheet.duals[0]), targets)
        for state in self.states(sheet):
            add_rows(problem.design.sparse, state.duals, state.weights)
            state.imbalance[:] += ascent.column_sums(state.duals)
        if targets:
            self.class_costs[:] += targets.class_costs
            targets.beliefs_from(sheet.duals[0])
        if problem.penalty.reference is not None:
            self.shared.weights[0, :, problem.penalty.reference] = 0

    def sweep(self, problem: Problem, sheet: Sheet, random: np.random.Generator, is_whole: bool) -> None:
        """`ascent.sweep` of a block, for each group."""
        rows, states = problem.design.sparse, self.states(sheet)
        randoms = random.spawn(len(states))

        def sweep_group(group: int) -> None:
            state = states[group]
            if isinstance(problem.loss, Softmax):
                scratch, reference = aligned_zeros(2, len(state.intercept)), problem.penalty.reference
                fixed = -1 if reference is None else reference
                ascent.sweep(state, lambda at: softmax.visit(rows, at, state, fixed, scratch), randoms[group], is_whole)
            else:
                classes = hinge.class_block(problem, self.first + group * WIDTH)
                ascent.sweep(state, lambda at: hinge.visit(rows, at, state, classes), randoms[group], is_whole)

        run_all(sweep_group, range(len(states)))

    def certify(
        self, blocks: Iterable[tuple[Problem, Sheet]], positive: np.ndarray | None, n_shards: int = 1
    ) -> Certificate:
        """The certificate of all blocks; or one of `n_shards` terms that add up to it, if these are only some.

        `positive` is the `positive_sums` of all blocks, or None for softmax. A gap includes |m|^2 / 2, where m is a sum
        over rows. That is at most the sum of `n_shards` |m_shard|^2 / 2, and about as much if the shards are alike.
        """
        penalty = ascent.half_squared_norm(self.shared.weights) / n_shards
        if positive is None:
            share = self.shared._replace(weights=np.empty(0), intercept=self.shared.intercept / n_shards)
            longer = ((problem, sheet._replace(norms=n_shards * sheet.norms)) for problem, sheet in blocks)
            states = ((problem.design.sparse, self.states(sheet)[0]) for problem, sheet in longer)
            found = softmax.certify(share, states, self.class_costs, aligned_zeros(2, len(self.class_costs)))
            return Certificate(found.objective - penalty, found.error)
        imbalances = self.shared.imbalance.reshape(-1, WIDTH)
        pairs = zip(positive, imbalances, strict=True)
        corrections = [hinge.correction_for(own, self.shared._replace(imbalance=net)) for own, net in pairs]
        sums = [run_all(partial(self._measure, *block, corrections), range(len(corrections))) for block in blocks]
        (loss, gap), moved = np.sum(sums, axis=(0, 1)).tolist(), np.array(corrections)[:, 2]
        return Certificate(loss + penalty, gap + n_shards * ascent.half_squared_norm(moved))

    def _measure(
        self, problem: Problem, sheet: Sheet, corrections: Sequence[np.ndarray], group: int
    ) -> tuple[float, float]:
        classes = hinge.class_block(problem, self.first + group * WIDTH)
        return hinge.measure(problem.design.sparse, self.states(sheet)[group], classes, corrections[group])
