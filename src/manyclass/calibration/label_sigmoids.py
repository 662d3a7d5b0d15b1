"""From each label's score to its probability.

The logit is linear in the score, and in how far that lies behind the row's best. A rising curve that all labels share
then bends the logit, since margins seldom follow a sigmoid all the way.
"""

from typing import Self

import numpy as np

from manyclass.calibration.special import expit
from manyclass.format.schema import Array, Schema, Serializable
from manyclass.utils.threads import slices

_BLOCK_CELLS = 2**16
MAX_SCORE = 1e4
KNOTS = np.array([-9, -6, -4, -2.5, -1, 0.5, 2, 4, 7])


class LabelSigmoids(Serializable):
    """A sigmoid for each label. `coef` weigh its score, the row's best and 1; `bends` add to the logits at `KNOTS`."""

    schema = Schema(
        "label-sigmoids", 1, {"coef": Array(("float64",), (3, "labels")), "bends": Array(("float64",), (len(KNOTS),))}
    )

    def __init__(self, coef: np.ndarray) -> None:
        self.coef, self.bends = coef, np.zeros(len(KNOTS))

    @classmethod
    def plain(cls, n_labels: int, slope: float = 1.0) -> Self:
        """Uncalibrated sigmoids of `slope` times the score."""
        return cls(np.array([[slope], [0.0], [0.0]]).repeat(n_labels, axis=1))

    def linear_logits(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.clip(-MAX_SCORE, MAX_SCORE)
        return label_logits(scores, scores.max(axis=1, keepdims=True), self.coef.astype(scores.dtype))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Each label's probability, (n_samples, n_labels)."""
        logits = self.linear_logits(scores)
        for rows in slices(len(logits), max(1, _BLOCK_CELLS // logits.shape[1])):
            logits[rows] += np.interp(logits[rows], KNOTS, self.bends)
        surest = -np.log(np.finfo(logits.dtype).eps)  # no probability rounds to 1
        return expit(logits.clip(-surest, surest, out=logits))


def label_logits(scores: np.ndarray, best: np.ndarray, coef: np.ndarray) -> np.ndarray:
    return coef[0] * scores + (coef[1] * best + coef[2])
