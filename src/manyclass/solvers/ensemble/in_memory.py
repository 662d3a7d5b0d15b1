"""Boosting rows that are all in one array."""

import numpy as np

from manyclass.compute.binning import as_tiles
from manyclass.compute.lanes import TILE, aligned_zeros, padded
from manyclass.compute.trees import JoinedTrees, Tree
from manyclass.solvers.ensemble.boosting import Booster, Grown, Options, Plan
from manyclass.solvers.ensemble.grower import BinnedRows, Grower
from manyclass.solvers.ensemble.objective import Drawn, sum_leaves
from manyclass.solvers.ensemble.sampling import Sample, most_drawn
from manyclass.solvers.ensemble.scored_rows import ScoredRows
from manyclass.utils.threads import Workspaces, run_all

_BLOCK_ROWS = 128 * TILE
_MAX_TILED_ROWS = 2**19  # more are tiled anew at each stage, a block at a time, which spares a copy of all bins


class MemoryBooster(Booster):
    """It learns from the first `n_trained` rows; the others are held out."""

    def __init__(self, data: BinnedRows, n_trained: int, options: Options, seed: int) -> None:
        class_weights = np.bincount(data.labels[:n_trained], data.weights[:n_trained], data.n_classes)
        super().__init__(data.columns, class_weights, n_trained, options, seed)
        self._rows = rows = ScoredRows.of(data.cells, data.labels, data.weights, n_trained, 0, self._baseline)
        self._train_on(n_trained)
        max_drawn = min(len(data.labels), most_drawn(self._subsample * len(data.labels)))

        def workspace() -> tuple[Grower, Drawn]:
            sample = Sample.room_for(max_drawn, len(data.n_bins))
            return Grower(sample, data.columns, options.limits), rows.with_odds(sample)

        self._growers = Workspaces(workspace)
        self._tiles = as_tiles(data.cells) if len(data.labels) <= _MAX_TILED_ROWS else None
        self._update([])

    @property
    def held_out_scores(self) -> np.ndarray:
        return self._rows.scores[self._n_trained :, : self._n_classes]

    def _train_on_all(self) -> None:
        self._train_on(len(self._rows.labels))

    def _train_on(self, n_rows: int) -> None:
        blocks = np.split(self._rows.weights[:n_rows], range(_BLOCK_ROWS, n_rows, _BLOCK_ROWS))
        self._n_trained, self._mean_weight = n_rows, sum(float(block.sum()) for block in blocks) / n_rows
        self._rows = self._rows._replace(n_trained=n_rows)

    def _held_out_loss(self, temperature: float) -> float:
        return float(np.divide(*self._rows.held_out_loss(temperature, self._baseline)))

    def _grow(self, plans: list[Plan]) -> list[Grown]:
        return run_all(self._grow_one, plans)

    def _grow_one(self, plan: Plan) -> Grown:
        with self._growers.borrowed() as (grower, scored):
            n_drawn = self._rows.draw(plan.draw, grower.sample, scored)
            splits, gains = grower.grow(n_drawn, plan.pool, plan.draw.seed, plan.n_leaves)
            weights = np.empty(len(splits) + 1, np.float32)
            sums = aligned_zeros(3, len(weights), padded(self._n_classes))
            sum_leaves(scored, grower.rows, grower.leaves, sums, weights)
        return self._with_steps(splits, gains, sums, weights, plan.rate)

    def _add(self, trees: list[Tree]) -> None:
        JoinedTrees.of(trees).add_to(self._rows.scores, self._tiles_of(slice(0, len(self._rows.scores))))

    def _update(self, trees: list[Tree]) -> None:
        joined, own = JoinedTrees.of(trees) if trees else None, self._rows

        def update(start: int) -> float:
            rows = slice(start, start + _BLOCK_ROWS)
            if joined:
                joined.add_to(own.scores[rows], self._tiles_of(rows))
            own.renew_importances(rows)
            return float(own.importances[start : min(rows.stop, own.n_trained)].sum())

        self._mean_importance = sum(run_all(update, range(0, len(own.labels), _BLOCK_ROWS))) / own.n_trained

    def _tiles_of(self, rows: slice) -> np.ndarray:
        if self._tiles is None:
            return as_tiles(self._rows.cells[rows])
        return self._tiles[rows.start // TILE : -(-rows.stop // TILE)]
