"""Tables that come in parts: a partition as labelled rows, what a row takes, and the columns' statistics."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import values_of
from manyclass.core.model import Input
from manyclass.data.footprint import footprint
from manyclass.data.frames import table_of
from manyclass.data.lists import with_lists_spread
from manyclass.data.table import Column, Table
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.streaming_fit import ColumnProbes, TableAccumulator
from manyclass.models.out_of_core.class_counts import ClassCounts, LabelledRows
from manyclass.utils.errors import InputError
from manyclass.utils.parts import Parts, of_each


def table_rows(
    seed: int,
    types: dict[str, str] | None,
    first_row: int,
    X: Input,
    y: Input = None,
    times: Input = None,
    **columns: Input,
) -> LabelledRows:
    """One partition as labelled rows, numbered from `first_row`."""
    if sp.issparse(X):
        raise InputError("On a cluster AutoClassifier takes tables and texts. For sparse rows, use LogisticRegression.")
    table = with_lists_spread(table_of(X), types)
    numbers = range(first_row, first_row + len(table))
    table = replace(table, columns=[replace(column, row_numbers=numbers) for column in table.columns])
    moments = None if times is None else Column("times", np.asarray(times), numbers)
    return LabelledRows.drawn([seed, first_row], table, y, times=moments, **columns)


def row_bytes(parts: Parts, n_rows: int) -> float:
    """About what a row takes on its way to a model."""
    return max(of_each(parts, _footprint, int.__add__) / n_rows, 1)


def _footprint(rows: LabelledRows) -> int:
    return int(footprint(rows.features) if isinstance(rows.features, Table) else 3 * values_of(rows.features).nbytes)


def accumulate_columns(
    parts: Parts, probes: ColumnProbes, counts: ClassCounts, factors: np.ndarray
) -> TableAccumulator:
    """The statistics of the columns, in one pass. The weights of each class's rows are multiplied by its factor."""
    is_large = probes.features.has_encoder(SparseEncoder)
    return parts.reduced(partial(_accumulate, probes, counts, factors), TableAccumulator.joined, is_large)


def _accumulate(
    probes: ColumnProbes, counts: ClassCounts, factors: np.ndarray, parts: Iterable[LabelledRows]
) -> TableAccumulator:
    return TableAccumulator(probes, ((own.features, own.weights * factors[counts.codes(own.labels)]) for own in parts))
