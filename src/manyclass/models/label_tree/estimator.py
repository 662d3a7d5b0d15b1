"""A linear classifier for thousands of classes."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from manyclass.compute.sparse import CSR
from manyclass.core.estimator import COUNT, CV, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.outcomes import RowScorer
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import Classifier
from manyclass.models.family import DataProfile, Family
from manyclass.models.label_tree.fitting import Shape, cluster_classes, fit_beam_tree
from manyclass.models.label_tree.model import DEFAULT_BEAM, BeamTree, LabelTreeModel
from manyclass.solvers.label_tree.node_fits import Siblings
from manyclass.solvers.stopping import Stopping


@dataclass(eq=False, repr=False)
class LabelTree(Classifier, LabelTreeModel):
    """Clusters the classes into a tree, fits a sparse linear SVM at each node, and predicts by beam search.

    Neither `fit`, `predict` nor `top_k` makes an array of rows by classes. `predict_proba` does, and is only a rough
    guide: `Calibrated(LabelTree())` and `AutoClassifier("label-tree")` calibrate it. For several labels a row, use
    `MultiLabel(LabelTree())`.

    With only hundreds of classes, a flat model is as fast and up to two points more accurate. `AutoClassifier` switches
    to this one when a flat model would have over 150 million weights; or, from 1,000 classes, when the matrix's entries
    times the classes pass 2 billion.

    Parameters
    ----------
    C : as for `LinearSVM`, at each node.
    branching : about the most children of a node. With no more classes than this, the model is flat.
    beam : how many nodes of each level the search follows.
    prune : on sparse rows of unit length, weights smaller than this are dropped. It scales with the rows.
    tol : the relative error of each node's objective.
    class_weight, max_iter, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_, C_, n_iter_, cv_curve_ : as for `LinearSVM`.

    Examples
    --------
    >>> model = LabelTree(branching=2).fit([[0, 0], [0, 3], [3, 0], [3, 3]], ["a", "b", "c", "d"])
    >>> labels, scores = model.top_k([[4, 1]], 2)
    >>> labels.tolist()
    [['c', 'd']]
    """

    C: float | str = 1.0
    _: KW_ONLY
    branching: int = 32
    beam: int = DEFAULT_BEAM
    prune: float = 0.03
    class_weight: ClassWeight = None
    tol: float = 0.03
    max_iter: int = 1000
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE, CV],
        "branching": [Interval(Integral, 2, None, closed="left")],
        "beam": [COUNT],
        "prune": [Interval(Real, 0, None, closed="left")],
        "tol": [POSITIVE],
        "max_iter": [COUNT],
    }
    _searchable = ("C",)
    family = Family(
        candidates=({"C": "cv"},),
        label_set_candidates=({"C": "cv"},),
        balanced_labels=None,
        is_linear=True,
        shrinks_by="weights",
    )

    def suits(self, data: DataProfile) -> bool:
        return data.needs_label_tree

    def node_fitter(self, dataset: Dataset, weights: np.ndarray, C: float) -> tuple[Siblings, np.ndarray | None]:
        """The fitter of nodes, and the centre that it takes from dense rows."""
        design = dataset.design
        design, centre = (design, None) if design.is_sparse else (design.centred, design.centre)
        return Siblings(design, weights, C, self.prune, Stopping(self.tol, self.max_iter), dataset.seed), centre

    def grow(
        self, dataset: Dataset, weights: np.ndarray, C: float, shape: Shape | None = None
    ) -> tuple[BeamTree, int, Shape]:
        """The tree, its passes, and its shape, which serves any C on the same rows."""
        siblings, centre = self.node_fitter(dataset, weights, C)
        members = dataset.target.members
        shape = shape or cluster_classes(siblings, members, self.branching)
        return *fit_beam_tree(siblings, members, shape, centre), shape

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def fit(split: Split, params: Params, shape: Shape | None) -> tuple[RowScorer, Shape]:
            tree, _, shape = self.grow(dataset, split.weights, params["C"], shape)
            return lambda rows: tree.scores(dataset.design.matrix[rows], self.beam), shape

        return self._c_path(dataset, fit, self.C)

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.C_ = float(params["C"])
        self.tree_, self.n_iter_, _ = self.grow(dataset, dataset.weights, self.C_)

    def fit_label_sets(
        self, dataset: Dataset, weights: np.ndarray, start: Shape | None, slack: float
    ) -> tuple[BeamTree, Shape]:
        tree, _, shape = self.grow(dataset, weights, float(self.C), start)
        return tree, shape

    def linear_weights(self) -> CSR:
        return self.tree_.leaf_weights(self.present_, len(self.classes_))
