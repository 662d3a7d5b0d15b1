"""A fitted linear chain: each row's emissions, and the transitions between labels."""

import numpy as np

from manyclass.compute.chains import best_paths, marginals
from manyclass.compute.scores import linear_scores
from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input
from manyclass.core.sequences import sequences_of, starts_of
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.models.kernel.model import KernelMachines
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel


class LinearEmissions(Serializable):
    """Each row's own score for each class, linear in its features."""

    schema = Schema(
        "linear-emissions",
        1,
        {"weights": Array(("float64",), ("features", "classes")), "intercept": Array(("float64",), ("classes",))},
    )

    def __init__(self, weights: np.ndarray, intercept: np.ndarray) -> None:
        self.weights, self.intercept = np.ascontiguousarray(weights), intercept

    @property
    def width(self) -> int:
        return len(self.weights)

    def margins(self, matrix: Matrix) -> np.ndarray:
        return linear_scores(matrix, self.weights, self.intercept)


class SequenceModel(ClassifierModel):
    """The fitted half of `SequenceClassifier`."""

    schema = Schema(
        "sequence",
        1,
        {
            **CLASSIFIER_FIELDS,
            "C_": Value(float),
            "n_iter_": Value(int),
            "transitions_": Array(("float64",), ("trained", "trained")),
            "_emissions": Nested((LinearEmissions, KernelMachines)),
        },
    )

    transitions_: np.ndarray
    _emissions: LinearEmissions | KernelMachines

    def trained_scores(self, matrix: Matrix, follows: np.ndarray | None = None) -> np.ndarray:
        starts = starts_of(np.zeros(matrix.shape[0], bool) if follows is None else follows)
        return log_marginals(self._emissions.margins(matrix), self.transitions_, starts)

    def predict(self, X: Input, sequences: Input = None) -> np.ndarray:
        """The best labelling of each whole sequence in `X`, by Viterbi. `sequences` is as for `fit`."""
        emissions = self._output(X, lambda rows: self._emissions.margins(rows), 0.0)[:, self.present_]
        starts = starts_of(sequences_of(sequences, len(emissions))[1])
        return self.classes_[self.present_[best_paths(emissions, self.transitions_, starts)]]

    def predict_proba(self, X: Input, sequences: Input = None) -> np.ndarray:
        """The probability of each class for each row of `X`, given its whole sequence. `sequences` is as for `fit`."""

        def proba(matrix: Matrix) -> np.ndarray:
            return np.exp(self.trained_scores(matrix, sequences_of(sequences, matrix.shape[0])[1]))

        return self._output(X, proba, 0.0)

    def is_consistent(self) -> bool:
        return self._emissions.width == self.n_features_in_ and len(self._emissions.intercept) == len(self.present_) > 0


def log_marginals(emissions: np.ndarray, transitions: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The log-probability of each class for each row, given its whole sequence."""
    return np.log(marginals(emissions, transitions, starts, np.ones(len(starts) - 1)).of_rows.clip(1e-300))
