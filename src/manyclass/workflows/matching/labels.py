"""Matching a file's labels to a model's classes."""

from manyclass.core.targets.class_spelling import ClassNames
from manyclass.data.table import format_cell
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel


def class_names(model: PipelineModel) -> list[str]:
    """The classes as a text file spells them. A regression has none."""
    if isinstance(model, ClassifierPipeline | LabelSetPipeline):
        return list(map(format_cell, model.classes_.tolist()))
    return []


class Spelling(ClassNames):
    """Respells labels as the model's classes, so that 3 and "3" are one.

    A label that equals no class may still name one, by its node in a tree.
    """

    def __init__(self, model: PipelineModel) -> None:
        super().__init__(names := class_names(model))
        self.paths_ = model.paths_ if isinstance(model, ClassifierPipeline) else None
        self._of_node = {} if self.paths_ is None else dict(zip(self.paths_.nodes.tolist(), names, strict=True))

    def of(self, labels: list[str]) -> list[str]:
        labels = list(map(self.canonical, labels))
        if self.paths_ is None:
            return labels
        return [self._of_node.get(self.paths_.taxonomy.find(label), label) for label in labels]
