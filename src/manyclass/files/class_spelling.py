"""A file's labels as a model's classes."""

import itertools
import re
from typing import Any

from manyclass.features.table_input import spelled


def class_names(model: Any) -> list[str]:
    return [spelled(label) for label in model.classes_.tolist()]


class Spelling:
    """Labels as the model's classes are spelled in a text file, so that 3 and "3" are one.

    A label that is no class may still name one: by its node in a tree, or as others write a number or a truth.
    """

    def __init__(self, model: Any) -> None:
        names = class_names(model) if hasattr(model, "classes_") else []
        self.names, self._paths = set(names), getattr(model, "_paths", None)
        self._of_node = {} if self._paths is None else dict(zip(self._paths.nodes.tolist(), names, strict=True))
        groups = itertools.groupby(sorted(names, key=_value_key), _value_key)
        self._of_value = {key: own[0] for key, group in groups if len(own := list(group)) == 1}

    def of(self, labels: list[str]) -> list[str]:
        if self._paths is not None:
            return [self._of_node.get(self._paths.taxonomy.find(label), label) for label in labels]
        return [label if label in self.names else self._of_value.get(_value_key(label), label) for label in labels]


def _value_key(label: str) -> str:
    if label.lower() in ("true", "false"):
        return label.lower()
    return whole[1] if (whole := re.fullmatch(r"\+?(-?\d+)(?:\.0+)?", label)) else label
