"""Labelled rows that come in parts: how many each class has, and a sample to stand for them all."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from manyclass.core.model import Input
from manyclass.core.targets.multiclass import ID_CLASSES, Target, checked_labels, refuse_ids
from manyclass.core.validation import sample_weights
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column, Table, format_cell
from manyclass.models import stream
from manyclass.utils.arrays import is_missing
from manyclass.utils.errors import InputError
from manyclass.utils.parts import Parts, of_each

_SAMPLE_ROWS, _SAMPLE_A_CLASS = 100_000, 50
_FEW_A_CLASS = 20


@dataclass(frozen=True)
class LabelledRows:
    """A part's rows, as a table or a matrix. Each has a random key from 0 to 1, and a sample takes the lowest."""

    features: Input
    labels: np.ndarray
    weights: np.ndarray
    sample_keys: np.ndarray
    groups: np.ndarray | None = None  # by `group_keys`
    times: Column | None = None

    @classmethod
    def drawn(
        cls,
        seed: list[int],
        features: Input,
        y: Input,
        sample_weight: Input = None,
        groups: Input = None,
        times: Input = None,
    ) -> Self:
        """Validate a part's labels and weights, and draw its sample keys."""
        labels = checked_labels(y)
        is_weightless = sample_weight is not None and not np.any(sample_weight)  # which one part may be
        weights = np.zeros(len(labels)) if is_weightless else sample_weights(sample_weight, len(labels))
        sample_keys = np.random.default_rng(seed).random(len(labels))
        return cls(features, labels, weights, sample_keys, None if groups is None else group_keys(groups), times)

    @property
    def group_names(self) -> list[int | None] | None:
        return None if self.groups is None else [key or None for key in self.groups.tolist()]

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(_taken(getattr(self, field.name), rows) for field in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(_stacked([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def _taken(cells: Input, rows: np.ndarray) -> Input:
    return None if cells is None else cells.take(rows) if isinstance(cells, Table | Column) else cells[rows]


def _stacked(pieces: list[Input]) -> Input:
    """Tables, columns, matrices or arrays, one below the other."""
    if (first := pieces[0]) is None or len(pieces) == 1:
        return first
    if isinstance(first, Table):
        return Table([_stacked([piece.find(name) for piece in pieces]) for name in first.names], first.has_names)
    if isinstance(first, Column):
        numbers = np.concatenate([np.asarray(piece.row_numbers, np.int64) for piece in pieces])
        is_mixed = not isinstance(first, SparseColumn) and len({own.kind in "iuf" or own.kind for own in pieces}) > 1
        cells = [np.array(piece.strings(), object) if is_mixed else piece.cells for piece in pieces]
        return replace(first, cells=_stacked(cells), row_numbers=numbers)
    return sp.vstack(pieces, format="csr") if any(map(sp.issparse, pieces)) else np.concatenate(pieces)


def group_keys(names: Iterable[object]) -> np.ndarray:
    """A 64-bit hash of each group's name, the same in every process; zero for a row without a group."""
    texts = (b"" if is_missing(name) else format_cell(name).strip().encode(errors="replace") for name in names)
    keys = [int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) if text else 0 for text in texts]
    return np.array(keys, np.uint64)


class ClassCounts(NamedTuple):
    """For each class: its rows, their weight, and the lowest sample key of a row that has weight."""

    classes: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    lowest: np.ndarray

    @classmethod
    def of(cls, rows: LabelledRows) -> "ClassCounts":
        target = Target.from_labels(rows.labels, len(rows.labels))
        keys = np.where(rows.weights > 0, rows.sample_keys, 1)
        return cls._summed(target, np.ones(len(keys)), rows.weights, keys)

    @classmethod
    def _summed(cls, target: Target, counts: np.ndarray, weights: np.ndarray, sample_keys: np.ndarray) -> "ClassCounts":
        lowest = np.ones(target.n_classes)
        np.minimum.at(lowest, target.codes, sample_keys)
        return cls(target.classes, target.class_weights(counts), target.class_weights(weights), lowest)

    def joined(self, other: "ClassCounts") -> "ClassCounts":
        classes = stream.joined_classes(self.classes, other.classes)
        codes = np.r_[stream.places_in(classes, self.classes), stream.places_in(classes, other.classes)]
        return self._summed(Target(classes, codes), *(np.r_[pair] for pair in zip(self[1:], other[1:], strict=True)))

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def codes(self, labels: np.ndarray) -> np.ndarray:
        return stream.places_in(self.classes, labels)

    def factors(self, class_weights: np.ndarray) -> np.ndarray:
        """What each class's rows are multiplied by, to weigh that much together."""
        return class_weights / np.where(self.weights > 0, self.weights, 1)

    def chances(self, max_rows: int) -> np.ndarray:
        """The key under which a sample takes each class's rows. It has a few of even the rarest class."""
        n_classes = len(self.classes)
        refuse_ids(n_classes, self.n_rows, ID_CLASSES)
        size = min(max_rows, max(_SAMPLE_ROWS, _SAMPLE_A_CLASS * n_classes))
        check_sample_size(size, self.n_rows, n_classes)
        if size >= self.n_rows:
            return np.ones(n_classes)
        few = min(_FEW_A_CLASS, size / 2 / n_classes)
        fraction = (size - np.minimum(self.counts, few)[self.counts * size < few * self.n_rows].sum()) / self.n_rows
        return np.maximum(np.maximum(fraction, few / self.counts), np.nextafter(self.lowest % 1, 1)).clip(max=1)

    def sampled(self, chances: np.ndarray, rows: LabelledRows) -> np.ndarray:
        """The numbers of the rows that a sample with these `chances` takes."""
        candidates = np.flatnonzero(rows.sample_keys < chances.max())
        return candidates[rows.sample_keys[candidates] < chances[self.codes(rows.labels[candidates])]]


class ClassSample(NamedTuple):
    """A sample whose `rows` were each drawn with their class's chance."""

    counts: ClassCounts
    chances: np.ndarray
    rows: LabelledRows

    @property
    def is_whole(self) -> bool:
        return bool((self.chances >= 1).all())

    @property
    def weights(self) -> np.ndarray:
        """The rows' weights, less for the rare classes that the sample favoured."""
        return self.rows.weights * (self.chances.min() / self.chances)[self.counts.codes(self.rows.labels)]


def check_sample_size(size: int, n_rows: int, n_classes: int) -> None:
    """Raise if a sample of this size is too small to choose a model on."""
    if size < (least := min(n_rows, max(500, 3 * n_classes))):
        raise InputError(
            f"There is memory for a sample of only {size:,} rows, and {n_classes:,} classes need {least:,}. "
            "Allow more, or use fewer columns."
        )


def count_classes(parts: Parts) -> ClassCounts:
    return of_each(parts, ClassCounts.of, ClassCounts.joined)


def sample_of(parts: Parts, counts: ClassCounts, max_rows: int) -> ClassSample:
    """About `max_rows` rows at most, from all parts, in the order of their keys."""
    chances = counts.chances(max_rows)
    rows = LabelledRows.joined(of_each(parts, partial(_picked, counts, chances), list.__add__))
    return ClassSample(counts, chances, rows.take(np.argsort(rows.sample_keys)))


def _picked(counts: ClassCounts, chances: np.ndarray, rows: LabelledRows) -> list[LabelledRows]:
    return [rows.take(counts.sampled(chances, rows))]
