"""A classifier at each node of a tree of classes."""

import copy
from collections import defaultdict
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import HasMethods, Interval

from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import CSR, Matrix
from manyclass.core.estimator import CV, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.folds import row_keys
from manyclass.core.model import Input
from manyclass.core.rows import take_rows
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.taxonomy import ROOT, Taxonomy, joined_levels, unused_separator
from manyclass.core.validation import as_scipy, sample_weights
from manyclass.data.table import format_cell
from manyclass.decision.paths import ClassPaths
from manyclass.meta.hierarchical.labels import TREE_CONSTRAINTS, class_paths, levels_in
from manyclass.meta.hierarchical.model import BLOCK_CELLS, BranchNodes, HierarchicalModel
from manyclass.meta.inner import serial_clone, weight_options
from manyclass.meta.score_sources import Fitted
from manyclass.metrics.clusters import cluster
from manyclass.model_selection.c_path import usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split, enough_folds
from manyclass.models.base import Classifier
from manyclass.models.family import DataProfile, Family
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.label_tree.fitting import Shape, cluster_classes, fit_beam_tree, node_scores
from manyclass.models.label_tree.model import DEFAULT_BEAM
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.threads import checkpoint, run_all, slices, using_threads

_Start = tuple[ClassPaths, Shape | None]  # the tree, and the flat classifier's shape: they serve any C on the same rows

_MAX_FLAT = 300  # classes, up to which one level is quicker than a label tree
_ROWS_A_CLASS = 30  # held out, to show its confusions


@dataclass(eq=False, repr=False)
class Hierarchical(Classifier, HierarchicalModel):
    """Chooses among the children of each node of a tree, and multiplies the probabilities along a path.

    The tree may be uneven, and a label may be an inner node. It is given by `taxonomy`; by labels that are paths; or
    by a `y` with a column for each level, whose last cells may be empty, and then `predict` answers likewise. Failing
    those, classes are grouped by their confusion on held-out rows.

    Probabilities are consistent, but not calibrated. `Calibrated(Hierarchical(...)).decide(X, min_precision=0.95)`
    calibrates them, and stops each `path` at the deepest node that it can vouch for.

    A tree may have 100 levels. A cycle, a node with two parents and a label that the tree lacks are refused. Without a
    `path_separator`, paths are joined by the first of "/", " > " and " :: " that no name contains.
    Spaces around a level are ignored. A taxonomy file without a header has the children first.

    Parameters
    ----------
    estimator : the classifier for each node. By default a sparse linear SVM, as in `LabelTree`.
    taxonomy : a dict from child to parent, or a list of such pairs. A node at the top has None, or is not listed.
    path_separator : what stands between the levels of a label. With `taxonomy`, it only joins the paths given back.
    flat_share : a mistake near the top cannot be undone below, so one more classifier chooses among all classes at
        once. This is its fraction of their log-probabilities; 0 leaves it out.
    C : of the default classifier, or "cv".
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_ : the labels; for a `y` of levels, their paths.
    nodes_ : the path of each node, in the order of the columns of `node_probabilities`.
    C_, cv_curve_ : as for `LinearSVM`.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 3], [9, 0], [9, 3]], ["pet/cat", "pet/dog", "tree/oak", "tree/fir"]
    >>> model = Hierarchical(path_separator="/").fit(X, y)
    >>> model.predict_path([[0, 0], [0, 1.5]], min_probability=0.9).tolist()
    ['pet/cat', 'pet']
    """

    estimator: BaseEstimator = None
    _: KW_ONLY
    taxonomy: Input = None
    path_separator: str | None = None
    flat_share: float = 0.65
    C: float | str = 1.0
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        **TREE_CONSTRAINTS,
        "estimator": [HasMethods(["fit", "predict"]), None],
        "flat_share": [Interval(Real, 0, 1, closed="left")],
        "C": [POSITIVE, CV],
    }
    _searchable = ("C",)
    _level_separator = None  # that joins the columns of `y`, if it has one for each level
    family = Family(
        candidates=({"C": "cv"},), is_automatic=False, is_wrapper=True, is_linear=True, shrinks_by="weights"
    )

    def suits(self, data: DataProfile) -> bool:
        return True

    def check_params(self) -> None:
        super().check_params()
        if self.estimator is not None and self.C != 1:
            raise InputError("C is for the default classifier. Set it on the estimator that you gave.")

    def _labelled(self, y: Input, sample_weight: ArrayLike | None, n_rows: int) -> tuple[Target, np.ndarray]:
        self._n_levels, self._level_separator = 0, None
        if (levels := levels_in(y)) is not None:
            if self.taxonomy is not None:
                raise InputError("y has a column for each level, so it is a tree already. Leave taxonomy out.")
            self._n_levels = max(map(len, levels))
            self._level_separator = self.path_separator or unused_separator(cell for row in levels for cell in row)
            y = joined_levels(levels, self._level_separator, range(len(levels)))
        return super()._labelled(y, sample_weight, n_rows)

    def _tree_for(self, dataset: Dataset, weights: np.ndarray) -> ClassPaths:
        given = class_paths(dataset.classes, self.taxonomy, self._level_separator or self.path_separator)
        return given or learned_paths(dataset, weights)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def fit(split: Split, params: Params, start: _Start | None) -> tuple[np.ndarray, _Start]:
            model = copy.copy(self)
            start = model.fit_nodes(params["C"], dataset, split.weights, start)
            return model.trained_scores(dataset.design.matrix[split.rows]), start

        return self._c_path(dataset, fit, self.C)

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.fit_nodes(params["C"], dataset, dataset.weights)

    def fit_nodes(self, C: float, dataset: Dataset, weights: np.ndarray, start: _Start | None = None) -> _Start:
        """Fit every classifier at this C, and return a start for the next fit to the same rows."""
        self.paths_, shape = start or (self._tree_for(dataset, weights), None)
        self.branches_, self.C_ = _branch_nodes(self.paths_.taxonomy, self.paths_.nodes[dataset.present]), float(C)
        reach, options = _choices(self.branches_, dataset.target.codes)
        self.options_ = self.flat_ = self.centre_ = None
        self.estimators_ = []
        if self.estimator is not None:
            self.estimators_ = self._fit_estimators(dataset, weights, sp.csc_array(reach), options)
            return self.paths_, None
        siblings, self.centre_ = LabelTree().node_fitter(dataset, weights, C)
        self.options_ = node_scores(self.branches_.starts, siblings.fit(reach, options, self.branches_.starts))
        if self.flat_share:
            branching = _MAX_FLAT if dataset.target.n_classes <= _MAX_FLAT else LabelTree().branching
            shape = shape or cluster_classes(siblings, dataset.target.members, branching)
            self.flat_, _ = fit_beam_tree(siblings, dataset.target.members, shape, self.centre_)
        return self.paths_, shape

    def _fit_estimators(self, dataset: Dataset, weights: np.ndarray, reach: Matrix, options: Matrix) -> list[Fitted]:
        """Fit a copy of `estimator` to each branch node, and then the flat one."""
        starts = self.branches_.starts

        def fit(fork: int) -> Fitted:
            checkpoint()
            progress.report(f"Fitting {len(self.branches_):,} nodes")
            if fork < len(self.branches_):
                rows = reach.indices[reach.indptr[fork] : reach.indptr[fork + 1]]
                rows = rows[weights[rows] > 0]
                labels = options[rows][:, starts[fork] : starts[fork + 1]].indices
            else:
                rows = np.flatnonzero(weights)
                labels = dataset.target.codes[rows]
            model = serial_clone(self.estimator)
            return model.fit(take_rows(dataset.design.matrix, rows), labels, **weight_options(model, weights[rows]))

        return run_all(fit, range(len(self.branches_) + bool(self.flat_share)))

    @property
    def nodes_(self) -> np.ndarray:
        return np.array(self.paths_.taxonomy.path_strings[1:], dtype=object)

    def node_probabilities(self, X: Input) -> np.ndarray:
        """For each row of `X` and each of `nodes_`, the probability that the label is that node, or lies below it."""
        proba = self.predict_proba(X)
        return self.paths_.node_probabilities(proba)[:, 1:]

    def _by_blocks(self, X: Input, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`answer` of the scores of all classes, for some rows at a time."""
        self.check_fitted()
        matrix = self.validate(X)
        blocks = slices(matrix.shape[0], max(4096, 8 * BLOCK_CELLS // len(self.classes_)))
        with using_threads(self.n_jobs):
            return np.concatenate([answer(self.class_scores(matrix[block])) for block in blocks])

    def predict_path(self, X: Input, min_probability: float = 0.0) -> np.ndarray:
        """The path of the likeliest class for each row of `X`.

        It is cut where its probability falls below `min_probability`, which may leave it empty.
        """
        if not (isinstance(min_probability, Real) and 0 <= float(min_probability) <= 1):
            raise InputError(f"min_probability got {min_probability!r}. Give a number from 0 to 1.")

        def stops(scores: np.ndarray) -> np.ndarray:
            if min_probability <= 0:
                return self.paths_.nodes[scores.argmax(axis=1)]
            return self.paths_.stops(softmax(scores), scores.argmax(axis=1), min_probability).nodes

        nodes = self._by_blocks(X, stops)
        return np.array(self.paths_.taxonomy.path_strings, dtype=object)[nodes]

    def predict(self, X: Input) -> np.ndarray:
        """The likeliest class for each row of `X`; with a column for each level, if `y` had those."""
        codes = self._by_blocks(X, lambda scores: scores.argmax(axis=1))
        if not self._n_levels:
            return self.classes_[codes]
        paths = (self.paths_.taxonomy.paths[node] for node in self.paths_.nodes)
        return np.array([(*path, *[""] * self._n_levels)[: self._n_levels] for path in paths], dtype=object)[codes]

    def score(self, X: Input, y: Input, sample_weight: ArrayLike | None = None) -> float:
        """The fraction of the rows of `X` that get their very label in `y`, counted by `sample_weight`."""
        if (levels := levels_in(y)) is None:
            return float(super().score(X, y, sample_weight))
        labels = joined_levels(levels, self.paths_.taxonomy.separator, range(len(levels)))
        is_right = self.predict_path(X) == np.array(labels, dtype=object)
        return float(np.average(is_right, weights=sample_weights(sample_weight, len(labels))))

    def linear_weights(self) -> CSR | None:
        return self.flat_.leaf_weights(self.present_, len(self.classes_)) if self.flat_ else None


def _branch_nodes(taxonomy: Taxonomy, nodes: np.ndarray) -> BranchNodes:
    """The branch nodes on the way to the classes, which are these `nodes`."""
    options: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for code, lineage in enumerate(taxonomy.lineages(nodes).tolist()):
        path = [node for node in lineage if node != ROOT]
        for node, option in zip([ROOT, *path], [*path, -1 - code], strict=True):
            options[node][option].append(code)
    forks = [list(own.values()) for own in options.values() if len(own) > 1]
    classes = [codes for fork in forks for codes in fork]
    cells = np.concatenate(classes), np.arange(len(classes)).repeat(list(map(len, classes)))
    ways = sp.csr_array((np.ones(len(cells[0]), np.float32), cells), (len(nodes), len(classes)))
    return BranchNodes(np.cumsum([0, *map(len, forks)]), ways)


def _choices(branches: BranchNodes, codes: np.ndarray) -> tuple[sp.csr_array, sp.csr_array]:
    """For rows of these classes: rows by the forks that they pass, and rows by the options that they take."""
    options = as_scipy(branches.ways.matrix)[codes]
    forks = np.searchsorted(branches.starts, options.indices, side="right") - 1
    return sp.csr_array((options.data, forks, options.indptr), (len(codes), len(branches))), options


def learned_paths(dataset: Dataset, weights: np.ndarray) -> ClassPaths:
    """Groups of the classes that a quick model confuses on held-out rows. One that it never confuses stands alone."""
    target, matrix = dataset.target, dataset.design.matrix
    counts = sp.eye_array(target.n_classes) * 1e-9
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
