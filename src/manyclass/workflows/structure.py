"""What `evaluate` adds where exclusive classes lie in a tree, or rows in sequences."""

from dataclasses import asdict
from typing import Any

import numpy as np

from manyclass.core.sequences import sequences_of
from manyclass.data.table import Table
from manyclass.decision.decisions import ACCEPT, Decisions
from manyclass.metrics.paths import PathAccumulator
from manyclass.runtime.classifier import ClassifierPipeline, SequencePipeline


class StructureMeasures:
    """Is shown each batch, and gives the measures by name. A row that is not accepted has an empty path."""

    def __init__(self, model: ClassifierPipeline) -> None:
        self._model, self.paths_, self._sequences = model, PathAccumulator(), np.zeros(2, np.int64)

    def add(self, labels: list[str], table: Table, is_right: np.ndarray, decisions: Decisions) -> None:
        if self._model.paths_ is not None and decisions.nodes is not None:
            taxonomy, nodes = self._model.paths_.taxonomy, decisions.nodes * (decisions.decision == ACCEPT)
            for label, node in zip(labels, nodes.tolist(), strict=True):
                self.paths_.add(taxonomy.path_of(label), taxonomy.paths[node])
        if isinstance(self._model, SequencePipeline):
            mistakes = np.bincount(sequences_of(self._model.sequence_names(table), len(table))[0], ~is_right)
            self._sequences += np.array([len(mistakes), np.count_nonzero(mistakes == 0)])

    def measures(self) -> dict[str, Any]:
        count, right = self._sequences.tolist()
        of_sequences = {"sequences": count, "sequence_accuracy": right / count} if count else {}
        return of_sequences | (asdict(self.paths_.result()) if self._model.paths_ else {})
