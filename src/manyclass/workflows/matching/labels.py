"""A file's labels as a model's classes."""

from typing import Any

from manyclass.core.targets.class_spelling import ClassNames
from manyclass.data.table import format_cell


def class_names(model: Any) -> list[str]:
    return [format_cell(label) for label in model.classes_.tolist()]


class Spelling(ClassNames):
    """Labels as the model's classes are spelled in a text file, so that 3 and "3" are one.

    A label that equals no class may still name one, by its node in a tree.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(names := class_names(model) if hasattr(model, "classes_") else [])
        self.paths_ = getattr(model, "paths_", None)
        self._of_node = {} if self.paths_ is None else dict(zip(self.paths_.nodes.tolist(), names, strict=True))

    def of(self, labels: list[str]) -> list[str]:
        labels = list(map(self.spelled, labels))
        if self.paths_ is None:
            return labels
        return [self._of_node.get(self.paths_.taxonomy.find(label), label) for label in labels]
