"""Naive Bayes, with a distribution for each column."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import compress, product
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import CV, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.validation import sample_weights
from manyclass.data.table import Table
from manyclass.features.tabular import raw
from manyclass.features.tabular.column_types import CONSTANT
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models import stream
from manyclass.models.family import Family
from manyclass.models.generative.base import PRIORS, Generative, log_priors
from manyclass.models.generative.bayes_counts import BERNOULLI, CATEGORICAL, GAUSSIAN, MULTINOMIAL, BayesCounts
from manyclass.models.generative.model import NaiveBayesModel, compress_log_joint
from manyclass.models.out_of_core.in_blocks import PartsFit, PartsSource
from manyclass.models.tabular.estimator import TabularClassifier
from manyclass.solvers.linear.dispatch import suits_sparse
from manyclass.utils import progress
from manyclass.utils.errors import InputError, quoted, suggestion
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import using_threads

DISTRIBUTIONS = ("gaussian", "multinomial", "bernoulli", "categorical")  # the name of each kind of column
_USUAL = np.zeros(4, np.int64)
_USUAL[[raw.NUMBER, raw.BOOLEAN, raw.CATEGORY, raw.WORDS]] = GAUSSIAN, BERNOULLI, CATEGORICAL, MULTINOMIAL
_SEARCHED = {"alpha": (3, 1, 0.3, 0.1, 0.03, 0.01, 0.003), "var_smoothing": (1, 0.1, 0.01, 1e-4, 1e-9)}
_SMOOTHING = [Interval(Real, 0, None, closed="left"), CV]


@dataclass(eq=False, repr=False)
class NaiveBayes(TabularClassifier, Generative, NaiveBayesModel):
    """Takes the columns as independent within each class. Rows may be dense, sparse or a data frame.

    A missing value, or a category that training never had, is skipped.

    Parameters
    ----------
    distribution : "gaussian", "multinomial" (counts), "bernoulli" (above zero or not) or "categorical"; a list with one
        for each column; or a dict from some columns' names or numbers. For the others, and with "auto", the type
        decides: numbers are Gaussian, booleans Bernoulli, strings categorical and text multinomial. So is a matrix
        that is mostly zeros and never negative.
    alpha : is added to every count; or "cv".
    var_smoothing : this fraction of a column's variance is added to its variance in each class; or "cv".
    priors : as for `GaussianDiscriminant`.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : as in scikit-learn; and for the Gaussian columns, `theta_` and `var_`.
    categories_ : the values of each categorical column.
    coef_, intercept_ : if no column is Gaussian, the weights that give `decision_function`. In the order of the
        columns, there is one for each count, one for each Bernoulli column being on, and one for each category's value.
    alpha_, var_smoothing_ : the values that were used.
    cv_curve_ : with "cv", a row of (alpha, var_smoothing, held-out accuracy) for each setting tried. It lacks either
        of those if no column needs it.

    Examples
    --------
    >>> model = NaiveBayes().partial_fit([["red", 1], ["red", 2], ["blue", 7], ["blue", 9]], ["a", "a", "b", "b"])
    >>> model.predict([["green", 8.5]]).tolist()
    ['b']
    """

    distribution: Input = "auto"
    _: KW_ONLY
    alpha: float | str = 1.0
    var_smoothing: float | str = 1e-09
    priors: Input = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "distribution": [StrOptions({"auto", *DISTRIBUTIONS}), "array-like", dict],
        "alpha": _SMOOTHING,
        "var_smoothing": _SMOOTHING,
        "priors": PRIORS,
    }
    _searchable = ("alpha", "var_smoothing")
    family = Family(candidates=({"alpha": "cv", "var_smoothing": "cv"},), weight_bytes=64)

    def partial_fit(self, X: Input, y: Input, classes: Input = None, sample_weight: ArrayLike | None = None) -> Self:
        """Adds some rows, as if `fit` had had them too, and returns the model. The arguments are as for `Perceptron`.

        New classes and categories may come at any time, but the first batch settles the columns' types and the words of
        a text.
        """
        self.check_params()
        if "cv" in (self.alpha, self.var_smoothing):
            raise InputError('"cv" needs all rows at once. Give partial_fit numbers for alpha and var_smoothing.')
        is_first = not hasattr(self, "classes_")
        matrix = self.validate(X, reset=is_first)
        target, weights = stream.batch_target(y, sample_weights(sample_weight, matrix.shape[0]), self.class_weight)
        known = stream.joined_classes(getattr(self, "classes_", None), target.classes, classes)
        if is_first:
            kinds = self._distributions(matrix, None if self.table_ is None else raw.RawColumns(self.table_))
        else:
            kinds = self.counts_.kinds
        codes = stream.places_in(known, target.classes)[target.codes]
        with using_threads(self.n_jobs):
            counts = _count(matrix, kinds, codes, weights, len(known))
        if not is_first:
            counts = self.counts_.with_classes(stream.places_in(known, self.classes_), len(known)).joined(counts)
        self._adopt(counts.smoothed(float(self.alpha), float(self.var_smoothing)), known)
        return self

    def _adopt(self, counts: BayesCounts, classes: np.ndarray) -> None:
        present = np.flatnonzero(counts.totals)
        self.log_priors_ = log_priors(self.priors, classes, present, counts.totals[present])
        self.classes_, self.present_, self.counts_ = classes, present, counts

    def fit_parts(self, source: PartsSource, sample: Dataset) -> PartsFit:
        self.fit_dataset({}, sample)
        count = partial(BayesCounts, kinds=self.counts_.kinds, n_classes=len(source.classes.classes))

        def fit(without_held: bool) -> None:
            progress.report("Counting in all rows")
            counts = source.reduce_raw(count, BayesCounts.joined, without_held)
            self._adopt(counts.smoothed(self.alpha_, self.var_smoothing_), self.classes_)

        return fit

    def _category_keys(self, n_columns: int) -> list[object]:
        given = [self.distribution] * n_columns if isinstance(self.distribution, str) else self.distribution
        pairs = given.items() if isinstance(given, dict) else enumerate(given)
        return [key for key, name in pairs if name == "categorical"]

    def _types(self, table: Table) -> dict[str, str]:
        """Also keep any column that is constant so far, since a later batch may vary."""
        guesses = zip(table.columns, TableFeatures().choose_types(table), strict=True)
        constant = (column for column, kind in guesses if kind == CONSTANT)
        kept = {column.name: "category" if column.plain_numbers is None else "number" for column in constant}
        return kept | super()._types(table)

    def _distributions(self, matrix: Matrix, columns: raw.RawColumns | None) -> np.ndarray:
        """The kind of each column of the matrix: as `distribution` says, or else by its type."""
        if columns is not None:
            kinds = _USUAL[columns.kinds]
        else:
            are_counts = suits_sparse(matrix) and not matrix.min() < 0
            kinds = np.full(matrix.shape[1], MULTINOMIAL if are_counts else GAUSSIAN)
        if isinstance(self.distribution, str):
            is_free = (kinds != CATEGORICAL) & (self.distribution != "auto")
            return np.where(is_free, _kind_of(self.distribution) if is_free.any() else 0, kinds)
        given = self.distribution
        if not isinstance(given, dict):
            given = dict(enumerate(given))
            count = len(columns.input_names if columns else kinds)
            if len(given) != count:
                raise InputError(f"distribution lists {len(given)} names, for {count} columns. Give one for each.")
        chosen = self._chosen(columns, len(kinds), list(given), "distribution")
        for places, name in zip(chosen, given.values(), strict=True):
            kinds[places] = _kind_of(name)
        return kinds

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def scores(split: Split, settings: list[Params]) -> Iterator[np.ndarray]:
            counts, rows = _count(matrix, kinds, target.codes, split.weights, target.n_classes), matrix[split.rows]
            priors = log_priors(self.priors, dataset.classes, dataset.present, counts.totals)
            for params in settings:
                yield compress_log_joint(self._smoothed(counts, params).log_likelihoods(rows) + priors)

        matrix, target = dataset.design.matrix, dataset.target
        kinds = self._distributions(matrix, dataset.columns)
        names = compress(_SEARCHED, [(kinds != GAUSSIAN).any(), (kinds == GAUSSIAN).any()])
        grid = {name: _SEARCHED[name] if getattr(self, name) == "cv" else [getattr(self, name)] for name in names}
        settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return self._grid(dataset, settings[len(settings) // 2], settings, scores)

    def _smoothed(self, counts: BayesCounts, params: Params) -> BayesCounts:
        values = (params.get(name, getattr(self, name)) for name in _SEARCHED)
        return counts.smoothed(*(1.0 if value == "cv" else value for value in values))

    def _train(self, params: Params, dataset: Dataset) -> None:
        matrix, present = dataset.design.matrix, dataset.present
        kinds, codes = self._distributions(matrix, dataset.columns), present[dataset.target.codes]
        counts = _count(matrix, kinds, codes, dataset.weights, len(dataset.classes))
        self._adopt(self._smoothed(counts, params), dataset.classes)

    @property
    def alpha_(self) -> float:
        return self.counts_.alpha

    @property
    def var_smoothing_(self) -> float:
        return self.counts_.var_smoothing

    @property
    def class_count_(self) -> np.ndarray:
        return self.counts_.totals

    @property
    def class_prior_(self) -> np.ndarray:
        return self.widen(np.exp(self.log_priors_)[None], 0.0)[0]

    @property
    def theta_(self) -> np.ndarray:
        return self.widen(self.counts_.gaussians[1].T, np.nan).T

    @property
    def var_(self) -> np.ndarray:
        return self.widen(self.counts_.gaussians[2].T, np.nan).T

    @property
    def categories_(self) -> list[np.ndarray]:
        counts, columns = self.counts_, self.raw_columns(len(self.counts_.kinds))
        return [
            columns.values(column, counts.levels[counts.level_columns == column])
            for column in np.flatnonzero(counts.kinds == CATEGORICAL).tolist()
        ]

    @property
    def coef_(self) -> np.ndarray:
        kinds, weights = self.counts_.kinds, self._linear(self._discrete()[0], 0.0)
        flags = np.flatnonzero(kinds == BERNOULLI)
        owners = np.r_[np.flatnonzero(kinds == MULTINOMIAL), flags, np.full(len(flags), -1), self.counts_.level_columns]
        return weights[np.argsort(owners, kind="stable")[len(flags) :]].T

    @property
    def intercept_(self) -> np.ndarray:
        return self._linear((self._discrete()[1] + self.log_priors_)[None], ABSENT_CLASS_SCORE)[0]

    def _discrete(self) -> tuple[np.ndarray, np.ndarray]:
        if (self.counts_.kinds == GAUSSIAN).any():
            raise AttributeError("coef_ and intercept_ exist only if no column is Gaussian.")
        return self.counts_.linear


def _kind_of(name: object) -> int:
    if name not in DISTRIBUTIONS:
        raise InputError(f"{quoted(name)} is not a distribution. {suggestion(str(name), DISTRIBUTIONS)}")
    return DISTRIBUTIONS.index(name)


def _count(matrix: Matrix, kinds: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> BayesCounts:
    what = f"Naive Bayes for {n_classes:,} classes and {len(kinds):,} features"
    check_memory(48 * n_classes * len(kinds), what, "Use fewer features, or KNeighbors.")
    if (kinds == CATEGORICAL).any():
        check_memory(32 * len(codes) * int((kinds == CATEGORICAL).sum()), f"{what}, as categories,", 'Use "bernoulli".')
    return BayesCounts(matrix, kinds, codes, weights, n_classes)
