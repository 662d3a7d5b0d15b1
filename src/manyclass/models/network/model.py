"""A fitted neural network: its binning, the inputs that each bin stands for, and its layers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from manyclass.calibration.temperature import softmax
from manyclass.compute.sparse import Matrix
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.format.schema import Array, Nested, Schema, Serializable, Value
from manyclass.models.ensemble.features import Binning
from manyclass.models.tabular.model import TABULAR_FIELDS, TabularModel
from manyclass.utils.threads import map_blocks

UNIT = 1024  # an input of 1, in the table of whole numbers
_BLOCK_ROWS = 512
_LEVELS = 63  # of rounded weights, from zero to a layer's largest


class Inputs(Serializable):
    """Input i of a row is `table[i, bin] / UNIT`, for the row's bin of the feature `features[i]`."""

    schema = Schema(
        "network-inputs",
        1,
        {
            "binning": Nested(Binning),
            "features": Array(("int64",), ("inputs",)),
            "table": Array(("int16",), ("inputs", 256)),
        },
    )

    def __init__(self, binning: Binning, features: np.ndarray, table: np.ndarray) -> None:
        self.binning, self.features, self.table = binning, features, table

    def of_bins(self, cells: np.ndarray) -> np.ndarray:
        """The inputs, (n_samples, n_inputs). In float32, a row's last digits would depend on its batch."""
        return self.table.take(cells[:, self.features] + 256 * np.arange(len(self.features))) / UNIT

    def is_consistent(self) -> bool:
        return len(self.features) > 0 and 0 <= self.features.min() <= self.features.max() < self.binning.n_features


class Layer(Serializable):
    schema = Schema(
        "network-layer",
        1,
        {"weights": Array(("float32",), ("inputs", "outputs")), "biases": Array(("float32",), ("outputs",))},
    )

    def __init__(self, weights: np.ndarray, biases: np.ndarray) -> None:
        self.weights, self.biases = weights, biases

    def round_values(self) -> None:
        """Give the weights so few levels that they pack into a few bits."""
        step = np.abs(self.weights).max(initial=1e-30) / np.float32(_LEVELS)
        self.weights = np.round(self.weights / step) * step + 0  # -0 loses its sign


def forward(values: np.ndarray, layers: Sequence[Layer]) -> np.ndarray:
    """The last layer's scores for these inputs, in their precision. The hidden layers apply SiLU."""
    for layer in layers[:-1]:
        values = values @ layer.weights
        values += layer.biases
        values *= 0.5
        values += values * np.tanh(values)  # x sigmoid(x), without overflow
    return values @ layers[-1].weights + layers[-1].biases


class NetworkModel(TabularModel):
    """The fitted half of `NeuralNetwork`."""

    schema = Schema(
        "neural-network",
        1,
        {
            **TABULAR_FIELDS,
            "_inputs": Nested(Inputs, attribute="inputs_"),
            "_layers": Nested(Layer, many=True, attribute="layers_"),
            "n_iter_": Value(int),
        },
    )
    inputs_: Inputs
    layers_: list[Layer]

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        inputs, scores = self.inputs_, np.empty((matrix.shape[0], len(self.present_)))

        def fill(block: slice) -> None:
            scores[block] = forward(inputs.of_bins(inputs.binning.transform(matrix[block])), self.layers_)

        map_blocks(fill, len(scores), _BLOCK_ROWS)
        return scores

    @lazy_on_dask
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, for each row of `X`."""
        return self._output(X, lambda matrix: softmax(self.trained_scores(matrix)), 0.0)

    @lazy_on_dask
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log-odds of each class, for each row of `X`; for two classes, of the second against the first."""
        return self._decision(X, self.trained_scores)

    def is_consistent(self) -> bool:
        shapes = [
            (0, len(self.inputs_.features)),
            *(own.weights.shape for own in self.layers_),
            (len(self.present_), 0),
        ]
        are_chained = len(self.layers_) > 1 and all(first[1] == second[0] for first, second in pairwise(shapes))
        return are_chained and self._takes(self.inputs_.binning.width)
