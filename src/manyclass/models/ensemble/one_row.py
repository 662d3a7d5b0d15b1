"""An ensemble's scores for a single row. One kernel calls those that a batch takes, in arrays that are kept."""

import threading

import numpy as np

from manyclass.compute.binning import bin_rows
from manyclass.compute.compile import compiled
from manyclass.compute.lanes import TILE, aligned_zeros
from manyclass.compute.trees import JoinedTrees, add_trees, score_stride, tree_scratch
from manyclass.models.ensemble.features import MISSING_LEVEL, Binning


class RowScorer:
    """Scores one dense row at a time, on any number of threads. Any statistics must be those of categories."""

    def __init__(self, binning: Binning, trees: JoinedTrees, baseline: np.ndarray) -> None:
        flat, self._own = binning.of_raw_columns(), threading.local()
        self._n_features, self._n_classes = flat.n_features, len(baseline)
        if_missing = np.where(np.arange(flat.n_features) < len(binning.columns), np.nan, MISSING_LEVEL)
        cuts = flat.edges, flat.offsets, flat.bins
        self._model = flat.columns, if_missing, *cuts, trees.links, trees.values, baseline

    def scores(self, row: np.ndarray) -> np.ndarray:
        """The scores, (1, n_classes), of a row of float64."""
        if not (room := getattr(self._own, "room", ())):
            values, tiles = np.empty((1, self._n_features)), np.zeros((1, self._n_features, TILE), np.uint8)
            sums = aligned_zeros(1, score_stride(self._n_classes))
            room = self._own.room = values, np.empty_like(values, np.uint8), tiles, sums, tree_scratch()
        _score(row, self._model, room, scores := np.empty((1, self._n_classes)))
        return scores


@compiled
def _score(row: np.ndarray, model: tuple, room: tuple, scores: np.ndarray) -> None:
    columns, if_missing, edges, offsets, bins, links, leaves, baseline = model
    values, cells, tiles, sums, scratch = room
    for at in range(len(columns)):
        values[0, at] = if_missing[at] if np.isnan(row[0, columns[at]]) else row[0, columns[at]]
    bin_rows(values, edges, offsets, bins, cells)
    for at in range(len(columns)):
        tiles[0, at, 0] = cells[0, at]
    for at in range(sums.shape[1]):
        sums[0, at] = 0
    add_trees(tiles, links, leaves, sums, scratch)
    for at in range(len(baseline)):
        scores[0, at] = sums[0, at] + baseline[at]
