"""What every solver for chains is given and gives back.

    minimise  0.5 |W|^2 + 0.5 |T|^2 + sum_n cost_n loss(chain n)

A row's emissions are `W' x`, and `T[a, b]` scores class b right after class a.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyclass.compute.dense_rows import times, transposed_times
from manyclass.compute.sparse import Matrix
from manyclass.solvers.linear.problem import Design
from manyclass.solvers.stopping import Certificate


class ChainSolution(NamedTuple):
    """A fitted W and T."""

    weights: np.ndarray
    transitions: np.ndarray
    certificate: Certificate
    passes: int


@dataclass(frozen=True)
class ChainProblem:
    """Chains over the `members` of the design's rows. Chain n has those from `starts[n]` to the next."""

    design: Design
    members: np.ndarray
    codes: np.ndarray
    starts: np.ndarray
    costs: np.ndarray
    n_classes: int

    @property
    def chains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.codes, self.starts, self.costs

    @cached_property
    def row_costs(self) -> np.ndarray:
        return self.costs.repeat(np.diff(self.starts))

    @cached_property
    def links(self) -> np.ndarray:
        """How often each class follows each other, times the costs."""
        later = np.setdiff1d(np.arange(len(self.codes)), self.starts, assume_unique=True)
        pairs = self.codes[later - 1] * self.n_classes + self.codes[later]
        return np.bincount(pairs, self.row_costs[later], self.n_classes**2).reshape(self.n_classes, -1)

    @cached_property
    def matrix(self) -> Matrix:
        return self.design.matrix if len(self.members) == self.design.n_rows else self.design.matrix[self.members]

    def emissions(self, weights: np.ndarray) -> np.ndarray:
        return self.matrix @ weights if self.design.is_sparse else times(self.design.dense, self.members, weights)

    def pulls(self, slopes: np.ndarray) -> np.ndarray:
        """The gradient by the weights, from the slopes of the emissions."""
        if self.design.is_sparse:
            return self.matrix.T @ slopes
        return transposed_times(self.design.dense, self.members, slopes)

    def true_score(self, emissions: np.ndarray, transitions: np.ndarray) -> float:
        own = emissions[np.arange(len(self.codes)), self.codes]
        return float(self.row_costs @ own + np.vdot(self.links, transitions))
