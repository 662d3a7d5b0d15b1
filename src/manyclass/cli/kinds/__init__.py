"""What the verbs do with each kind of label. A verb asks `kind_of` a model, and has no branch for any.

Only `answers` imports Polars, whose 40 MB `train` and `evaluate` can do without.
"""

from pathlib import Path

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.cli.kinds.classes import Classes
from manyclass.cli.kinds.kind import Kind
from manyclass.cli.kinds.numbers import Numbers
from manyclass.cli.kinds.sets import Sets
from manyclass.workflows.scoring import TableModel


def kind_of(model: TableModel, path: Path) -> Kind:
    kind = Classes if isinstance(model, AutoClassifier) else Sets if isinstance(model, AutoLabelSets) else Numbers
    return kind(model, path)
