"""Declared state as JSON and arrays, which is what a model file holds. `docs/model-file.md` has the format."""

import io
import json
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from manyclass.format.packing import Stored, packed, packed_if_coarse, write_zip
from manyclass.format.schema import ClassLabels, Field, Nested, Serializable, State, Strings, Value, is_ours
from manyclass.utils.errors import InputError

FORMAT_VERSION = 2  # a file without packed arrays is of version 1


def recorded(model: Serializable, is_tight: bool) -> tuple[State, dict[str, np.ndarray]]:
    """A model's index, and the arrays that this names."""
    arrays, stored = dict[str, np.ndarray](), list[Stored]()

    def store(array: np.ndarray) -> str:
        arrays[name := f"{len(arrays)}.npy"] = array
        return name

    def pack(array: np.ndarray) -> Stored:
        stored.append(own := (packed if is_tight else packed_if_coarse)(array, store))
        return own

    record = _describe(model, pack)
    version = FORMAT_VERSION if is_tight or any(isinstance(own, dict) for own in stored) else 1
    return {"format": "manyclass", "version": version, "model": record}, arrays


def tight_size(model: Serializable) -> int:
    """The bytes of a model's file, if it is packed tightly."""
    index, arrays = recorded(model, is_tight=True)
    file = io.BytesIO()
    write_zip(file, json.dumps(index).encode(), arrays, is_tight=True)
    return file.tell()


def _describe(part: Serializable, store: Callable[[np.ndarray], Stored]) -> State:
    """An object's record. `store` takes its arrays."""
    record = _heading(part)
    part.check_fitted()
    if keys := getattr(part, "column_keys_", None):
        record["columns"] = keys
    fields = (own for own in part.schema.attributes() if not own[2].optional or _is_set(part, own[1]))
    return record | {"state": {key: _encode(field, part.saved_value(name), store) for key, name, field in fields}}


def _is_set(part: Serializable, attribute: str) -> bool:
    """Whether an optional field must be written: it is there, and is not the empty value that its class gives it."""
    default, value = getattr(type(part), attribute, ...), getattr(part, attribute, ...)
    return value is not ... and not (
        default in (None, (), 0) and isinstance(value, list | tuple | int | None) and not value
    )


def _heading(part: object) -> State:
    """An object's record without its fitted state."""
    if not (isinstance(part, Serializable) and is_ours(part)):
        raise InputError(
            f"A {type(part).__name__} cannot be saved: a model file holds only manyclass's own estimators. Use pickle."
        )
    record: State = {"tag": part.schema.tag, "version": part.schema.version}
    if (params := part.saved_params()) is not None:
        record["params"] = {name: _as_json(value) for name, value in params.items()}
    return record


def _encode(field: Field, value: Any, store: Callable[[np.ndarray], Stored]) -> object:  # noqa: ANN401
    """A value as JSON. Its type is whatever its `field` declares."""
    if value is None:
        return None
    match field:
        case Value():
            return _as_json(field.kind(value))
        case Nested():
            return [_describe(part, store) for part in value] if field.many else _describe(value, store)
        case Strings() | ClassLabels() if not isinstance(value, np.ndarray) or value.dtype == object:
            return list(value)
    return store(value)


def _as_json(value: object) -> object:
    """A parameter as JSON, which has no tuples or infinity, and no keys but strings."""
    if hasattr(value, "fit"):
        return {"estimator": _heading(value)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if value == math.inf:
        return {"float": "inf"}
    if isinstance(value, dict):
        return {"dict": [[_as_json(key), _as_json(item)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        items = [_as_json(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, np.random.RandomState):  # it has moved on since the fit, and could not repeat it
        return None
    return list(value) if isinstance(value, range) else value
