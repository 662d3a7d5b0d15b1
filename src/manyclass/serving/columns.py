"""The keys of a request's rows, each with the JSON Schema of its cells and an example."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np

from manyclass.data.image_io import pillow
from manyclass.data.lists import item_name, list_lengths
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.encoders import ImageEncoder
from manyclass.features.tabular.date_encoders import Date, Time
from manyclass.features.tabular.encoders import Boolean, Category, Encoder, Number
from manyclass.features.tabular.sparse import Sparse
from manyclass.runtime.pipeline import PipelineModel
from manyclass.utils.arrays import LARGEST_VALUE

Json = dict[str, Any]

_NUMBER: Json = {"type": ["number", "null"], "minimum": -LARGEST_VALUE, "maximum": LARGEST_VALUE}
_STRING: Json = {"type": ["string", "null"]}
_SHOWN_LEVELS = 20


class Key(NamedTuple):
    """A key of a row. It stands for several `items` if training spread a list into those columns."""

    name: str
    schema: Json
    example: object
    encoder: Encoder | None = None
    items: tuple[str, ...] = ()


def keys_of(model: PipelineModel) -> list[Key]:
    """The keys that the model reads."""
    assert model.features_ is not None
    encoders = {own.name: own for own in reversed(model.features_.encoders_)}
    known, lists = set(model.features_.input_names_), dict[str, Key]()
    for name, count in list_lengths(model.features_.input_names_).items():
        if known.issuperset(items := tuple(item_name(name, at) for at in range(count))):
            schema = {"type": ["array", "null"], "items": _NUMBER, "minItems": count, "maxItems": count}
            means = [round(getattr(encoders.get(item), "mean", 0), 4) for item in items]
            lists |= dict.fromkeys(items, Key(name, schema | {"description": f"{count} numbers"}, means, None, items))
    keys = (
        lists.get(name) or Key(name, *_described(encoders.get(name)), encoders.get(name)) for name in model.column_names
    )
    return list({key.name: key for key in keys}.values())


def _described(encoder: Encoder | None) -> tuple[Json, object]:
    """The schema of an encoder's cells, and an example. The column that names sequences has no encoder."""
    match encoder:
        case None:
            return _STRING | {"description": "the row's sequence, whose rows must follow each other"}, "first"
        case Number():
            return _NUMBER | {"description": f"number {encoder.unit}".strip()}, float(f"{encoder.mean:.6g}")
        case Boolean():
            return {"type": ["boolean", "null"], "description": "true or false"}, True
        case Category():
            levels = [level for level in encoder.levels[:_SHOWN_LEVELS] if level] or [""]
            return _STRING | {"description": "category", "examples": levels}, levels[0]
        case Date():
            moment = str(np.datetime64(int(encoder.mean), "s").astype("datetime64[D]"))
            return _STRING | {"format": "date", "description": "date, with or without a time"}, moment
        case Time():
            return _STRING | {
                "pattern": "^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$",
                "description": "time",
            }, "12:00"
        case Sequence():
            letters = encoder.letters.decode()
            return _STRING | {"pattern": f"^[{letters}]*$", "description": f"{encoder.type_name} sequence"}, letters
        case ImageEncoder():
            pillow().new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
            schema = _STRING | {"contentEncoding": "base64", "description": "an image file, in base64"}
            return schema, base64.b64encode(file.getvalue()).decode()
        case Sparse():
            schema = {"type": ["object", "null"], "additionalProperties": _NUMBER}
            return schema | {"description": "the features that are not zero"}, {feature_keys(encoder)[0]: 1}
    return _STRING | {"description": "text"}, "an example text"


def feature_keys(encoder: Sparse) -> list[str]:
    """What a row calls each sparse feature: its name, or its index as in the training file."""
    return encoder.names or list(map(str, encoder.indices.tolist()))
