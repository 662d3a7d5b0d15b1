"""Fitting the winner of a race to rows that come in parts: first without those that calibrate it, and then to all."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from manyclass.core.folds import row_keys
from manyclass.core.validation import as_scipy
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import raw_matrix
from manyclass.features.tabular.times import times_in
from manyclass.model_selection.dataset import Dataset
from manyclass.models.out_of_core.class_counts import ClassCounts, LabelledRows
from manyclass.solvers.linear.blocks.storage import Block, Blocks
from manyclass.solvers.linear.problem import Design
from manyclass.utils import progress
from manyclass.utils.parts import DiskParts, Parts, Result

_OWNER = "AutoClassifier"


class LeftOut(NamedTuple):
    """The rows that calibrate, and all that would give them away: their copies, their groups, and later rows."""

    sample_keys: np.ndarray
    keys: np.ndarray
    groups: np.ndarray
    earliest: float
    times_type: str | None

    def among(self, rows: LabelledRows, matrix: Any) -> np.ndarray:
        is_out = np.isin(rows.sample_keys, self.sample_keys)
        if len(self.keys):
            is_out |= np.isin(row_keys(matrix), self.keys)
        if rows.groups is not None:
            is_out |= np.isin(rows.groups, self.groups) & (rows.groups != 0)
        if rows.times is not None:
            is_out |= times_in(rows.times, self.times_type) >= self.earliest
        return is_out


class Encoding(NamedTuple):
    features: TableFeatures
    census: ClassCounts
    left_out: LeftOut

    def block(self, centre: np.ndarray | None, rows: LabelledRows) -> Block:
        matrix = as_scipy(self.features.encode(rows.features, _OWNER))
        return Block.of(matrix, centre, self.census.codes(rows.labels), rows.weights, self.left_out.among(rows, matrix))


class EncodedParts:
    """Provides `PartsSource`. The raw parts are let go once they are encoded, unless they are `still_needed`."""

    def __init__(self, classes: Dataset, parts: Parts, encoding: Encoding, still_needed: bool) -> None:
        self._parts, self._encoding, self._still_needed = parts, encoding, still_needed
        self.classes, self.given_weights = classes, encoding.census.weights
        self.codes, self.factors = classes.present[classes.target.codes], encoding.census.factors(classes.weights)
        self._blocks: Blocks | None = None

    def blocks(self, like: Design) -> Blocks:
        if self._blocks is None:
            progress.report("Building features")
            centre = None if like.is_sparse else like.centre.astype(np.float32)
            parts = self._parts.mapped(partial(self._encoding.block, centre))
            if isinstance(self._parts, DiskParts) and not self._still_needed:
                self._parts.release()
            centre = None if centre is None else centre.astype(np.float64)
            self._blocks = Blocks(parts, self._encoding.census.n_rows, like.n_features, centre)
        return self._blocks

    def reduce_raw(self, count: Callable[..., Result], join: Callable[..., Result], without_held: bool) -> Result:
        of_parts = partial(_counted, self._encoding, self.codes, self.factors, count, join, without_held)
        return self._parts.reduced(of_parts, join, is_large=True)


def _counted(
    encoding: Encoding,
    codes: np.ndarray,
    factors: np.ndarray,
    count: Callable[..., Result],
    join: Callable[..., Result],
    without_held: bool,
    parts: Iterable[LabelledRows],
) -> Result:
    def of_part(rows: LabelledRows) -> Result:
        labels = encoding.census.codes(rows.labels)
        weights = rows.weights * factors[labels]
        if without_held:
            weights *= ~encoding.left_out.among(rows, as_scipy(encoding.features.encode(rows.features, _OWNER)))
        return count(matrix=raw_matrix(encoding.features, rows.features, _OWNER), codes=codes[labels], weights=weights)

    return reduce(join, map(of_part, parts))
