"""A small neural network for tables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.estimator import COUNT, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.model_selection.dataset import Dataset, group_codes
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.model_selection.stages import Schedule, StagedSpace
from manyclass.models.base import calibrated_outcomes
from manyclass.models.ensemble.base import BinnedClassifier
from manyclass.models.ensemble.dataset import BinnedDataset
from manyclass.models.family import DataProfile, Family, Size, Work
from manyclass.models.network.inputs import MAX_RAMPS, MIN_RAMPS
from manyclass.models.network.model import NetworkModel
from manyclass.models.network.training import FURTHER, Training
from manyclass.solvers.network.trainer import Options
from manyclass.utils.errors import InputError

_WIDTH, _WIDE, _MANY_CLASSES = 128, 192, 10
_STEPS = Schedule(first=16, patient=300, last=1200)
_MAX_EPOCHS, _UNCHECKED_EPOCHS = 60, 20
_MAX_ROW_WORK, _MIN_EPOCHS = 280_000, 15  # over all epochs, in the automatic choice
_MIN_RESUMED_ROWS, _MIN_RESUMED_EPOCHS = 7500, 12  # below these, a new fit to all rows is quick
_MANY_COLUMNS = 500
_MAX_CLASSES = 2000


@dataclass(eq=False, repr=False)
class NeuralNetwork(BinnedClassifier, NetworkModel):
    """Softmax regression with hidden layers: a multilayer perceptron with SiLU units, trained by AdamW.

    Takes a data frame with categories and missing values as they are, an array or a sparse matrix, and scales the
    columns itself. The defaults need no tuning: it holds out some rows, stops when their log-loss no longer falls, and
    then learns from them too. As `GradientBoosting` does, it reads only the most telling n-grams of a text.

    Its time is linear in the rows. Numbers are binned, so one beyond the training range counts as the nearest that
    training had. The arithmetic is float32, so another processor may give a slightly different model.

    Parameters
    ----------
    hidden_layer_sizes : the number of units in each layer. "auto" is three layers of 128, or from ten classes of 192.
    learning_rate : of AdamW. The fitted weights are a running average of those along the way.
    weight_decay : of AdamW.
    dropout : the fraction of the hidden units that each step leaves out.
    batch_size : the rows of each step.
    max_iter : the most epochs. None is 60 where rows are held out and 20 where none are, and more for few rows.
    early_stopping : whether to hold out rows, to choose the number of epochs.
    validation_fraction : the fraction of the rows to hold out, up to 20,000 rows. Under 10 rows, none are.
    categorical_features : as for `DecisionTree`.
    class_weight, n_jobs, random_state : as for `LogisticRegression`. One fit uses up to two threads.

    Attributes
    ----------
    classes_ : as in scikit-learn.
    n_iter_ : the number of epochs.

    Examples
    --------
    >>> rows = [[colour, size / 10] for colour in ("red", "blue") for size in range(50)]
    >>> labels = [colour if size < 3 else "large" for colour, size in rows]
    >>> NeuralNetwork().fit(rows, labels).predict([["red", 1.5], ["blue", 4.5]]).tolist()
    ['red', 'large']
    """

    hidden_layer_sizes: Sequence[int] | int | str = "auto"
    _: KW_ONLY
    learning_rate: float = 0.008
    weight_decay: float = 0.08
    dropout: float = 0.1
    batch_size: int = 256
    max_iter: int | None = None
    early_stopping: bool = True
    validation_fraction: float = 0.15
    categorical_features: ArrayLike | None = None
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    random_state: Seed = 0

    family = Family(is_strong=True, needs_many_rows=True, selects_features=True, shrinks_by="parts")
    _parameter_constraints: ClassVar[Constraints] = {
        "hidden_layer_sizes": [COUNT, tuple, list, StrOptions({"auto"})],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "weight_decay": [Interval(Real, 0, None, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "batch_size": [COUNT],
        "max_iter": [COUNT, None],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
    }

    def check_params(self) -> None:
        super().check_params()
        sizes = self._hidden_sizes(2)
        if not sizes or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
            raise InputError(f"hidden_layer_sizes is {sizes}. Give one or more numbers of units, such as (64, 64).")

    def _hidden_sizes(self, n_classes: int) -> tuple[int, ...]:
        if isinstance(sizes := self.hidden_layer_sizes, str):
            return (_WIDE if n_classes >= _MANY_CLASSES else _WIDTH,) * 3
        return tuple(np.array(sizes, object, ndmin=1))

    def suits(self, data: DataProfile) -> bool:
        """On many columns and fewer rows it is slow, and overfits where a penalised linear model does not."""
        is_wide = Size.of(data.dataset).entries > max(data.dataset.n_distinct, _MANY_COLUMNS)
        return data.n_classes <= _MAX_CLASSES and data.may_interact and not is_wide

    def forecast(self, params: Params, size: Size) -> Work:
        n_inputs = size.entries + min(5 * size.entries, MAX_RAMPS) * (size.entries <= MAX_RAMPS / MIN_RAMPS)
        sizes = np.array([n_inputs, *self._hidden_sizes(size.n_classes), size.n_classes])
        a_row = float(sizes[1:] @ sizes[:-1]) / 18
        return Work(size.n_rows * params.get("max_iter", _UNCHECKED_EPOCHS) * a_row, a_row)

    def _epochs(self, n_rows: int, size: Size | None = None) -> Schedule:
        """When to look at the held-out rows, in epochs of so many rows. Wide rows of this `size` get fewer."""
        first, patient, last = (math.ceil(steps * min(self.batch_size / n_rows, 1)) for steps in _STEPS[:3])
        affordable = _MAX_EPOCHS if size is None else math.ceil(_MAX_ROW_WORK / self.forecast({}, size).predict)
        return Schedule(first, patient, int(self.max_iter or max(last, min(max(affordable, _MIN_EPOCHS), _MAX_EPOCHS))))

    def _unchecked_epochs(self, n_rows: int) -> int:
        return int(self.max_iter or max(self._epochs(n_rows).patient, _UNCHECKED_EPOCHS))

    def _start(self, data: BinnedDataset, seed: int) -> Training:
        sizes = tuple(map(int, self._hidden_sizes(len(data.codes))))
        rate, decay, dropout = map(float, (self.learning_rate, self.weight_decay, self.dropout))
        return Training(data, Options(sizes, rate, decay, dropout, int(self.batch_size)), seed)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        n_rows, kept = dataset.n_distinct, list[Training]()

        def start(split: Split) -> Training:
            is_held = np.bincount(split.rows, minlength=len(split.weights)) > 0
            weights = np.where(is_held, dataset.weights, split.weights)
            training = self._start(self.binned(dataset, weights, is_held), dataset.seed)
            is_first = split.fold == 0 and not kept and len(split.rows) < np.count_nonzero(weights) / 4
            if is_first and n_rows >= _MIN_RESUMED_ROWS and np.array_equal(weights, dataset.weights):
                kept.append(training)
            return training

        def resume(params: Params) -> Self | None:
            if not kept or (n_epochs := params["max_iter"]) < _MIN_RESUMED_EPOCHS or not kept[0].remembers(n_epochs):
                return None
            (training := kept.pop()).learn_held_out(n_epochs, math.ceil((1 + FURTHER) * n_epochs))
            (model := clone(self).set_params(**params)).adopt(training, dataset)
            return model

        schedule = self._epochs(n_rows, Size.of(dataset)) if self.early_stopping else None
        usual, scorer = {"max_iter": self._unchecked_epochs(n_rows)}, partial(calibrated_outcomes, dataset)
        return _Epochs(self.schema.tag, dataset, scorer, usual, start, schedule, resume if not self.max_iter else None)

    def tune_and_fit(self, dataset: Dataset, groups: Input) -> None:
        self.fit_dataset({}, dataset, group_codes(groups, len(dataset.weights)))

    def fit_dataset(self, params: Params, dataset: Dataset, groups: np.ndarray | None = None) -> None:
        """Train for the epochs that `params` fix, or else stop early."""
        fraction = float(self.validation_fraction) * (self.early_stopping and "max_iter" not in params)
        training = self._start(data := self.binned(dataset, dataset.weights, fraction, groups), dataset.seed)
        if data.n_trained == len(data.rows.labels):
            training.advance_to(int(params.get("max_iter") or self._unchecked_epochs(data.n_trained)))
        else:
            training.stop_early(self._epochs(data.n_trained), dataset.blind_loss)
        self.adopt(training, dataset)

    def adopt(self, training: Training, dataset: Dataset) -> None:
        """Take a finished training for the fitted state."""
        self.inputs_, self.layers_, self.n_iter_ = training.inputs, training.layers(), training.n_epochs
        self._keep_classes(dataset)

    def smaller_params(self, fraction: float) -> Params:
        """Narrower layers."""
        n_weights = sum(layer.weights.size for layer in self.layers_)
        outer = (self.layers_[0].weights.size + self.layers_[-1].weights.size) / n_weights
        factor = 2 * fraction / (outer + (outer**2 + 4 * (1 - outer) * fraction) ** 0.5)
        return {"hidden_layer_sizes": [max(int(factor * len(own.biases)), 2) for own in self.layers_[:-1]]}

    def extent(self) -> tuple[int, str]:
        return sum(layer.weights.size for layer in self.layers_), "weights"


@dataclass(frozen=True, eq=False)
class _Epochs(StagedSpace):
    """The search for the number of epochs. Its first fold's training can `resume`, on all rows."""

    resume: Callable[[Params], NeuralNetwork | None] | None

    def resumed(self, params: Params) -> NeuralNetwork | None:
        return self.resume(params) if self.resume else None
