"""A linear classifier for thousands of classes."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from manyclass.calibration.temperature import softmax
from manyclass.format.schema import Nested, Schema, Value
from manyclass.model_selection.c_path import CPath, usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import CV, FIELDS, Classifier, calibrated_outcomes
from manyclass.models.label_tree.model import BeamTree, shaped
from manyclass.models.linear.base import COUNT, POSITIVE
from manyclass.solvers.label_tree.node_fits import Siblings
from manyclass.solvers.stopping import Stopping
from manyclass.utils.errors import check_count
from manyclass.utils.threads import using_threads

TEMPERATURE = 0.16  # about what held-out texts choose for squared-hinge margins


class LabelTree(Classifier):
    """Clusters the classes into a tree, fits a sparse linear SVM at each node, and predicts by beam search.

    Neither `fit`, `predict` nor `top_k` makes an array of rows by classes. `predict_proba` does, and is only a rough
    guide: `Calibrated(LabelTree())` and `AutoClassifier("label-tree")` calibrate it. For several labels a row, use
    `MultiLabel(LabelTree())`.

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

    schema = Schema("label-tree", 1, {**FIELDS, "C_": Value(float), "n_iter_": Value(int), "_tree": Nested(BeamTree)})
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Classifier._parameter_constraints,
        "C": [POSITIVE, CV],
        "branching": [Interval(Integral, 2, None, closed="left")],
        "beam": [COUNT],
        "prune": [Interval(Real, 0, None, closed="left")],
        "tol": [POSITIVE],
        "max_iter": [COUNT],
    }
    _searchable = ("C",)

    def __init__(
        self,
        C: float | str = 1.0,
        *,
        branching: int = 32,
        beam: int = 10,
        prune: float = 0.03,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 0.03,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.branching = branching
        self.beam = beam
        self.prune = prune
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _siblings(self, dataset: Dataset, weights: np.ndarray, C: float) -> tuple[Siblings, np.ndarray | None]:
        """The fitter of nodes, and the centre that it takes from dense rows."""
        design = dataset.design
        design, centre = (design, None) if design.is_sparse else (design.centred, design.centre)
        return Siblings(design, weights, C, self.prune, Stopping(self.tol, self.max_iter), dataset.seed), centre

    def _grown(self, dataset: Dataset, weights: np.ndarray, C: float, shape: Any = None) -> tuple[BeamTree, int, Any]:
        """The tree, its passes, and its shape, which serves any C on the same rows."""
        siblings, centre = self._siblings(dataset, weights, C)
        members = dataset.target.members
        shape = shape or shaped(siblings, members, self.branching)
        return *BeamTree.fitted(siblings, members, shape, centre), shape

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def fit(split: Split, params: Params, shape: Any) -> tuple[np.ndarray, Any]:
            tree, _, shape = self._grown(dataset, split.weights, params["C"], shape)
            return tree.scores(dataset.design.matrix[split.rows], self.beam), shape

        default_params = {"C": usual_C(1.0, dataset) if self.C == "cv" else float(self.C)}
        scorer = partial(calibrated_outcomes, dataset)
        return CPath(self.schema.tag, dataset, scorer, default_params, fit, is_searched=self.C == "cv")

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.C_ = float(params["C"])
        self._tree, self.n_iter_, _ = self._grown(dataset, dataset.weights, self.C_)

    def _trained_scores(self, matrix: Any) -> np.ndarray:
        return self._tree.scores(matrix, self.beam)

    def top_k(self, X: Any, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best labels for each row of `X`, best first, and their scores. A narrower beam widens to `k`."""
        check_is_fitted(self)
        check_count("k", k)
        matrix = self._matrix(X, reset=False)
        with using_threads(self.n_jobs):
            codes, scores = self._tree.top(matrix, k, max(self.beam, k))
        return self.classes_[self._present[codes]], scores

    def predict(self, X: Any) -> np.ndarray:
        """The best class that the search finds for each row of `X`."""
        return self.top_k(X, 1)[0][:, 0]

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row of `X` and each class. The classes that the search left out share a low one."""
        return self._decision(X, self._trained_scores)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A rough probability of each class, for each row of `X`: the softmax of the scores, at a fixed temperature."""
        return self._output(X, lambda rows: softmax(self._trained_scores(rows).astype(np.float64), TEMPERATURE), 0.0)

    def is_consistent(self) -> bool:
        return self._tree.n_features == self.n_features_in_ and len(self._tree.leaves) == len(self._present)
