"""One encoder for each type of column. It learns from the training column, and holds later ones to that type."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from manyclass.compute.sparse import Matrix, one_hot
from manyclass.core.targets.class_spelling import class_key
from manyclass.data.numbers import TRUTH, is_missing_word, unit_of, units_of
from manyclass.data.table import Column, label_key, twin_spellings
from manyclass.features.text.model import TextVectorizer
from manyclass.format.schema import Field, Nested, Schema, Serializable, Strings, Value, adding
from manyclass.utils.arrays import LARGEST_VALUE
from manyclass.utils.errors import InputError, counted, listed, quoted, warn

FARTHEST = 1e6  # standard deviations: a wild value must not overflow float32
_ABSURD, _PLAUSIBLE = 100, 10  # standard deviations too
_EVIDENCE = 5  # cells of another type that show a column to have been retyped
_MIN_DIFFERENT, _SAMPLE = 10, 200
_GROUP_CELLS = 2**16  # they stay in a core's cache


class Encoder(Serializable):
    """Turns one column of a table into features."""

    type_name: ClassVar[str]
    warns = True  # of cells that fitting takes as missing

    def __init__(self, name: str) -> None:
        self.name = name

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        """Learn from the rows with weight, and encode all rows as a float32 array or CSR matrix."""
        raise NotImplementedError

    def fit(self, column: Column, weights: np.ndarray) -> None:
        """Learn from the rows with weight."""
        self.fit_encode(column, weights)

    def encode(self, column: Column) -> Matrix:
        raise NotImplementedError

    def feature_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.feature_names())


SCALED_FIELDS: dict[str, Field] = {
    "name": Value(str),
    "mean": Value(float),
    "scale": Value(float),
    "has_gaps": Value(bool, attribute="has_missing"),
}


class Scaled(Encoder):
    """A standardised value. A missing one becomes the mean, and has a flag of its own if training had any."""

    def values(self, column: Column, learn: bool) -> np.ndarray:
        """Each row's value, or NaN. With `learn` it is the training column, whose format is kept."""
        raise NotImplementedError

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        values = self.values(column, learn=True)
        known = ~np.isnan(values) & (weights > 0)
        self.has_missing, self.mean, self.scale = bool(np.isnan(values[weights > 0]).any()), 0.0, 1.0
        if known.any():
            self.mean = float(np.average(values[known], weights=weights[known]))
            variance = float(np.average((values[known] - self.mean) ** 2, weights=weights[known]))
            self.scale = variance**0.5 if variance > 0 and np.ptp(values[known]) > 0 else 1.0
        return self._features(values)

    def encode(self, column: Column) -> Matrix:
        return self._features(self.values(column, learn=False))

    def _features(self, values: np.ndarray) -> np.ndarray:
        features = np.empty((len(values), 1 + self.has_missing), np.float32)
        features[:, 0], features[:, 1:] = standardized(values, self.mean, self.scale), np.isnan(values)[:, None]
        return features

    def feature_names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: 1 + self.has_missing]

    def is_consistent(self) -> bool:
        return self.scale > 0


def standardized(values: np.ndarray, mean: float | np.ndarray, scale: float | np.ndarray) -> np.ndarray:
    """The values in standard deviations from the mean, clipped, and with zero for NaN."""
    scaled = values - mean
    with np.errstate(over="ignore"):
        scaled /= scale
    if not (scaled.min(initial=0) >= -FARTHEST and scaled.max(initial=0) <= FARTHEST):
        scaled = np.nan_to_num(scaled).clip(-FARTHEST, FARTHEST)
    return scaled


class Number(Scaled):
    """A number, with the decimal sign and the unit that training had."""

    type_name = "number"
    schema = Schema(
        "number-column",
        2,
        SCALED_FIELDS | {"decimal_comma": Value(bool), "has_words": Value(bool), "unit": Value(str)},
        {1: adding(unit="")},
    )
    decimal_comma = has_words = False
    unit = ""

    def values(self, column: Column, learn: bool) -> np.ndarray:
        values = column.plain_numbers
        if values is None or (self.decimal_comma and column.kind not in "biuf"):
            values = self._parsed(column, learn)
        elif learn and column.kind not in "biuf":
            self.decimal_comma = bool(column.locale.decimal_comma and np.array_equal(values, values.round(), True))
        values = values.astype(np.float64, copy=False)
        if (wild := np.abs(values) > LARGEST_VALUE).any():
            fault = "infinite" if np.isinf(values[wild][0]) else f"beyond ±{LARGEST_VALUE:g}"
            raise column.error(wild.argmax(), f"which is {fault}. Put a finite number there, or leave the cell empty.")
        return values

    def _parsed(self, column: Column, learn: bool) -> np.ndarray:
        """The numbers in a column of strings."""
        cells, places = column.distinct
        if learn:
            self.unit = unit_of(cells)
        values, words, decimal_comma = column.parsed_numbers(
            column.locale.leans_to_comma if learn else self.decimal_comma, not learn, self.unit
        )
        values = values if learn else self._likelier(column, values, not decimal_comma)
        # A few words among numbers ("unknown", "<5") are missing. Later files may have them only if training had.
        if words.any() and (not (learn or self.has_words) or (words.mean() > 0.5 and words.sum() >= _EVIDENCE)):
            held = f"numbers in {quoted(self.unit)}" if self.unit else "numbers"
            remedy = "Mend the cell, or give the column another type." if learn else f"It held {held} in training."
            raise column.error(words.argmax(), f"which is not a number. {remedy}")
        if learn:
            self.decimal_comma, self.has_words = decimal_comma, bool(words.any())
            if self.has_words and self.warns:
                self.warn_of_words(words.sum(), [cells[place] for place in np.unique(places[words])])
        return values

    def warn_of_words(self, count: int, words: list[str]) -> None:
        cells = f"{counted(count, 'cell')} such as {listed(words, 3)}"
        warn(f"Column {quoted(self.name)} holds numbers, so {cells} will count as missing.")

    def _likelier(self, column: Column, values: np.ndarray, other_sign: bool) -> np.ndarray:
        """The values, with a cell such as 1,234 read the other way if only that is anywhere near training's values."""
        if not (is_far := np.abs(values - self.mean) > _ABSURD * self.scale).any():
            return values
        others = column.parsed_numbers(other_sign, True, self.unit)[0]
        if (is_misread := is_far & (np.abs(others - self.mean) < _PLAUSIBLE * self.scale)).any():
            at = is_misread.argmax()
            fault = f"which is taken as {others[at]:g}, since training had nothing near {values[at]:g}."
            warn(str(column.error(at, fault)))
        return np.where(is_misread, others, values)


class Boolean(Scaled):
    """True or false, in any of the usual spellings."""

    type_name = "boolean"
    schema = Schema("boolean-column", 1, SCALED_FIELDS)

    def values(self, column: Column, learn: bool) -> np.ndarray:
        cells, places = column.distinct
        truth = TRUTH | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
        values = np.array([truth.get(cell.casefold(), np.nan) for cell in cells])
        refuse_unread(column, values, "which is neither true nor false. It held only those in training.")
        return values[places]


class Category(Encoder):
    """A flag for each value seen in training, the empty one included. An unseen value raises no flag."""

    type_name = "category"
    schema = Schema("category-column", 1, {"name": Value(str), "levels": Strings()})

    def fit(self, column: Column, weights: np.ndarray) -> None:
        cells, places = column.distinct
        seen = sorted((cells[place] for place in np.flatnonzero(np.bincount(places, weights)).tolist()), reverse=True)
        self.levels = sorted({class_key(cell): cell for cell in seen}.values())
        _warn_of_twin_levels(self.name, self.levels)
        _warn_of_units(column)

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        self.fit(column, weights)
        return one_hot(self.codes(column), len(self.levels))

    def encode(self, column: Column) -> Matrix:
        return one_hot(self.checked_codes(column), len(self.levels))

    def checked_codes(self, column: Column) -> np.ndarray:
        """As `codes`, but refuses a column of numbers in place of one of words."""
        codes = self.codes(column)
        if codes.max(initial=-1) < 0 and not any(map(_is_number, self.levels)):
            _refuse_numbers(column, "categories")
        return codes

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def _loose_places(self) -> dict[str, int]:
        return {key(level): place for key in (label_key, self.loosely) for level, place in self._places.items()}

    @staticmethod
    def loosely(cell: str) -> str:
        """The same value after a trip through a spreadsheet or another reader."""
        if is_missing_word(cell):
            return ""
        if cell[0] == "[" and cell[-1] == "]":  # a list as a file spells it, whose items are joined by spaces
            cell = " ".join(re.findall(r"[^\s,'\"]+", cell[1:-1]))
        return repr(float(cell)) if len(cell) < 16 and _is_number(cell) else cell.casefold()

    def codes(self, column: Column) -> np.ndarray:
        """Each row's place among the levels, or -1."""
        return np.array(self.distinct_codes(column), np.int32)[column.distinct[1]]

    def distinct_codes(self, column: Column) -> list[int]:
        """The code of each of the column's distinct cells."""
        exact = self._places
        return [exact[cell] if cell in exact else self._loose_code(cell) for cell in column.distinct[0]]

    def _loose_code(self, cell: str) -> int:
        return self._loose_places.get(self.loosely(cell), self._loose_places.get(label_key(cell) or cell, -1))

    def feature_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]


class SparseEncoder(Encoder):
    """Thousands of sparse features, of about unit length together."""


class Text(SparseEncoder):
    """The TF-IDF of a text's n-grams."""

    type_name = "text"
    schema = Schema(
        "text-column", 1, {"name": Value(str), "had_numbers": Value(bool), "features": Nested(TextVectorizer)}
    )

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.features = TextVectorizer()

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        texts = column.strings()
        _warn_of_units(column)
        self.had_numbers = sum(map(_is_number, texts)) > 0.01 * len(texts)
        try:
            return self.features.fit_vectorize(texts, weights)
        except InputError as error:
            raise InputError(f"Column {quoted(self.name)} has no words to learn from. Leave it out.") from error

    def encode(self, column: Column) -> Matrix:
        return self.features.vectorize(self.texts_in(column))

    def texts_in(self, column: Column) -> list[str]:
        """The column's texts. Refuses a column of numbers in place of one of words."""
        texts = column.strings()
        if not self.had_numbers and all(_is_number(text) for text in texts if text):
            _refuse_numbers(column, "text")
        return texts

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {ngram}" for ngram in self.features.feature_names()]

    @property
    def width(self) -> int:
        return len(self.features.idf_)


def _is_number(cell: str) -> bool:
    try:
        return len(cell) < 40 and bool(np.isfinite(float(cell)))
    except ValueError:
        return False


def refuse_unread(column: Column, values: np.ndarray, fault: str) -> None:
    """Raises at a cell that is filled but gave NaN. `values` has one for each different cell."""
    cells, places = column.distinct
    unread = np.isnan(values)
    unread[unread] = [not is_missing_word(cells[place]) for place in np.flatnonzero(unread)]
    if unread.any():
        raise column.error(unread[places].argmax(), fault)


def _refuse_numbers(column: Column, held: str) -> None:
    """Raise if the column plainly has only numbers, where training `held` words."""
    cells, places = column.distinct
    filled = [cell for cell in cells if cell]
    is_evident = column.kind in "iuf" or np.count_nonzero(np.array([bool(cell) for cell in cells])[places]) >= _EVIDENCE
    if filled and is_evident and all(map(_is_number, filled)):
        raise column.error(
            np.argmax(places == cells.index(filled[0])),
            f"and only numbers, but it held {held} in training. Check that it is the right column.",
        )


def _warn_of_units(column: Column) -> None:
    """Warn of numbers in two or three different units, which are taken as words."""
    cells = set(map(str.strip, column.take(np.arange(min(_SAMPLE, len(column)))).strings()))
    if len(cells) >= _MIN_DIFFERENT and 2 <= len(units := units_of(cells)) <= 3:
        warn(
            f"Column {quoted(column.name)} has numbers with the units {listed(sorted(units))}, so they are taken as "
            "words. To have them count as numbers, give them all one unit."
        )


def _warn_of_twin_levels(name: str, levels: list[str]) -> None:
    if twins := twin_spellings(levels):
        warn(
            f"Column {quoted(name)} has values that differ only in case or the like: {listed(twins[0])}. "
            "They are kept apart; spell them alike if they are one."
        )


def value_groups(encoders: Sequence[Scaled], columns: Sequence[Column]) -> Iterator[tuple[slice, np.ndarray]]:
    """The columns in groups that fit the cache: each group's slice, and its values, (n_columns, n_samples)."""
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
    means, scales = np.array([own.mean for own in encoders]), np.array([own.scale for own in encoders])
    has_missing = np.array([own.has_missing for own in encoders])
    for group, values in value_groups(encoders, columns):
        own, flagged = places[group], has_missing[group]
        run = slice(own[0], own[-1] + 1) if own[-1] - own[0] == len(own) - 1 else own
        matrix[:, run] = standardized(values, means[group, None], scales[group, None]).T
        if flagged.any():
            matrix[:, own[flagged] + 1] = np.isnan(values[flagged]).T
