"""How a model family describes itself to the automatic choice, and what it is told of the data."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sklearn.base import BaseEstimator

from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params

_TREE_CLASSES, _MAX_FLAT_WORK, _MAX_FLAT_WEIGHTS, _MAX_FLAT_CLASSES = 1000, 2e9, 1.5e8, 32


@dataclass(frozen=True, kw_only=True)
class Family:
    """The facts about a family that do not depend on its parameters or on the data."""

    candidates: tuple[Params, ...] = ({},)  # the parameters of each form in which it is tried
    is_automatic: bool = True  # it is tried without being named
    label_set_candidates: tuple[Params, ...] = ()  # the forms that are tried unnamed, for several labels a row
    per_label_params: Params = field(default_factory=dict)  # its defaults where it is named, and fitted for each label
    # The parameters that give each label and its absence equal weight; None if there are none.
    balanced_labels: Params | None = field(default_factory=lambda: {"class_weight": "balanced"})
    kmer_params: Params | None = None  # those that it needs for k-mers, if it suits them better than a linear model
    unnamed_params: Params = field(default_factory=dict)  # those that it gets where it is tried without being named
    is_strong: bool = False  # it is near the best on most tables, at a cost that is linear in the rows
    chance: float = 0.05  # or else about how often it adds to those that are
    n_fits: int = 1  # that its search takes, on one fold
    is_requested: bool = False  # the user added it, so it goes on as a strong one does
    needs_many_rows: bool = False  # a sample would understate it, and teach nothing of its parameters
    is_wrapper: bool = False  # it is built around other classifiers, so it cannot go inside a wrapper itself
    is_linear: bool = False  # small and fast: a rival must beat it clearly, and it is never dropped for being slow
    is_softmax: bool = False  # it has probabilities uncalibrated, and on dense rows gains the most from more rows
    selects_features: bool = False  # it ignores useless columns by itself
    takes_tensors: bool = False  # it can be fitted to rows on a device, without a copy on the host
    joins_estimators: bool = False  # it has `fit_binary`, whose result takes only a matrix
    shrinks_by: Literal["weights", "rows", "parts"] | None = None  # what a smaller file has fewer of, if it can shrink
    weight_bytes: int | None = None  # if it has `fit_parts`, the memory that this takes for each weight on sparse rows
    is_sequential: bool = False  # each step of its fit depends on the last, so a cluster cannot share them


class Size(NamedTuple):
    """What the work of a fit depends on. `entries` are the values that a row stores, on average."""

    n_rows: float
    entries: float
    n_classes: int
    is_sparse: bool

    @classmethod
    def of(cls, dataset: Dataset, n_rows: float = 1.0) -> "Size":
        design = dataset.design
        return cls(n_rows, design.n_entries / design.n_rows, dataset.target.n_classes, design.is_sparse)


class Work(NamedTuple):
    """The forecast work of a `fit`, and to `predict` one row. The unit is about a nanosecond of a fast core."""

    fit: float
    predict: float


class DataProfile(NamedTuple):
    """What a family is asked whether it suits. Ready sparse features count as text."""

    dataset: Dataset
    has_text: bool
    has_plain_columns: bool = False
    has_images: bool = False
    is_label_sets: bool = False

    @property
    def n_classes(self) -> int:
        return int(self.dataset.target.n_classes)

    @property
    def may_interact(self) -> bool:
        """Whether a model that is not linear may repay its time. On texts alone it does not."""
        return self.has_plain_columns or not self.has_text

    @property
    def needs_label_tree(self) -> bool:
        """Whether a weight for every feature and class would take too much memory, or time."""
        design, n_classes = self.dataset.design, self.n_classes
        is_slow = n_classes >= _TREE_CLASSES and design.n_entries * n_classes > _MAX_FLAT_WORK
        return is_slow or (n_classes > _MAX_FLAT_CLASSES and design.n_features * n_classes > _MAX_FLAT_WEIGHTS)


def innermost(model: BaseEstimator) -> BaseEstimator:
    """The estimator within a wrapper, whose parameters are searched; or the model itself."""
    return model if getattr(model, "estimator", None) is None else model.estimator


def family_of(model: object) -> Family:
    """The `Family` of the innermost estimator. Another library's has the defaults."""
    return getattr(innermost(model), "family", Family())
