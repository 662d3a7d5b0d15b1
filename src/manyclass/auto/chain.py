"""The main job for rows that come in sequences, which a column of the table names."""

from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.candidates import chain_candidates
from manyclass.core.folds import joined
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.data.table import Table
from manyclass.runtime.classifier import SequencePipeline
from manyclass.utils.errors import counted, quoted


class AutoChain(AutoClassifier, SequencePipeline):
    """What `train --sequence` saves. Its input schema names the column of the sequences."""

    rows_are_independent = False

    def candidates(self) -> list[Any]:
        return chain_candidates(self.estimator, self.params or {})

    def target_of(self, data: Any, y: Any) -> Target:
        return SequenceTarget.of(super().target_of(data, y), self.sequence_names(data), data.row_numbers)

    def _featurised(self, data: Any, target: Any, given_weights: np.ndarray, weights: np.ndarray) -> Featurized:
        """Single rows repeat by chance, so the target finds the copies: those of whole sequences."""
        own = self.sequence_column(data)
        others = Table([column for column in data.columns if column is not own], True)
        rows = super()._featurised(others, target, given_weights, weights)
        self.notes_.insert(1, f"Linked them into {counted(target.numbers[-1] + 1, 'sequence')}, by {quoted(own.name)}.")
        assert self.features_ is not None
        self.features_.shrink_numbers(rows.matrix)  # or the penalty would weigh more on transitions than on rows
        return rows._replace(data=Table([*rows.data.columns, own], True), keep_copies_together=True)

    def _groups_in(self, X: Any, groups: np.ndarray | None) -> np.ndarray | None:
        numbers = self._sequences(X)[0]
        return numbers if groups is None else joined(numbers, groups)
