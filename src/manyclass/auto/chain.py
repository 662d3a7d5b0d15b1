"""The main job for rows that come in sequences, which a column of the table names."""

from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.candidates import chain_candidates
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.core.folds import joined
from manyclass.core.sequences import sequences_of
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.sequence import SequenceTarget
from manyclass.data.table import Column, Table
from manyclass.format.schema import Schema, Value
from manyclass.models.sequence.estimator import SequenceClassifier
from manyclass.utils.errors import InputError, counted, quoted
from manyclass.utils.threads import using_threads


class AutoChain(AutoClassifier):
    """What `train --sequence` saves. A row's prediction is its likeliest class, given its whole sequence."""

    schema = Schema(
        "auto-chain",
        4,
        {**AutoClassifier.schema.fields, "_sequence_name": Value(str)},
        {2: AutoClassifier.schema.upgrades[7]},
    )
    _sequence_name: str
    _rows_are_independent = False

    def along(self, name: str) -> "AutoChain":
        self._sequence_name = name
        return self

    def _sequence_column(self, table: Table) -> Column:
        if (column := table.find(self._sequence_name)) is None:
            raise InputError(
                f"The data has no column {quoted(self._sequence_name)}, which names the sequences. Add it."
            )
        return column

    def _names(self, table: Table) -> list[str]:
        return [cell.strip() for cell in self._sequence_column(table).strings()]

    def _candidates(self) -> list[Any]:
        return chain_candidates(self.estimator, self.params or {})

    def _target(self, data: Any, y: Any) -> Target:
        return SequenceTarget.of(super()._target(data, y), self._names(data), data.row_numbers)

    def _featurised(self, data: Any, target: Any, given_weights: np.ndarray, weights: np.ndarray) -> Featurized:
        """Single rows repeat by chance, so the target finds the copies: those of whole sequences."""
        own = self._sequence_column(data)
        others = Table([column for column in data.columns if column is not own], True)
        rows = super()._featurised(others, target, given_weights, weights)
        self.notes_.insert(1, f"Linked them into {counted(target.numbers[-1] + 1, 'sequence')}, by {quoted(own.name)}.")
        assert self.features_ is not None
        self.features_._shrink_numbers(rows.matrix)  # or the penalty would weigh more on transitions than on rows
        return rows._replace(data=Table([*rows.data.columns, own], True), keep_copies_together=True)

    def _groups_in(self, X: Any, groups: np.ndarray | None) -> np.ndarray | None:
        numbers = sequences_of(self._names(X), len(X), X.row_numbers)[0]
        return numbers if groups is None else joined(numbers, groups)

    def _digests(self, X: Any) -> np.ndarray:
        """Rows are copies only in the same place of equal sequences."""
        numbers = sequences_of(self._names(X), len(X), X.row_numbers)[0]
        starts = np.searchsorted(numbers, np.arange(numbers[-1] + 1))
        places = (np.arange(len(X)) - starts[numbers]).astype(np.uint64)
        return np.add.reduceat(super()._digests(X) * (2 * places + 1), starts)[numbers] + places

    def _class_scores(self, X: Any) -> np.ndarray:
        table, model = self._indexable(X), self.estimator_
        follows = sequences_of(self._names(table), len(table), table.row_numbers)[1]
        with using_threads(self.n_jobs):
            return model._widened(model._trained_scores(self._matrix(table), follows), ABSENT_CLASS_SCORE)

    @property
    def _column_names(self) -> list[str]:
        return [*super()._column_names, self._sequence_name]

    def is_consistent(self) -> bool:
        return (
            isinstance(self.estimator_, SequenceClassifier) and self.features_ is not None and super().is_consistent()
        )
