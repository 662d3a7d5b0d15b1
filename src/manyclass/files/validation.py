"""The file of `train --validation`, which is read once the model knows its columns."""

from dataclasses import dataclass, field

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.core.errors import InputError
from manyclass.core.target import Target
from manyclass.features.table_input import Table
from manyclass.files.deciding import fresh_classes
from manyclass.files.labelled import Roles
from manyclass.files.source import Blamed, Source


@dataclass
class ValidationFile:
    """It is matched to the model as `evaluate` would match it, and may have training's weights and groups."""

    model: AutoClassifier
    source: Source
    weight: str | None
    features: Table = field(init=False)

    def read(self) -> tuple[Table, Target, np.ndarray | None, list[str | None] | None]:
        """Its features, labels, weights and groups. A fault in them is not the training file's."""
        try:
            rows = fresh_classes(self.model, self.source, None, Roles(), self.weight)
        except InputError as error:
            raise Blamed(str(error)) from error
        self.features = rows[0]
        with self.source.blamed():
            self.model._digests(self.features)  # which reads every cell
        return rows
