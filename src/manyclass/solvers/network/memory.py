"""All the numbers of a network in training, in one float32 array, so that a kernel can serve any number of layers."""

from itertools import pairwise

import numpy as np

from manyclass.compute.lanes import aligned_zeros, padded

NOW, MEANS, SQUARES, AVERAGE = _COPIES = range(4)  # of the parameters, at the start of the array
N_STRIPES = 2  # of a batch, each with a gradient of its own
N_MASKS = 4099  # different starts within the dropout masks
_GAP = 4096  # between stripes, or a core that prefetches past the end of one would take cache lines from the other

# The inputs are layer 0. Their `biases` are their scales, and their `slopes` are their values before scaling.
_FIELDS = (
    *("size", "width"),  # the number of units, and that number padded to whole vectors
    *("biases", "weights"),  # where these start in a copy of the parameters, or in a gradient
    *("gradient", "values", "slopes", "errors"),  # where these start in the array: the last three are (n_rows, width)
)
_LAYER = np.dtype([(name, np.int64) for name in _FIELDS])


class Memory:
    """The `array`, all zeros at first and with the dropout masks last, and its map `layers`, (N_STRIPES, n_layers)."""

    def __init__(self, sizes: list[int], stripe_rows: int) -> None:
        widths, layers = np.array([padded(size) for size in sizes]), np.zeros((N_STRIPES, len(sizes)), _LAYER)
        self.layers, self._end = layers, 0
        layers["size"], layers["width"], layers["biases"] = sizes, widths, self._reserve(widths)
        layers["weights"][:, 1:] = self._reserve(widths[:-1] * widths[1:])
        self.n_parameters, self._end = self._end, len(_COPIES) * self._end
        for stripe in layers:
            stripe["gradient"] = self._reserve(np.array([_GAP, self.n_parameters]))[1]
            for name, owners in (("values", slice(None)), ("slopes", slice(-1)), ("errors", slice(1, None))):
                stripe[name][owners] = self._reserve(padded(stripe_rows) * widths[owners])
        self.masks_start = self._end
        self.array = aligned_zeros(self.masks_start + N_STRIPES * stripe_rows * widths[1:-1].max() + N_MASKS)
        self.copies = self.array[: len(_COPIES) * self.n_parameters].reshape(len(_COPIES), -1)

    def _reserve(self, lengths: np.ndarray) -> np.ndarray:
        """Set aside room for parts of these lengths, and return where each starts."""
        ends = self._end + np.cumsum(lengths)
        self._end = int(ends[-1])
        return ends - lengths

    def biases(self, copy: int, number: int) -> np.ndarray:
        """A view of a layer's biases, with their padding."""
        layer = self.layers[0, number]
        return self.copies[copy, layer["biases"] :][: layer["width"]]

    def parameters(self, copy: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of each layer's weights, (n_inputs, n_units), and biases, without their padding."""
        views = []
        for number, (below, layer) in enumerate(pairwise(self.layers[0]), 1):
            weights = self.copies[copy, layer["weights"] :][: below["size"] * layer["width"]].reshape(below["size"], -1)
            views.append((weights[:, : layer["size"]], self.biases(copy, number)[: layer["size"]]))
        return views
