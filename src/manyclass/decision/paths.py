"""Classes as nodes of a taxonomy, so that a prediction can back off to the deepest node that is sure enough.

A node's probability is that of the classes at or below it, so it never rises along a path.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.core.targets.taxonomy import ROOT, Taxonomy
from manyclass.format.schema import Array, Cached, Nested, Schema
from manyclass.utils.arrays import frozen

_BLOCK_CELLS = 2**20
# A lower threshold both answers more rows and answers them in more depth, so these are tried in place of the rows' own.
THRESHOLDS = np.r_[1 - np.geomspace(1e-6, 0.01, 40, endpoint=False), np.arange(198, 0, -1) / 200].astype(np.float32)


class Stops(NamedTuple):
    """Where each prediction stops, and that node's probability. The root is no answer."""

    nodes: np.ndarray
    probability: np.ndarray


class ClassPaths(Cached):
    """The place of the classes in a taxonomy: class k is node `nodes[k]`."""

    schema = Schema("class-paths", 1, {"taxonomy": Nested(Taxonomy), "nodes": Array(("int64",), ("classes",))})

    def __init__(self, taxonomy: Taxonomy, nodes: np.ndarray) -> None:
        self.taxonomy, self.nodes = taxonomy, nodes

    @cached_property
    def _lineages(self) -> np.ndarray:
        """Each class's path, without the trunk that all classes share, which it would say nothing to predict."""
        lineages = np.pad(self._ancestors, ((0, 0), (0, 1)))
        placed = lineages[self.nodes != ROOT]
        return lineages[:, np.argmin((placed == placed[:1]).all(axis=0) & (placed[:1] != ROOT).all(axis=0)) :]

    @cached_property
    def _ancestors(self) -> np.ndarray:
        return self.taxonomy.lineages(self.nodes)

    def node_probabilities(self, proba: np.ndarray) -> np.ndarray:
        """The probability of every node, (n_samples, n_nodes), from those of the classes. The root's is 0."""
        totals = np.zeros((len(proba), len(self.taxonomy.names)), np.result_type(proba, np.float32))
        _add_to_ancestors(frozen(proba, totals.dtype), frozen(self._ancestors, np.int64), totals)
        return totals.clip(max=1, out=totals)

    def _along(self, proba: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The probabilities of the nodes on each predicted class's path, and zeros past its end."""
        along = np.empty((len(proba), self._lineages.shape[1]), np.float32)
        step = 1 + _BLOCK_CELLS // len(self.taxonomy.names)
        for rows in (slice(start, start + step) for start in range(0, len(proba), step)):
            along[rows] = np.take_along_axis(self.node_probabilities(proba[rows]), self._lineages[predicted[rows]], 1)
        return along

    def stops(self, proba: np.ndarray, predicted: np.ndarray, thresholds: float | np.ndarray) -> Stops:
        """The deepest node on each predicted class's path whose probability reaches the threshold."""
        along, rows = self._along(proba, predicted), np.arange(len(proba))
        depths = ((along >= np.reshape(thresholds, (-1, 1))) & (self._lineages[predicted] != ROOT)).sum(axis=1)
        return Stops(np.where(depths > 0, self._lineages[predicted, depths - 1], ROOT), along[rows, depths - 1])

    def limits(self, proba: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
        """The thresholds up to which each row is answered at all, and wrongly. An unknown label has the code -1."""
        along = self._along(proba, predicted)
        is_astray = (self._lineages[predicted] != self._lineages[true]) | (true < 0)[:, None]
        return np.column_stack([along[:, 0], (along * is_astray).max(axis=1)])

    def holds(self, nodes: np.ndarray, true: np.ndarray) -> np.ndarray:
        """Whether each node is on its true class's path. A code past the last class is an unknown label."""
        is_known = true < len(self.nodes)
        return (self._lineages[true * is_known] == nodes[:, None]).any(axis=1) & is_known

    def is_consistent(self) -> bool:
        return bool(self.nodes.min() >= 0 and 0 < self.nodes.max() < len(self.taxonomy.names))


@compiled
def _add_to_ancestors(proba: np.ndarray, ancestors: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(proba)):
        for code in range(len(ancestors)):
            for depth in range(ancestors.shape[1]):
                node = ancestors[code, depth]
                if node == ROOT:
                    break
                totals[row, np.uint64(node)] += proba[row, code]
