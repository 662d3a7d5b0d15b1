"""The main job: type the columns, build features, choose a model on held-out rows, calibrate it, and refit."""

import math
import os
import time
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import StrOptions

from manyclass.auto import notes
from manyclass.auto.calibrating import AutoCalibrating
from manyclass.auto.column_checks import warn_of_leaks, warn_of_twin_labels
from manyclass.auto.compression.shrinking import Contest, check_size, shrink
from manyclass.auto.dependence.groupings import groupings_in
from manyclass.auto.dependence.links import Links, linked_folds
from manyclass.auto.featurized import Featurized, Typed, usable_rows, with_validation
from manyclass.auto.out_of_core.on_cluster import fit_on_cluster
from manyclass.auto.selection.candidates import REGRESSION, candidates, with_factors_by_column
from manyclass.auto.selection.counts import with_best_counts
from manyclass.auto.selection.eligibility import eligible_candidates, selecting_models
from manyclass.auto.selection.embedding_weight import tune_embedding_weight
from manyclass.auto.selection.halving import SuccessiveHalving, fit_with_params
from manyclass.calibration.pairs import pair_count
from manyclass.core.dask.collections import is_dask
from manyclass.core.out_of_fold import OutOfFoldScores
from manyclass.core.targets.multiclass import ID_CLASSES, Target, class_scores
from manyclass.core.validation import feature_matrix, sample_weights, seed_from
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.data.sparse_column import SPARSE
from manyclass.data.table import Table
from manyclass.decision.estimate import Estimate
from manyclass.decision.evidence import Shift
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.embedder import ENCODER
from manyclass.features.embeddings.encoders import ImageEncoder
from manyclass.features.tabular.date_encoders import Date
from manyclass.features.tabular.encoders import Category, Number, SparseEncoder, Text
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import RawColumns
from manyclass.features.tabular.times import checked_times
from manyclass.features.text.count_weights import CountWeights
from manyclass.format.schema import Array, ClassLabels, Nested, Schema, Serializable, Strings, Value, adding
from manyclass.meta.calibrated.model import DECIDING_FIELDS
from manyclass.meta.hierarchical.labels import TREE_CONSTRAINTS, class_paths, with_one_class_a_node
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import METRICS, Params, SearchSpace, Trial
from manyclass.models.base import Classifier
from manyclass.models.device_input import rows_for, stays_on_device
from manyclass.models.linear.base import POSITIVE
from manyclass.models.linear.classifier import LinearClassifier
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.linear.svm import LinearSVM
from manyclass.models.tabular_base import TabularClassifier
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.solvers.linear.dispatch import suits_sparse
from manyclass.utils.arrays import row_count
from manyclass.utils.devices import DEVICE, checked_device, current_device, using_device
from manyclass.utils.errors import InputError, warn
from manyclass.utils.tensors import is_tensor, stacked_rows
from manyclass.utils.threads import using_threads

Validation = Callable[[], tuple[Any, Any, Any, Any]]  # gives rows, labels, weights and groups


class AutoClassifier(AutoCalibrating, ClassifierMixin, Serializable, BaseEstimator):
    """Takes texts, images, a data frame, an array or a sparse matrix, Dask's too, and gives calibrated probabilities.

    Parameters
    ----------
    estimator : "auto", which races the families that suit the data; or one of them: "logistic", "linear-svm",
        "boosting", "forest", "kernel-svm", "neighbors", "gaussian-discriminant", "decision-tree", "naive-bayes",
        "perceptron", "label-tree" or "hierarchical"; or "one-vs-all", "one-vs-one" or "output-codes", around the family
        that `params` names as "estimator".
    params : a dict of that family's parameters to pin, such as `{"C": 1}`. Here `penalty_factor` may be a dict from
        column name to factor.
    metric : what the search aims at: "accuracy", "macro_f1" or "log_loss".
    types : column types, in place of the guesses; see `TableFeatures`.
    embeddings : a pretrained encoder of texts or of images, as for `TableFeatures`. Beside n-grams or other columns,
        its vectors get a weight that is chosen on held-out rows.
    prompt : what an encoder of texts reads before each text, as for `SentenceEmbeddings`.
    max_size : the most bytes that the saved model may take. It is pruned and rounded to fit, and then calibrated.
    taxonomy, path_separator : a tree of the classes, as for `Hierarchical`, which then joins the race. Whatever model
        wins, `decide` gives paths.
    budget : about how many seconds `fit` may take. Without one, the result is the same on every run.
    device : "cuda" or another of PyTorch's devices, for the families that can use one. A tensor stays there, and is
        taken as ready features for the linear families.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_proba`.
    accuracy_ : the accuracy on held-out rows, or None if no row could be held out.
    estimates_ : the `metric` to expect on such rows, and then on any with a new group, a later date or a copy in
        training. Each has its `rows` in words, a `value`, a 95% interval from `low` to `high`, and whether it `differs`
        from the first beyond noise.
    notes_ : what was chosen, and why, in sentences.
    features_ : the fitted `TableFeatures`, or None if the input was a sparse matrix of ready features.
    estimator_ : the chosen model, fitted on all rows.
    method_, temperature_ : how its scores are calibrated; see `Calibrated`.

    Examples
    --------
    >>> texts = ["lost my card", "card is lost", "a lost card", "change my pin", "new pin please", "forgot the pin"]
    >>> model = AutoClassifier().fit(texts, ["card", "card", "card", "pin", "pin", "pin"])
    >>> model.predict(["where is my card"]).tolist()
    ['card']
    """

    schema = Schema(
        "auto",
        9,
        {
            "classes_": ClassLabels("classes"),
            "n_features_in_": Value(int, size="columns"),
            "feature_names_in_": Strings("columns", as_array=True, optional=True),
            "features_": Nested(TableFeatures, nullable=True),
            "estimator_": Nested((LinearClassifier, Classifier)),
            "accuracy_": Value(float, nullable=True),
            "notes_": Strings(),
            "_label_name": Value(str, nullable=True),
            "_level_names": Strings(),
            "_leaderboard": Nested(Leaderboard, nullable=True),
            "_skipped_rows": Array(("int64",), ("skipped",), nullable=True),
            "_count_weights": Nested(CountWeights, nullable=True),
            "estimates_": Nested(Estimate, many=True),
            "_shifts": Nested(Shift, many=True),
            "_group_name": Value(str, nullable=True),
            **DECIDING_FIELDS,
        },
        {7: adding(estimates_=[], _shifts=[], _group_name=None, _traffic=None, _domain=None, _trained_rows=None)},
    )
    _group_name: str | None = None  # the column of a file that `groups` came from
    _counter_names: tuple[str, ...] = ()  # as the head of a file shows, where a sample would have thinned them out
    _later_bytes = 0  # that the caller will add to the file
    _level_names: list[str] | tuple[()] = ()  # the columns of a file that the label was joined from
    _skipped_rows: np.ndarray | None = None  # of the training file, for lack of a label
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [str],
        "params": [dict, None],
        "metric": [StrOptions(set(METRICS))],
        "types": [dict, None],
        "embeddings": [*ENCODER, None],
        "prompt": [str, None],
        "max_size": [POSITIVE, None],
        **TREE_CONSTRAINTS,
        "budget": [POSITIVE, None],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "device": DEVICE,
    }

    def __init__(
        self,
        estimator: str = "auto",
        *,
        params: dict[str, Any] | None = None,
        metric: str = "accuracy",
        types: dict[str, str] | None = None,
        embeddings: str | os.PathLike[str] | None = None,
        prompt: str | None = None,
        max_size: float | None = None,
        taxonomy: Any = None,
        path_separator: str | None = None,
        budget: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        device: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.params = params
        self.metric = metric
        self.types = types
        self.embeddings = embeddings
        self.prompt = prompt
        self.max_size = max_size
        self.taxonomy = taxonomy
        self.path_separator = path_separator
        self.budget = budget
        self.class_weight = class_weight
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups_val: Any = None,
    ) -> Self:
        """Chooses, calibrates and fits a model, and returns it.

        Parameters
        ----------
        X, y : texts, images, a table or a matrix, and a label for each row.
        sample_weight : a weight of k counts as k rows.
        groups : rows that share a value are held out together, as are copies and near-duplicates.
        times : dates or numbers. The latest fifth of the rows is then held out.
        X_val, y_val, sample_weight_val, groups_val : rows like those to come, if the training rows are not. They choose
            and calibrate the model in place of held-out rows, and it is never fitted to them.
        """
        if X_val is None and any(own is not None for own in (y_val, sample_weight_val, groups_val)):
            raise InputError("y_val, sample_weight_val and groups_val describe the rows of X_val. Give that too.")
        if X_val is not None and y_val is None:
            raise InputError("X_val needs its labels. Give y_val too.")
        validation = None if X_val is None else lambda: (X_val, y_val, sample_weight_val, groups_val)
        return self._fit(X, y, sample_weight, groups, times, validation)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, validation: Validation | None = None
    ) -> Self:
        """`validation` is called once there are features, which say how to read a file."""
        self._validate_params()
        if validation and (times is not None or is_dask(X)):
            fault = "need all rows in one memory" if times is None else "take the place of the latest rows"
            raise InputError(f"Validation rows {fault}. Leave out one or the other.")
        if is_dask(X):
            fit_on_cluster(self, X, y, sample_weight, groups, times)
            return self
        deadline = time.monotonic() + (self.budget or np.inf)
        models, data = self._candidates(), self._table_or_matrix(X)
        target = self._target(data, y)
        target.refuse_ids(ID_CLASSES)
        given_weights = sample_weights(sample_weight, row_count(data))
        weights = target.row_weights(given_weights, self.class_weight)
        target.without_weightless(weights)  # one class is refused before any long work
        times = None if times is None else checked_times(times, weights)
        self._keep_labels(target, getattr(y, "name", None))
        check_size(self.max_size, target.classes)
        with using_threads(self.n_jobs), using_device(self.device):
            rows = self._featurised(data, target, given_weights, weights)
            self._start_calibration(rows)
            if validation is None:
                self._conclude(*self._race(models, rows, groups, times, deadline, is_in_memory=True), rows)
            else:
                self._fit_by_validation(models, rows, validation, deadline)
        return self

    def _fit_by_validation(self, models: list[Any], rows: Featurized, validation: Validation, deadline: float) -> None:
        n_trained, features = len(rows.weights), self.features_
        if features is not None:  # so that the validation rows judge new groups apart
            dataset = Dataset.of(rows.matrix, rows.target, rows.weights, 0, None, as_stored=True)
            self._shifts = [own.shift for own in groupings_in(features, rows.data, dataset, self._digests(rows.data))]
        self._fit_domain(rows.data, np.zeros(n_trained, bool))
        fresh = self._fresh(*validation())
        table = self._taken(fresh.X, places := usable_rows(fresh, rows))
        matrix = stacked_rows([rows.matrix, table if features is None else features._transform(table, "X_val")])
        rows, shifts = with_validation(rows, fresh, places, table, matrix), self._shifts

        def calibrate() -> None:
            self._shifts = shifts
            self._calibrate_afresh(fresh, "auto", "validation")

        self._conclude(*self._race(models, rows, None, None, deadline, is_in_memory=True), rows, calibrate)
        assert self._out_of_fold is not None
        is_held = np.bincount(places, self._out_of_fold[0][n_trained:], len(fresh.weights)) > 0
        self._out_of_fold = is_held, self._out_of_fold[1]

    def _keep_labels(self, target: Target, name: Any) -> None:
        warn_of_twin_labels(target.classes)
        self.classes_, self._label_name = target.classes, name if isinstance(name, str) else None

    def _race(
        self,
        models: list[Any],
        rows: Featurized,
        groups: Any,
        times: np.ndarray | None,
        deadline: float,
        is_in_memory: bool = False,
    ) -> tuple[SuccessiveHalving, Links]:
        """Set up the race of the families that suit the rows. Also return how those rows depend on each other."""
        data, features, seed = rows.data, self.features_, seed_from(self.random_state)
        has_kmers = features is not None and features._has(Sequence)
        dataset = Dataset.of(rows.matrix, rows.target, rows.weights, seed, None, as_stored=has_kmers)
        folds, links = linked_folds(rows, dataset, features if self._rows_are_independent else None, groups, times)
        self.notes_ += notes.of_folds(folds, links, has_times=times is not None)
        if rows.validation is None:
            self._fit_domain(data, folds.of_row >= 0, folds.of_row)
        if features is not None and self._rows_are_independent:
            dataset = tune_embedding_weight(
                features, rows.matrix, dataset, folds, LinearSVM(), self.metric, self.notes_
            )
        self._count_weights = None
        if is_in_memory and self.estimator == "auto" and not self.params and self._rows_are_independent:
            models = models + selecting_models(dataset, features)
            if not self.max_size and (features is None or set(features.types_.values()) == {SPARSE}):
                dataset, self._count_weights = with_best_counts(dataset, folds, self.metric, deadline, self.notes_)
        models = [with_factors_by_column(model, self.params, features) for model in models]
        spaces = eligible_candidates(models, self.params or {}, dataset, features, rows.tables)
        if current_device() and dataset.design.is_sparse and not (features and features._has(ImageEncoder)):
            warn("A device serves only dense rows. These are sparse, so the work is done without it.")
        self._skipped_rows = data.skipped_rows if isinstance(data, Table) else None
        has_text = features is None or features._has(SparseEncoder) or not self._rows_are_independent
        halving = SuccessiveHalving(
            spaces, dataset, folds, self.metric, deadline, has_text, rows.validation is not None
        )
        if links.tight_copies is not links.copies and is_in_memory and math.isinf(deadline) and times is None:
            # New rows may have loose near-copies in training or not. Models are chosen as if so, and judged as if not.
            halving.search_folds = dataset.folds(groups, links.tight_copies)
        return halving, links

    def _conclude(
        self, halving: SuccessiveHalving, links: Links, rows: Featurized, validate: Callable[[], None] = lambda: None
    ) -> None:
        """Run the race, and calibrate, fit and shrink its winner. `validate` follows each fit that may be the last."""
        if halving.folds.numbers:
            halving.choose()
            contest = Contest.after(halving)
            self.estimator_, share = halving.finish(lambda held_out: self._calibrate_on(held_out, halving, rows, links))
            self._score_frequent_rows(rows.data)
            self.notes_ += notes.of_budget(share)
        else:
            space, params = self._default_params(halving.models)
            contest = Contest(halving, {space: params})
            self.estimator_ = fit_with_params(halving.models[space], params, space.dataset)
        validate()

        def recalibrate(held_out: OutOfFoldScores, trial: Trial) -> tuple[str, float, float]:
            change = self._recalibrate(halving, rows, links, held_out, trial)
            validate()
            return change

        if self.max_size:
            shrink(self, contest, rows.tables, recalibrate)
        self.notes_ += notes.of_weights(self.estimator_)

    @staticmethod
    def _held_scores(estimator: Any, matrix: Any, dataset: Dataset) -> np.ndarray:
        return class_scores(estimator._scores(matrix))[:, dataset.present]

    def _candidates(self) -> list[Any]:
        if self.estimator == REGRESSION:
            raise InputError(f"{REGRESSION} predicts numbers, not classes. Use manyclass.RobustRegression.")
        checked_device(self.device)
        return candidates(self.estimator, self.params or {}, taxonomy=self.taxonomy, path_separator=self.path_separator)

    def _target(self, data: Any, y: Any) -> Target:
        target = Target.from_labels(y, row_count(data)).in_one_spelling()
        self._paths, self._level_names = class_paths(target.classes, self.taxonomy, self.path_separator), ()
        if self._paths is not None:
            target, self._paths = with_one_class_a_node(target, self._paths)
        return target

    @property
    def _column_names(self) -> list[str]:
        """Those that a prediction reads."""
        assert self.features_ is not None
        return self.features_._used_names

    def _table_or_matrix(self, X: Any) -> Any:
        """Wide and mostly zero, it is taken as ready features; otherwise as a table, however it is stored."""
        if self.embeddings is not None or self.prompt is not None:
            return with_lists_spread(table_of(X), self.types)
        if stays_on_device(self, X) and not self.types:
            return rows_for(self, X, reset=True)
        is_numeric_array = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf" and X.size > 0
        if sp.issparse(X) or (is_numeric_array and not self.types and suits_sparse(X) and np.isfinite(X).all()):
            matrix = feature_matrix(self, X, reset=True)
            return sp.csr_array(matrix) if suits_sparse(matrix) and not self.types else table_of(matrix.toarray())
        return with_lists_spread(table_of(X), self.types)

    def _featurised(self, data: Any, target: Target, given_weights: np.ndarray, weights: np.ndarray) -> Featurized:
        self.__dict__.pop("feature_names_in_", None)
        self.features_ = None
        if isinstance(data, Table):
            typed, n_rows = Typed.of(self, data, weights), len(weights)
            if self._rows_are_independent and not typed.is_usable.all():
                given_weights, n_rows = given_weights * typed.is_usable, int(typed.is_usable.sum())
                weights = target.row_weights(given_weights, self.class_weight)
            data, matrix = typed.table, typed.fitted(weights)
            keep_copies_together, lines = self._keep_features(typed.features, data, target), notes.of_typed(typed)
        else:
            matrix, keep_copies_together, n_rows = data, True, len(weights)
            lines = [
                f"Took the {'tensor' if is_tensor(data) else 'sparse matrix'} as it is: {data.shape[1]:,} features."
            ]
        self.notes_ = [notes.of_rows(n_rows, target.class_weights(weights)), *notes.of_tree(self._paths), *lines]
        return Featurized(data, matrix, keep_copies_together, target, given_weights, weights)

    def _keep_features(self, features: TableFeatures, data: Table, target: Target) -> bool:
        """Returns whether copies of a row must share a fold."""
        self.features_, self.n_features_in_, types = features, len(data.columns), features.types_
        if data.has_names:
            self.feature_names_in_ = features.feature_names_in_
        are_chance = self._repeat_by_chance(data)
        warn_of_leaks(data, types, target.codes, count_copies=are_chance)
        return not are_chance

    def _default_params(self, spaces: dict[SearchSpace, Any]) -> tuple[SearchSpace, Params]:
        warn("No row can be held out, so nothing was tuned or calibrated. Add more rows of each class.")
        # If there is a choice, softmax: its probabilities mean something uncalibrated.
        space = max(spaces, key=lambda space: isinstance(spaces[space], LogisticRegression))
        self.notes_.append(f"Took {space.described(space.default_params)}, since no row could be held out.")
        return space, space.default_params

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def is_consistent(self) -> bool:
        width = self.n_features_in_ if self.features_ is None else self.features_._width
        model, n_features = self.estimator_, width
        if isinstance(model, TabularClassifier) and self.features_ is not None:
            width = len(RawColumns(self.features_).kinds)
        n_pairs = pair_count(len(model._present)) if getattr(model, "_are_pairs", False) else None
        encoders = self.features_._encoders if self.features_ else []
        may_shift = {own.name for own in encoders if type(own) in (Category, Date, Number, Text)}
        return (
            all(own.column in may_shift for own in self._shifts)
            and width == model.n_features_in_
            and (self._count_weights is None or len(self._count_weights.idf) == width)
            and np.array_equal(self.classes_, self.estimator_.classes_)
            and self._parts_agree(n_pairs, n_features if self.features_ and not self.features_._is_sparse else 0)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
