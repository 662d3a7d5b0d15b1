"""Probabilities that can be trusted, and decisions, for any classifier."""

import copy
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils._param_validation import HasMethods, StrOptions
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from manyclass.calibration.calibrator import METHODS
from manyclass.calibration.pairs import led_by_votes, pair_count
from manyclass.calibration.sigmoids import coupled_if_better, coupled_scores
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE, TemperatureScaling
from manyclass.core.estimator import CLASS_WEIGHT, COMMON_CONSTRAINTS, ClassWeight, Constraints, Estimator, Seed
from manyclass.core.folds import FOLDS
from manyclass.core.model import Input
from manyclass.core.outcomes import MIN_PROBABILITY
from manyclass.core.rows import take_rows
from manyclass.core.targets.multiclass import Target, column_classes
from manyclass.core.validation import sample_weights, seed_from
from manyclass.decision.domain import Cells
from manyclass.decision.paths import ClassPaths
from manyclass.decision.trained_rows import TrainedRows
from manyclass.features.tabular.cell_values import matrix_cells
from manyclass.format.schema import Array, ClassLabels, Nested, Schema, Serializable, Strings, Value, adding
from manyclass.meta import score_sources as sources
from manyclass.meta.calibrated.calibration_set import CalibrationSet, Sampling
from manyclass.meta.calibrated.mixin import CalibrationMixin
from manyclass.meta.calibrated.model import CALIBRATION_FIELDS
from manyclass.meta.inner import (
    are_copies_chance,
    as_points,
    digests_of,
    indexable,
    keys_of,
    numbers_in,
    weight_options,
)
from manyclass.meta.score_sources import last_step
from manyclass.model_selection.dataset import group_codes, with_warning
from manyclass.model_selection.search import calibration_folds, calibration_rows
from manyclass.utils import progress
from manyclass.utils.arrays import LARGEST_VALUE, class_scores, row_count
from manyclass.utils.errors import InputError, warn
from manyclass.utils.memory import check_memory
from manyclass.utils.tensors import on_host
from manyclass.utils.threads import checkpoint, run_all, using_threads

PRECOMPUTED, PAIRWISE = "precomputed", "pairwise"

_SOURCES = ("scores", "logs", "probabilities", "pairs")
_MAX_MARGINS = 50_000_000  # up to which "auto" tries a sigmoid for each pair


@dataclass(eq=False, repr=False)
class Calibrated(MetaEstimatorMixin, ClassifierMixin, Estimator, CalibrationMixin):
    """Maps any classifier's scores to probabilities, fitted on rows that it has not seen. See also `decide`.

    The better of "temperature" and "tempered_sigmoid" is the shared map, and a class with under five rows falls back on
    it. "tempered_sigmoid" suits one-vs-all margins. No trained class gets probability zero.

    "auto" fits each method to half of the held-out rows, and judges it on the other half. A method that can change the
    predicted class must gain two standard errors and lose no accuracy. With under 20 mistakes it takes "temperature".
    It tries "vector" and "matrix" up to 1 million rows times classes ("matrix" up to 100 classes), the per-class
    methods up to 250,000, and "pairwise" up to 50 million rows times pairs.

    Parameters
    ----------
    estimator : a classifier or pipeline. An unfitted one is scored on five folds, and then fitted to all rows. A
        fitted one is used as it is, so `fit` needs fresh rows; wrap it in `FrozenEstimator` if it must survive `clone`.
        With "precomputed", X is an array of scores or probabilities: a column for each class, or one for two classes.
    method : for all classes alike, which keeps the predicted class: "temperature" or "tempered_sigmoid". For all
        together: "vector" or "matrix". For one class at a time: "sigmoid", "isotonic", "gaussian", "laplace",
        "asymmetric_gaussian" or "asymmetric_laplace". For one-vs-one models: "pairwise". "auto" chooses by log-loss
        on rows that the map was not fitted to.
    classes : with "precomputed", the label of each column. Default: the labels in sorted order.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_proba`.
    estimator_ : the fitted classifier, or None.
    method_ : the method in use.
    temperature_ : the divisor of the scores, before any other map.

    Examples
    --------
    >>> model = Calibrated("precomputed", method="temperature").fit([[0.99, 0.01]] * 10, list("aaaaaaabbb"))
    >>> model.predict_proba([[0.99, 0.01]]).round(2).tolist()
    [[0.7, 0.3]]
    """

    estimator: BaseEstimator
    method: str = "auto"
    _: KW_ONLY
    classes: Input = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    schema = Schema(
        "calibrated",
        3,
        {
            "classes_": ClassLabels("classes"),
            "n_features_in_": Value(int, size="features", optional=True),
            "feature_names_in_": Strings("features", as_array=True, optional=True),
            "estimator_": Nested(Serializable, nullable=True),
            "_source": Value(str),
            "_least_score": Value(float, attribute="_min_score"),
            "_columns": Array(("int64",), ("scored",), below="classes"),
            "_kernel_columns": Array(("int64",), ("trained rows",), below="features", nullable=True),
            **CALIBRATION_FIELDS,
        },
        {2: adding(_traffic=None, _domain=None, _trained_rows=None)},
    )
    _fitted_attribute = "calibrator_"
    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON_CONSTRAINTS,
        "class_weight": CLASS_WEIGHT,
        "estimator": [HasMethods(["fit", "predict"]), StrOptions({PRECOMPUTED})],
        "method": [StrOptions({"auto", PAIRWISE, *METHODS})],
        "classes": ["array-like", None],
    }

    def fit(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, groups: Input = None) -> Self:
        """Fits the map from scores to probabilities, and the estimator too if it is unfitted. Returns the model.

        Parameters
        ----------
        X : the rows, in any form that `estimator` takes; or with "precomputed", their scores.
        y : the label of each row.
        sample_weight : a weight for each row, of zero or more. By default all are 1.
        groups : a name for each row. Rows that share one are held out together, as are copies of a row.
        """
        self.check_params()
        self._forget("n_features_in_", "calibrator_")
        self.sigmoids_ = self.centres_ = self.summary_ = self.paths_ = None
        self._traffic = self.domain_ = self.trained_rows_ = None
        self._kernel_columns: np.ndarray | None = None
        self._min_score = ABSENT_CLASS_SCORE
        is_bare = isinstance(self.estimator, str)
        if self.classes is not None and not is_bare:
            raise InputError(f'classes is for "{PRECOMPUTED}" scores. A classifier knows its own: leave it out.')
        X = self.validate(X, reset=True)
        target = Target.from_labels(y, row_count(X))
        given = sample_weights(sample_weight, row_count(X))
        with using_threads(self.n_jobs):
            if is_bare or _is_fitted(self.estimator):
                if is_bare:
                    self._adopt_array(X, target)
                else:
                    self._adopt(copy.deepcopy(self.estimator))
                held = self._fresh_set(self._fresh(X, target, given, groups))
                margins = self._margins(self.estimator_, take_rows(X, held.rows))
            elif found := self._cross_validate(X, target, given, groups):
                held, margins = found
            else:
                warn("No row can be held out, so nothing was calibrated. Add more rows of each class.")
                self._min_score, self.calibrator_ = float(np.log(MIN_PROBABILITY)), TemperatureScaling()
                return self
            method = METHODS[0] if self.method == PAIRWISE else self.method
            held = self._floored(held)
            if margins is not None:
                held = self._coupled(held, margins)
            kept = self._fit_calibrator(method, held, self._has_log_scores)[1]
            self.score_frequent_rows(X)
            members = np.flatnonzero(given)
            self._fit_domain(take_rows(X, members), np.isin(members, held.rows))
            if self._takes_features and (points := as_points(X)) is not None:
                is_known = np.isin(target.classes, self.classes_)[target.codes]
                self._fit_centres(points, target.codes, given * is_known, kept)
        return self

    def validate(self, X: Input, reset: bool = False) -> Input:
        """Check precomputed scores, or else only the width and names: a classifier checks X for itself."""
        X = on_host(X)
        if isinstance(self.estimator, str):
            scores = check_array(X, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
            scores = scores.reshape(len(scores), -1)
            if not scores.max() < LARGEST_VALUE:
                raise InputError(
                    f"Row {(scores < LARGEST_VALUE).all(axis=1).argmin()} has a score that is NaN or huge."
                )
            validate_data(self, X if np.ndim(X) == 2 else scores, reset=reset, skip_check_array=True)
            return scores
        X = check_array(X, accept_sparse="csr") if get_tags(self).input_tags.pairwise else X
        X = indexable(X)
        is_table = len(X.shape) == 2 if hasattr(X, "shape") else len(X) and isinstance(X[0], list | tuple | np.ndarray)
        if is_table and (reset or not hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _adopt_array(self, scores: np.ndarray, target: Target) -> None:
        """Take the classes and the kind of scores from an array of precomputed ones."""
        count = max(2, scores.shape[1])
        self.classes_ = column_classes(target.classes, count, self.classes)
        self.estimator_, self._columns = None, np.arange(count)
        are_logs = sources.are_log_probabilities(scores)
        self._source = "probabilities" if sources.are_probabilities(scores) else "logs" if are_logs else "scores"
        self._check_pairs()

    def _adopt(self, estimator: BaseEstimator, classes: np.ndarray | None = None) -> None:
        """Keep a fitted classifier. `classes` are sorted, and may include some that it never saw."""
        if not hasattr(estimator, "classes_"):
            raise InputError(f"{type(estimator).__name__} has no classes_ once fitted. Give a classifier.")
        own, paired = np.asarray(estimator.classes_), sources.paired_classes(estimator)
        self.estimator_ = estimator
        self.classes_ = own if classes is None else classes
        self._columns = np.arange(len(own)) if classes is None else np.searchsorted(classes, own).astype(np.int64)
        if (paths := getattr(sources.last_step(estimator), "paths_", None)) is not None:
            self.paths_ = ClassPaths(paths.taxonomy, np.zeros(len(self.classes_), np.int64))
            self.paths_.nodes[self._columns] = paths.nodes
        self._source = "logs" if sources.has_log_scores(estimator) else "scores"
        if paired is not None and (self._source == "scores" or self.method == PAIRWISE):
            self._source, self._columns = "pairs", self._columns[paired]
        self._check_pairs()

    def _check_pairs(self) -> None:
        if self.method == PAIRWISE and self._source != "pairs" and len(self._columns) > 2:
            raise InputError(f'The method "{PAIRWISE}" is for one-vs-one models, and this is not one. Choose another.')

    def _margins(self, estimator: BaseEstimator, X: Input, n_rows: int | None = None) -> np.ndarray | None:
        """The margins of each pair of classes, if their sigmoids are to be tried on `n_rows` in all."""
        cells = (n_rows or row_count(X)) * pair_count(len(self._columns))
        is_wanted = self.method == PAIRWISE or (self.method == "auto" and cells <= _MAX_MARGINS)
        if self._source != "pairs" or not is_wanted:
            return None
        check_memory(12 * cells, f"A sigmoid for each pair of {len(self._columns):,} classes", "Choose another method.")
        return sources.pair_margins(estimator, X, partial(np.asarray, dtype=np.float32))

    def _cross_validate(
        self, X: Input, target: Target, given: np.ndarray, groups: Input
    ) -> tuple[CalibrationSet, np.ndarray | None] | None:
        """Fit the estimator to all rows, and return its out-of-fold scores and margins, or None without folds."""
        target.refuse_ids()
        weights = target.row_weights(given, self.class_weight)
        is_kernel = get_tags(self).input_tags.pairwise
        members = np.flatnonzero(weights)
        weighted, present = target.without_weightless(weights)
        group_of = group_codes(groups, len(weights))
        refits = _Refits(self.estimator, X, target.classes[target.codes], weights, group_of, is_kernel)
        self._adopt(refits.fitted(members, is_alone=True), target.classes)
        self._kernel_columns = members if is_kernel and len(members) < len(weights) else None
        are_chance = are_copies_chance(X)
        keys = np.arange(len(weights)) if are_chance else keys_of(X)  # equal for copies that must share a fold
        if (digests := self.digests(X)) is not None:
            self.trained_rows_ = TrainedRows(digests[members], are_chance)
        folds = weighted.folds(weights, keys, group_of, seed_from(self.random_state))
        with_warning(folds, weighted, "different rows" if groups is None else "different groups")
        if not (numbers := calibration_folds(folds, len(present))):
            return None
        rows = sampled = np.concatenate([folds.held_out(fold) for fold in numbers])
        if len(numbers) == 1:  # only then can a fold have more scores than memory allows
            rows, sampled = (
                calibration_rows(folds.of_row == numbers[0], len(present), n) for n in (self._judged_rows, 0)
            )
        order = np.argsort(self._columns)

        def scored(fold: int) -> tuple[np.ndarray, np.ndarray | None, Sampling | None]:
            progress.report("Scoring held-out folds")
            trained = members[folds.of_row[members] != fold]
            model, part = refits.fitted(trained), refits.part(sampled[folds.of_row[sampled] == fold], trained)
            margins = self._margins(model, part, len(rows))
            scores = self._raw_scores(model, part) if margins is None else led_by_votes(margins)

            def score(own: np.ndarray) -> np.ndarray:
                return np.maximum(self._raw_scores(model, refits.part(own, trained)), self._min_score).take(order, 1)

            return (
                scores,
                margins,
                Sampling(np.searchsorted(rows, sampled), score) if len(sampled) < len(rows) else None,
            )

        scores, margins, samplings = zip(*run_all(scored, numbers), strict=True)
        facts = np.concatenate(scores).take(order, 1), present, weighted.codes[rows], weights[rows], given[rows]
        links = keys[rows], None if group_of is None else group_of[rows]
        held = CalibrationSet(rows, *facts, folds.of_row[rows], *links, sampling=samplings[0])
        return held, None if margins[0] is None else np.concatenate(margins)

    def _floored(self, held: CalibrationSet) -> CalibrationSet:
        """The rows, with a floor under the logarithms of probabilities of zero."""
        scores, has_zeros = held.scores, np.isinf(held.scores).any()
        self._min_score = ABSENT_CLASS_SCORE / 4
        if not (has_zeros or self._has_log_scores):
            return held
        least = min((np.where(np.isinf(scores), 0, scores) if has_zeros else scores).min(), 0) - np.log(2)
        # Without zeros so far, a later one is taken as far below anything seen.
        self._min_score = float(least if has_zeros else max(2 * least - 10, ABSENT_CLASS_SCORE / 4))
        return replace(held, scores=np.maximum(scores, self._min_score))

    def _coupled(self, held: CalibrationSet, margins: np.ndarray) -> CalibrationSet:
        """The rows, with the scores of a sigmoid for each pair, if those are asked for or better."""
        scores, known, folds = held.scores.copy(), held.weights > 0, held.folds
        if folds is None or not np.ptp(folds):
            folds = np.arange(len(scores)) % FOLDS
        facts = margins[known], held.codes[known], held.weights[known], folds[known]
        scores[known], self.sigmoids_ = coupled_if_better(scores[known], *facts, self.method == PAIRWISE)
        if self.sigmoids_ is not None and not known.all():
            scores[~known] = coupled_scores(self.sigmoids_, margins[~known])
        return replace(held, scores=scores)

    def _raw_scores(self, estimator: BaseEstimator, X: Input) -> np.ndarray:
        """The scores of the classes in `_columns`, before any floor."""
        if self._source == "pairs":
            finish = led_by_votes if self.sigmoids_ is None else partial(coupled_scores, self.sigmoids_)
            return sources.pair_margins(estimator, X, finish)
        if estimator is None:
            return sources.logs_of(X) if self._source == "probabilities" else class_scores(X)
        return sources.scores_of(estimator, X)

    def score_classes(self, X: Input) -> np.ndarray:
        X = self.validate(X)
        X = X if self._kernel_columns is None else X[:, self._kernel_columns]
        with using_threads(self.n_jobs, calls_blas=self.estimator_ is not None):
            found = self._raw_scores(self.estimator_, X)
        if self._min_score > ABSENT_CLASS_SCORE and (is_low := found < self._min_score).any():
            found = np.where(is_low & (np.isinf(found) | (found > ABSENT_CLASS_SCORE / 2)), self._min_score, found)
        if np.array_equal(self._columns, np.arange(len(self.classes_))):
            return np.ascontiguousarray(found, np.float64)
        scores = np.full((len(found), len(self.classes_)), ABSENT_CLASS_SCORE)
        scores[:, self._columns] = found
        return scores

    def _in_order(self, X: Input) -> Input:
        names = getattr(self, "feature_names_in_", None)
        return X[list(names)] if names is not None and hasattr(X, "columns") else X

    def _points(self, X: Input) -> np.ndarray:
        return np.nan_to_num(np.asarray(X.toarray() if sp.issparse(X) else self._in_order(X), np.float64))

    @property
    def _takes_features(self) -> bool:
        """Scores and kernel values say nothing of a row's cells, and different rows may share them."""
        return not (isinstance(self.estimator, str) or get_tags(self).input_tags.pairwise)

    def _cells(self, X: Input, fold_of: np.ndarray | None = None) -> Iterable[Cells] | None:
        numbers = numbers_in(self._in_order(X)) if self._takes_features and self.checked_names else None
        return None if numbers is None else matrix_cells(numbers)

    @property
    def checked_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{at}" for at in range(getattr(self, "n_features_in_", 0))] if names is None else list(names)

    def digests(self, X: Input) -> np.ndarray | None:
        return digests_of(self._in_order(X)) if self._takes_features else None

    def _repeat_by_chance(self, X: Input) -> bool:
        return are_copies_chance(X)

    @property
    def _judged_rows(self) -> int:
        return 0 if self.method == PAIRWISE else super()._judged_rows  # each pair's sigmoid needs all their margins

    @property
    def _has_log_scores(self) -> bool:
        return self._source in ("logs", "probabilities")

    def is_consistent(self) -> bool:
        model, n_scored = self.estimator_, len(self._columns)
        if model is None:
            is_bare = isinstance(self.estimator, str) and self._source != "pairs"
            fits = is_bare and max(2, self.n_features_in_) == n_scored
        else:
            scored = sources.paired_classes(model) if self._source == "pairs" else model.classes_
            fits = scored is not None and len(scored) == n_scored and self._source != "probabilities"
        n_pairs = pair_count(n_scored) if self._source == "pairs" else None
        return fits and self._source in _SOURCES and self._parts_agree(n_pairs, getattr(self, "n_features_in_", 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags


@dataclass(frozen=True)
class _Refits:
    """Fits clones of an estimator to some of the rows."""

    estimator: BaseEstimator
    X: Input
    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    is_kernel: bool

    def part(self, rows: np.ndarray, trained: np.ndarray) -> Input:
        """Those `rows` of X; of a kernel matrix, only the columns of the `trained` rows."""
        taken = take_rows(self.X, rows)
        return taken[:, trained] if self.is_kernel and len(trained) < len(self.weights) else taken

    def fitted(self, rows: np.ndarray, is_alone: bool = False) -> BaseEstimator:
        """A clone fitted to `rows`. Unless it `is_alone`, it takes no threads of its own."""
        checkpoint()
        model = clone(self.estimator)
        options = weight_options(model, self.weights[rows])
        if self.groups is not None and has_fit_parameter(model, "groups"):
            options["groups"] = self.groups[rows]
        if not is_alone and isinstance(last := last_step(model), Serializable):
            last.set_params(n_jobs=1)  # type: ignore[attr-defined]
        model.fit(self.part(rows, rows), self.labels[rows], **options)
        return model


def _is_fitted(estimator: BaseEstimator) -> bool:
    if not hasattr(estimator, "__sklearn_tags__"):
        return hasattr(estimator, "classes_")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
