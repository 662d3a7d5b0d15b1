"""A graph's inputs, and the two matrices that a table's features make of them.

A category matches as in training, or in lower, upper or title case. An input with an output's name gets the suffix
`.1`.
"""

from functools import cached_property

import numpy as np

from manyclass.data.dates import DAY
from manyclass.data.numbers import MISSING_WORDS
from manyclass.data.table import Column
from manyclass.export.graph import Graph, Tensor
from manyclass.export.operations import hstack, looked_up, narrowed, search, where
from manyclass.features.bio.sequences import Sequence
from manyclass.features.tabular.date_encoders import Calendar, Cyclic
from manyclass.features.tabular.encoders import FARTHEST, Category, Encoder, Scaled, Text
from manyclass.features.tabular.feature_map import FeatureMap
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.sparse import Sparse
from manyclass.utils.errors import InputError, listed

_ERA_DAYS = 146_097  # after which the calendar repeats
_MONTHS = np.datetime64("1970-01") + np.arange(400 * 12 + 1)
_LAST_DAYS = _MONTHS[1:].astype("datetime64[D]").astype(np.int64) - 1


def check_columns(features: TableEncoder) -> None:
    """Refuse a model that reads a column in a way that no standard operator can."""
    ways = "Use `manyclass serve`; or train again with --ignore, or with --type COLUMN=category if it has few values."
    if names := [own.name for own in features.encoders_ if isinstance(own, Text | Sequence)]:
        raise InputError(f"The model reads the n-grams of {listed(names)}, for which ONNX has no operator. {ways}")
    if names := [own.name for own in features.embedded]:
        raise InputError(
            f"The model reads {listed(names)} with an encoder of its own, which cannot be exported. {ways}"
        )
    if features.has_encoder(Sparse) and len(features.encoders_) > 1:
        raise InputError("The model reads sparse features beside other columns. Use `manyclass serve`.")


def spellings(encoder: Category) -> list[str]:
    """The strings that a graph knows: the levels and the words for none, in the usual cases and spacing."""
    cells = [*encoder.levels, *sorted(MISSING_WORDS), "NaN"]
    cells += [f"{level}.0" for level in encoder.levels if level.removeprefix("-").isdecimal()]
    cased = (case(cell) for case in (str, str.lower, str.upper, str.title, str.capitalize) for cell in cells)
    return list(dict.fromkeys(own for cell in cased for own in (cell, f"{cell} ", f" {cell}", f" {cell} ")))


class Inputs:
    """An input for each column, of these `names`. `values` has each one's number, or its category's code.

    `spelled` has, for each category, the place of each cell among its `spellings`, or after them.
    """

    def __init__(self, graph: Graph, features: TableEncoder, names: list[str]) -> None:
        self.graph, self.features, self.spelled = graph, features, dict[str, Tensor]()
        self.values = [self._read(encoder, name) for encoder, name in zip(features.encoders_, names, strict=True)]

    def _read(self, encoder: Encoder, name: str) -> Tensor:
        if isinstance(encoder, Category):
            cells = spellings(encoder)
            known = {"keys_strings": cells, "values_int64s": np.arange(len(cells)), "default_int64": len(cells)}
            self.spelled[encoder.name] = self.graph.input(name, object).apply("LabelEncoder", dtype=np.int64, **known)
            return self.by_spelling(encoder, encoder.codes(spelled_column(encoder)).astype(np.float32), -1)
        if not isinstance(encoder, Scaled):
            values = self.graph.input(name, np.float64, encoder.width)
            return narrowed(where(values.is_nan(), 0, values))
        values = self.graph.input(name, np.float64)
        if not isinstance(encoder, Cyclic):
            return values
        values = values.apply("Floor")
        if not isinstance(encoder, Calendar):
            return values
        firsts = np.datetime64("2001-01") + np.arange(12) * encoder.has_months
        starts = looked_up(firsts.astype("datetime64[s]").astype(np.int64), _cycle(values, "month") - 1)
        return where(values.is_nan(), np.nan, (starts + (_whole(values) - starts) % (7 * DAY)).astype(np.float64))

    def by_spelling(self, encoder: Category, table: np.ndarray, other: float) -> Tensor:
        """For each cell, the entry of its spelling, or else `other`."""
        return looked_up(np.append(table, table.dtype.type(other)), self.spelled[encoder.name])

    @cached_property
    def raw(self) -> Tensor:
        """As `raw_matrix`."""
        blocks = []
        for encoder, values in zip(self.features.encoders_, self.values, strict=True):
            units = encoder.units if isinstance(encoder, Cyclic) else ()
            blocks += [values, *(where(values.is_nan(), np.nan, _cycle(values, unit).astype(float)) for unit in units)]
        return hstack(blocks)


def spelled_column(encoder: Category) -> Column:
    return Column(encoder.name, np.array(cells := spellings(encoder), object), range(len(cells)))


def _whole(seconds: Tensor) -> Tensor:
    return where(seconds.is_nan(), 0, seconds).astype(np.int64)


def _cycle(seconds: Tensor, unit: str) -> Tensor:
    """As `Cyclic.cycles`, for one unit, and with any integer for a missing moment."""
    if unit == "hour":
        return _whole(seconds) % DAY / 3600
    days = _whole((seconds / DAY).apply("Floor"))
    return (days + 3) % 7 + 1 if unit == "weekday" else search(_LAST_DAYS, days % _ERA_DAYS) % 12 + 1


def features_of(raw: Tensor, features: TableEncoder) -> Tensor:
    """As `FeatureMap.features_of`. Sparse features are their own raw matrix."""
    raw.graph.holds(features.width)
    if features.has_encoder(Sparse):
        return raw
    known = FeatureMap(features)
    is_missing = (values := raw.take(known.sources)).is_nan()
    flags = values.equals(known.levels) | (is_missing & known.is_missing_flag)
    scaled = where(is_missing, 0, (values - known.means) / known.scales).maximum(-FARTHEST).minimum(FARTHEST)
    unweighted = where(raw.graph.constant(known.is_scaled), scaled, flags.astype(np.float64))
    return (unweighted.astype(np.float32) * known.factors).astype(np.float64)
