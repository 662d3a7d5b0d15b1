"""Gradient boosting of the softmax loss, with one tree a round for all classes.

A leaf holds a Newton step for every class (GBDT-MO, Zhang and Jung 2020). Splits are scored on seven projections of
the gradient (SketchBoost, Iosipoi and Vakhrushev 2022). Rows are drawn in proportion to their errors, so those that are
learnt already cost almost nothing.
The constants were chosen on 33 tables, for log-loss at a given time. Most can be halved or doubled for under 1% of it.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.lanes import HALF, NO_CLASS, QUAD
from manyclass.compute.sparse import as_dense
from manyclass.compute.trees import COLUMN, Tree, score_stride
from manyclass.solvers.ensemble.grower import Columns, Limits
from manyclass.solvers.ensemble.histogram import MASS
from manyclass.solvers.ensemble.objective import newton_steps
from manyclass.solvers.ensemble.scored_rows import Draw
from manyclass.utils import progress
from manyclass.utils.threads import checkpoint

STAGE = 4  # trees, between looks at the errors
# With many classes, a leaf keeps only the steps that gain most, rounded to a fraction of 1.
_MANY_CLASSES, MAX_LEAF_CLASSES, _STEP_LEVELS = 64, 32, 16
MAX_AUTO_LEAVES = 256
_MANY_ROWS = 2**16  # from which the trees of a stage grow side by side, on the same scores
_SAMPLED, _SAMPLED_IN_FULL = 0.8, 200_000  # the fraction of rows drawn; past so many, the sample grows with their root
_MAX_CHANCE_PER_ERROR = 12.0
REGROWN, ADDED = 0.2, 0.15  # fractions of the trees, once the held-out rows join in
_TEMPERATURES = (1.0, 0.9, 1.1, 0.8, 1.25)
_DROPPED_AT_ONCE = 64  # trees, whose leaves are made dense for that
_GAIN_DECAY = 0.8  # from one stage to the next


def auto_rate(n_trees: float) -> float:
    """The learning rate after so many trees."""
    return min(0.07 * (1 + n_trees / 60) ** 0.5, 0.3)


class Options(NamedTuple):
    """How trees are grown. Without a `rate` or `subsample`, and with `adds_leaves`, later trees have longer steps, more
    rows and more leaves: a noisy problem stops early, with small trees, and one that goes on has detail to learn."""

    limits: Limits
    rate: float | None
    adds_leaves: bool
    subsample: float | None


class EarlyStopping(NamedTuple):
    """Training ends once the held-out loss has not fallen by `tol` for `patience` trees, and a twentieth of all."""

    max_trees: int
    patience: int
    tol: float


class Plan(NamedTuple):
    """How one tree is grown: on which sample, from which `pool` of columns, to how many leaves, and at what rate."""

    draw: Draw
    pool: np.ndarray
    n_leaves: int
    rate: float


Grown = tuple[Tree, np.ndarray]  # a tree, and each class's sum of the Hessians


class Booster:
    """Adds trees to the scores of all rows. It learns from `n_trained` of them, whose classes have these weights.

    A subclass holds the rows and their scores, in memory or in parts.
    """

    _mean_weight: float  # of the rows that are learnt from
    _mean_importance: float

    def __init__(
        self, columns: Columns, class_weights: np.ndarray, n_trained: int, options: Options, seed: int
    ) -> None:
        self._columns, self._n_classes, self._n_trained, self._options = columns, len(class_weights), n_trained, options
        self._random, self._trees, self._temperature = np.random.default_rng(seed), list[Tree](), 1.0
        self._subsample = options.subsample or _SAMPLED * min(1, _SAMPLED_IN_FULL / n_trained) ** 0.5
        self._slowness = max(n_trained / _MANY_ROWS, 1) ** 0.5  # many rows repay shorter steps, and more patience
        self._curvatures, self._recent_gains = class_weights, np.zeros(len(columns.n_bins))
        self._baseline = np.full(score_stride(self._n_classes), NO_CLASS, np.float32)
        self._baseline[: self._n_classes] = np.log(class_weights / class_weights.sum() + 1e-9)

    def _grow(self, plans: list[Plan]) -> list[Grown]:
        """A tree for each plan, all on the present scores."""
        raise NotImplementedError

    def _add(self, trees: list[Tree]) -> None:
        """Add these trees to the scores."""
        raise NotImplementedError

    def _update(self, trees: list[Tree]) -> None:
        """Add these trees to the scores, and renew the rows' importances and their mean."""
        raise NotImplementedError

    def _held_out_loss(self, temperature: float) -> float:
        raise NotImplementedError

    def _train_on_all(self) -> None:
        """From now on, learn from the held-out rows too."""
        raise NotImplementedError

    def _may_go_on(self) -> bool:
        """Whether there is time and room for another stage."""
        return True

    @property
    def n_trees(self) -> int:
        return len(self._trees)

    def result(self) -> tuple[np.ndarray, list[Tree]]:
        """The scores before any tree, and the trees."""
        trees = [tree._replace(values=tree.values * np.float32(1 / self._temperature)) for tree in self._trees]
        return self._baseline[: self._n_classes], trees

    def grow_to(self, n_trees: int) -> None:
        while len(self._trees) < n_trees and self._may_go_on():
            self._add_stage(min(STAGE, n_trees - len(self._trees)))

    def grow_while_improving(self, stopping: EarlyStopping) -> None:
        """Keep the trees up to the best held-out loss, and choose the temperature that suits those rows."""
        best_loss, best_count, first_loss = np.inf, 0, self._held_out_loss(1.0)
        patience, tol = stopping.patience * self._slowness, stopping.tol / self._slowness
        while len(self._trees) < stopping.max_trees and self._may_go_on():
            # Columns that tell only together take a while to find, and until then the loss stands still.
            has_learnt = best_loss < 0.99 * first_loss
            if len(self._trees) >= best_count + best_count // 20 + patience * (1 if has_learnt else 10):
                break
            self._add_stage(min(STAGE, stopping.max_trees - len(self._trees)))
            if (loss := self._held_out_loss(1.0)) < best_loss - tol:
                best_loss, best_count = loss, len(self._trees)
        self._drop_from(best_count)
        self._temperature = min(_TEMPERATURES, key=self._held_out_loss)

    def learn_held_out(self, max_trees: int, effort: float = 1) -> None:
        """Grow the last trees again on all rows, and add a few. That gains most of what a whole new fit would."""
        count = len(self._trees)
        self._train_on_all()
        self._drop_from(count - int(effort * REGROWN * count))
        self.grow_to(min(count + int(effort * ADDED * count), max_trees))

    def _drop_from(self, count: int) -> None:
        dropped, self._trees = self._trees[count:], self._trees[:count]
        for first in range(0, max(len(dropped), 1), _DROPPED_AT_ONCE):
            some = dropped[first : first + _DROPPED_AT_ONCE]
            self._update([tree._replace(values=-as_dense(tree.values)) for tree in some])

    def _add_stage(self, count: int) -> None:
        """Grow `count` trees: side by side on many rows, and otherwise each on the scores after the last."""
        checkpoint()
        progress.report(f"Boosting: {len(self._trees):,} trees")
        plans = self._plans(count)
        if self._n_trained >= _MANY_ROWS:
            grown, n_added = self._grow(plans), 0
        else:
            grown, n_added = self._grow(plans[:1]), count - 1
            for plan in plans[1:]:
                self._add([grown[-1][0]])
                grown += self._grow([plan])
        trees, self._curvatures = [tree for tree, _ in grown], grown[-1][1]
        self._update(trees[n_added:])
        is_sparse = self._n_classes > _MANY_CLASSES
        self._trees += [tree._replace(values=sp.csr_array(tree.values)) if is_sparse else tree for tree in trees]
        self._recent_gains *= _GAIN_DECAY
        for tree in trees:
            np.add.at(self._recent_gains, tree.splits[:, COLUMN], tree.gains.astype(np.float64))

    def _plans(self, count: int) -> list[Plan]:
        options, n_trees, pool = self._options, len(self._trees), self._column_pool()
        rate = options.rate or auto_rate(n_trees / self._slowness)
        auto_leaves = min(12 + n_trees // 2, int(128 * self._slowness))
        n_leaves = min(auto_leaves if options.adds_leaves else options.limits.max_leaves, options.limits.max_leaves)
        fraction = options.subsample or min(self._subsample, max(12_000 / self._n_trained, 0.2) + n_trees / 300)
        scale = min(fraction / self._mean_importance, _MAX_CHANCE_PER_ERROR / self._mean_weight)
        pairs = zip(self._projections(count), self._random.integers(2**62, size=count).tolist(), strict=True)
        return [Plan(Draw(scale, seed, projection), pool, n_leaves, rate) for projection, seed in pairs]

    def _column_pool(self) -> np.ndarray:
        """Every column once, and twice as many entries for those that gained most of late."""
        extra = 2 * len(gains := self._recent_gains) * gains / (gains.sum() or 1)
        return np.arange(len(gains)).repeat((extra + 1.5).astype(np.intp))

    def _projections(self, count: int) -> np.ndarray:
        """For each tree, from gradients to sketches: exact up to seven classes, and random beyond."""
        n_classes, curvatures = self._n_classes, self._curvatures + 1
        scales = curvatures**-0.15  # a rare class has little curvature, so its gradient gains more
        scales /= (scales**2 @ curvatures / curvatures.sum()) ** 0.5
        shape = count, n_classes, MASS
        directions = np.eye(*shape[1:]) if n_classes <= MASS else self._random.standard_normal(shape) / MASS**0.5
        projections = np.zeros((count, -(-n_classes // QUAD) * QUAD, HALF), np.float32)
        projections[:, :n_classes, :MASS] = directions * scales[:, None]
        return projections

    def _with_steps(
        self, splits: np.ndarray, gains: np.ndarray, sums: np.ndarray, weights: np.ndarray, rate: float
    ) -> Grown:
        """The tree with its leaves' values, from their `sums` and `weights` as `sum_leaves` gives them."""
        newton_steps(splits, self._options.limits.ridge, sums)
        hessians, steps = sums[1:, : len(weights), : len(self._baseline)]
        if self._n_classes > _MANY_CLASSES:  # later trees make up for what this loses, and the file shrinks
            class_gains = steps * steps * hessians
            is_kept = class_gains > np.partition(class_gains, -MAX_LEAF_CLASSES - 1)[:, -MAX_LEAF_CLASSES - 1, None]
            steps = np.rint(steps * is_kept * _STEP_LEVELS) / np.float32(_STEP_LEVELS) + 0  # and no -0
        return Tree(splits, gains, steps * np.float32(rate), weights), hessians.sum(axis=0)[: self._n_classes]
