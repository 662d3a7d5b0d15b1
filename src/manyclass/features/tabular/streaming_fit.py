"""Fitting `TableFeatures` to a table that comes in parts. A sample settles the types, and all rows the rest."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from manyclass.compute.moments import Moments
from manyclass.data.dates import DAY
from manyclass.data.table import Column, Table
from manyclass.features.bio.sequences import Sequence
from manyclass.features.embeddings.encoders import hint_at_images
from manyclass.features.tabular.column_types import CONSTANT, ENCODERS, ID, guess_type
from manyclass.features.tabular.date_encoders import Date
from manyclass.features.tabular.encoders import Encoder, Number, Scaled, Text, value_groups
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.sparse import Sparse
from manyclass.features.text.ngram_counts import NgramAccumulator, NgramCounts
from manyclass.utils.arrays import as_copies
from manyclass.utils.errors import InputError, quoted

_NGRAM_BYTES, _LEVEL_BYTES = 100, 200

_Found = Counter[str] | NgramCounts | NgramAccumulator | np.ndarray  # what some rows hold in one column


class ColumnProbes:
    """What a sample says of each column. One that is constant or boolean there may prove otherwise."""

    def __init__(
        self, types: dict[str, str] | None, sample: Table, weights: np.ndarray, budget: int, counters: tuple[str, ...]
    ) -> None:
        """Type and fit the sample's columns, less the `counters`. All rows' counts may take `budget` bytes."""
        self.features = TableFeatures(types=types).set_output(transform="default")
        kinds = self.features.choose_types(sample.take(np.flatnonzero(weights)), counters)
        hint_at_images(sample, kinds, types or {})
        self.features.fit_table(sample, kinds, weights, is_sample=True)
        self.encoders: dict[str, Any] = {encoder.name: encoder for encoder in self.features.encoders_}
        self.given = {column.name for name in types or {} if (column := sample.find(str(name))) is not None}
        for column, kind in zip(sample.columns, self.features.input_types_, strict=True):
            if kind == CONSTANT and column.kind in "iufM" and not column.is_categorical:
                self.encoders[column.name] = encoder = (Date if column.kind == "M" else Number)(column.name)
                encoder.fit_encode(column, weights)
            elif kind in (CONSTANT, "boolean", "category"):
                self.encoders[column.name] = None
        self.scaled = [encoder for encoder in self.encoders.values() if isinstance(encoder, Scaled)]
        n_counted = sum(own is None or isinstance(own, Text) for own in self.encoders.values())
        self.column_budget = budget // max(1, n_counted)
        for encoder in (own for own in self.scaled if isinstance(own, Number)):
            encoder.has_words = True  # until all rows have been seen


class TableAccumulator:
    """The statistics of each column, summed over parts of a table."""

    def __init__(self, probes: ColumnProbes, parts: Iterable[tuple[Table, np.ndarray]]) -> None:
        """Sum over tables, each with its rows' weights."""
        self._budget, self.copies, self.scaled = probes.column_budget, 0.0, _ScaledAccumulator(len(probes.scaled))
        self.found: dict[str, Any] = {}
        for table, weights in parts:
            if not weights.all():
                table, weights = table.take(np.flatnonzero(weights)), weights[weights > 0]
            if len(weights):
                self._add(probes, table, weights)

    def _add(self, probes: ColumnProbes, table: Table, weights: np.ndarray) -> None:
        columns: dict[str, Any] = dict(zip(table.names, table.columns, strict=True))
        self.copies += as_copies(weights).sum()
        self.scaled.add(probes.scaled, [columns[encoder.name] for encoder in probes.scaled], weights)
        for name, encoder in probes.encoders.items():
            if (found := _found_in(columns[name], encoder, weights)) is not None:
                self._absorb(name, found)

    def _absorb(self, name: str, found: _Found) -> None:
        """Add what some rows hold in one column to its total."""
        if isinstance(found, Counter):
            self.found.setdefault(name, Counter()).update(found)
            if len(self.found[name]) > (max_levels := self._budget // _LEVEL_BYTES):
                raise InputError(
                    f"Column {quoted(name)} has over {max_levels:,} different values, too many for the "
                    "memory. Leave it out, or give it the type text."
                )
        elif not isinstance(found, np.ndarray):
            ngrams = self.found.setdefault(name, NgramAccumulator(self._budget // _NGRAM_BYTES))
            ngrams.add(found.counts if isinstance(found, NgramAccumulator) else found)
        elif found.dtype.kind == "i":
            self.found[name] = np.union1d(self.found.get(name, found), found)
        else:
            self.found[name] = self.found.get(name, 0) + found

    def joined(self, other: Self) -> Self:
        self.copies += other.copies
        self.scaled.absorb(other.scaled)
        for name, found in other.found.items():
            self._absorb(name, found)
        return self

    def features(self, probes: ColumnProbes, sample: Table, max_features: int) -> TableFeatures:
        """The features that these statistics fit. Texts share what the other columns leave of `max_features`."""
        features, encoders = copy.copy(probes.features), dict(probes.encoders)
        types = features.types_
        for place, encoder in enumerate(probes.scaled):
            if self.scaled.teach(place, encoder) and types[encoder.name] == CONSTANT:
                types[encoder.name] = encoder.type_name
        for name, encoder in probes.encoders.items():
            found: Any = self.found.get(name)
            if encoder is None:
                types[name], encoders[name] = _of_levels(name, found, types[name], name in probes.given)
            elif isinstance(encoder, Sequence):
                encoder.learn(found)
            elif isinstance(encoder, Sparse) and found is not None:
                encoder.indices = found
                encoder.__dict__.pop("own_names", None)
            elif isinstance(encoder, Number):
                encoder.has_words = bool(found)
                if found:
                    encoder.warn_of_words(found.total(), sorted(found))
        used = [encoders[name] for name, kind in types.items() if kind not in (ID, CONSTANT)]
        texts = [encoder for encoder in used if isinstance(encoder, Text) and probes.encoders[encoder.name]]
        left = max_features - sum(encoder.width for encoder in used if encoder not in texts)
        for text in texts:
            text.features.learn(self.found.pop(text.name).counts, self.copies, max(left // len(texts), 1000))
        features.adopt(sample, list(types.values()), used)
        return features


def _found_in(column: Column, encoder: Encoder | None, weights: np.ndarray) -> _Found | None:
    """What a column holds: a category's weights, words among numbers, n-grams, k-mer sums or sparse indices."""
    if encoder is None:
        cells, places = column.distinct
        return Counter(dict(zip(cells, np.bincount(places, weights).tolist(), strict=True)))
    if isinstance(encoder, Text):
        return encoder.features.found_in(column.strings(), as_copies(weights))
    if isinstance(encoder, Sequence):
        return encoder.sums(column, weights)
    if isinstance(encoder, Sparse) and encoder.names is None:
        return encoder.checked(column).used
    if isinstance(encoder, Number) and column.kind not in "biuf" and column.plain_numbers is None:
        return Counter(column.take(np.flatnonzero(column.parsed_numbers(unit=encoder.unit)[1])).strings())
    return None


def _of_levels(name: str, levels: Mapping[str, float], kind: str, is_given: bool) -> tuple[str, Encoder | None]:
    """A column's type and encoder, from the weight of each of its different cells."""
    cells = sorted(levels)
    column = Column(name, np.array(cells, "T"), range(len(cells)))
    if kind != "category" and not is_given:
        kind = guess_type(column, may_be_id=False)
    if kind == CONSTANT:
        return kind, None
    encoder = ENCODERS[kind](name)
    encoder.fit_encode(column, np.array([levels[cell] for cell in cells]))
    return kind, encoder


class _ScaledAccumulator:
    """The moments and ranges of scaled columns, and whether they have missing values or times of day."""

    def __init__(self, count: int) -> None:
        self.moments = Moments(*np.zeros((3, count)))
        self.lowest, self.highest = np.full(count, np.inf), np.full(count, -np.inf)
        self.has_missing, self.has_times = np.zeros((2, count), bool)

    def add(self, encoders: list[Scaled], columns: list[Column], weights: np.ndarray) -> None:
        """Add a part's columns. Their moments are taken from their lowest values, which keeps the digits."""
        own = _ScaledAccumulator(len(encoders))
        weight, mean, scatter = own.moments
        for group, values in value_groups(encoders, columns):
            own.lowest[group], own.highest[group] = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            for at in (at for at, encoder in enumerate(encoders[group]) if isinstance(encoder, Date)):
                own.has_times[group.start + at] = (values[at] % DAY > 0).any()
            anchors, is_missing = np.nan_to_num(own.lowest[group]), np.isnan(values)
            own.has_missing[group], weight[group] = is_missing.any(axis=1), weights.sum()
            values -= anchors[:, None]
            if has_missing := own.has_missing[group].any():
                values[is_missing], weight[group] = 0, ~is_missing @ weights
            offsets = values @ weights / np.where(weight[group] > 0, weight[group], 1)
            values -= offsets[:, None] * ~is_missing if has_missing else offsets[:, None]
            mean[group], scatter[group] = anchors + offsets, np.square(values, out=values) @ weights
        self.absorb(own)

    def absorb(self, other: "_ScaledAccumulator") -> None:
        self.moments = self.moments.joined(other.moments)
        self.lowest, self.highest = np.fmin(self.lowest, other.lowest), np.fmax(self.highest, other.highest)
        self.has_missing |= other.has_missing
        self.has_times |= other.has_times

    def teach(self, place: int, encoder: Scaled) -> bool:
        """Give an encoder its column's statistics. Returns whether the column varies at all."""
        weight, mean, scatter = (float(own[place]) for own in self.moments)
        varies = bool(self.lowest[place] < self.highest[place]) and scatter > 0
        encoder.mean, encoder.scale = mean, (scatter / weight) ** 0.5 if varies else 1.0
        encoder.has_missing = bool(self.has_missing[place])
        if isinstance(encoder, Date):
            encoder.has_times = bool(self.has_times[place])
        return varies or (encoder.has_missing and weight > 0)
