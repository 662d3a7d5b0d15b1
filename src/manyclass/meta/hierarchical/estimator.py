"""A classifier at each node of a tree of classes."""

import copy
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.validation import check_is_fitted

from manyclass.calibration.temperature import softmax
from manyclass.compute.sparse import as_dense
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.taxonomy import MAX_DEPTH, joined_levels, unused_separator
from manyclass.core.validation import sample_weights
from manyclass.decision.paths import ClassPaths
from manyclass.format.schema import Array, Nested, Schema, Value
from manyclass.meta.any_rows import rows_of
from manyclass.meta.hierarchical.labels import TREE_CONSTRAINTS, class_paths, levels_in
from manyclass.meta.hierarchical.learned_paths import learned_paths
from manyclass.meta.hierarchical.model import BranchNodes
from manyclass.meta.multiclass.fitting import serial_clone, weight_options
from manyclass.meta.score_sources import scores_of
from manyclass.model_selection.c_path import CPath, usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import CV, FIELDS, Classifier, calibrated_outcomes
from manyclass.models.label_tree.estimator import TEMPERATURE, LabelTree
from manyclass.models.label_tree.model import BeamTree, NodeScores
from manyclass.models.linear.base import POSITIVE
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.threads import checkpoint, pieces, run_all, using_threads

_FORK_TEMPERATURE = 0.25  # for margins among a few options
_BLOCK_CELLS = 2**20
_MAX_FLAT = 300  # classes, up to which one level is quicker than a label tree


class Hierarchical(Classifier):
    """Chooses among the children of each node of a tree, and multiplies the probabilities along a path.

    The tree may be uneven, and a label may be an inner node. It is given by `taxonomy`; by labels that are paths; or
    by a `y` with a column for each level, whose last cells may be empty, and then `predict` answers likewise. Failing
    those, classes are grouped by their confusion on held-out rows.

    Probabilities are consistent, but not calibrated. `Calibrated(Hierarchical(...)).decide(X, min_precision=0.95)`
    calibrates them, and stops each `path` at the deepest node that it can vouch for.

    Parameters
    ----------
    estimator : the classifier for each node. By default a sparse linear SVM, as in `LabelTree`.
    taxonomy : a dict from child to parent, or a list of such pairs. A node at the top has None, or is not listed.
    path_separator : what stands between the levels of a label. With `taxonomy`, it only joins the paths given back.
    flat_share : a mistake near the top cannot be undone below, so one more classifier chooses among all classes at
        once. This is its share of their log-probabilities; 0 leaves it out.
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

    schema = Schema(
        "hierarchical",
        1,
        {
            **FIELDS,
            "C_": Value(float),
            "_paths": Nested(ClassPaths),
            "_n_levels": Value(int),
            "_forks": Nested(BranchNodes),
            "_options": Nested(NodeScores, nullable=True),
            "_flat": Nested(BeamTree, nullable=True),
            "_centre": Array(("float64",), ("features",), nullable=True),
            "estimators_": Nested((Classifier, LinearClassifier), many=True),
        },
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Classifier._parameter_constraints,
        **TREE_CONSTRAINTS,
        "estimator": [HasMethods(["fit", "predict"]), None],
        "flat_share": [Interval(Real, 0, 1, closed="left")],
        "C": [POSITIVE, CV],
    }
    _searchable = ("C",)
    _paths: ClassPaths
    _flat: Any
    _n_levels = 0  # of `y`, if it had a column for each
    _level_separator: str | None = None

    def __init__(
        self,
        estimator: Any = None,
        *,
        taxonomy: Any = None,
        path_separator: str | None = None,
        flat_share: float = 0.65,
        C: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.taxonomy = taxonomy
        self.path_separator = path_separator
        self.flat_share = flat_share
        self.C = C
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_params(self) -> None:
        super().check_params()
        if self.estimator is not None and self.C != 1:
            raise InputError("C is for the default classifier. Set it on the estimator that you gave.")

    def _labelled(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Target, np.ndarray]:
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
        def fit(split: Split, params: Params, start: Any) -> tuple[np.ndarray, Any]:
            model = copy.copy(self)
            start = model._fit_nodes(params["C"], dataset, split.weights, start)
            return model._trained_scores(dataset.design.matrix[split.rows]), start

        default_params = {"C": usual_C(1.0, dataset) if self.C == "cv" else float(self.C)}
        scorer = partial(calibrated_outcomes, dataset)
        return CPath(self.schema.tag, dataset, scorer, default_params, fit, is_searched=self.C == "cv")

    def _train(self, params: Params, dataset: Dataset) -> None:
        self._fit_nodes(params["C"], dataset, dataset.weights)

    def _fit_nodes(self, C: float, dataset: Dataset, weights: np.ndarray, start: Any = None) -> Any:
        """Returns the paths and the flat classifier's shape. As a `start`, they serve any C on the same rows."""
        self._paths, shape = start or (self._tree_for(dataset, weights), None)
        self._forks, self.C_ = BranchNodes.of(self._paths.taxonomy, self._paths.nodes[dataset.present]), float(C)
        reach, options = self._forks.taken(dataset.target.codes)
        self._options = self._flat = self._centre = None
        self.estimators_: list[Any] = []
        if self.estimator is not None:
            self.estimators_ = self._fit_estimators(dataset, weights, sp.csc_array(reach), options)
            return self._paths, None
        siblings, self._centre = LabelTree()._siblings(dataset, weights, C)
        self._options = NodeScores(self._forks.starts, siblings.fit(reach, options, self._forks.starts))
        if self.flat_share:
            flat = LabelTree(branching=_MAX_FLAT) if dataset.target.n_classes <= _MAX_FLAT else LabelTree()
            self._flat, _, shape = flat._grown(dataset, weights, C, shape)
        return self._paths, shape

    def _fit_estimators(self, dataset: Dataset, weights: np.ndarray, reach: Any, options: Any) -> list[Any]:
        """One for each fork, and then the flat one."""
        starts = self._forks.starts

        def fit(fork: int) -> Any:
            checkpoint()
            progress.report(f"Fitting {len(self._forks):,} nodes")
            if fork < len(self._forks):
                rows = reach.indices[reach.indptr[fork] : reach.indptr[fork + 1]]
                rows = rows[weights[rows] > 0]
                labels = options[rows][:, starts[fork] : starts[fork + 1]].indices
            else:
                rows = np.flatnonzero(weights)
                labels = dataset.target.codes[rows]
            model = serial_clone(self.estimator)
            return model.fit(rows_of(dataset.design.matrix, rows), labels, **weight_options(model, weights[rows]))

        return run_all(fit, range(len(self._forks) + bool(self.flat_share)))

    def _trained_scores(self, matrix: Any) -> np.ndarray:
        step = max(256, _BLOCK_CELLS // int(self._forks.starts[-1]))
        starts = range(0, matrix.shape[0], step)
        return np.concatenate(run_all(lambda start: self._block_scores(matrix[start : start + step]), starts))

    def _block_scores(self, matrix: Any) -> np.ndarray:
        if self._options is None:
            scores = [_log_probabilities(model, matrix) for model in self.estimators_]
            options, flat = np.hstack(scores[: len(self._forks)]), scores[-1]
        else:
            rows = matrix if self._centre is None else as_dense(matrix) - self._centre
            options = self._options.margins(rows) / np.float32(_FORK_TEMPERATURE)
            flat = self._flat and self._flat.scores(matrix, LabelTree().beam) / np.float32(TEMPERATURE)
        by_path = self._forks.log_probabilities(options)
        return by_path + float(self.flat_share) * (flat - by_path) if self.flat_share else by_path

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, for each row of `X`. They are not calibrated."""
        return self._output(X, lambda rows: softmax(self._trained_scores(rows).astype(np.float64)), 0.0)

    @property
    def nodes_(self) -> np.ndarray:
        return np.array(self._paths.taxonomy.spelled_paths[1:], dtype=object)

    def node_probabilities(self, X: Any) -> np.ndarray:
        """For each row of `X` and each of `nodes_`, the probability that the label is that node, or lies below it."""
        shares = self.predict_proba(X)
        return self._paths.node_probabilities(shares)[:, 1:]

    def _by_blocks(self, X: Any, answer: Any) -> np.ndarray:
        """`answer` gets the probabilities of all classes, for some rows at a time."""
        check_is_fitted(self)
        matrix = self._matrix(X, reset=False)
        step = max(4096, 8 * _BLOCK_CELLS // len(self.classes_))
        with using_threads(self.n_jobs):
            blocks = (self._scores(matrix[start : start + step]) for start in pieces(matrix.shape[0], step))
            return np.concatenate([answer(scores) for scores in blocks])

    def predict_path(self, X: Any, min_probability: float = 0.0) -> np.ndarray:
        """The path of the likeliest class for each row of `X`.

        It is cut where its probability falls below `min_probability`, which may leave it empty.
        """
        if not (isinstance(min_probability, Real) and 0 <= float(min_probability) <= 1):
            raise InputError(f"min_probability got {min_probability!r}. Give a number from 0 to 1.")

        def stops(scores: np.ndarray) -> np.ndarray:
            if min_probability <= 0:
                return self._paths.nodes[scores.argmax(axis=1)]
            return self._paths.stops(softmax(scores), scores.argmax(axis=1), min_probability).nodes

        nodes = self._by_blocks(X, stops)
        return np.array(self._paths.taxonomy.spelled_paths, dtype=object)[nodes]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class for each row of `X`; with a column for each level, if `y` had those."""
        codes = self._by_blocks(X, partial(np.argmax, axis=1))
        if not self._n_levels:
            return self.classes_[codes]
        paths = (self._paths.taxonomy.paths[node] for node in self._paths.nodes)
        return np.array([(*path, *[""] * self._n_levels)[: self._n_levels] for path in paths], dtype=object)[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows of `X` that get their very label in `y`, counted by `sample_weight`."""
        if (levels := levels_in(y)) is None:
            return float(super().score(X, y, sample_weight))
        labels = joined_levels(levels, self._paths.taxonomy.separator, range(len(levels)))
        is_right = self.predict_path(X) == np.array(labels, dtype=object)
        return float(np.average(is_right, weights=sample_weights(sample_weight, len(labels))))

    def is_consistent(self) -> bool:
        sizes, n_trained = np.diff(self._forks.starts).tolist(), len(self._present)
        if self._options is None:
            fits = [len(model.classes_) for model in self.estimators_] == sizes + [n_trained] * bool(self.flat_share)
        else:
            flat = self._flat and (self._flat.n_features, len(self._flat.leaves))
            fits = flat == ((self.n_features_in_, n_trained) if self.flat_share else None)
            fits &= (self._options.n_features, len(self._options.intercept)) == (self.n_features_in_, sum(sizes))
        has_classes = self._forks.ways.matrix.shape[0] == n_trained and len(self._paths.nodes) == len(self.classes_)
        return fits and has_classes and 0 <= self._n_levels <= MAX_DEPTH


def _log_probabilities(model: Any, matrix: Any) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return np.log(np.clip(model.predict_proba(matrix), 1e-12, None))
    return log_softmax(scores_of(model, matrix) / _FORK_TEMPERATURE, axis=1)
