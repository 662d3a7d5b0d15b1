"""Gradient boosting of the softmax loss, with one tree a round for all classes.

A leaf holds a Newton step for every class (GBDT-MO, Zhang and Jung 2020). Splits are scored on seven projections of
the gradient (SketchBoost, Iosipoi and Vakhrushev 2022). Rows are drawn in proportion to their errors, so those that are
learnt already cost almost nothing.
The constants were chosen on 33 tables, for log-loss at a given time. Most can be halved or doubled for under 1% of it.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.compute.binning import as_tiles
from manyclass.compute.lanes import HALF, NO_CLASS, QUAD, TILE, aligned_zeros, padded
from manyclass.compute.sparse import as_dense
from manyclass.compute.trees import COLUMN, JoinedTrees, Tree, score_stride
from manyclass.solvers.ensemble.grower import BinnedRows, Grower, Limits
from manyclass.solvers.ensemble.histogram import MASS
from manyclass.solvers.ensemble.objective import Drawn, newton_steps, own_probabilities, sketch_gradients
from manyclass.utils import progress
from manyclass.utils.threads import Workspaces, checkpoint, run_all

STAGE = 4  # trees, between looks at the errors
# With many classes, a leaf keeps only the steps that gain most, rounded to a fraction of 1.
_MANY_CLASSES, MAX_LEAF_CLASSES, _STEP_LEVELS = 64, 32, 16
MAX_AUTO_LEAVES = 256
_MANY_ROWS = 2**16  # from which the trees of a stage grow side by side, on the same scores
_BLOCK_ROWS = 128 * TILE
_MAX_TILED_ROWS = 2**19  # more are tiled anew at each stage, a block at a time, which spares a copy of all bins
_SAMPLED, _SAMPLED_IN_FULL = 0.8, 200_000  # the fraction of rows drawn; past so many, the sample grows with their root
_ERROR_FLOOR, _MAX_CHANCE_PER_ERROR = 0.003, 12.0
_REGROWN, _ADDED = 0.2, 0.15  # fractions of the trees, once the held-out rows join in
_TEMPERATURES = (1.0, 0.9, 1.1, 0.8, 1.25)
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


class Booster:
    """Adds trees to the scores of all rows. It learns from the first `n_trained`; the others are held out."""

    def __init__(self, data: BinnedRows, n_trained: int, options: Options, seed: int) -> None:
        self._data, self._options = data, options
        self._train_on(n_trained)
        self._random, self._trees, self._temperature = np.random.default_rng(seed), list[Tree](), 1.0
        n_rows, n_features = len(data.labels), len(data.n_bins)
        self._subsample = options.subsample or _SAMPLED * min(1, _SAMPLED_IN_FULL / n_trained) ** 0.5
        self._slowness = max(n_trained / _MANY_ROWS, 1) ** 0.5  # many rows repay shorter steps, and more patience
        n_drawn = self._subsample * n_rows
        max_drawn = min(n_rows, int(n_drawn + 6 * n_drawn**0.5) + 16)
        self._growers = Workspaces(lambda: _BoostingGrower(data, max_drawn, options.limits))
        self._curvatures = np.bincount(data.labels[:n_trained], data.weights[:n_trained], data.n_classes)
        self._baseline = np.full(score_stride(data.n_classes), NO_CLASS, np.float32)
        self._baseline[: data.n_classes] = np.log(self._curvatures / self._curvatures.sum() + 1e-9)
        self._tiles = as_tiles(data.cells) if n_rows <= _MAX_TILED_ROWS else None
        self._scores = aligned_zeros(n_rows, len(self._baseline))
        self._scores[:] = self._baseline
        self._importances, self._recent_gains = np.zeros(n_rows, np.float32), np.zeros(n_features)
        self._update([])

    def result(self) -> tuple[np.ndarray, list[Tree]]:
        """The scores before any tree, and the trees."""
        trees = [tree._replace(values=tree.values * np.float32(1 / self._temperature)) for tree in self._trees]
        return self._baseline[: self._data.n_classes], trees

    @property
    def held_out_scores(self) -> np.ndarray:
        return self._scores[self._n_trained :, : self._data.n_classes]

    def grow_to(self, n_trees: int) -> None:
        while len(self._trees) < n_trees:
            self._add_stage(min(STAGE, n_trees - len(self._trees)))

    def grow_while_improving(self, stopping: EarlyStopping) -> None:
        """Keep the trees up to the best held-out loss, and choose the temperature that suits those rows."""
        best_loss, best_count, first_loss = np.inf, 0, self._held_out_loss(1.0)
        patience, tol = stopping.patience * self._slowness, stopping.tol / self._slowness
        while len(self._trees) < stopping.max_trees:
            # Columns that tell only together take a while to find, and until then the loss stands still.
            has_learnt = best_loss < 0.99 * first_loss
            if len(self._trees) >= best_count + best_count // 20 + patience * (1 if has_learnt else 10):
                break
            self._add_stage(min(STAGE, stopping.max_trees - len(self._trees)))
            if (loss := self._held_out_loss(1.0)) < best_loss - tol:
                best_loss, best_count = loss, len(self._trees)
        self._drop_from(best_count)
        self._temperature = min(_TEMPERATURES, key=self._held_out_loss)

    def learn_held_out(self, max_trees: int) -> None:
        """Grow the last trees again on all rows, and add a few. That gains most of what a whole new fit would."""
        count = len(self._trees)
        self._train_on(len(self._data.labels))
        self._drop_from(count - int(_REGROWN * count))
        self.grow_to(min(count + int(_ADDED * count), max_trees))

    def _train_on(self, n_rows: int) -> None:
        blocks = np.split(self._data.weights[:n_rows], range(_BLOCK_ROWS, n_rows, _BLOCK_ROWS))
        self._n_trained, self._mean_weight = n_rows, sum(float(block.sum()) for block in blocks) / n_rows

    def _held_out_loss(self, temperature: float) -> float:
        held = slice(self._n_trained, None)
        scores, weights = self._scores[held], self._data.weights[held]
        if temperature != 1:
            scores = (scores - self._baseline) / np.float32(temperature) + self._baseline
        own_probabilities(scores, self._data.labels[held], probabilities := np.empty(len(scores), np.float32))
        return float(np.log(probabilities, dtype=np.float64) @ weights / -weights.sum(dtype=np.float64))

    def _drop_from(self, count: int) -> None:
        dropped, self._trees = self._trees[count:], self._trees[:count]
        self._update([tree._replace(values=-as_dense(tree.values)) for tree in dropped])

    def _add_stage(self, count: int) -> None:
        """Grow `count` trees: side by side on many rows, and otherwise each on the scores after the last."""
        checkpoint()
        progress.report(f"Boosting: {(n_trees := len(self._trees)):,} trees")
        options, pool, importances = self._options, self._column_pool(), self._importances[: self._n_trained]
        rate = options.rate or auto_rate(n_trees / self._slowness)
        auto_leaves = min(12 + n_trees // 2, int(128 * self._slowness))
        n_leaves = auto_leaves if options.adds_leaves else options.limits.max_leaves
        fraction = options.subsample or min(self._subsample, max(12_000 / self._n_trained, 0.2) + n_trees / 300)
        scale = min(fraction / self._mean_importance, _MAX_CHANCE_PER_ERROR / self._mean_weight)

        def grow(task: tuple[np.ndarray, int]) -> tuple[Tree, np.ndarray]:
            projection, seed = task
            with self._growers.borrowed() as grower:
                n_drawn = grower.draw(importances, scale, seed)
                grower.sketch(n_drawn, self._scores, projection)
                return grower.with_steps(*grower.grow(n_drawn, pool, seed, n_leaves), rate)

        tasks = list(zip(self._projections(count), self._random.integers(2**62, size=count).tolist(), strict=True))
        if self._n_trained >= _MANY_ROWS:
            grown, n_added = run_all(grow, tasks), 0
        else:
            grown, n_added = [grow(tasks[0])], count - 1
            for task in tasks[1:]:
                JoinedTrees.of([grown[-1][0]]).add_to(self._scores, self._tiles_of(slice(0, len(self._scores))))
                grown.append(grow(task))
        trees, self._curvatures = [tree for tree, _ in grown], grown[-1][1]
        self._update(trees[n_added:])
        is_sparse = self._data.n_classes > _MANY_CLASSES
        self._trees += [tree._replace(values=sp.csr_array(tree.values)) if is_sparse else tree for tree in trees]
        self._recent_gains *= _GAIN_DECAY
        for tree in trees:
            np.add.at(self._recent_gains, tree.splits[:, COLUMN], tree.gains.astype(np.float64))

    def _update(self, trees: list[Tree]) -> None:
        """Add these trees to the scores, and renew each row's importance: its weight times its error."""
        joined, data = JoinedTrees.of(trees) if trees else None, self._data

        def update(start: int) -> float:
            rows = slice(start, start + _BLOCK_ROWS)
            if joined:
                joined.add_to(self._scores[rows], self._tiles_of(rows))
            own_probabilities(self._scores[rows], data.labels[rows], importances := self._importances[rows])
            np.subtract(np.float32(1 + _ERROR_FLOOR), importances, out=importances)
            importances *= data.weights[rows]
            return float(self._importances[start : min(rows.stop, self._n_trained)].sum())

        self._mean_importance = sum(run_all(update, range(0, len(data.labels), _BLOCK_ROWS))) / self._n_trained

    def _tiles_of(self, rows: slice) -> np.ndarray:
        if self._tiles is None:
            return as_tiles(self._data.cells[rows])
        return self._tiles[rows.start // TILE : -(-rows.stop // TILE)]

    def _column_pool(self) -> np.ndarray:
        """Every column once, and twice as many entries for those that gained most of late."""
        extra = 2 * len(gains := self._recent_gains) * gains / (gains.sum() or 1)
        return np.arange(len(gains)).repeat((extra + 1.5).astype(np.intp))

    def _projections(self, count: int) -> np.ndarray:
        """For each tree, from gradients to sketches: exact up to seven classes, and random beyond."""
        n_classes, curvatures = self._data.n_classes, self._curvatures + 1
        scales = curvatures**-0.15  # a rare class has little curvature, so its gradient gains more
        scales /= (scales**2 @ curvatures / curvatures.sum()) ** 0.5
        shape = count, n_classes, MASS
        directions = np.eye(*shape[1:]) if n_classes <= MASS else self._random.standard_normal(shape) / MASS**0.5
        projections = np.zeros((count, -(-n_classes // QUAD) * QUAD, HALF), np.float32)
        projections[:, :n_classes, :MASS] = directions * scales[:, None]
        return projections


class _BoostingGrower(Grower):
    """Keeps the sample's probabilities from `sketch` until `with_steps`."""

    def __init__(self, data: BinnedRows, max_drawn: int, limits: Limits) -> None:
        super().__init__(data, max_drawn, limits)
        odds, scales = aligned_zeros(max_drawn + 1, score_stride(data.n_classes)), aligned_zeros(max_drawn)
        self._scored = Drawn(odds, scales, self.labels, self.weights)
        self._sums = aligned_zeros(3, len(self.leaves), padded(data.n_classes))

    def sketch(self, n_drawn: int, scores: np.ndarray, projection: np.ndarray) -> None:
        sketch_gradients(scores, self.drawn[:n_drawn], self._scored, projection, self.sketches)

    def with_steps(self, splits: np.ndarray, gains: np.ndarray, rate: float) -> tuple[Tree, np.ndarray]:
        """The tree that was just grown, with its leaves' values; and each class's sum of the Hessians."""
        weights = np.empty(len(splits) + 1, np.float32)
        newton_steps(self._scored, (self.rows, self.leaves, splits), self.limits.ridge, self._sums, weights)
        hessians, steps = self._sums[1:, : len(weights), : self._scored.odds.shape[1]]
        if self.data.n_classes > _MANY_CLASSES:  # later trees make up for what this loses, and the file shrinks
            class_gains = steps * steps * hessians
            is_kept = class_gains > np.partition(class_gains, -MAX_LEAF_CLASSES - 1)[:, -MAX_LEAF_CLASSES - 1, None]
            steps = np.rint(steps * is_kept * _STEP_LEVELS) / np.float32(_STEP_LEVELS) + 0  # and no -0
        values = steps * np.float32(rate)
        return Tree(splits, gains, values, weights), hessians.sum(axis=0)[: self.data.n_classes]
