"""`AutoClassifier`: type the columns, build features, choose a model on held-out rows, calibrate it, and refit."""

import math
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from manyclass.auto import notes, retraining
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.calibrating import AutoCalibrationMixin
from manyclass.auto.column_checks import warn_of_leaks, warn_of_twin_labels
from manyclass.auto.compression.rounding import round_to_bytes
from manyclass.auto.compression.shrinking import check_size
from manyclass.auto.dependence.groupings import groupings_in
from manyclass.auto.explaining import ExplainMixin
from manyclass.auto.featurized import Featurized, UnlabelledRows, usable_rows, with_validation
from manyclass.auto.few_labels.choice import augment
from manyclass.auto.job import Job
from manyclass.auto.selection.candidates import REGRESSION, candidates, chain_candidates, selecting_models
from manyclass.auto.selection.feature_weights import with_best_counts, with_tf_idf
from manyclass.auto.selection.foreign import as_candidate
from manyclass.auto.selection.text_settings import best_text_settings
from manyclass.auto.summary import as_html, model_name
from manyclass.compute.sparse import Matrix
from manyclass.core.dask.collections import is_dask
from manyclass.core.estimator import CLASS_WEIGHT, COMMON_CONSTRAINTS, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.folds import Folds, joined
from manyclass.core.model import Input
from manyclass.core.rows import take_rows
from manyclass.core.targets.label_map import LabelMap
from manyclass.core.targets.multiclass import ID_CLASSES, Target, checked_labels
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.core.validation import as_scipy, feature_matrix, rows_for, sample_weights, seed_from, stays_on_device
from manyclass.data.frames import table_of
from manyclass.data.sparse_column import SPARSE
from manyclass.data.table import Table
from manyclass.decision.class_rule import ORDERED_METRICS, RULED_METRICS
from manyclass.decision.decisions import Scored
from manyclass.decision.order import NUMERIC, ClassOrder
from manyclass.features.embeddings.encoders import ImageEncoder
from manyclass.features.embeddings.estimators import ENCODER
from manyclass.features.tabular.encoders import Text
from manyclass.features.tabular.times import checked_times
from manyclass.format.schema import Serializable, parts_of
from manyclass.meta.calibrated.calibration_set import Fresh
from manyclass.meta.hierarchical.labels import TREE_CONSTRAINTS, class_paths, with_one_class_a_node
from manyclass.model_selection.dataset import Dataset
from manyclass.models.base import Learner
from manyclass.runtime.classifier import SequencePipeline
from manyclass.runtime.one_row import kept_row_scorer
from manyclass.runtime.pipeline import InputSchema
from manyclass.solvers.linear.dispatch import suits_sparse
from manyclass.solvers.linear.problem import stacked_rows
from manyclass.utils.arrays import row_count
from manyclass.utils.devices import DEVICE, checked_device, current_device, using_device
from manyclass.utils.errors import InputError, counted, quoted, warn
from manyclass.utils.tensors import is_tensor
from manyclass.utils.threads import using_threads

Validation = Callable[[], tuple[Input, Input, Input, Input]]  # gives rows, labels, weights and groups


@dataclass(eq=False, repr=False)
class AutoClassifier(ClassifierMixin, AutoCalibrationMixin, ExplainMixin):
    """Takes texts, images, a data frame, an array or a sparse matrix, Dask's too, and gives calibrated probabilities.

    Labels must be all strings, all whole numbers or all booleans, with none missing. Equal spellings such as "1" and
    "1.0" are one class. A matrix that is mostly zeros is taken as ready features; if it holds counts, cross-validation
    chooses between them and their TF-IDF.

    Parameters
    ----------
    estimator : "auto", which compares the families that suit the data and blends the best; or one of them: "boosting",
        "neural-network", "logistic", "linear-svm", "bayes-svm", "forest", "kernel-svm", "neighbors", "decision-tree",
        "gaussian-discriminant", "naive-bayes", "perceptron", "label-tree" or "hierarchical"; or "one-vs-all",
        "one-vs-one" or "output-codes", around the family that `params` names as "estimator".
    params : a dict of that family's parameters to pin, such as `{"C": 1}`. Here `penalty_factor` may be a dict from
        column name to factor.
    candidates : further scikit-learn classifiers to try beside those, on the same features. If another library's is
        chosen or blended, the model can be pickled but not saved as a model file.
    metric : what to aim at: "accuracy", "log_loss", "macro_f1" or "balanced_accuracy"; or with an `order`,
        "mean_absolute_error" or "weighted_kappa". For the last four, `predict` need not give the likeliest class.
    order : the classes from the lowest up, or "numeric" if they are numbers.
    cv : the folds, as in scikit-learn: a number, a splitter, or pairs of row numbers. All of them are then used.
    types : column types, in place of the guesses; see `TableFeatures`.
    embeddings : a pretrained encoder of texts or of images, as for `TableFeatures`. Beside n-grams or other columns,
        its vectors get a weight that is chosen on held-out rows.
    prompt : what an encoder of texts reads before each text, as for `SentenceEmbeddings`.
    max_size : the most bytes that the saved model may take. It is pruned and rounded to fit, and then calibrated.
    taxonomy, path_separator : a tree of the classes, as for `Hierarchical`, which is then tried too. Whatever model
        wins, `decide` gives paths.
    augment : whether, with few labels, to try the classes' names and `X_unlabelled` as further examples.
    budget : about how many seconds `fit` may take. If need be, it searches less and learns from a stratified sample
        of the rows, and `notes_` say so. Without a budget, the result is the same on every run.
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
    estimator_ : the chosen model, fitted on all rows. A blend has `members_` and `weights_`.
    method_, temperature_ : how its scores are calibrated; see `Calibrated`.

    Examples
    --------
    >>> texts = ["lost my card", "card is lost", "a lost card", "change my pin", "new pin please", "forgot the pin"]
    >>> model = AutoClassifier().fit(texts, ["card", "card", "card", "pin", "pin", "pin"])
    >>> model.predict(["where is my card"]).tolist()
    ['card']
    """

    estimator: str = "auto"
    _: KW_ONLY
    params: dict[str, Any] | None = None
    candidates: Sequence[BaseEstimator] | None = None
    metric: str = "accuracy"
    order: Sequence[object] | str | None = None
    cv: Any = None
    types: dict[str, str] | None = None
    embeddings: str | os.PathLike[str] | None = None
    prompt: str | None = None
    max_size: float | None = None
    taxonomy: Any = None
    path_separator: str | None = None
    augment: bool = True
    budget: float | None = None
    class_weight: ClassWeight = None
    device: Any = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "estimator": [str],
        "params": [dict, None],
        "candidates": [list, tuple, None],
        "metric": [StrOptions({"accuracy", "log_loss", *RULED_METRICS})],
        "order": ["array-like", StrOptions({NUMERIC}), None],
        "cv": ["cv_object"],
        "types": [dict, None],
        "embeddings": [*ENCODER, None],
        "prompt": [str, None],
        "max_size": [POSITIVE, None],
        **TREE_CONSTRAINTS,
        "augment": ["boolean"],
        "budget": [POSITIVE, None],
        "class_weight": CLASS_WEIGHT,
        **COMMON_CONSTRAINTS,
        "device": DEVICE,
    }

    def fit(
        self,
        X: Input,
        y: Input,
        sample_weight: ArrayLike | None = None,
        groups: Input = None,
        times: Input = None,
        *,
        X_val: Input = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        groups_val: Input = None,
        label_map: Mapping[Hashable, Hashable] | None = None,
        X_unlabelled: Input = None,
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
        label_map : a dict from label to new label, which merges or renames classes; None drops a class's rows. The
            model remembers it, and applies it in `score`, `calibrate` and `retrain`.
        X_unlabelled : further texts or images, without labels. If labels are few, the model labels a sample of them
            and learns from that too, provided that it then does better on held-out rows.
        """
        if X_val is None and any(own is not None for own in (y_val, sample_weight_val, groups_val)):
            raise InputError("y_val, sample_weight_val and groups_val describe the rows of X_val. Give that too.")
        if X_val is not None and y_val is None:
            raise InputError("X_val needs its labels. Give y_val too.")
        validation = None if X_val is None else lambda: (X_val, y_val, sample_weight_val, groups_val)
        changes = (LabelMap() if self.like is None else self.like.label_map).then(LabelMap.of(label_map))
        schema = InputSchema(label_map=changes or None)
        with self.keeping_to(self._schedule_for(y_val)):
            unlabelled = _unlabelled_rows(X_unlabelled, X)
            return self.fit_rows(X, y, sample_weight, groups, times, schema, validation, unlabelled)

    def _schedule_for(self, y_val: ArrayLike | None) -> Schedule:
        self.check_params()
        return Schedule(self.deadline(), n_validation=len(y_val) if isinstance(y_val, Sized) else 0)

    def retrain(self, X: Input, y: Input, sample_weight: ArrayLike | None = None, **fit_params: Input) -> Self:
        """Returns a new model with this one's columns, types, parameters and chosen estimator, without a search.

        Takes what `fit` takes. The rows may have new classes, and further columns, which are ignored. A `label_map`
        applies after this model's own. The last of the new model's `notes_` say what changed.

        >>> old = AutoClassifier().fit(["lost card", "my card", "new pin", "my pin"], ["card", "card", "pin", "pin"])
        >>> texts = ["lost card", "my card", "new pin", "my pin", "a loan", "my loan"]
        >>> new = old.retrain(texts, ["card", "card", "pin", "pin", "loan", "loan"], label_map={"pin": "code"})
        >>> new.classes_.tolist()
        ['card', 'code', 'loan']
        """
        self.check_fitted()
        new = clone(self).set_params(types=retraining.column_types(self) or None, budget=None)
        with new.following(self):
            new.fit(X, y, sample_weight, **fit_params)
        new.input_schema_.label_name = new.input_schema_.label_name or self.input_schema_.label_name
        return cast(Self, new)

    def score(self, X: Input, y: Input, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on these rows, after any label map."""
        self.check_fitted()
        return float(super().score(X, *self._relabelled(y, sample_weight)))

    def _relabelled(self, y: Input, sample_weight: Input) -> tuple[Input, Input]:
        """The labels after the label map, and their weights. A dropped row gets no weight, and another row's label."""
        if not self.label_map or isinstance(y, Target):
            return y, sample_weight
        labels, is_dropped = self.label_map.applied(checked_labels(y))
        if is_dropped.all():
            raise InputError("label_map drops every class of these rows. Keep some.")
        labels = np.where(is_dropped, labels[[is_dropped.argmin()]], labels)
        return labels, sample_weights(sample_weight, len(labels)) * ~is_dropped

    def _fresh(self, X: Input, y: Input, sample_weight: Input, groups: Input) -> Fresh:
        return super()._fresh(X, *self._relabelled(y, sample_weight), groups)

    def fit_rows(
        self,
        X: Input,
        y: Input,
        sample_weight: ArrayLike | None = None,
        groups: Input = None,
        times: Input = None,
        schema: InputSchema | None = None,
        validation: Validation | None = None,
        unlabelled: UnlabelledRows | None = None,
    ) -> Self:
        """`fit`, for the rows of a file with this `schema`. `validation` is called once there are features."""
        self.check_params()
        if validation and (times is not None or is_dask(X)):
            fault = "need all rows in one memory" if times is None else "take the place of the latest rows"
            raise InputError(f"Validation rows {fault}. Leave out one or the other.")
        if self.cv is not None and (validation or times is not None or is_dask(X)):
            raise InputError("cv cannot go with times, validation rows or a cluster, which have their own folds.")
        if is_dask(X):
            if schema and schema.label_map:
                raise InputError("label_map needs all rows in one memory. On a cluster, map the labels first.")
            from manyclass.auto.out_of_core.on_cluster import fit_on_cluster  # which builds on this module

            fit_on_cluster(self, X, y, sample_weight, groups, times)
            return self
        schedule = self.schedule or Schedule(self.deadline())
        models, data = self.models_to_try(), self._table_or_matrix(X)
        self._start(y, schema)
        self.input_schema_.skipped_rows = skipped = data.skipped_rows if isinstance(data, Table) else None
        y, sample_weight = self._relabelled(y, sample_weight)
        target = self.target_of(data, y)
        target.refuse_ids(ID_CLASSES)
        given_weights = sample_weights(sample_weight, row_count(data))
        weights = target.row_weights(given_weights, self.class_weight)
        target.without_weightless(weights)  # one class is refused before any long work
        times = None if times is None else checked_times(times, weights)
        warn_of_twin_labels(target.classes)
        check_size(self.max_size, target.classes)
        with using_threads(self.n_jobs), using_device(self.device):
            self.classes_ = target.classes
            facts = target, given_weights, weights, groups, times
            rows = Featurized(data, data, True, *facts, cv=self.cv, unlabelled=unlabelled, skipped_rows=skipped)
            rows = self._featurize_in_time(rows, schedule)
            if validation is None:
                self.start_calibration(rows)
                self.refit(self.select(models, rows, schedule.deadline))
                if self.out_of_fold_ is not None:
                    self.out_of_fold_ = rows.among_given(self.out_of_fold_[0]), self.out_of_fold_[1]
            else:
                self._fit_by_validation(models, rows, validation, schedule.deadline)
        return self

    def _fit_by_validation(
        self, models: list[Learner], rows: Featurized, validation: Validation, deadline: float
    ) -> None:
        """Choose and calibrate the model on the user's validation rows, which no fit sees."""
        n_trained, features, digests = len(rows.weights), self.features_, self.start_calibration(rows)
        if features is not None:  # so that the validation rows judge new groups apart
            dataset = Dataset.of(rows.matrix, rows.target, rows.weights, 0, None, as_stored=True)
            self.shifts_ = [own.shift for own in groupings_in(features, rows.data, dataset, digests)]
        self._fit_domain(rows.data, np.zeros(n_trained, bool))
        fresh = self._fresh(*validation())
        table = take_rows(fresh.X, places := usable_rows(fresh, rows))
        matrix = stacked_rows([rows.matrix, table if features is None else as_scipy(features.encode(table, "X_val"))])
        rows, shifts = with_validation(rows, fresh, places, table, matrix), self.shifts_

        def calibrate() -> None:
            self.shifts_ = shifts
            self._calibrate_afresh(fresh, "auto", "validation")

        self.refit(replace(self.select(models, rows, deadline), validate=calibrate))
        assert self.out_of_fold_ is not None
        is_held = np.bincount(places, self.out_of_fold_[0][n_trained:], len(fresh.weights)) > 0
        self.out_of_fold_ = is_held, self.out_of_fold_[1]

    def select(self, candidates: list[Learner], rows: Featurized, deadline: float) -> Job:
        """Run successive halving; and if labels are few, try further examples on its best linear model."""
        job = super().select(candidates, rows, deadline)
        if rows.is_in_memory and self.rows_are_independent:
            obstacle = "augment is off" if not self.augment else "a size limit rules them out" if self.max_size else ""
            found = augment(job, self.features_, obstacle)
            self.notes_ += [*found.trials, *(summary := found.summary(rows.unlabelled))]
            self.brief_notes_ += tuple(summary)
        return job

    def models_to_try(self) -> list[Learner]:
        if self.estimator == REGRESSION:
            raise InputError(f"{REGRESSION} predicts numbers, not classes. Use manyclass.RobustRegression.")
        checked_device(self.device)
        if self.metric in ORDERED_METRICS and self.order is None:
            raise InputError(f"{self.metric} needs the order of the classes. Give that too (--order).")
        if strangers := [
            own for own in self.candidates or () if not (isinstance(own, BaseEstimator) and is_classifier(own))
        ]:
            raise InputError(f"candidates holds a {type(strangers[0]).__name__}, which is no scikit-learn classifier.")
        models = candidates(
            self.estimator, self.params or {}, taxonomy=self.taxonomy, path_separator=self.path_separator
        )
        return models + list(map(as_candidate, self.candidates or ()))

    def score_rows(self, X: Input, with_distance: bool = False) -> Scored:
        """All that a policy needs to know of the rows. A single text or record is scored as by a `Predictor`."""
        is_single = type(X) is list and len(X) == 1 and type(X[0]) in (str, dict) and self.device is None
        if is_single and (score := kept_row_scorer(self, with_distance)) and (scored := score(X[0])):
            return scored.as_batch()
        return super().score_rows(X, with_distance)

    def saved_params(self) -> dict[str, object]:
        """Leave out splitters and candidates: they are code, and only training needs them."""
        params = super().saved_params() | {"candidates": None, "cv": self.cv if isinstance(self.cv, int) else None}
        if self.augment:  # the default, and in the smallest files every byte counts
            del params["augment"]
        return params

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        """The parameters; and once it is fitted, what it is."""
        params = str(super().__repr__(N_CHAR_MAX))
        return (
            f"<{params} of {len(self.classes_):,} classes: {model_name(self)}>"
            if self.__sklearn_is_fitted__()
            else params
        )

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] = self._repr_html_inner()
        return bundle

    def _repr_html_inner(self) -> str:
        return (as_html(self) if self.__sklearn_is_fitted__() else "") + str(super()._repr_html_inner())

    def target_of(self, data: Input, y: Input) -> Target:
        """Code the labels, and place their classes in the tree, if there is one."""
        target = Target.from_labels(y, row_count(data)).in_one_spelling()
        self.paths_ = class_paths(target.classes, self.taxonomy, self.path_separator)
        if self.paths_ is not None:
            target, self.paths_ = with_one_class_a_node(target, self.paths_)
        order = self.order
        if not (order is None or isinstance(order, str)) and (label_map := self.label_map):
            mapped, is_dropped = label_map.applied(np.array(order))
            order = list(dict.fromkeys(mapped[~is_dropped].tolist()))
        self.order_ = None if order is None else ClassOrder.of(order, target.classes)
        return target

    def _table_or_matrix(self, X: Input) -> Table | Matrix:
        """Validate X: as ready features if it is wide and mostly zero, and otherwise as a table, even if sparse."""
        if self.embeddings is not None or self.prompt is not None:
            return self._table(X)
        if stays_on_device(self, X) and not self.types:
            return rows_for(self, X, reset=True)
        is_numeric_array = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf" and X.size > 0
        if sp.issparse(X) or (is_numeric_array and not self.types and suits_sparse(X) and np.isfinite(X).all()):
            matrix = feature_matrix(self, X, reset=True)
            return sp.csr_array(matrix) if suits_sparse(matrix) and not self.types else table_of(matrix.toarray())
        return self._table(X)

    def _featurize(self, rows: Featurized) -> Featurized:
        """Fit the features of a table, and return the rows with their matrix. Ready features stay as they are."""
        self._forget("feature_names_in_")
        self.features_, target, n_rows = None, rows.target, len(rows.weights)
        if isinstance(rows.data, Table):
            is_linked, given = not self.rows_are_independent, rows.given_weights  # a sequence keeps all its rows

            def weigh(is_usable: np.ndarray) -> np.ndarray:
                return target.row_weights(given * (is_usable | is_linked), self.class_weight)

            lines, seed = list[str](), seed_from(self.random_state)
            is_free = self.estimator == "auto" and not self.params and not self.budget and not is_linked
            choose = partial(best_text_settings, target=target, weights=rows.weights, seed=seed, notes=lines)
            settings = choose if is_free else None
            table, matrix, is_kept = self._fit_features(rows.data, rows.weights, weigh, settings, rows.counters)
            self.notes_ += lines
            if not (is_linked or is_kept.all()):
                rows, n_rows = rows._replace(given_weights=given * is_kept, weights=weigh(is_kept)), int(is_kept.sum())
            rows = rows._replace(data=table, matrix=matrix, keep_copies_together=self.check_columns(table, target))
        else:
            kind = "tensor" if is_tensor(rows.data) else "sparse matrix"
            self.notes_ = [f"Took the {kind} as it is: {rows.data.shape[1]:,} features."]
        self.notes_[:0] = [notes.of_rows(n_rows, target.class_weights(rows.weights)), *notes.of_tree(self.paths_)]
        return rows

    def check_columns(self, table: Table, target: Target) -> bool:
        """Warn of columns that leak the label. Returns whether copies of a row must share a fold."""
        assert self.features_ is not None
        are_chance = self._repeat_by_chance(table)
        warn_of_leaks(table, self.features_.types_, target.codes, count_copies=are_chance)
        return not are_chance

    def _adapt(
        self, candidates: list[Learner], rows: Featurized, dataset: Dataset, folds: Folds, deadline: float
    ) -> tuple[list[Learner], Dataset]:
        """Fit the domain. An automatic choice also tries an elastic net on wide rows, and TF-IDF on ready counts."""
        features, self.count_weights_ = self.features_, None
        if rows.validation is None:
            self._fit_domain(rows.data, folds.of_row >= 0, folds.of_row)
        if self.like is not None:
            if getattr(self.like, "count_weights_", None) is not None and dataset.design.is_sparse:
                dataset, self.count_weights_ = with_tf_idf(dataset)
        elif rows.is_in_memory and self.estimator == "auto" and not self.params and self.rows_are_independent:
            candidates = candidates + selecting_models(dataset, features)
            if not self.max_size and (features is None or set(features.types_.values()) == {SPARSE}):
                dataset, self.count_weights_ = with_best_counts(dataset, folds, self.metric, deadline, self.notes_)
        if current_device() and dataset.design.is_sparse and not (features and features.has_encoder(ImageEncoder)):
            warn("A device serves only dense rows. These are sparse, so the work is done without it.")
        return candidates, dataset

    def _plan(self, candidates: list[Learner], rows: Featurized, deadline: float) -> Job:
        job = super()._plan(candidates, rows, deadline)
        has_loose_copies = job.links.tight_copies is not job.links.copies
        if has_loose_copies and rows.is_in_memory and math.isinf(deadline) and rows.times is None and rows.cv is None:
            # New rows may have loose near-copies in training or not. Models are chosen as if so, and judged as if not.
            job.halving.search_folds = job.halving.dataset.folds(rows.groups, job.links.tight_copies)
        return job

    def _after_fit(self, rows: Featurized) -> None:
        """An automatic choice for text gets coarser weights, since they would be nearly all of its file."""
        if self.estimator == "auto" and not self.max_size and self.features_ and self.features_.has_encoder(Text):
            round_to_bytes(self.estimator_)
        if rows.is_sampled is not None:
            self._number_sampled_rows(rows.is_sampled, rows.skipped_rows)
        super()._after_fit(rows)

    def _number_sampled_rows(self, is_sampled: np.ndarray, unlabelled: np.ndarray | None) -> None:
        """Let explanations name a stored row by its place among all rows, if the file has room for that."""
        self.input_schema_.skipped_rows = None
        self.notes_ = [line for line in self.notes_ if line != notes.SAMPLE_NUMBERS]
        if any(part.holds_rows for part in parts_of(self.estimator_, Serializable)):
            places = np.zeros(0, np.intp) if unlabelled is None else unlabelled - np.arange(len(unlabelled))
            skipped = np.flatnonzero(~np.insert(is_sampled, places, False))
            if skipped.nbytes <= self._part_budget:
                self.input_schema_.skipped_rows = skipped
            else:
                self.notes_.append(notes.SAMPLE_NUMBERS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _unlabelled_rows(X_unlabelled: Input, X: Input) -> UnlabelledRows | None:
    if X_unlabelled is None:
        return None
    if is_dask(X) or is_dask(X_unlabelled):
        raise InputError("X_unlabelled needs all rows in one memory. Leave it out, or give a sample of the rows.")
    if not isinstance(rows := list(X_unlabelled) if isinstance(X_unlabelled, Iterator) else X_unlabelled, Sized):
        raise InputError(f"X_unlabelled got {quoted(rows)}. Give rows like those of X.")
    return UnlabelledRows(rows, count) if (count := row_count(rows)) else None


class AutoChain(AutoClassifier, SequencePipeline):
    """What `train --sequence` saves. Its input schema names the column of the sequences."""

    rows_are_independent = False

    def models_to_try(self) -> list[Learner]:
        return chain_candidates(self.estimator, self.params or {})

    def target_of(self, data: Table, y: Input) -> Target:
        return SequenceTarget.of(super().target_of(data, y), self.sequence_names(data), data.row_numbers)

    def _featurize(self, rows: Featurized) -> Featurized:
        """Featurise all but the sequences' column. Single rows repeat by chance, so only whole sequences are copies."""
        own = self.sequence_column(rows.data)
        others = Table([column for column in rows.data.columns if column is not own], True)
        rows, n_sequences = super()._featurize(rows._replace(data=others)), rows.target.numbers[-1] + 1
        self.notes_.insert(1, f"Linked them into {counted(n_sequences, 'sequence')}, by {quoted(own.name)}.")
        assert self.features_ is not None
        self.features_.shrink_numbers(rows.matrix)  # or the penalty would weigh more on transitions than on rows
        return rows._replace(data=Table([*rows.data.columns, own], True), keep_copies_together=True)

    def _groups_in(self, X: Input, groups: np.ndarray | None) -> np.ndarray | None:
        numbers = self._sequences(X)[0]
        return numbers if groups is None else joined(numbers, groups)
