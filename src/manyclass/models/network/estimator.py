"""A small neural network for tables."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.calibration.temperature import fit_temperature, softmax
from manyclass.core.estimator import COUNT, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.outcomes import Outcomes
from manyclass.model_selection.dataset import Dataset, group_codes
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.model_selection.stages import Schedule, StagedSpace, best_stage
from manyclass.models.base import calibrated_outcomes
from manyclass.models.ensemble.base import BinnedClassifier
from manyclass.models.ensemble.dataset import BinnedDataset, Labelled
from manyclass.models.family import DataProfile, Family, Size, Work
from manyclass.models.network.inputs import fit_inputs
from manyclass.models.network.model import UNIT, Layer, NetworkModel, forward
from manyclass.solvers.network import Examples, NetworkTrainer, Options, Snapshot
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from manyclass.utils.memory import check_memory

_WIDTH, _WIDE, _MANY_CLASSES = 128, 192, 10
_STEPS = Schedule(first=16, patient=300, last=1200)
_MAX_EPOCHS, _UNCHECKED_EPOCHS = 60, 20
_FURTHER = 0.25  # of the epochs so far, once the held-out rows join in
_MAX_CLASSES = 2000


@dataclass(eq=False, repr=False)
class NeuralNetwork(BinnedClassifier, NetworkModel):
    """Softmax regression with hidden layers: a multilayer perceptron with SiLU units, trained by AdamW.

    Takes a data frame with categories and missing values as they are, an array or a sparse matrix, and scales the
    columns itself. The defaults need no tuning: it holds out some rows, stops when their log-loss no longer falls, and
    then learns from them too. As `GradientBoosting` does, it reads only the most telling n-grams of a text.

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
    class_weight, n_jobs, random_state : as for `LogisticRegression`. The steps of one fit take one thread.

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
        return data.n_classes <= _MAX_CLASSES and data.may_interact

    def forecast(self, params: Params, size: Size) -> Work:
        sizes = np.array(
            [size.entries + min(5 * size.entries, 400), *self._hidden_sizes(size.n_classes), size.n_classes]
        )
        a_row = float(sizes[1:] @ sizes[:-1]) / 18
        return Work(size.n_rows * params.get("max_iter", _UNCHECKED_EPOCHS) * a_row, a_row)

    def _epochs(self, n_rows: int) -> Schedule:
        """When to look at the held-out rows, in epochs of so many rows."""
        first, patient, last = (math.ceil(steps * min(self.batch_size / n_rows, 1)) for steps in _STEPS[:3])
        return Schedule(first, patient, int(self.max_iter or max(last, _MAX_EPOCHS)))

    def _unchecked_epochs(self, n_rows: int) -> int:
        return int(self.max_iter or max(self._epochs(n_rows).patient, _UNCHECKED_EPOCHS))

    def _start(self, data: BinnedDataset, seed: int) -> "_Training":
        sizes = tuple(map(int, self._hidden_sizes(len(data.codes))))
        rate, decay, dropout = map(float, (self.learning_rate, self.weight_decay, self.dropout))
        return _Training(data, Options(sizes, rate, decay, dropout, int(self.batch_size)), seed)

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def start(split: Split) -> _Training:
            return self._start(self.binned(dataset, split.weights, Labelled.of(dataset, split.rows)), dataset.seed)

        n_rows = dataset.n_distinct
        usual, schedule = self._unchecked_epochs(n_rows), self._epochs(n_rows) if self.early_stopping else None
        scorer = partial(calibrated_outcomes, dataset)
        return StagedSpace(self.schema.tag, dataset, scorer, {"max_iter": usual}, start, schedule)

    def tune_and_fit(self, dataset: Dataset, groups: Input) -> None:
        self._fit({}, dataset, group_codes(groups, len(dataset.weights)))
        self._keep_classes(dataset)

    def _train(self, params: Params, dataset: Dataset) -> None:
        self._fit(params, dataset, None)

    def _fit(self, params: Params, dataset: Dataset, groups: np.ndarray | None) -> None:
        """Train for the epochs that `params` fix, or else stop early."""
        fraction = float(self.validation_fraction) * (self.early_stopping and "max_iter" not in params)
        training = self._start(data := self.binned(dataset, dataset.weights, fraction, groups), dataset.seed)
        if data.n_trained == len(data.rows.labels):
            training.advance_to(int(params.get("max_iter") or self._unchecked_epochs(data.n_trained)))
        else:
            training.stop_early(self._epochs(data.n_trained), dataset.blind_loss)
        self.inputs_, self.layers_, self.n_iter_ = training.inputs, training.layers(), training.n_epochs

    def smaller_params(self, fraction: float) -> Params:
        """Narrower layers."""
        n_weights = sum(layer.weights.size for layer in self.layers_)
        outer = (self.layers_[0].weights.size + self.layers_[-1].weights.size) / n_weights
        factor = 2 * fraction / (outer + (outer**2 + 4 * (1 - outer) * fraction) ** 0.5)
        return {"hidden_layer_sizes": [max(int(factor * len(own.biases)), 2) for own in self.layers_[:-1]]}

    def extent(self) -> tuple[int, str]:
        return sum(layer.weights.size for layer in self.layers_), "weights"


class _Training:
    """A network in training on the first rows of `data`. Provides `StagedFit`, in epochs."""

    def __init__(self, data: BinnedDataset, options: Options, seed: int) -> None:
        self.inputs, self.n_epochs, self._temperature = fit_inputs(data), 0, 1.0
        rows, self._codes, self._n_trained, self._n_rows = data.rows, data.codes, data.n_trained, len(data.rows.labels)
        sizes = np.array([len(self.inputs.features), *options.hidden_sizes, rows.n_classes], np.float64)
        n_bytes = 40 * sizes[1:] @ sizes[:-1] + 16 * min(options.batch_size, self._n_rows) * sizes.sum()
        check_memory(n_bytes, f"A network with layers of {options.hidden_sizes}", "Use smaller layers or batches.")
        table = self.inputs.table * np.float32(1 / UNIT)
        examples = Examples(rows.cells, self.inputs.features, table, rows.labels, rows.weights, rows.n_classes)
        self._trainer = NetworkTrainer(examples, data.n_trained, options, seed)
        held = slice(data.n_trained, None)
        self._held_labels, self._held_weights = (
            np.argsort(data.codes)[rows.labels[held]],
            rows.weights[held].astype(float),
        )
        self._held_inputs = self.inputs.of_bins(rows.cells[held], np.float32)

    def advance_to(self, n_epochs: int) -> None:
        trainer, start = self._trainer, self._trainer.n_steps
        for count in range(1, 1 + n_epochs - self.n_epochs):
            progress.report(f"Training a network: epoch {self.n_epochs + count:,}")
            trainer.advance_to(start + math.ceil(count * self._n_trained / trainer.batch_size))
        self.n_epochs = n_epochs

    def layers(self) -> list[Layer]:
        """The layers so far, with the classes in the dataset's order."""
        *hidden, last = self._trainer.layers()
        scaled = (own.take(self._codes, axis=-1) / np.float32(self._temperature) for own in last)
        return [*(Layer(*own) for own in hidden), Layer(*scaled)]

    def scores_after(self, n_steps: int) -> np.ndarray:
        self.advance_to(n_steps)
        return forward(self._held_inputs, self.layers())

    def stop_early(self, schedule: Schedule, blind_loss: float) -> None:
        """Train to the least calibrated loss, and then a little further with the held-out rows too."""
        labels, weights = self._held_labels, self._held_weights

        def look(n_epochs: int) -> tuple[float, tuple[int, float, Snapshot]]:
            temperature = fit_temperature(scores := self.scores_after(n_epochs), labels, weights)
            loss = Outcomes.of(labels, softmax(scores, temperature), weights).log_loss()
            return loss, (n_epochs, temperature, self._trainer.snapshot())

        shorter = schedule._replace(last=int(schedule.last / (1 + _FURTHER)) or 1)
        self.n_epochs, temperature, snapshot = best_stage(look, shorter, blind_loss)
        self._trainer.restore(snapshot)
        self._temperature, self._n_trained = float(np.clip(temperature, 0.5, 4)), self._n_rows
        self._trainer.train_on(self._n_rows)
        self.advance_to(min(self.n_epochs + math.ceil(_FURTHER * self.n_epochs), schedule.last))
