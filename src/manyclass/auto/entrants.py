"""Which of the candidates enter the race, and on which features."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

from manyclass.compute.tensors import stacked_rows
from manyclass.core.errors import InputError
from manyclass.features.embedded import IMAGE
from manyclass.features.plain import PlainColumns, plain_matrix
from manyclass.features.sequences import Sequence
from manyclass.features.sparse import SPARSE
from manyclass.features.table import TableFeatures
from manyclass.models.discriminant import GaussianDiscriminant
from manyclass.models.ensemble.boosting import GradientBoosting
from manyclass.models.kernel_svm import KernelSVM
from manyclass.models.label_tree import LabelTree
from manyclass.models.linear import LinearModel
from manyclass.models.logistic import LogisticRegression
from manyclass.models.plain_classifier import PlainClassifier
from manyclass.models.search import Family
from manyclass.models.sequence import SequenceClassifier
from manyclass.models.training import Training
from manyclass.models.tree_classifier import TreeClassifier
from manyclass.solvers.problem import Design
from manyclass.strategies.hierarchical import Hierarchical
from manyclass.strategies.multi_label import MultiLabel

_MOST_CLASSES = 500  # for a kernel's pairs, and for a tree, which then grows deep and learns little
_MAX_BOOSTED_CLASSES = 1000
_MOST_COVARIANCE_CELLS = 2e6
_TREE_CLASSES, _MOST_FLAT_WORK, _MOST_FLAT_WEIGHTS = 1000, 2e9, 1.5e8
_MOST_LABEL_KERNELS = 1e9  # labels times rows squared
_MOST_SEQUENCES, _MOST_GAP_WORK = 16_000, 5e11  # their gaps fit a kernel's cache, and take a minute or two
_MOST_SELECTION_WORK = 2e8  # entries times classes
_MOST_LINEAR_WORK = 1e9  # entries times classes, past which a kernel is far quicker


def entrants(
    models: list[Any], pinned: dict[str, Any], training: Training, features: TableFeatures | None, tables: list[Any]
) -> dict[Family, Any]:
    """A model that cannot fit in memory drops out, unless it is the last."""

    @cache
    def training_for(is_plain: bool, degree: int | None) -> Training:
        if not is_plain or features is None:
            return training.linear(degree) if degree else training
        matrix = stacked_rows([plain_matrix(features, table, "AutoClassifier") for table in tables])
        return replace(training, design=Design(matrix), n_inputs=matrix.shape[1], columns=PlainColumns(features))

    types, families, refusals = Counter(features.types_.values() if features else ["text"]), {}, []
    types["text"] += types[SPARSE]  # the same families suit both
    if features and features._has(Sequence):
        suited = _for_sequences(models, pinned, training, has_text=types["text"] > 0)
    else:
        suited = [model for model in models if _suits(model, training, types)]
    for model in suited or models[:1]:
        degree = (
            model.degree if isinstance(model, LinearModel) else 1 if getattr(model, "_is_in_lanes", False) else None
        )
        try:
            families[model._family(training_for(isinstance(model, PlainClassifier), degree), calibrated=True)] = model
        except InputError as refusal:
            refusals.append(refusal)
    if not families:
        raise refusals[0]
    return families


def selecting_models(training: Training, features: TableFeatures | None) -> list[Any]:
    """Of far more columns than rows, such as genes, often only a few tell. An encoder's all do."""
    design = training.design
    is_wide = design.n_features >= 2 * design.n_rows and not (design.is_sparse or design.device)
    is_quick = design.n_entries * training.target.n_classes <= _MOST_SELECTION_WORK
    suits = is_wide and is_quick and features is not None and not features._embedded
    return [LogisticRegression(C="cv", l1_ratio=0.5)] * suits


def _for_sequences(models: list[Any], pinned: dict[str, Any], training: Training, has_text: bool) -> list[Any]:
    """A kernel crosses the k-mers with the length. Families are often hundreds of a few rows, too small for pairs."""
    kernels = [model for model in models if isinstance(model, KernelSVM)]
    linear = [model for model in models if _suits(model, training, Counter(text=1))]
    for model in kernels:
        model.set_params(multi_class=pinned.get("multi_class", "one_vs_all"))
    n_rows, n_entries = training.design.n_rows, training.design.n_entries
    if not kernels or has_text or n_rows > _MOST_SEQUENCES or n_rows * n_entries > _MOST_GAP_WORK:
        return linear
    return kernels if n_entries * training.target.n_classes > _MOST_LINEAR_WORK else linear + kernels


def _suits(model: Any, training: Training, types: Counter[str]) -> bool:
    """On text, a linear model is about as accurate as any and far quicker, unless numbers beside it interact."""
    n_classes = training.target.n_classes
    if training.design.device:  # any other family would copy the rows to the host
        return isinstance(model, LinearModel)
    if isinstance(model, MultiLabel):
        is_slow = isinstance(model.estimator, KernelSVM) and n_classes * training.design.n_rows**2 > _MOST_LABEL_KERNELS
        return not is_slow and _suits(model.estimator, training, types)
    if isinstance(model, SequenceClassifier):
        return model._kernel == "linear" or not training.design.is_sparse
    if isinstance(model, LinearModel | LabelTree):
        return isinstance(model, LabelTree) == needs_tree(training)
    if types[IMAGE] and isinstance(model, PlainClassifier):  # one pixel at a time tells them too little
        return False
    if isinstance(model, KernelSVM | TreeClassifier):
        max_classes = _MAX_BOOSTED_CLASSES if isinstance(model, GradientBoosting) else _MOST_CLASSES
        return n_classes <= max_classes and (not types["text"] or types["number"] > 0)
    if isinstance(model, GaussianDiscriminant):
        count = 1 if model.covariance == "shared" else n_classes
        return not types["text"] and count * training.design.n_features**2 <= _MOST_COVARIANCE_CELLS
    return isinstance(model, Hierarchical) or not types["text"]


def needs_tree(training: Training) -> bool:
    """Whether a weight for every feature and class would take too much room, or time."""
    design, n_classes = training.design, training.target.n_classes
    is_slow = n_classes >= _TREE_CLASSES and design.n_entries * n_classes > _MOST_FLAT_WORK
    return is_slow or (n_classes > LabelTree().branching and design.n_features * n_classes > _MOST_FLAT_WEIGHTS)
