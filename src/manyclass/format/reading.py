"""Restoring saved objects from an archive, with every type, shape and index checked."""

import math
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manyclass.format.archive import Archive, Damaged
from manyclass.format.packing import unpacked
from manyclass.format.records import FORMAT_VERSION
from manyclass.format.schema import Array, ClassLabels, Field, Nested, Serializable, State, Strings, Value
from manyclass.utils.errors import InputError, listed

ClassOf = Callable[[str], type[Serializable] | None]  # by tag
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError, EOFError, OverflowError, RuntimeError)


class _TooNew(Exception):
    """The file has a version or a tag that this release does not know."""


def read_model(path: Path, class_of: ClassOf, check_tag: Callable[[str], object] = str) -> Serializable:
    """The object in a model file. Raises `InputError` for a damaged, foreign or newer file.

    `check_tag` may refuse the object before it is read.
    """
    with path.open("rb") as file:
        try:
            archive = Archive(file, path)
            index = archive.index()
            if index["version"] > FORMAT_VERSION:
                raise _TooNew
            check_tag(index["model"]["tag"])
            return _restore(index["model"], archive, class_of)
        except InputError:
            raise
        except _TooNew:
            raise InputError(f"{path} was written by a newer manyclass. Upgrade to read it.") from None
        except (Damaged, zipfile.BadZipFile, zlib.error, *_MALFORMED) as error:
            cause = error if isinstance(error, Damaged) else "its contents are malformed"
            raise InputError(f"{path} is a damaged model file: {cause}. Copy it again, or train again.") from error


def _parameter(value: object, class_of: ClassOf) -> object:
    """A constructor's argument, from its JSON."""
    read = partial(_parameter, class_of=class_of)
    if value == {"float": "inf"}:
        return math.inf
    if isinstance(value, dict) and "dict" in value:
        return {read(key): read(item) for key, item in value["dict"]}
    if isinstance(value, dict) and "estimator" in value:
        return _unfitted(value["estimator"], class_of)
    if isinstance(value, dict):
        return tuple(map(read, value["tuple"]))
    return list(map(read, value)) if isinstance(value, list) else value


def _unfitted(record: State, class_of: ClassOf) -> Serializable:
    """An instance of a record's class, with its parameters."""
    if (kind := class_of(record["tag"])) is None or record["version"] > kind.schema.version:
        raise _TooNew
    return kind.from_params({name: _parameter(value, class_of) for name, value in record.get("params", {}).items()})


def _restore(record: State, archive: Archive, class_of: ClassOf) -> Serializable:
    """The object of a record: upgraded to the current version, with each field checked."""
    part, sizes = _unfitted(record, class_of), dict[str, int]()
    schema, version = part.schema, record["version"]
    if version != schema.version and version not in schema.upgrades:
        raise Damaged(f"no release wrote version {version} of {schema.tag}")
    state = schema.upgraded(record["state"], version)
    if strangers := state.keys() - schema.fields.keys():
        raise Damaged(f"{schema.tag} has no field {listed(sorted(strangers))}")
    for key, name, field in schema.attributes():
        if key in state or not field.optional:
            is_none = state[key] is None and field.nullable
            value = None if is_none else _decode(field, state[key], archive, class_of)
            if not (is_none or _fits(field, value, sizes)):
                raise Damaged(f"{key} of {schema.tag} has the wrong type, shape or range")
            setattr(part, name, value)
    if "columns" in record:
        vars(part)["column_keys_"] = list(map(str, record["columns"]))
    if not part.is_consistent():
        raise Damaged(f"the parts of {record['tag']} do not fit together")
    return part


def _decode(field: Field, stored: Any, archive: Archive, class_of: ClassOf) -> object:  # noqa: ANN401
    """A field's value from its JSON, which may be of any form until `_fits` has checked it."""
    match field:
        case Nested(many=True):
            return [_restore(record, archive, class_of) for record in stored]
        case Nested():
            return _restore(stored, archive, class_of)
        case Value(may_be_infinite=True):
            return _parameter(stored, class_of)
        case Array() | ClassLabels() if isinstance(stored, str | dict):
            return unpacked(stored, archive.array)
        case ClassLabels() | Strings(as_array=True):
            return np.array(stored, dtype=object)
    return stored


def _fits(field: Field, value: Any, sizes: dict[str, int]) -> bool:  # noqa: ANN401 (as yet unchecked)
    """Whether a value has its field's type, shape and range. `sizes` learns each named size where it first occurs."""

    def has_shape(actual: tuple[int, ...], wanted: tuple[str | int, ...]) -> bool:
        pairs = zip(actual, wanted, strict=True)
        return actual == tuple(sizes.setdefault(size, n) if isinstance(size, str) else size for n, size in pairs)

    match field:
        case Value():
            if type(value) is not field.kind:
                return False
            if isinstance(value, float) and not (math.isfinite(value) or (field.may_be_infinite and value > 0)):
                return False
            return field.size is None or (isinstance(value, int) and value > 0 and has_shape((value,), (field.size,)))
        case Nested():
            return all(isinstance(part, field.kinds) for part in (value if field.many else [value]))
        case Strings():
            are_strings = isinstance(value, list | np.ndarray) and all(isinstance(item, str) for item in value)
            return are_strings and (field.length is None or has_shape((len(value),), (field.length,)))
        case ClassLabels():
            is_typed = value.dtype.kind != "O" or all(isinstance(label, str | int) for label in value)
            return is_typed and has_shape(value.shape, (field.length,)) and len(set(value.tolist())) == len(value)
    assert isinstance(field, Array)
    if value.dtype.name not in field.dtypes or not has_shape(value.shape, field.shape):
        return False
    if value.size == 0:
        return True
    low, high = value.min(), value.max()
    return bool(np.isfinite([low, high]).all() if field.below is None else low >= 0 and high < sizes[field.below])
