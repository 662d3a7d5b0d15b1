"""The values of many columns at a time. In a batch of a wide table, a call for each would cost more than its cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from manyclass.data.table import Column
from manyclass.features.tabular.encoders import Number, Scaled, standardised
from manyclass.utils.arrays import LARGEST_VALUE

_GROUP_CELLS = 2**16  # they stay in a core's cache


def value_groups(encoders: Sequence[Scaled], columns: Sequence[Column]) -> Iterator[tuple[slice, np.ndarray]]:
    """Some of the columns, and their values as columns by rows."""
    step = max(16, _GROUP_CELLS // max(len(columns[0]), 1)) if columns else 1
    for group in (slice(first, first + step) for first in range(0, len(columns), step)):
        pairs = list(zip(encoders[group], columns[group], strict=True))
        if all(type(encoder) is Number and column.kind in "iuf" for encoder, column in pairs):
            with np.errstate(invalid="ignore"):
                values = np.array([column.cells for _, column in pairs], np.float64)
            if values.min(initial=0) >= -LARGEST_VALUE and values.max(initial=0) <= LARGEST_VALUE:
                yield group, values
                continue
        yield group, np.array([encoder.values(column, learn=False) for encoder, column in pairs])


def put_numbers(encoders: Sequence[Number], columns: Sequence[Column], places: np.ndarray, matrix: np.ndarray) -> None:
    """Writes each column's features, from its place in `matrix` on."""
    means, scales, has_gaps = (
        np.array([getattr(own, name) for own in encoders]) for name in ("mean", "scale", "has_gaps")
    )
    for group, values in value_groups(encoders, columns):
        own, flagged = places[group], has_gaps[group]
        run = slice(own[0], own[-1] + 1) if own[-1] - own[0] == len(own) - 1 else own
        matrix[:, run] = standardised(values, means[group, None], scales[group, None]).T
        if flagged.any():
            matrix[:, own[flagged] + 1] = np.isnan(values[flagged]).T
