"""`save` and `load`: declared state to and from an archive. `docs/model-file.md` has the format."""

import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import manyclass.auto.chain
import manyclass.auto.label_sets
import manyclass.auto.regressor
import manyclass.meta.calibrated.estimator  # noqa: F401  # between them, they declare every class that a file may name
from manyclass.features.embeddings.pretrained.record import Pretrained
from manyclass.format.archive import Archive, Damaged, write_archive
from manyclass.format.packing import unpacked
from manyclass.format.records import FORMAT_VERSION, recorded
from manyclass.format.schema import Array, ClassLabels, Field, Nested, Serializable, Strings, Value, parts_of
from manyclass.utils.errors import InputError, listed, warn

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError, EOFError, OverflowError, RuntimeError)


class _TooNew(Exception):
    pass


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted manyclass `model` to the file `path`. An existing file is replaced only once the new one is whole.

    >>> import manyclass as mc, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mc.save(mc.LinearSVM().fit([[0], [3]], ["low", "high"]), f"{folder}/my.model")
    ...     mc.load(f"{folder}/my.model").predict([[4]]).tolist()
    ['high']
    """
    most = getattr(model, "max_size", None)
    size = write_archive(Path(path), *recorded(model, is_tight=bool(most)), is_tight=bool(most))
    if most and size > most:
        warn(f"{path} takes {size:,} bytes, which is over the model's maximum of {most:,.0f}. Train it again.")


def load(path: str | os.PathLike[str], *, embeddings: str | os.PathLike[str] | None = None) -> Any:
    """Read what `save` wrote to `path`. No code in the file is run; a damaged or foreign file raises ValueError.

    A pretrained encoder is looked for on this machine, where training had it. `embeddings` names a folder with a copy
    of it instead, or its name on Hugging Face, which allows a download.
    """
    model = _read(Path(path))
    for record in parts_of(model, Pretrained) if embeddings is not None else ():
        record.source = os.fspath(embeddings or "")
    return model


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            archive = Archive(file, path)
            index = archive.index()
            if index["version"] > FORMAT_VERSION:
                raise _TooNew
            return _restore(index["model"], archive)
        except InputError:
            raise
        except _TooNew:
            raise InputError(f"{path} was written by a newer manyclass. Upgrade to read it.") from None
        except (Damaged, zipfile.BadZipFile, zlib.error, *_MALFORMED) as error:
            cause = error if isinstance(error, Damaged) else "its contents are malformed"
            raise InputError(f"{path} is a damaged model file: {cause}. Copy it again, or train again.") from error


def _parameter(value: Any) -> Any:
    if value == {"float": "inf"}:
        return math.inf
    if isinstance(value, dict) and "dict" in value:
        return {_parameter(key): _parameter(item) for key, item in value["dict"]}
    if isinstance(value, dict) and "estimator" in value:
        return _unfitted(value["estimator"])
    if isinstance(value, dict):
        return tuple(map(_parameter, value["tuple"]))
    return list(map(_parameter, value)) if isinstance(value, list) else value


def _unfitted(record: dict[str, Any]) -> Any:
    kind: Any = Serializable._by_tag.get(record["tag"])
    if kind is None or record["version"] > kind.schema.version:
        raise _TooNew
    if issubclass(kind, BaseEstimator):
        estimator = kind(**{name: _parameter(value) for name, value in record["params"].items()})
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
        return estimator
    return object.__new__(kind)


def _restore(record: dict[str, Any], archive: Archive) -> Any:
    part, sizes = _unfitted(record), dict[str, int]()
    schema, version = part.schema, record["version"]
    if version != schema.version and version not in schema.upgrades:
        raise Damaged(f"no release wrote version {version} of {schema.tag}")
    state = schema.upgraded(record["state"], version)
    if strangers := state.keys() - schema.fields.keys():
        raise Damaged(f"{schema.tag} has no field {listed(sorted(strangers))}")
    for key, name, field in schema.attributes():
        if key in state or not field.optional:
            is_none = state[key] is None and field.nullable
            value = None if is_none else _decode(field, state[key], archive)
            if not (is_none or _fits(field, value, sizes)):
                raise Damaged(f"{key} of {schema.tag} has the wrong type, shape or range")
            setattr(part, name, value)
    if "columns" in record:
        part._column_keys = list(map(str, record["columns"]))
    if not part.is_consistent():
        raise Damaged(f"the parts of {record['tag']} do not fit together")
    return part


def _decode(field: Field, stored: Any, archive: Archive) -> Any:
    match field:
        case Nested():
            return [_restore(record, archive) for record in stored] if field.many else _restore(stored, archive)
        case Value(may_be_infinite=True):
            return _parameter(stored)
        case Array() | ClassLabels() if isinstance(stored, str | dict):
            return unpacked(stored, archive.array)
        case ClassLabels() | Strings(as_array=True):
            return np.array(stored, dtype=object)
    return stored


def _fits(field: Field, value: Any, sizes: dict[str, int]) -> bool:
    """`sizes` learns each named size where it first occurs."""

    def has_shape(actual: tuple[int, ...], wanted: tuple[str | int, ...]) -> bool:
        return actual == tuple(
            sizes.setdefault(size, n) if isinstance(size, str) else size for n, size in zip(actual, wanted, strict=True)
        )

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
