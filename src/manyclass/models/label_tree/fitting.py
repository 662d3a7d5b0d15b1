"""Fitting a label tree.

A node learns from its own rows and from those that the search brings there by mistake (Yu et al. 2022), so the margins
of leaves under different parents can be compared.
"""

import numpy as np
import scipy.sparse as sp

from manyclass.compute.beam import NO_NODE, Beam, descend
from manyclass.compute.sparse import SparseRows
from manyclass.models.base import warn_if_short
from manyclass.models.label_tree.model import BLOCK_ROWS, PATH_LOSS_FRACTION, BeamTree, NodeScores
from manyclass.solvers.label_tree.clustering import learned_tree
from manyclass.solvers.label_tree.node_fits import Fitted, Siblings
from manyclass.utils import progress
from manyclass.utils.threads import map_blocks

Shape = tuple[np.ndarray, list[np.ndarray]]  # the class of each leaf, and the `starts` of each level

_RIVALS = 4  # the nodes of each level that a training row visits


def fit_beam_tree(
    siblings: Siblings, members: sp.csr_array, shape: Shape, centre: np.ndarray | None
) -> tuple[BeamTree, int]:
    """Fit level by level, to `members`, (n_samples, n_classes). Also return the most passes of any node."""
    leaves, all_starts = shape
    owned = [sp.csr_array(members[:, leaves], dtype=np.float32)]
    for starts in all_starts[:0:-1]:
        owned.insert(0, owned[0] @ _parents(starts))
    n_rows, levels, passes = members.shape[0], list[NodeScores](), 0
    beam, reach = Beam.at_root(n_rows), sp.csr_array(np.ones((n_rows, 1)))
    for starts, positives in zip(all_starts, owned, strict=True):
        if levels:
            beam = _descend(siblings.design.sparse, beam, levels[-1])
            rows, ranks = np.nonzero(beam.nodes != NO_NODE)
            reach = reach + sp.csr_array((np.ones(len(rows)), (rows, beam.nodes[rows, ranks])), reach.shape)
        fitted = siblings.fit(reach, positives, starts)
        levels.append(node_scores(starts, fitted))
        reach, passes = positives, max(passes, fitted.passes)
    return BeamTree(levels, leaves, centre), passes


def node_scores(starts: np.ndarray, fitted: Fitted) -> NodeScores:
    """The fitted nodes in their saved form, with a warning if one stopped short."""
    warn_if_short("A node of the tree", fitted.error, fitted.tol)
    return NodeScores(starts, fitted.weights, fitted.intercept)


def cluster_classes(siblings: Siblings, members: sp.csr_array, branching: int) -> Shape:
    """The shape of a tree that clusters the classes' mean rows."""
    if (n_classes := members.shape[1]) <= branching:
        return np.arange(n_classes), [np.array([0, n_classes])]
    progress.report("Clustering the classes")
    weighted = sp.csr_array(members.T * siblings.row_weights, dtype=np.float32)
    from sklearn.preprocessing import normalize  # slow to import

    directions = normalize(sp.csr_array(weighted @ siblings.design.matrix), copy=False)
    return learned_tree(directions, branching, siblings.seed)


def _parents(starts: np.ndarray) -> sp.csr_array:
    """An indicator, (n_children, n_parents)."""
    return sp.csr_array(sp.csr_array((np.ones(starts[-1], np.float32), np.arange(starts[-1]), starts)).T)


def _descend(rows: SparseRows, beam: Beam, level: NodeScores) -> Beam:
    """The training rows' beam, one level further down."""

    def search(block: slice) -> Beam:
        own = rows._replace(offsets=rows.offsets[block.start : block.stop + 1])
        return descend(own, Beam(beam.nodes[block], beam.scores[block]), level.children(PATH_LOSS_FRACTION), _RIVALS)

    return Beam(*map(np.concatenate, zip(*map_blocks(search, len(beam.nodes), BLOCK_ROWS), strict=True)))
