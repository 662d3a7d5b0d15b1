"""A tree for classes that came without one."""

import numpy as np
import scipy.sparse as sp

from manyclass.core.folds import row_keys
from manyclass.core.targets.taxonomy import Taxonomy
from manyclass.data.table import format_cell
from manyclass.decision.paths import ClassPaths
from manyclass.metrics.clusters import cluster
from manyclass.model_selection.c_path import usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import enough_folds
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.label_tree.model import DEFAULT_BEAM

_ROWS_A_CLASS = 30  # held out, to show its confusions


def learned_paths(dataset: Dataset, weights: np.ndarray) -> ClassPaths:
    """Groups of the classes that a quick model confuses on held-out rows. One that it never confuses stands alone."""
    target = dataset.target
    matrix = dataset.design.matrix
    counts = sp.eye_array(dataset.target.n_classes) * 1e-9
    folds = target.folds(weights, row_keys(matrix), None, dataset.seed)
    C = usual_C(1.0, dataset)
    for fold in enough_folds(folds, _ROWS_A_CLASS * target.n_classes):
        tree = LabelTree().grow(dataset, folds.fit_weights(fold, weights), C)[0]
        rows = folds.held_out(fold)
        taken_for = tree.top(matrix[rows], 1, DEFAULT_BEAM)[0][:, 0]
        counts = counts + sp.coo_array((weights[rows], (target.codes[rows], taken_for)), counts.shape)
    names = [format_cell(label) for label in dataset.classes.tolist()]
    groups = [dataset.present[group] for group in cluster(sp.csr_array(counts))[1] if 1 < len(group) < target.n_classes]
    parents = np.zeros(len(names), np.int64)
    for number, group in enumerate(groups, 1):
        parents[group] = number
    nodes = ["", *(f"group {number}" for number in range(1, len(groups) + 1)), *names]
    taxonomy = Taxonomy(nodes, [0] * (1 + len(groups)) + parents.tolist(), "/", has_paths=False)
    return ClassPaths(taxonomy, 1 + len(groups) + np.arange(len(names)))
