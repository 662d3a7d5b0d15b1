"""Which of the candidates enter the race, and on which features."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

from manyclass.core.errors import InputError
from manyclass.features.plain import PlainColumns, plain_matrix
from manyclass.features.sequences import Sequence
from manyclass.features.table import TableFeatures
from manyclass.models.discriminant import GaussianDiscriminant
from manyclass.models.kernel_svm import KernelSVM
from manyclass.models.linear import LinearModel
from manyclass.models.plain_classifier import PlainClassifier
from manyclass.models.search import Family
from manyclass.models.training import Training
from manyclass.models.tree import DecisionTree
from manyclass.solvers.problem import Design

_MOST_CLASSES = 500  # for a kernel's pairs, and for a tree, which then grows deep and learns little
_MOST_COVARIANCE_CELLS = 2e6
_MOST_SEQUENCES, _MOST_GAP_WORK = 16_000, 5e11  # their gaps fit a kernel's cache, and take a minute or two
_MOST_LINEAR_WORK = 1e9  # entries times classes, past which a kernel is far quicker


def entrants(
    models: list[Any], pinned: dict[str, Any], training: Training, features: TableFeatures | None, table: Any
) -> dict[Family, Any]:
    """A model that cannot fit in memory drops out, unless it is the last."""

    @cache
    def training_for(is_plain: bool, degree: int | None) -> Training:
        if not is_plain or features is None:
            return training.linear(degree) if degree else training
        matrix = plain_matrix(features, table, "AutoClassifier")
        return replace(training, design=Design(matrix), n_inputs=matrix.shape[1], columns=PlainColumns(features))

    types, families, refusals = Counter(features.types_.values() if features else ["text"]), {}, []
    if features and features._has(Sequence):
        suited = _for_sequences(models, pinned, training, has_text=types["text"] > 0)
    else:
        suited = [model for model in models if _suits(model, training, types)]
    for model in suited or models[:1]:
        degree = model.degree if isinstance(model, LinearModel) else None
        try:
            families[model._family(training_for(isinstance(model, PlainClassifier), degree), calibrated=True)] = model
        except InputError as refusal:
            refusals.append(refusal)
    if not families:
        raise refusals[0]
    return families


def _for_sequences(models: list[Any], pinned: dict[str, Any], training: Training, has_text: bool) -> list[Any]:
    """A kernel crosses the k-mers with the length. Families are often hundreds of a few rows, too small for pairs."""
    kernels = [model for model in models if isinstance(model, KernelSVM)]
    linear = [model for model in models if isinstance(model, LinearModel)]
    for model in kernels:
        model.set_params(multi_class=pinned.get("multi_class", "one_vs_all"))
    n_rows, n_entries = training.design.n_rows, training.design.matrix.size
    if not kernels or has_text or n_rows > _MOST_SEQUENCES or n_rows * n_entries > _MOST_GAP_WORK:
        return linear
    return kernels if n_entries * training.target.n_classes > _MOST_LINEAR_WORK else linear + kernels


def _suits(model: Any, training: Training, types: Counter[str]) -> bool:
    """On text, a linear model is about as accurate as any and far quicker, unless numbers beside it interact."""
    n_classes = training.target.n_classes
    if isinstance(model, KernelSVM | DecisionTree):
        return n_classes <= _MOST_CLASSES and (not types["text"] or types["number"] > 0)
    if isinstance(model, GaussianDiscriminant):
        count = 1 if model.covariance == "shared" else n_classes
        return not types["text"] and count * training.design.n_features**2 <= _MOST_COVARIANCE_CELLS
    return isinstance(model, LinearModel) or not types["text"]
