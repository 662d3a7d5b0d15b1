"""Binary problems on one set of rows, as one-vs-all, one-vs-one and output codes pose them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.model_selection.dataset import Dataset
from manyclass.solvers.kernel.problem import Plan
from manyclass.utils import progress
from manyclass.utils.threads import checkpoint


@dataclass(frozen=True)
class BinaryProblems:
    """Rows, and a `plan` of either pairs or signs. One-vs-all's `positive_weight` is in the signs already."""

    X: Input
    target: Target  # of the classes with weight
    weights: np.ndarray
    plan: Plan
    seed: int
    groups: Input = None
    positive_weight: float | str | None = None

    def __len__(self) -> int:
        return len(self.plan.pairs) + len(self.plan.signs)

    def rows_of(self, number: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of one binary problem, with their labels and weights."""
        checkpoint()
        progress.report(f"Fitting {len(self):,} binary classifiers")
        if len(self.plan.pairs):
            signs = np.zeros(self.target.n_classes)
            signs[self.plan.pairs[number]] = 1, -1
            rows = np.sort(np.concatenate([self._class_rows[code] for code in self.plan.pairs[number]]))
        else:
            signs, rows = self.plan.signs[number], np.arange(len(weights))
        sizes = weights[rows] * signs[self.target.codes[rows]]
        kept = sizes != 0
        return rows[kept], (sizes[kept] > 0).astype(np.intp), np.abs(sizes[kept])

    @cached_property
    def _class_rows(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.target.codes, kind="stable"), np.bincount(self.target.codes).cumsum()[:-1])

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else np.asarray(self.groups, dtype=object)[rows]

    def dataset(self, degree: int | None) -> Dataset:
        return Dataset.of(self.X, self.target, self.weights, self.seed, degree)
