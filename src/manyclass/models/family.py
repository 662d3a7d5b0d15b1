"""How a model family describes itself to the automatic choice, and what it is told of the data."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from manyclass.model_selection.dataset import Dataset

_TREE_CLASSES, _MAX_FLAT_WORK, _MAX_FLAT_WEIGHTS, _MAX_FLAT_CLASSES = 1000, 2e9, 1.5e8, 32


@dataclass(frozen=True, kw_only=True)
class Family:
    """The facts about a family that do not depend on its parameters or on the data.

    candidates : the parameters of each form in which it is tried.
    is_automatic : whether it is tried without being named.
    label_set_candidates : the forms in which it is tried, without being named, for several labels a row.
    per_label_params : its defaults where it is named, and fitted once for each label.
    balanced_labels : the parameters that give each label and its absence equal weight; None if it cannot.
    kmer_params : if it suits k-mers better than a linear model does, the parameters that it needs there.
    is_wrapper : whether it is built around other classifiers, so that it cannot go inside a wrapper itself.
    is_linear : small and fast. Another family must beat it clearly, and on samples it is never dropped for being slow.
    is_softmax : its probabilities mean something uncalibrated, and on dense rows it gains the most from more rows.
    selects_features : whether it ignores useless columns by itself.
    takes_tensors : whether it can be fitted to rows that lie on a device, without a copy on the host.
    joins_machines : whether it has `fit_binary`, whose machines take only a matrix.
    shrinks_by : what a smaller file has fewer of; None if it cannot shrink.
    weight_bytes : if it has `fit_parts`, the memory that this takes for each weight on sparse rows.
    is_sequential : whether each step of its fit depends on the last, so that a cluster cannot share them.
    """

    candidates: tuple[dict[str, object], ...] = ({},)
    is_automatic: bool = True
    label_set_candidates: tuple[dict[str, object], ...] = ()
    per_label_params: dict[str, object] = field(default_factory=dict)
    balanced_labels: dict[str, object] | None = field(
        default_factory=lambda: dict[str, object](class_weight="balanced")
    )
    kmer_params: dict[str, object] | None = None
    is_wrapper: bool = False
    is_linear: bool = False
    is_softmax: bool = False
    selects_features: bool = False
    takes_tensors: bool = False
    joins_machines: bool = False
    shrinks_by: Literal["weights", "rows", "trees"] | None = None
    weight_bytes: int | None = None
    is_sequential: bool = False


class DataProfile(NamedTuple):
    """What a family is asked whether it suits. Ready sparse features count as text."""

    dataset: Dataset
    has_text: bool
    has_numbers: bool = False
    has_images: bool = False
    is_label_sets: bool = False

    @property
    def n_classes(self) -> int:
        return int(self.dataset.target.n_classes)

    @property
    def may_interact(self) -> bool:
        """Whether a model that is not linear may repay its time. Beside a text, only numbers are likely to."""
        return self.has_numbers or not self.has_text

    @property
    def needs_label_tree(self) -> bool:
        """Whether a weight for every feature and class would take too much memory, or time."""
        design, n_classes = self.dataset.design, self.n_classes
        is_slow = n_classes >= _TREE_CLASSES and design.n_entries * n_classes > _MAX_FLAT_WORK
        return is_slow or (n_classes > _MAX_FLAT_CLASSES and design.n_features * n_classes > _MAX_FLAT_WEIGHTS)


def innermost(model: Any) -> Any:
    """The estimator within a wrapper, whose parameters are searched; or the model itself."""
    return model if getattr(model, "estimator", None) is None else model.estimator


def family_of(model: object) -> Family:
    """That of the innermost estimator. Another library's has the defaults."""
    return getattr(innermost(model), "family", Family())
