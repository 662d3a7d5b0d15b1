"""Boosting's work on a block of binned rows and their scores, wherever that lies."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.lanes import aligned_zeros
from manyclass.solvers.ensemble.objective import Drawn, own_probabilities, sketch_gradients
from manyclass.solvers.ensemble.sampling import Sample

_ERROR_FLOOR = 0.003


class Draw(NamedTuple):
    """A tree's sample: a row's chance is `scale` times its importance, and `projection` sketches its gradient."""

    scale: float
    seed: int
    projection: np.ndarray


class ScoredRows(NamedTuple):
    """Binned rows with their scores and importances. The first `n_trained` are learnt from, and the rest held out.

    They are numbered from `first_row`, which decides their random draws.
    """

    cells: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    importances: np.ndarray
    n_trained: int
    first_row: int

    @classmethod
    def of(
        cls,
        cells: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        n_trained: int,
        first_row: int,
        baseline: np.ndarray,
    ) -> "ScoredRows":
        """The rows before any tree."""
        scores = aligned_zeros(len(labels), len(baseline))
        scores[:] = baseline
        return cls(cells, labels, weights, scores, np.zeros(len(labels), np.float32), n_trained, first_row)

    def renew_importances(self, rows: slice) -> None:
        """Set each of these rows' importance to its weight times its error."""
        own_probabilities(self.scores[rows], self.labels[rows], importances := self.importances[rows])
        np.subtract(np.float32(1 + _ERROR_FLOOR), importances, out=importances)
        importances *= self.weights[rows]

    def held_out_loss(self, temperature: float, baseline: np.ndarray) -> np.ndarray:
        """The sum of the held-out rows' weighted log-losses, and that of their weights."""
        held = slice(self.n_trained, None)
        scores, weights = self.scores[held], self.weights[held]
        if temperature != 1:
            scores = (scores - baseline) / np.float32(temperature) + baseline
        own_probabilities(scores, self.labels[held], probabilities := np.empty(len(scores), np.float32))
        return np.array([-np.log(probabilities, dtype=np.float64) @ weights, weights.sum(dtype=np.float64)])

    def with_odds(self, sample: Sample) -> Drawn:
        """Room for the probabilities of a sample of these rows."""
        odds, scales = aligned_zeros(len(sample.labels) + 1, self.scores.shape[1]), aligned_zeros(len(sample.labels))
        return Drawn(odds, scales, sample.labels, sample.weights)

    def draw(self, how: Draw, sample: Sample, scored: Drawn) -> int:
        """Fill `sample` with rows and their sketches, and `scored` with their probabilities. Returns their count."""
        source, importances = (self.cells, self.labels, self.weights), self.importances[: self.n_trained]
        count = sample.draw(source, importances, how.scale, how.seed, self.first_row)
        sketch_gradients(self.scores, sample.drawn[:count], scored, how.projection, sample.sketches)
        return count
