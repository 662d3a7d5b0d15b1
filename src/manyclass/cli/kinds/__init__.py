"""What the verbs do with each kind of label. A verb asks `kind_of` a model, and has no branch for any.

Only `answers` imports Polars, whose 40 MB `train` and `evaluate` can do without.
"""

from pathlib import Path

from manyclass.cli.kinds.classes import Classes
from manyclass.cli.kinds.kind import Kind
from manyclass.cli.kinds.numbers import Numbers
from manyclass.cli.kinds.sets import Sets
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel


def kind_of(model: PipelineModel, path: Path) -> Kind:
    kind = (
        Classes if isinstance(model, ClassifierPipeline) else Sets if isinstance(model, LabelSetPipeline) else Numbers
    )
    return kind(model, path)
