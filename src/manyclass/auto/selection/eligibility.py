"""Which of the candidates enter the race, and on which features."""

from dataclasses import replace
from functools import cache
from typing import Any

from manyclass.core.validation import as_scipy
from manyclass.data.image_io import IMAGE
from manyclass.data.sparse_column import SPARSE
from manyclass.features.bio.sequences import Sequence
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import RawColumns, raw_matrix
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import SearchSpace
from manyclass.models.family import DataProfile
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.solvers.linear.problem import Design, stacked_rows
from manyclass.utils.errors import InputError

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
        matrix = stacked_rows([as_scipy(raw_matrix(features, table, "AutoClassifier")) for table in tables])
        return replace(dataset, design=Design(matrix), n_inputs=matrix.shape[1], columns=RawColumns(features))

    types, spaces, refusals = set(features.types_.values() if features else ["text"]), {}, []
    data = DataProfile(dataset, bool(types & {"text", SPARSE}), "number" in types, IMAGE in types)
    if dataset.design.device:
        suited = [model for model in models if model.family.takes_tensors]
    elif features and features.has_encoder(Sequence):
        suited = _for_sequences(models, pinned, data)
    else:
        suited = [model for model in models if model.suits(data)]
    for model in suited or models[:1]:
        try:
            spaces[model.search_space(dataset_for(model.takes_raw, model.linear_degree), calibrated=True)] = model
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
    suits = is_wide and is_quick and features is not None and not features.embedded
    return [LogisticRegression(C="cv", l1_ratio=0.5)] * suits


def _for_sequences(models: list[Any], pinned: dict[str, Any], data: DataProfile) -> list[Any]:
    """Those that suit k-mers: the ones that suit text, and a kernel, which crosses the k-mers with the length."""
    kernels = [model for model in models if model.family.kmer_params is not None]
    linear = [model for model in models if model.suits(DataProfile(data.dataset, has_text=True))]
    for model in kernels:
        model.set_params(**{key: pinned.get(key, value) for key, value in model.family.kmer_params.items()})
    n_rows, n_entries = data.dataset.design.n_rows, data.dataset.design.n_entries
    if not kernels or data.has_text or n_rows > _MAX_SEQUENCES or n_rows * n_entries > _MAX_GAP_WORK:
        return linear
    return kernels if n_entries * data.n_classes > _MAX_LINEAR_WORK else linear + kernels
