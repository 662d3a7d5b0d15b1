"""One step of a beam search down a tree whose nodes have sparse linear scores."""

from typing import NamedTuple

import numpy as np

from manyclass.compute.compile import compiled, inline
from manyclass.compute.lanes import add_to, element, prefetch
from manyclass.compute.sparse import SparseRows
from manyclass.utils.threads import slices

NO_NODE = -1

_ROWS_A_CALL = 4096
_SHORT = 64  # entries of a feature for each node of the beam, up to which reading them all beats searching


class Beam(NamedTuple):
    """For each row, its best nodes of one level and their scores, best first. `NO_NODE` fills what is left."""

    nodes: np.ndarray
    scores: np.ndarray

    @classmethod
    def at_root(cls, n_rows: int) -> "Beam":
        return cls(np.zeros((n_rows, 1), np.int32), np.zeros((n_rows, 1), np.float32))


class Children(NamedTuple):
    """One level of the tree. Node n above has the children `starts[n]` to `starts[n + 1]`.

    `weights` has a row for each feature, with sorted columns. A leaf adds its margin to its parent's score. An inner
    node takes off `loss_weight` times its squared hinge loss.
    """

    starts: np.ndarray
    weights: SparseRows
    intercept: np.ndarray
    loss_weight: float  # zero for leaves


def descend(rows: SparseRows, beam: Beam, children: Children, width: int) -> Beam:
    """The `width` best children of each row's nodes."""
    n_rows, margins = len(beam.nodes), np.zeros(len(children.intercept), np.float32)
    below = Beam(np.full((n_rows, width), NO_NODE, np.int32), np.full((n_rows, width), -np.inf, np.float32))
    order = np.argsort(beam.nodes, axis=1)
    above = Beam(*(np.take_along_axis(part, order, axis=1) for part in beam))
    for some in slices(n_rows, _ROWS_A_CALL):
        _descend(rows, some.start, some.stop, above, children, margins, below)
    return below


@compiled
def _descend(
    rows: SparseRows, start: int, stop: int, above: Beam, children: Children, margins: np.ndarray, below: Beam
) -> None:
    """Fill `below`. Only the margins of the beam's children are valid; the others are reset when needed."""
    weights = children.weights
    for row in range(start, stop):
        parents = above.nodes[row]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            first = element(weights.offsets, element(rows.columns, at))
            prefetch(weights.columns, first)
            prefetch(weights.values, first)
        for parent in parents:
            if parent != NO_NODE:
                for child in range(children.starts[parent], children.starts[parent + 1]):
                    margins[np.uint32(child)] = element(children.intercept, child)
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            _add_feature(element(rows.columns, at), element(rows.values, at), parents, children, margins)
        for place, parent in enumerate(parents):
            if parent != NO_NODE:
                for child in range(children.starts[parent], children.starts[parent + 1]):
                    margin = element(margins, child)
                    own = -children.loss_weight * max(1 - margin, 0) ** 2 if children.loss_weight else margin
                    _insert(below, row, child, np.float32(above.scores[row, place] + own))


@inline
def _add_feature(feature: int, value: float, parents: np.ndarray, children: Children, margins: np.ndarray) -> None:
    """Add one feature's terms to the margins of the children of `parents`, which are sorted."""
    nodes, weights = children.weights.columns, children.weights.values
    at, end = element(children.weights.offsets, feature), element(children.weights.offsets, feature + 1)
    if end - at <= _SHORT * len(parents):
        for entry in range(at, end):
            add_to(margins, element(nodes, entry), value * element(weights, entry))
        return
    for parent in parents:
        if parent != NO_NODE:
            first, last, span = children.starts[parent], children.starts[parent + 1], end - at
            while span > 1:
                half = span // 2
                at += half * (element(nodes, at + half - 1) < first)
                span -= half
            while at < end and element(nodes, at) < last:
                add_to(margins, element(nodes, at), value * element(weights, at))
                at += 1


@inline
def _insert(beam: Beam, row: int, node: int, score: np.float32) -> None:
    nodes, scores, place = beam.nodes[row], beam.scores[row], beam.nodes.shape[1] - 1
    if score > element(scores, place):
        while place > 0 and score > element(scores, place - 1):
            nodes[np.uint32(place)], scores[np.uint32(place)] = element(nodes, place - 1), element(scores, place - 1)
            place -= 1
        nodes[np.uint32(place)], scores[np.uint32(place)] = node, score
