"""What `evaluate` adds where exclusive classes lie in a tree, or rows in sequences."""

from dataclasses import asdict
from typing import Any

import numpy as np

from manyclass.auto.chain import AutoChain
from manyclass.auto.classifier import AutoClassifier
from manyclass.core.sequences import sequences_of
from manyclass.data.table import Table
from manyclass.decision.decisions import ACCEPT, Decisions
from manyclass.metrics.paths import PathTally


class StructureMeasures:
    """Is shown each batch, and gives the measures by name. A row that is not accepted has an empty path."""

    def __init__(self, model: AutoClassifier) -> None:
        self._model, self._paths, self._sequences = model, PathTally(), np.zeros(2, np.int64)

    def add(self, labels: list[str], table: Table, is_right: np.ndarray, decisions: Decisions) -> None:
        if self._model._paths is not None and decisions.nodes is not None:
            taxonomy, nodes = self._model._paths.taxonomy, decisions.nodes * (decisions.decision == ACCEPT)
            for label, node in zip(labels, nodes.tolist(), strict=True):
                self._paths.add(taxonomy.path_of(label), taxonomy.paths[node])
        if isinstance(self._model, AutoChain):
            mistakes = np.bincount(sequences_of(self._model._names(table), len(table))[0], ~is_right)
            self._sequences += np.array([len(mistakes), np.count_nonzero(mistakes == 0)])

    def measures(self) -> dict[str, Any]:
        count, right = self._sequences.tolist()
        of_sequences = {"sequences": count, "sequence_accuracy": right / count} if count else {}
        return of_sequences | (asdict(self._paths.result()) if self._model._paths else {})
