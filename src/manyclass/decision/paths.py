"""Classes as nodes of a taxonomy. A node's probability is that of the classes at or below it, so it never rises
along a path, and a prediction can back off to the deepest node that is sure enough."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from manyclass.core.targets.taxonomy import ROOT, Taxonomy
from manyclass.format.schema import Array, Cached, Nested, Schema

_BLOCK_CELLS = 2**20
# A lower threshold both answers more rows and answers them in more depth, so these are tried in place of the rows' own.
THRESHOLDS = np.r_[1 - np.geomspace(1e-6, 0.01, 40, endpoint=False), np.arange(198, 0, -1) / 200].astype(np.float32)


class Stops(NamedTuple):
    """Where each prediction stops, and that node's probability. The root is no answer."""

    nodes: np.ndarray
    probability: np.ndarray


class ClassPaths(Cached):
    """Class k is node `nodes[k]`."""

    schema = Schema("class-paths", 1, {"taxonomy": Nested(Taxonomy), "nodes": Array(("int64",), ("classes",))})

    def __init__(self, taxonomy: Taxonomy, nodes: np.ndarray) -> None:
        self.taxonomy, self.nodes = taxonomy, nodes

    @cached_property
    def _lineages(self) -> np.ndarray:
        """Without the trunk that all classes share, which it would say nothing to predict."""
        lineages = np.pad(self.taxonomy.lineages(self.nodes), ((0, 0), (0, 1)))
        placed = lineages[self.nodes != ROOT]
        return lineages[:, np.argmin((placed == placed[:1]).all(axis=0) & (placed[:1] != ROOT).all(axis=0)) :]

    @cached_property
    def _under(self) -> sp.csr_array:
        return self.taxonomy.under(self.nodes)

    def node_probabilities(self, shares: np.ndarray) -> np.ndarray:
        return (shares @ self._under).clip(max=1)

    def _along(self, shares: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The probabilities of the nodes on each predicted class's path, and zeros past its end."""
        along, step = (
            np.empty((len(shares), self._lineages.shape[1]), np.float32),
            1 + _BLOCK_CELLS // self._under.shape[1],
        )
        for rows in (slice(start, start + step) for start in range(0, len(shares), step)):
            along[rows] = np.take_along_axis(self.node_probabilities(shares[rows]), self._lineages[predicted[rows]], 1)
        return along

    def stops(self, shares: np.ndarray, predicted: np.ndarray, thresholds: float | np.ndarray) -> Stops:
        along, rows = self._along(shares, predicted), np.arange(len(shares))
        depths = ((along >= np.reshape(thresholds, (-1, 1))) & (self._lineages[predicted] != ROOT)).sum(axis=1)
        return Stops(np.where(depths > 0, self._lineages[predicted, depths - 1], ROOT), along[rows, depths - 1])

    def limits(self, shares: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
        """For each row, the thresholds up to which it is answered at all, and answered wrongly. An unknown label has
        the code -1."""
        along = self._along(shares, predicted)
        is_astray = (self._lineages[predicted] != self._lineages[true]) | (true < 0)[:, None]
        return np.column_stack([along[:, 0], (along * is_astray).max(axis=1)])

    def holds(self, nodes: np.ndarray, true: np.ndarray) -> np.ndarray:
        """Whether each node is on its true class's path. A code past the last class is an unknown label."""
        is_known = true < len(self.nodes)
        return (self._lineages[true * is_known] == nodes[:, None]).any(axis=1) & is_known

    def is_consistent(self) -> bool:
        return bool(self.nodes.min() >= 0 and 0 < self.nodes.max() < len(self.taxonomy.names))
