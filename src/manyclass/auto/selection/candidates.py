"""The models that an automatic job tries: those that the user names or allows, and that suit the data."""

import inspect
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from manyclass import catalog
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy
from manyclass.data.image_io import IMAGE
from manyclass.data.sparse_column import SPARSE
from manyclass.data.table import name_key
from manyclass.features.bio.sequences import Sequence
from manyclass.features.tabular.encoders import Category, Scaled
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import RawColumns, raw_matrix
from manyclass.meta.multilabel.estimator import MultiLabel
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace
from manyclass.models.base import Classifier, Learner
from manyclass.models.family import DataProfile, innermost
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.sequence.estimator import SequenceClassifier
from manyclass.solvers.linear.problem import Design, stacked_rows
from manyclass.utils.errors import InputError, quoted, suggestion

REGRESSION = "robust-regression"
_OF_SETS = ("chain", "threshold")
_SHARED = ("class_weight", "device", "n_jobs", "random_state")
_MAX_SEQUENCES, _MAX_DISTANCE_WORK = 16_000, 5e11  # their distances fit a kernel's cache, and take a minute or two
_MAX_SELECTION_WORK = 2e8  # entries times classes
_MAX_LINEAR_WORK = 1e9  # entries times classes, past which a kernel is far quicker


def _kind(name: str) -> type[Learner]:
    return catalog.imported(catalog.FAMILIES[name])


def _takes_estimator(kind: type[Learner]) -> bool:
    """Whether it cannot do without a classifier to wrap."""
    return any(own.default is own.empty for own in inspect.signature(kind).parameters.values())


def _forms(kind: type[Learner]) -> list[Learner]:
    return [kind(**params) for params in kind.family.candidates]


def candidates(estimator: str, params: dict[str, Any], **tree: object) -> list[Learner]:
    """Unfitted models with `params` pinned. A `tree` of the classes brings in the families that take one."""
    if estimator != "auto" and estimator not in catalog.FAMILIES:
        hint = suggestion(estimator, ["auto", *catalog.FAMILIES])
        raise InputError(f"There is no estimator {quoted(estimator)}. {hint}")
    if estimator != "auto" and _takes_estimator(_kind(estimator)):
        return _wrapped(_kind(estimator), params)
    models, tree = [], {name: value for name, value in tree.items() if value is not None}
    for kind in map(_kind, catalog.FAMILIES if estimator == "auto" else [estimator]):
        takes_tree = bool(tree) and tree.keys() <= inspect.signature(kind).parameters.keys()
        if estimator != "auto" or kind.family.is_automatic or takes_tree:
            own = (tree if takes_tree else {}) | (kind.family.unnamed_params if estimator == "auto" else {})
            models += [model.set_params(**own) for model in _forms(kind)]
    if estimator == "auto" and "degree" in params and "kernel" not in params:  # that asks for polynomial features
        models = [model for model in models if model.family.is_linear]
    return _pinned(models, estimator, params)


def chain_candidates(estimator: str, params: dict[str, Any]) -> list[Learner]:
    """Unfitted models of sequences."""
    if estimator != "auto":
        raise InputError(
            "Sequences have a model of their own, so leave --estimator out. Its form is set by --param, as in "
            "method=max_margin or degree=3."
        )
    return _pinned(_forms(SequenceClassifier)[: 1 if {"kernel", "degree"} & set(params) else None], estimator, params)


def set_candidates(estimator: str, params: dict[str, Any], aim: str, is_balanced: bool) -> list[Learner]:
    """Unfitted `MultiLabel`s, each around a family that gets the parameters that are not its own."""
    own: Params = {"threshold": aim, "calibrate": True, **{key: params[key] for key in _OF_SETS if key in params}}
    others = {key: value for key, value in params.items() if key not in _OF_SETS}
    if estimator in catalog.FAMILIES and not _may_go_inside(estimator):
        raise InputError(f"{quoted(estimator)} cannot give several labels a row. Choose another estimator.")
    if estimator == "auto":
        forms = [(kind, form) for kind in map(_kind, catalog.FAMILIES) for form in kind.family.label_set_candidates]
        chosen = [kind(**form) for kind, form in forms if not is_balanced or "balanced" in form.values()]
        inner = _pinned(chosen, estimator, others)
    else:
        inner = candidates(estimator, others)
        if (balanced := inner[0].family.balanced_labels if is_balanced else {}) is None:
            name = estimator.replace("-", " ")
            raise InputError(f"A {name} cannot balance several labels a row. Leave --class-weight out.")
        defaults = {key: value for key, value in inner[0].family.per_label_params.items() if key not in others}
        for model in inner:
            model.set_params(**defaults, **balanced)
    return _valid([MultiLabel(model, **own) for model in inner], {})


def _may_go_inside(name: str) -> bool:
    return issubclass(kind := _kind(name), Classifier) and not kind.family.is_wrapper


def _pinned(models: list[Learner], estimator: str, params: dict[str, Any]) -> list[Learner]:
    """Those of the models that have all the `params`, with them set."""
    for key in params:
        if key in _SHARED:
            raise InputError(
                f"{key} applies to the whole job. Set it there (--class-weight, --device, --threads, --seed)."
            )
        known = sorted({name for model in models for name in model.get_params()} - set(_SHARED))
        models = [model for model in models if key in model.get_params()]
        if not models:
            kinds: list[type[Learner]] = [*map(_kind, catalog.FAMILIES), MultiLabel, SequenceClassifier]
            owners = " or ".join(kind.schema.tag for kind in kinds if key in inspect.signature(kind).parameters)
            hint = f"It belongs to {owners}." if owners else suggestion(str(key), known)
            raise InputError(f"Estimator {quoted(estimator)} has no parameter {quoted(key)} here. {hint}")
    if params.get("kernel") == "precomputed":
        raise InputError("A precomputed kernel is no table of features. Use manyclass.KernelSVM for it, from Python.")
    # Factors by column name wait until the columns are known.
    pinned = params | {"penalty_factor": []} if isinstance(params.get("penalty_factor"), dict) else params
    models = _valid(models, pinned)
    # Two forms of a family may differ only in what was pinned.
    return list({(type(own), str(own.get_params(deep=False))): own for own in models}.values())


def _wrapped(kind: type[Learner], params: dict[str, Any]) -> list[Learner]:
    """Wrappers around the family that the parameter `estimator` names, which gets all that are not theirs."""
    inside, names = params.get("estimator", "linear-svm"), set(inspect.signature(kind).parameters) - set(_SHARED)
    choices = list(filter(_may_go_inside, catalog.FAMILIES))
    if not isinstance(inside, str) or (inside in ("auto", *catalog.FAMILIES) and inside not in choices):
        raise InputError(f"{quoted(inside)} cannot go inside {kind.schema.tag}. {suggestion('', choices)}")
    inner = candidates(inside, {key: value for key, value in params.items() if key not in names})
    own = {key: value for key, value in params.items() if key in names}
    return _valid([kind(**own | {"estimator": model}) for model in inner], {})


def _valid(models: list[Learner], pinned: dict[str, Any]) -> list[Learner]:
    """Those of the models that accept the `pinned` values. Raises `InputError` if none does."""
    fitting, faults = [], []
    for model in models:
        try:
            model.set_params(**pinned).check_params()
            fitting.append(model)
        except ValueError as error:
            faults.append(str(error))
    if not fitting:
        raise InputError(faults[min(1, len(faults) - 1)])
    return fitting


def with_factors_by_column(model: Learner, params: dict[str, Any] | None, features: TableEncoder | None) -> Learner:
    """The model, with a dict as `penalty_factor` spread from each named column to all the features made from it."""
    factors, linear = (params or {}).get("penalty_factor"), innermost(model)
    if not isinstance(factors, dict):
        return model
    if features is None or linear.degree > 1:
        raise InputError("penalty_factor can name columns only of a table, at degree=1. Give a list, one a feature.")
    by_key = {name_key(str(name)): factor for name, factor in factors.items()}
    for name in factors:
        if name_key(str(name)) not in map(name_key, features.used_names):
            hint = suggestion(str(name), features.used_names)
            raise InputError(f"penalty_factor names {quoted(name)}, which is no column in use. {hint}")
    values = np.array([by_key.get(name_key(part.name), 1) for part in features.encoders_], dtype=object)
    linear.set_params(penalty_factor=values.repeat([part.width for part in features.encoders_]).tolist())
    return model


def eligible_candidates(
    models: list[Learner], pinned: dict[str, Any], dataset: Dataset, features: TableFeatures | None
) -> list[Learner]:
    """The models that suit the data; failing those, the first."""
    types = set(features.types_.values() if features else ["text"])
    has_plain = features is not None and (features.has_encoder(Scaled) or features.has_encoder(Category))
    data = DataProfile(dataset, bool(types & {"text", SPARSE}), has_plain, IMAGE in types)
    if dataset.design.device:
        suited = [model for model in models if model.family.takes_tensors]
    elif features and features.has_encoder(Sequence):
        suited = _for_sequences(models, pinned, data)
    else:
        suited = [model for model in models if model.suits(data)]
    needless = [tag for model in suited for tag in model.supersedes(data)]
    suited = [model for model in suited if model.schema.tag not in needless]
    return suited + [own for own in models if own.family.is_requested and own not in suited] or models[:1]


def search_spaces(
    models: list[Learner], dataset: Dataset, features: TableFeatures | None, tables: list[Input]
) -> dict[SearchSpace, Learner]:
    """The models, by their search spaces. One that cannot fit in memory drops out."""

    @cache
    def dataset_for(is_raw: bool, degree: int | None) -> Dataset:
        if not is_raw or features is None:
            return dataset.linear(degree) if degree else dataset
        matrix = stacked_rows([as_scipy(raw_matrix(features, table, "AutoClassifier")) for table in tables])
        return replace(dataset, design=Design(matrix), n_inputs=matrix.shape[1], columns=RawColumns(features))

    spaces, refusals = {}, []
    for model in models:
        try:
            spaces[model.search_space(dataset_for(model.takes_raw, model.linear_degree), calibrated=True)] = model
        except InputError as refusal:
            refusals.append(refusal)
    if not spaces:
        raise refusals[0]
    return spaces


def selecting_models(dataset: Dataset, features: TableFeatures | None) -> list[Learner]:
    """An elastic net, for far more columns than rows, such as genes, of which few matter. All of an encoder's do."""
    design = dataset.design
    is_wide = design.n_features >= 2 * design.n_rows and not (design.is_sparse or design.device)
    is_quick = design.n_entries * dataset.target.n_classes <= _MAX_SELECTION_WORK
    suits = is_wide and is_quick and features is not None and not features.embedded
    return [LogisticRegression(C="cv", l1_ratio=0.5)] * suits


def _for_sequences(models: list[Learner], pinned: dict[str, Any], data: DataProfile) -> list[Learner]:
    """Those that suit k-mers: the ones that suit text, and a kernel, which crosses the k-mers with the length."""
    kernels = [model for model in models if model.family.kmer_params is not None]
    linear = [model for model in models if model.suits(DataProfile(data.dataset, has_text=True))]
    for model in kernels:
        model.set_params(**{key: pinned.get(key, value) for key, value in (model.family.kmer_params or {}).items()})
    n_rows, n_entries = data.dataset.design.n_rows, data.dataset.design.n_entries
    if not kernels or data.has_text or n_rows > _MAX_SEQUENCES or n_rows * n_entries > _MAX_DISTANCE_WORK:
        return linear
    return kernels if n_entries * data.n_classes > _MAX_LINEAR_WORK else linear + kernels
