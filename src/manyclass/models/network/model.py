"""A fitted neural network: its binning, the inputs that each bin stands for, and its layers."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.format.schema import Array, Cached, Nested, Schema, Value
from manyclass.models.ensemble.features import Binning
from manyclass.models.tabular.model import TABULAR_FIELDS, TabularModel
from manyclass.utils.threads import map_blocks

UNIT = 1024  # an input of 1, in the table of whole numbers
_BLOCK_ROWS = 512
_LEVELS = 63  # of rounded weights, from zero to a layer's largest


class Inputs(Cached):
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
        return self._flat_table.take(cells.take(self.features, axis=1) + self._starts) / UNIT

    @cached_property
    def _flat_table(self) -> np.ndarray:
        return self.table.ravel()

    @cached_property
    def _starts(self) -> np.ndarray:
        return 256 * np.arange(len(self.features))

    def is_consistent(self) -> bool:
        return len(self.features) > 0 and 0 <= self.features.min() <= self.features.max() < self.binning.n_features


class Layer(Cached):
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
        vars(self).pop("_wide_weights", None)

    def applied(self, values: np.ndarray) -> np.ndarray:
        """`values @ weights + biases`, in the precision of the values."""
        outputs = values @ (self.weights if values.dtype == np.float32 else self._wide_weights)
        outputs += self.biases
        return outputs

    @cached_property
    def _wide_weights(self) -> np.ndarray:
        return self.weights.astype(np.float64)


def forward(values: np.ndarray, layers: Sequence[Layer]) -> np.ndarray:
    """The last layer's scores for these inputs, in their precision. The hidden layers apply SiLU."""
    for layer in layers[:-1]:
        values = layer.applied(values)
        values *= 0.5
        values += values * np.tanh(values)  # x sigmoid(x), without overflow
    return layers[-1].applied(values)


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
