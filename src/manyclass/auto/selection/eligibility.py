"""Which of the candidates enter the race, and on which features."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

from manyclass.data.sparse_column import SPARSE
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.encoders import IMAGE
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import RawColumns, raw_matrix
from manyclass.meta.hierarchical.estimator import Hierarchical
from manyclass.meta.multilabel.estimator import MultiLabel
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import SearchSpace
from manyclass.models.ensemble.boosting import GradientBoosting
from manyclass.models.generative.discriminant import GaussianDiscriminant
from manyclass.models.kernel.svm import KernelSVM
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.linear.base import LinearModel
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.sequence.estimator import SequenceClassifier
from manyclass.models.tabular_base import TabularClassifier
from manyclass.models.tree.base import TreeClassifier
from manyclass.solvers.linear.problem import Design
from manyclass.utils.errors import InputError
from manyclass.utils.tensors import stacked_rows

_MAX_CLASSES = 500  # for a kernel's pairs, and for a tree, which then grows deep and learns little
_MAX_BOOSTED_CLASSES = 1000
_MAX_COVARIANCE_CELLS = 2e6
_TREE_CLASSES, _MAX_FLAT_WORK, _MAX_FLAT_WEIGHTS = 1000, 2e9, 1.5e8
_MAX_LABEL_KERNELS = 1e9  # labels times rows squared
_MAX_SEQUENCES, _MAX_GAP_WORK = 16_000, 5e11  # their gaps fit a kernel's cache, and take a minute or two
_MAX_SELECTION_WORK = 2e8  # entries times classes
_MAX_LINEAR_WORK = 1e9  # entries times classes, past which a kernel is far quicker


def eligible_candidates(
    models: list[Any], pinned: dict[str, Any], dataset: Dataset, features: TableFeatures | None, tables: list[Any]
) -> dict[SearchSpace, Any]:
    """A model that cannot fit in memory drops out, unless it is the last."""

    @cache
    def dataset_for(is_plain: bool, degree: int | None) -> Dataset:
        if not is_plain or features is None:
            return dataset.linear(degree) if degree else dataset
        matrix = stacked_rows([raw_matrix(features, table, "AutoClassifier") for table in tables])
        return replace(dataset, design=Design(matrix), n_inputs=matrix.shape[1], columns=RawColumns(features))

    types, spaces, refusals = Counter(features.types_.values() if features else ["text"]), {}, []
    types["text"] += types[SPARSE]  # the same families suit both
    if features and features._has(Sequence):
        suited = _for_sequences(models, pinned, dataset, has_text=types["text"] > 0)
    else:
        suited = [model for model in models if _suits(model, dataset, types)]
    for model in suited or models[:1]:
        degree = (
            model.degree if isinstance(model, LinearModel) else 1 if getattr(model, "_is_in_lanes", False) else None
        )
        try:
            spaces[model.search_space(dataset_for(isinstance(model, TabularClassifier), degree), calibrated=True)] = (
                model
            )
        except InputError as refusal:
            refusals.append(refusal)
    if not spaces:
        raise refusals[0]
    return spaces


def selecting_models(dataset: Dataset, features: TableFeatures | None) -> list[Any]:
    """Of far more columns than rows, such as genes, often only a few tell. An encoder's all do."""
    design = dataset.design
    is_wide = design.n_features >= 2 * design.n_rows and not (design.is_sparse or design.device)
    is_quick = design.n_entries * dataset.target.n_classes <= _MAX_SELECTION_WORK
    suits = is_wide and is_quick and features is not None and not features._embedded
    return [LogisticRegression(C="cv", l1_ratio=0.5)] * suits


def _for_sequences(models: list[Any], pinned: dict[str, Any], dataset: Dataset, has_text: bool) -> list[Any]:
    """A kernel crosses the k-mers with the length. Families are often hundreds of a few rows, too small for pairs."""
    kernels = [model for model in models if isinstance(model, KernelSVM)]
    linear = [model for model in models if _suits(model, dataset, Counter(text=1))]
    for model in kernels:
        model.set_params(multi_class=pinned.get("multi_class", "one_vs_all"))
    n_rows, n_entries = dataset.design.n_rows, dataset.design.n_entries
    if not kernels or has_text or n_rows > _MAX_SEQUENCES or n_rows * n_entries > _MAX_GAP_WORK:
        return linear
    return kernels if n_entries * dataset.target.n_classes > _MAX_LINEAR_WORK else linear + kernels


def _suits(model: Any, dataset: Dataset, types: Counter[str]) -> bool:
    """On text, a linear model is about as accurate as any and far quicker, unless numbers beside it interact."""
    n_classes = dataset.target.n_classes
    if dataset.design.device:  # any other family would copy the rows to the host
        return isinstance(model, LinearModel)
    if isinstance(model, MultiLabel):
        is_slow = isinstance(model.estimator, KernelSVM) and n_classes * dataset.design.n_rows**2 > _MAX_LABEL_KERNELS
        return not is_slow and _suits(model.estimator, dataset, types)
    if isinstance(model, SequenceClassifier):
        return model._kernel == "linear" or not dataset.design.is_sparse
    if isinstance(model, LinearModel | LabelTree):
        return isinstance(model, LabelTree) == needs_tree(dataset)
    if types[IMAGE] and isinstance(model, TabularClassifier):  # one pixel at a time tells them too little
        return False
    if isinstance(model, KernelSVM | TreeClassifier):
        max_classes = _MAX_BOOSTED_CLASSES if isinstance(model, GradientBoosting) else _MAX_CLASSES
        return n_classes <= max_classes and (not types["text"] or types["number"] > 0)
    if isinstance(model, GaussianDiscriminant):
        count = 1 if model.covariance == "shared" else n_classes
        return not types["text"] and count * dataset.design.n_features**2 <= _MAX_COVARIANCE_CELLS
    return isinstance(model, Hierarchical) or not types["text"]


def needs_tree(dataset: Dataset) -> bool:
    """Whether a weight for every feature and class would take too much room, or time."""
    design, n_classes = dataset.design, dataset.target.n_classes
    is_slow = n_classes >= _TREE_CLASSES and design.n_entries * n_classes > _MAX_FLAT_WORK
    return is_slow or (n_classes > LabelTree().branching and design.n_features * n_classes > _MAX_FLAT_WEIGHTS)
