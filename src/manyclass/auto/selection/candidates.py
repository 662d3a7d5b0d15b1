"""The model families that may be trained on a table, by the names that users give them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from manyclass.data.table import name_key
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.meta.hierarchical.estimator import Hierarchical
from manyclass.meta.multiclass.one_vs_all import OneVsAll
from manyclass.meta.multiclass.one_vs_one import OneVsOne
from manyclass.meta.multiclass.output_codes import OutputCodes
from manyclass.meta.multilabel.estimator import MultiLabel
from manyclass.models.ensemble.boosting import GradientBoosting
from manyclass.models.ensemble.forest import RandomForest
from manyclass.models.generative.discriminant import GaussianDiscriminant
from manyclass.models.generative.naive_bayes import NaiveBayes
from manyclass.models.kernel.svm import KernelSVM
from manyclass.models.label_tree.estimator import LabelTree
from manyclass.models.linear.base import LinearModel
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.linear.perceptron import Perceptron
from manyclass.models.linear.robust_regression import RobustRegression
from manyclass.models.linear.svm import LinearSVM
from manyclass.models.neighbors.estimator import KNeighbors
from manyclass.models.sequence.estimator import SequenceClassifier
from manyclass.models.tree.estimator import DecisionTree
from manyclass.utils.errors import InputError, quoted, suggestion

REGRESSION = "robust-regression"

_AUTOMATIC: list[Any] = [
    LinearSVM(C="cv"),
    LogisticRegression(C="cv"),
    GradientBoosting(),
    RandomForest(),
    KernelSVM(C="cv", gamma="cv"),
    KNeighbors("cv", weights="distance"),
    GaussianDiscriminant("shared", shrinkage="cv"),
    GaussianDiscriminant("per_class", shrinkage="cv"),
    DecisionTree(ccp_alpha="cv"),
    NaiveBayes(alpha="cv", var_smoothing="cv"),
    LabelTree(C="cv"),
]
_HIERARCHICAL = Hierarchical(C="cv")
_PLAIN: list[Any] = [*_AUTOMATIC, _HIERARCHICAL, Perceptron(), RobustRegression(C="cv")]
_FOR_SETS: list[Any] = [
    LinearSVM(C="cv"),
    LinearSVM(C="cv", positive_weight="balanced"),
    KernelSVM(C="cv"),
    LabelTree("cv"),
]
_FOR_CHAINS: list[Any] = [SequenceClassifier(C="cv"), SequenceClassifier(C="cv", kernel="poly")]
_OF_SETS = ("chain", "threshold")
_WRAPPERS = {kind.schema.tag: kind for kind in (OneVsAll, OneVsOne, OutputCodes)}
FAMILIES = list(dict.fromkeys([*(model.schema.tag for model in _PLAIN), *_WRAPPERS]))

_SHARED = ("class_weight", "device", "n_jobs", "random_state")


def candidates(estimator: str, params: dict[str, Any], **tree: Any) -> list[Any]:
    """Unfitted models with `params` pinned. `tree` has the parameters of `Hierarchical` that give it a tree."""
    if estimator != "auto" and estimator not in FAMILIES:
        raise InputError(f"There is no estimator {quoted(estimator)}. {suggestion(estimator, ['auto', *FAMILIES])}")
    if estimator in _WRAPPERS:
        return _wrapped(_WRAPPERS[estimator], params)
    automatic = _AUTOMATIC + [_HIERARCHICAL] * any(value is not None for value in tree.values())
    named = automatic if estimator == "auto" else [model for model in _PLAIN if model.schema.tag == estimator]
    models = [
        clone(model)
        for model in named
        if params.get("covariance") is None or getattr(model, "covariance", "") != "per_class"
    ]
    if estimator == "auto" and "degree" in params and "kernel" not in params:  # that asks for polynomial features
        models = [model for model in models if isinstance(model, LinearModel)]
    for model in models:
        if isinstance(model, Hierarchical):
            model.set_params(**tree)
    return _pinned(models, estimator, params)


def chain_candidates(estimator: str, params: dict[str, Any]) -> list[Any]:
    if estimator != "auto":
        raise InputError(
            "Sequences have a model of their own, so leave --estimator out. Its form is set by --param, as in "
            "method=max_margin or degree=3."
        )
    return _pinned(clone(_FOR_CHAINS[:1] if {"kernel", "degree"} & set(params) else _FOR_CHAINS), estimator, params)


def set_candidates(estimator: str, params: dict[str, Any], aim: str, is_balanced: bool) -> list[Any]:
    """Each is a `MultiLabel`, around a family that gets the parameters that are not its own."""
    own: dict[str, Any] = {"threshold": aim, "calibrate": True} | {
        key: params[key] for key in _OF_SETS if key in params
    }
    others = {key: value for key, value in params.items() if key not in _OF_SETS}
    if estimator in (REGRESSION, _HIERARCHICAL.schema.tag, *_WRAPPERS):
        raise InputError(f"{quoted(estimator)} cannot give several labels a row. Choose another estimator.")
    if estimator == "auto":
        inner = _pinned(clone(_FOR_SETS[1:2] if is_balanced else _FOR_SETS), estimator, others)
    else:
        inner = candidates(estimator, others)
        if isinstance(inner[0], KernelSVM) and "gamma" not in others:  # or each label would search its own, at each C
            inner[0].set_params(gamma=KernelSVM().gamma)
        for model in inner if is_balanced else []:
            if isinstance(model, LabelTree):
                raise InputError("A label tree cannot balance several labels a row. Leave --class-weight out.")
            model.set_params(**{"positive_weight" if type(model) is LinearSVM else "class_weight": "balanced"})
    return _valid([MultiLabel(model, **own) for model in {repr(model): model for model in inner}.values()], {})


def _pinned(models: list[Any], estimator: str, params: dict[str, Any]) -> list[Any]:
    """A family that lacks one of the parameters is out of the running."""
    for key in params:
        if key in _SHARED:
            raise InputError(
                f"{key} applies to the whole job. Set it there (--class-weight, --device, --threads, --seed)."
            )
        known = sorted({name for model in models for name in model.get_params()} - set(_SHARED))
        models = [model for model in models if key in model.get_params()]
        if not models:
            others = [*_PLAIN, *(kind(None) for kind in _WRAPPERS.values()), MultiLabel(), SequenceClassifier()]
            owners = " or ".join(dict.fromkeys(model.schema.tag for model in others if key in model.get_params()))
            hint = f"It belongs to {owners}." if owners else suggestion(str(key), known)
            raise InputError(f"Estimator {quoted(estimator)} has no parameter {quoted(key)} here. {hint}")
    if params.get("kernel") == "precomputed":
        raise InputError("A precomputed kernel is no table of features. Use manyclass.KernelSVM for it, from Python.")
    # Factors by column name wait until the columns are known.
    pinned = params | {"penalty_factor": []} if isinstance(params.get("penalty_factor"), dict) else params
    return _valid(models, pinned)


def _valid(models: list[Any], pinned: dict[str, Any]) -> list[Any]:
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


def _wrapped(kind: Any, params: dict[str, Any]) -> list[Any]:
    """The parameter `estimator` names the family inside, which gets those that are not the wrapper's."""
    inside, own = params.get("estimator", "linear-svm"), set(kind(None).get_params()) - set(_SHARED)
    outside = "auto", REGRESSION, _HIERARCHICAL.schema.tag, *_WRAPPERS
    if not isinstance(inside, str) or inside in outside:
        choices = [name for name in FAMILIES if name not in outside]
        raise InputError(f"{quoted(inside)} cannot go inside {kind.schema.tag}. {suggestion('', choices)}")
    inner = candidates(inside, {key: value for key, value in params.items() if key not in own})
    models = [
        kind(**{key: value for key, value in params.items() if key in own} | {"estimator": model}) for model in inner
    ]
    try:
        models[0].check_params()
    except ValueError as error:
        raise InputError(str(error)) from error
    return models


def with_factors_by_column(model: Any, params: dict[str, Any] | None, features: TableFeatures | None) -> Any:
    """A dict as `penalty_factor` gives each named column's factor to all the features made from it."""
    factors, linear = (params or {}).get("penalty_factor"), getattr(model, "estimator", model)
    if not isinstance(factors, dict):
        return model
    if features is None or linear.degree > 1:
        raise InputError("penalty_factor can name columns only of a table, at degree=1. Give a list, one a feature.")
    by_key = {name_key(str(name)): factor for name, factor in factors.items()}
    for name in factors:
        if name_key(str(name)) not in map(name_key, features._used_names):
            hint = suggestion(str(name), features._used_names)
            raise InputError(f"penalty_factor names {quoted(name)}, which is no column in use. {hint}")
    values = np.array([by_key.get(name_key(part.name), 1) for part in features._encoders], dtype=object)
    linear.set_params(penalty_factor=values.repeat([part.width for part in features._encoders]).tolist())
    return model
