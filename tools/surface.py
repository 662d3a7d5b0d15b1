"""What is public in Python: the exported names, the results that they return, and the members of both."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import polars as pl

import manyclass
from manyclass.format.schema import Serializable

MODULES = {"": manyclass, "metrics.": manyclass.metrics, "plots.": manyclass.plots}
_LAZY_MODULES = {"pd": pd, "pl": pl}  # annotations name these, but the package imports them only on use
_BORROWED = ("fit_transform", "score")  # scikit-learn's mixins may supply these
# An estimator's other methods serve the rest of the package.
_ESTIMATOR_METHODS = {
    *("fit", "partial_fit", "fit_transform", "transform", "get_feature_names_out", "score", "path", "calibrate"),
    "retrain",
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "decide", "explain", "top_k", "rules"),
    *("get_depth", "get_n_leaves", "kneighbors", "node_probabilities", "predict_path"),
}
# These declare no attributes, so an instance must show them.
_EXAMPLES = {
    type(example): example for example in (manyclass.metrics.Confusion([[1, 0], [0, 1]]), manyclass.Report(""))
}


def exports() -> dict[str, Any]:
    """Classes and functions, by their names under `manyclass`."""
    named = {prefix + name: getattr(module, name) for prefix, module in MODULES.items() for name in module.__all__}
    return {name: value for name, value in named.items() if not inspect.ismodule(value)}


def results() -> dict[str, type]:
    """The classes that are not exported, but that the annotations of something public hand to a user."""
    known = list(exports().values())
    n_exported = len(known)
    for value in known:  # grows as it is walked
        known += [kind for kind in classes_given(value) if kind not in known]
    return {kind.__name__: kind for kind in known[n_exported:]}


def classes_given(value: Any) -> list[type]:
    """Ours that a function returns, or that a class's methods return and its fields hold."""
    return list(dict.fromkeys(kind for hint in _outputs(value) for kind in _classes_in(hint)))


def methods(kind: type) -> dict[str, Callable[..., Any]]:
    found = {}
    for name in _members(kind):
        member = getattr(kind, name)
        if isinstance(member, property) and typing.get_origin(_returned(member.fget)) is Callable:
            member = getattr(kind(), name)  # a method that only some settings have
        if callable(member):
            found[name] = member
    return found


def attributes(kind: type) -> list[str]:
    """Those that the class shows or declares. An estimator's parameters are left to its signature."""
    if _is_record(kind):
        stored, parameters = [field.name for field in dataclasses.fields(kind)], set()
    elif hasattr(kind, "schema"):
        stored, parameters = sorted(kind.schema.fields), set(inspect.signature(kind).parameters)
    else:
        stored, parameters = list(vars(_EXAMPLES[kind])) if kind in _EXAMPLES else [], set()
    left_out = parameters | set(methods(kind))
    return [name for name in dict.fromkeys(stored + _members(kind)) if name[0] != "_" and name not in left_out]


def is_made_by_users(value: Any) -> bool:
    """Records are only ever read, so their constructors are no part of the interface."""
    return not _is_record(value) and value in exports().values()


def arguments(function: Callable[..., Any]) -> list[str]:
    """As they are typed in a definition, without `self` and annotations."""
    typed: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in typed:
            typed.append("*")
        if parameter.name != "self":
            typed.append(str(parameter.replace(annotation=parameter.empty)).replace("'", '"'))
    return typed


def is_ours(value: Any) -> bool:
    return value.__module__.split(".")[0] == "manyclass"


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not hasattr(value, "fit")


def _members(kind: type) -> list[str]:
    own = {name for base in kind.__mro__ if is_ours(base) for name in vars(base)}
    own -= {"schema", *vars(Serializable)}  # these serve model files
    if hasattr(kind, "fit"):
        properties = {name for name in own if name[-1] == "_" and isinstance(getattr(kind, name), property)}
        own = own & _ESTIMATOR_METHODS | properties - {"present_"}
    return [
        name
        for name in dir(kind)
        if (name in own or name in _BORROWED) and name[0] != "_" and not name.endswith("_request")
    ]


def _returned(function: Any) -> Any:
    return inspect.get_annotations(function, locals=_LAZY_MODULES, eval_str=True).get("return")


def _outputs(value: Any) -> list[Any]:
    if not inspect.isclass(value):
        return [_returned(value)]
    hints = typing.get_type_hints(value) if _is_record(value) else {}
    return [
        *map(_returned, methods(value).values()),
        *(hint for name, hint in hints.items() if name[0] != "_" and name != "schema"),
    ]


def _classes_in(hint: Any) -> Iterator[type]:
    if inspect.isclass(hint) and is_ours(hint):
        yield hint
    for part in typing.get_args(hint):
        yield from _classes_in(part)
