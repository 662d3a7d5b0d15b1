"""Any number of labels a row."""

import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from manyclass.calibration.fitting.label_sigmoids import fit_label_sigmoids
from manyclass.calibration.label_sigmoids import LabelSigmoids
from manyclass.compute import sparse
from manyclass.core.estimator import Constraints, Seed
from manyclass.core.model import Input, available_if
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.core.rows import take_rows
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.multilabel import FORMS, SINGLE, MultilabelTarget, in_form
from manyclass.core.validation import as_scipy, sample_weights
from manyclass.decision.decisions import top_classes
from manyclass.decision.label_thresholds import LabelThresholds
from manyclass.format.schema import Serializable, is_ours
from manyclass.meta.inner import serial_clone, weight_options
from manyclass.meta.multilabel.model import LabelEstimators, MultiLabelModel, with_flags
from manyclass.metrics.label_sets import outcomes_of, true_sets
from manyclass.model_selection.c_path import CPath, usual_C
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, Split, run_search
from manyclass.models.base import Classifier, Learner
from manyclass.models.family import DataProfile
from manyclass.models.label_tree.model import TEMPERATURE, BeamTree
from manyclass.models.linear.base import FOLD_SLACK
from manyclass.models.linear.model import LinearEstimators
from manyclass.models.linear.svm import LinearSVM
from manyclass.utils import progress
from manyclass.utils.errors import InputError, check_count, listed, warn
from manyclass.utils.threads import checkpoint, run_all

AIMS = {"tuned": "mean_f1", "micro_f1": "micro_f1", "macro_f1": "macro_f1"}

_SETTLED = 3.0  # the margin of a label that all rows have, or none


@dataclass(eq=False, repr=False)
class MultiLabel(MetaEstimatorMixin, ClassifierMixin, Learner, MultiLabelModel):
    """Gives a row any number of labels, by a binary classifier for each.

    `y` has a list of labels for each row, which may be empty; or it is a dense or sparse indicator matrix. Folds are
    stratified by each row's rarest label.

    A calibrated probability is a sigmoid of the label's score and the row's best score, shrunk towards one that all
    labels share, so that a rare label's is sound. A tuned threshold is about half the held-out F1.

    Parameters
    ----------
    estimator : any classifier; by default `LinearSVM()`, which fits sixteen labels in each pass. `LabelTree()` suits
        thousands of labels. With `C="cv"`, one C is chosen for all labels.
    chain : whether each classifier also sees the labels before it, commonest first; or a list of all labels, in order.
    threshold : the probability above which a label is given. Or "micro_f1", "macro_f1" or "tuned", which aims at their
        mean: then held-out rows set one for each label, and if each of them has a label, so does each prediction.
    calibrate : whether to fit the probabilities on held-out rows, which takes up to five more fits. By default, only
        if no `estimator` is given, or if the threshold needs it.
    n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_proba`. An indicator's are its columns.
    thresholds_ : for each label.
    C_ : the C that was used, if the estimator is one of ours that has one.

    Examples
    --------
    >>> X, y = [[1, 0], [0, 1], [1, 1], [0, 0]], [["red"], ["big"], ["big", "red"], []]
    >>> MultiLabel(LinearSVM()).fit(X, y).predict([[2, 0], [-1, -1], [2, 1]])
    [['red'], [], ['red', 'big']]
    """

    estimator: BaseEstimator = None
    _: KW_ONLY
    chain: Input = False
    threshold: float | str = 0.5
    calibrate: bool | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "chain": ["boolean", "array-like"],
        "threshold": [Interval(Real, 0, 1, closed="neither"), StrOptions(set(AIMS))],
        "calibrate": ["boolean", None],
    }

    def _labelled(self, y: Input, sample_weight: ArrayLike | None, n_rows: int) -> tuple[MultilabelTarget, np.ndarray]:
        return MultilabelTarget.from_labels(y, n_rows), sample_weights(sample_weight, n_rows)

    def tune_and_fit(self, dataset: Dataset, groups: Input) -> None:
        """Choose C if it is "cv", fit, and calibrate on the search's out-of-fold scores."""
        params, held_out = (space := self.search_space(dataset)).default_params, None
        if space.is_searched or self._is_calibrated:
            if search := run_search(space, groups, AIMS.get(str(self.threshold), "mean_f1")):
                params = (best := search.best(search.trials)).params
                held_out = search.complete(best) if self._is_calibrated else None
            else:
                warn("No row can be held out, so nothing was tuned or calibrated. Add more rows of each label.")
        self.fit_dataset(params, dataset)
        if held_out is not None:
            self.fit_calibration(held_out.scores, dataset.target.members[held_out.rows], dataset.weights[held_out.rows])

    def check_params(self) -> None:
        super().check_params()
        if hasattr(self._inner, "check_params"):
            self._inner.check_params()
        if self.calibrate is False and self._needs_calibration:
            raise InputError(f"threshold={self.threshold!r} needs calibrated probabilities. Leave calibrate out.")

    @property
    def _inner(self) -> BaseEstimator:
        return LinearSVM() if self.estimator is None else self.estimator

    @property
    def _is_chain(self) -> bool:
        return bool(np.ndim(self.chain) or self.chain)

    @property
    def _needs_calibration(self) -> bool:
        return self.threshold in AIMS or (self.threshold != 0.5 and not hasattr(self._inner, "predict_proba"))

    @property
    def _is_calibrated(self) -> bool:
        if self.calibrate is not None:
            return self.calibrate
        return self.estimator is None or self._needs_calibration

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> CPath:
        def fit(split: Split, params: Params, start: object) -> tuple[np.ndarray, object]:
            model = copy.copy(self)
            model.binary_estimators_, start = self._fit_labels(params, dataset, split.weights, start, FOLD_SLACK)
            return model.class_scores(dataset.design.matrix[split.rows]), start

        inner = self._inner
        default_params = _default_params(inner, dataset)
        name = inner.schema.tag if isinstance(inner, Serializable) else type(inner).__name__
        name = "balanced " * (getattr(inner, "positive_weight", 1) == "balanced") + name + " chain" * self._is_chain
        is_searched = bool(default_params) and inner.C == "cv"
        return CPath(name, dataset, partial(self._outcomes, dataset), default_params, fit, is_searched=is_searched)

    def _outcomes(self, dataset: Dataset, held_out: OutOfFoldScores) -> SetOutcomes:
        true, weights = dataset.target.members[held_out.rows], dataset.weights[held_out.rows]
        return clone(self).fit_calibration(held_out.scores, true, weights)

    @property
    def linear_degree(self) -> int | None:
        return 1 if getattr(self._inner, "linear_degree", None) == 1 and not self._is_chain else None

    def suits(self, data: DataProfile) -> bool:
        return bool(self._inner.suits(data._replace(is_label_sets=True)))

    def _fit_labels(
        self, params: Params, dataset: Dataset, weights: np.ndarray, start: object = None, slack: float = 1
    ) -> tuple[LinearEstimators | LabelEstimators | BeamTree, object]:
        """The fitted estimators of all labels, and a warm start for the next fit to the same rows."""
        inner = clone(self._inner).set_params(**params)
        may_join = is_ours(inner) and isinstance(inner, Classifier) and not self._is_chain
        if may_join and (joined := inner.fit_label_sets(dataset, weights, start, slack)):
            return joined
        return _fit_each_label(inner, dataset, weights, self._order(dataset)), None

    def is_consistent(self) -> bool:
        return super().is_consistent() and self._form in FORMS

    def _order(self, dataset: Dataset) -> np.ndarray | None:
        """The labels' codes in the order of the chain, or None without one."""
        if not np.ndim(self.chain):
            return np.argsort(-dataset.target.class_weights(dataset.weights), kind="stable") if self.chain else None
        code_of = {name: code for code, name in enumerate(dataset.classes.tolist())}
        order = np.array([code_of.get(name, -1) for name in self.chain], np.intp)
        if not np.array_equal(np.sort(order), np.arange(len(code_of))):
            raise InputError(f"chain must name each label once. They are {listed(code_of)}.")
        return order

    def fit_dataset(self, params: Params, dataset: Dataset) -> None:
        self._forget("C_")
        if "C" in params:
            self.C_ = float(params["C"])
        self.binary_estimators_ = self._fit_labels(params, dataset, dataset.weights)[0]
        n_labels = len(dataset.classes)
        self.classes_, self._form, self.n_features_in_ = dataset.classes, dataset.target.form, dataset.n_inputs
        self.sigmoids_ = LabelSigmoids.plain(
            n_labels, 0.5 / TEMPERATURE if isinstance(self.binary_estimators_, BeamTree) else 1
        )
        self.rule_ = LabelThresholds(np.full(n_labels, 0.5 if self.threshold in AIMS else float(self.threshold)))

    def fit_calibration(self, scores: np.ndarray, true: sp.csr_array, weights: np.ndarray) -> SetOutcomes:
        """Fit the sigmoids and thresholds to the scores of held-out rows, and return how those rows fare."""
        is_true = true[:, : scores.shape[1]].toarray()
        self.sigmoids_ = fit_label_sigmoids(scores, is_true, weights)
        probabilities = self.sigmoids_.probabilities(scores)
        if self.threshold in AIMS:
            self.rule_ = LabelThresholds.tuned(probabilities, is_true, weights, AIMS[str(self.threshold)])
        else:
            self.rule_ = LabelThresholds(np.full(scores.shape[1], float(self.threshold)))
        return outcomes_of(true, probabilities, self.rule_, weights)

    def _probabilities(self, margins: np.ndarray) -> np.ndarray:
        proba = self.sigmoids_.probabilities(margins)
        return proba / proba.sum(axis=1, keepdims=True) if self._form == SINGLE else proba

    @property
    def thresholds_(self) -> np.ndarray:
        return self.rule_.thresholds

    def _chosen(self, X: Input) -> sp.csr_array:
        rule = self.rule_ if self._form != SINGLE else LabelThresholds(np.full(len(self.classes_), np.inf), True)
        return as_scipy(sparse.vstack([rule.chosen(self._probabilities(margins)) for margins in self.margin_blocks(X)]))

    def predict(self, X: Input) -> Input:
        """The labels of each row of `X`, in the form that `y` had.

        Lists have the likeliest label first. A model fitted to one plain label a row gives the likeliest alone.
        """
        self.check_fitted()
        return in_form(self._chosen(X), self.classes_, self._form)

    @available_if(lambda self: self._is_calibrated or hasattr(self._inner, "predict_proba"))
    def predict_proba(self, X: Input) -> np.ndarray:
        """The probability of each label, for each row of `X`. It needs calibration, or an estimator that has some."""
        return np.concatenate([self._probabilities(margins) for margins in self.margin_blocks(X)])

    @available_if(lambda self: not self._is_calibrated)
    def decision_function(self, X: Input) -> np.ndarray:
        """Each label's own margin or logit, for each row of `X`. A calibrated model has only `predict_proba`."""
        margins = np.concatenate(list(self.margin_blocks(X)))
        return np.diff(margins)[:, 0] if self._form == SINGLE and margins.shape[1] == 2 else margins

    def top_k(self, X: Input, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best labels for each row of `X`, best first; and their probabilities, or else their margins."""
        check_count("k", k)
        codes, values = [], []
        for margins in self.margin_blocks(X):
            own = self._probabilities(margins) if hasattr(self, "predict_proba") else margins
            codes.append(top_classes(own, k))
            values.append(np.take_along_axis(own, codes[-1], axis=1))
        return self.classes_[np.concatenate(codes)], np.concatenate(values)

    def score(self, X: Input, y: Input, sample_weight: ArrayLike | None = None) -> float:
        """The fraction of the rows of `X` that get their whole set in `y`, counted by `sample_weight`."""
        self.check_fitted()
        given = self._chosen(X)
        true = true_sets(y, given.shape[0], {name: code for code, name in enumerate(self.classes_.tolist())})
        given.resize(true.shape)
        return float(np.average((true != given).sum(axis=1) == 0, weights=sample_weights(sample_weight, true.shape[0])))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags


def _default_params(inner: BaseEstimator, dataset: Dataset) -> Params:
    """The inner estimator's C as a parameter dict, if it is one of ours and has a C."""
    if not isinstance(inner, Serializable) or (C := getattr(inner, "C", None)) is None:
        return {}
    if C != "cv":
        return {"C": float(C)}
    return {"C": 1.0 if hasattr(inner, "kernel") else usual_C(getattr(inner, "unit_C", 1.0), dataset)}


def _fit_each_label(
    estimator: BaseEstimator, dataset: Dataset, weights: np.ndarray, chain: np.ndarray | None
) -> LabelEstimators:
    """A copy of the estimator for each label. `chain` is the order of the labels, if they are linked."""
    rows = np.flatnonzero(weights)
    matrix = take_rows(dataset.design.matrix, rows)
    members = sp.csc_array(dataset.target.members[rows])
    counts = members.sum(axis=0)
    order = np.arange(len(counts)) if chain is None else chain
    order = order[(counts[order] > 0) & (counts[order] < len(rows))]

    def fit(place: int) -> BaseEstimator:
        checkpoint()
        progress.report(f"Fitting {len(order):,} binary classifiers")
        model = serial_clone(estimator)
        labels = members[:, [order[place]]].toarray()[:, 0].astype(np.intp)
        X = matrix if chain is None else with_flags(matrix, members[:, order[:place]].toarray())
        return model.fit(X, labels, **weight_options(model, weights[rows]))

    estimators = run_all(fit, range(len(order)), dataset.fits_at_once)
    return LabelEstimators(estimators, order, np.where(counts > 0, _SETTLED, -_SETTLED), chain is not None)
