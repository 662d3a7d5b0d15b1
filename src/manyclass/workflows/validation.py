"""The file of `train --validation`, which is read once the model knows its columns."""

from dataclasses import dataclass, field

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.core.targets.multiclass import Target
from manyclass.data.table import Table
from manyclass.io.labelled import Roles
from manyclass.io.source import LocatedError, Source
from manyclass.utils.errors import InputError
from manyclass.workflows.deciding import fresh_classes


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
            raise LocatedError(str(error)) from error
        self.features = rows[0]
        with self.source.errors_with_location():
            self.model.digests(self.features)  # which reads every cell
        return rows
