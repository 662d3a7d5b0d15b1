"""A problem whose rows lie in blocks, on a disk or a cluster."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from manyclass.compute.dense_rows import DenseRows, dense_rows
from manyclass.compute.sparse import Matrix, as_dense
from manyclass.solvers.linear.problem import Design, Problem
from manyclass.utils.parts import Parts


class Block(NamedTuple):
    """Some rows: `DenseRows`, all around one centre, or CSR. A fit can leave out those that are `held`."""

    rows: Matrix
    codes: np.ndarray
    weights: np.ndarray
    held: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, centre: np.ndarray | None, *labels: np.ndarray) -> Self:
        """A block of dense rows around `centre`, or without one, of sparse rows."""
        rows = sp.csr_array(matrix, dtype=np.float32) if centre is None else dense_rows(as_dense(matrix), centre)
        return cls(rows, *labels)

    @property
    def matrix(self) -> Matrix:
        rows = self.rows
        return rows.values[:, : len(rows.centre)] + rows.centre if isinstance(rows, DenseRows) else rows


@dataclass(frozen=True)
class Outline:
    """A problem without its rows. `problem` has one featureless row for each class, which gives the class's code; its
    rows' weights are multiplied by `factors`. A fit to a `fraction` of the rows draws them by `seed`."""

    problem: Problem
    factors: np.ndarray
    without_held: bool = False
    fraction: float = 1.0
    seed: int = 0

    def of(self, block: Block) -> Problem:
        """The problem on one block."""
        weights = block.weights * self.factors[block.codes] * ~(block.held & self.without_held)
        if self.fraction < 1:
            weights *= random_for(block, self.seed).random(len(weights)) < self.fraction
        design = Design.of_dense(block.rows) if isinstance(block.rows, DenseRows) else Design(block.rows)
        return replace(self.problem, design=design, codes=self.problem.codes[block.codes], row_weights=weights)


def random_for(block: Block, seed: int) -> np.random.Generator:
    """A generator that is the same for a block wherever and whenever that is visited."""
    return np.random.default_rng([seed, len(block.codes), *block.codes[:32].tolist()])


class Blocks(NamedTuple):
    """All the blocks of a problem."""

    parts: Parts
    n_rows: int
    n_features: int
    centre: np.ndarray | None  # of dense rows
