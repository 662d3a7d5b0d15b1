"""Any bytes as changes to a model file whose seal is then made to match: it works, or gives a clear error."""

import contextlib
import functools
import hashlib
import io
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np

import manyclass as mc
from manyclass.format.archive import write_archive
from manyclass.format.schema import IMPORTED
from manyclass.utils.errors import InputError
from tests.support import recorded_input

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("models/*/*.model"))
_VALUES = [None, True, False, -1, 0, 1, 2, 3, 99, 10**6, 2**31, 10**12, 10**30, 0.0, 0.5, -1.0, 1e-300, 1e300]
_VALUES += ["", "a", "cv", "0.npy", "1.npy", [], {}, [0], ["a"], {"float": "inf"}, {"tuple": [0, 99]}, {"dict": []}]
_NUMBERS = [0, 1, -1, 2, 3, 7, 100, 2**31 - 1, -(2**31)]
_DTYPES = ["f4", "f8", "i1", "i4", "i8", "u1", "u8", "?", ">f4", "U1", "S1", "c8", "M8[s]"]


@functools.cache
def _fixture(path):
    with zipfile.ZipFile(path) as archive:
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist() if name != "model.json"}
        X = recorded_input(json.loads(path.with_suffix(".json").read_text(encoding="utf-8")))
        return archive.read("model.json"), arrays, X


def _places(node):
    for key in range(min(len(node), 4)) if isinstance(node, list) else list(node):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _change_index(index, pick):
    places = list(_places(index["model"]))
    (node, key), (other, other_key) = pick(places), pick(places)
    match pick(range(8)):
        case 0:
            del node[key]
        case 1:
            node[key] = json.loads(json.dumps(other[other_key]))
        case 2 if key == "tag":
            node[key] = pick(sorted(IMPORTED))
        case _:
            node[key] = json.loads(json.dumps(pick(_VALUES)))


def _changed_array(array, pick):
    array = np.array(array)
    match pick(range(6)):
        case 0:
            return array.astype(pick(_DTYPES))
        case 1:
            return pick([array[:-1], array[..., :0], array[None], array.T, np.asfortranarray(array), array[::-1]])
        case 2:
            return np.full(array.shape, pick(_NUMBERS)).astype(array.dtype)
    array.reshape(-1)[pick(range(array.size))] = np.array(pick(_NUMBERS)).astype(array.dtype)
    return array


def _change_bytes(path, pick):
    """In the headers of the entries, or the directory at the end, where the checks of ZIP itself do not reach."""
    content = bytearray(path.read_bytes()[:-64])
    starts = [entry.header_offset for entry in zipfile.ZipFile(path).infolist()]
    at = pick([pick(starts) + pick(range(40)), len(content) - 1 - pick(range(min(600, len(content))))])
    content[min(at, len(content) - 1)] = pick(range(256))
    path.write_bytes(content + hashlib.sha256(content).hexdigest().encode())


def load_anything(choices, path):
    """Whether it gave a model."""
    stream = io.BytesIO(choices)

    def pick(options):
        return options[int.from_bytes(stream.read(2), "little") % len(options)]

    text, arrays, X = _fixture(pick(FIXTURES))
    index, arrays = json.loads(text), dict(arrays)
    with warnings.catch_warnings(action="ignore"):
        for _ in range(pick([1, 1, 2, 3])):
            with contextlib.suppress(
                ValueError, IndexError, RuntimeError, ZeroDivisionError
            ):  # a change that cannot be made
                if pick([True, False]) and arrays:
                    arrays[name] = _changed_array(arrays[(name := pick(list(arrays)))], pick)
                else:
                    _change_index(index, pick)
        write_archive(path, index, arrays)
        if pick(range(8)) == 7:
            _change_bytes(path, pick)
        try:
            model = mc.load(path)
        except InputError:
            return False
        with contextlib.suppress(ValueError):  # it may now want other columns
            for method in ("transform", "predict", "predict_proba"):
                if hasattr(model, method):
                    getattr(model, method)(X)
    return True
