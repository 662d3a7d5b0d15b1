"""A table as named columns of cells, whose rows go by position."""

import operator
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from manyclass.data.numbers import has_pointed_thousands, parse_numbers
from manyclass.utils.arrays import is_missing
from manyclass.utils.errors import CellError, InputError, quoted

Result = TypeVar("Result")


def name_key(name: str) -> str:
    """Normalise a column's name, so that case, stray spaces and the encoding of accents do not matter."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def distinct_names(names: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """The names with repeats numbered as pandas does, as in "amount.1"; and those that were repeated."""
    taken, counts, distinct = set(names), dict[str, int](), []
    for name in names:
        own = name
        while name in counts and own in taken:
            counts[name] += 1
            own = f"{name}.{counts[name]}"
        counts.setdefault(name, 0)
        taken.add(own)
        distinct.append(own)
    return distinct, frozenset(name for name, count in counts.items() if count)


def label_key(label: str) -> str:
    """Normalise a label, so that those that people would take for one are equal."""
    return name_key(label).rstrip(".")


def twin_spellings(labels: Iterable[object]) -> list[list[str]]:
    """The groups of labels that differ only in case, spacing or a final point."""
    spellings: dict[str, list[str]] = {}
    for label in labels:
        if isinstance(label, str) and len(label) > 1:  # "a" and "A" are classes of handwriting
            spellings.setdefault(label_key(label), []).append(label)
    return [twins for twins in spellings.values() if len(twins) > 1]


def format_cell(cell: object) -> str:
    """A cell as a file would hold it: empty if missing, and 3.0 as 3."""
    if isinstance(cell, str):
        return cell
    if is_missing(cell):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


@dataclass
class LocaleFormat:
    """How one file writes numbers and dates, as far as its reader, its user or its earlier rows have told."""

    decimal_comma: bool | None = None
    date_order: str = ""
    leans_to_comma: bool = False  # on a weak sign, which training takes only for want of a better


@dataclass(frozen=True)
class Column:
    """A named column, with its cells as they came. What they hold is parsed on demand, and cached."""

    name: str
    cells: np.ndarray
    row_numbers: range | np.ndarray  # for messages
    is_nested: bool = False
    is_categorical: bool = False  # by the frame's own type
    locale: LocaleFormat = field(default_factory=LocaleFormat)

    def expanded(self, places: np.ndarray) -> "Column":
        """The column `cells[places]`, formatting each cell once. `places` must first reach the cells in order."""
        column = replace(self, cells=self.cells[places], row_numbers=range(len(places)))
        column.__dict__["distinct"] = self.distinct[0], self.distinct[1][places]
        return column

    def __len__(self) -> int:
        return len(self.cells)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.cells, dtype, copy=copy)

    @property
    def kind(self) -> str:
        """NumPy's code for the type in which the cells came; "T" for the strings of a text file."""
        return self.cells.dtype.kind

    def strings(self) -> list[str]:
        """The cells as a text file would hold them."""
        if self.kind == "T" and not hasattr(self.cells.dtype, "na_object"):
            return self.cells.tolist()
        if self.kind == "M":
            return ["" if cell == "NaT" else cell for cell in np.datetime_as_string(self.cells, unit="auto").tolist()]
        cells = list(self.cells) if self.cells.dtype == np.float32 else self.cells.tolist()
        return cells if self.kind == "O" and set(map(type, cells)) == {str} else list(map(format_cell, cells))

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells as stripped strings, and each row's index among them."""
        if self.kind in "biuf":
            values, places = np.unique(self.cells, return_inverse=True)
            return [format_cell(value) for value in (values if self.kind == "f" else values.tolist())], places
        strings, place_of = self.strings(), dict[str, int]()
        of_cell = {cell: place_of.setdefault(cell.strip(), len(place_of)) for cell in dict.fromkeys(strings)}
        return list(place_of), np.fromiter(map(of_cell.__getitem__, strings), np.intp, len(strings))

    def once(self, read: Callable[..., Result], *arguments: Hashable) -> Result:
        """Call `read` on the distinct cells and cache it, so that features, range checks and digests share a parse."""
        if (key := (read, arguments)) not in (results := self.__dict__.setdefault("_results", {})):
            results[key] = read(self.distinct[0], *arguments)
        return results[key]

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The cells as floats, NaN where missing, if all are numbers as a program would write them."""
        if self.kind == "f":  # a binary file may hold a signalling NaN, which would make arithmetic warn
            return np.where(missing, np.nan, self.cells) if (missing := np.isnan(self.cells)).any() else self.cells
        if self.kind in "biu":
            return self.cells.astype(np.float64)
        if self.kind != "T":
            return None
        first, decimal_comma = self.cells[:100].tolist(), self.locale.decimal_comma
        joined = "".join(first)
        if "_" in joined or (decimal_comma is None and "." in joined and has_pointed_thousands(first)):
            return None  # Python would read 2025_01 and 2.670
        if decimal_comma and (np.strings.find(self.cells, ".") >= 0).any():
            return None
        filled = self.cells != ""
        try:
            return (self.cells if filled.all() else np.where(filled, self.cells, "nan")).astype(np.float64)
        except ValueError:
            return None

    def parsed_numbers(
        self, decimal_comma: bool = False, is_sure: bool = False, unit: str = ""
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """`parse_numbers` for each row. What the file shows of its decimal sign overrides `decimal_comma`."""
        if self.kind == "O" and (is_float := np.array([isinstance(cell, float) for cell in self.cells], bool)).any():
            others = replace(self, cells=np.where(is_float, "", self.cells))
            values, words, found = others.parsed_numbers(decimal_comma, is_sure, unit)
            values[is_float] = self.cells[is_float]  # a float has no ambiguous decimal sign
            return values, words, found
        places, shown = self.distinct[1], self.locale.decimal_comma
        decimal_comma, is_sure = (decimal_comma, is_sure) if shown is None else (shown, True)
        values, words, found = self.once(parse_numbers, decimal_comma, is_sure, unit)
        return values[places], words[places], found

    def numbers(self) -> np.ndarray:
        """The cells as float64, however they are written, and NaN where a cell is no number."""
        return self.parsed_numbers()[0] if self.plain_numbers is None else self.plain_numbers.astype(np.float64)

    def take(self, rows: np.ndarray) -> "Column":
        numbers = self.row_numbers
        taken = rows + numbers.start if isinstance(numbers, range) else numbers[rows]
        return replace(self, cells=self.cells[rows], row_numbers=taken)

    def refuse_nested(self) -> None:
        if self.is_nested:
            raise InputError(f"Column {quoted(self.name)} holds lists or records. Spread them out, or leave it out.")

    def error(self, position: int | np.integer, fault: str) -> InputError:
        """An error that quotes the cell at `position`, names its row, and ends with `fault`."""
        cell = quoted(self.take(np.array([position])).strings()[0])
        return CellError(f"Column {quoted(self.name)} has {cell}", int(self.row_numbers[position]), fault, self.name)


@dataclass(frozen=True)
class Table:
    """Columns of equal length."""

    columns: list[Column]
    has_names: bool  # or else the columns go by position, as an array's do
    has_keys: bool = field(default=False, kw_only=True)  # a frame's numbers or tuples in place of names
    repeated: frozenset[str] = field(default=frozenset(), kw_only=True)  # names that stood over several columns

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """The column of this name, or else one whose name differs only in case or spacing."""
        exact = self._by_name
        return exact[name] if name in exact else self._by_key.get(name_key(name))

    def refuse_repeated(self, names: Iterable[str], known: Iterable[str] = ()) -> None:
        """Raise if one of these names stood over several columns, unless it did among those `known` from training."""
        if self.repeated:
            keys, repeated = set(map(name_key, known)), set(map(name_key, self.repeated))
            for name in names:
                if name_key(name) in repeated and name_key(f"{name}.1") not in keys:
                    raise InputError(f"There are two columns named {quoted(name)}. Rename one of them.")

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _by_key(self) -> dict[str, Column]:
        return {name_key(column.name): column for column in reversed(self.columns)}

    @property
    def row_numbers(self) -> np.ndarray:
        return np.asarray(self.columns[0].row_numbers)

    @property
    def skipped_rows(self) -> np.ndarray | None:
        """The file's rows, counted from 0, that were left out before this table's last."""
        numbers = self.columns[0].row_numbers
        return None if isinstance(numbers, range) else np.setdiff1d(np.arange(numbers[-1]), numbers - 1)

    def with_columns(self, columns: list[Column]) -> Self:
        """The table with these columns. If they are its own it is not copied, so that its caches are kept."""
        are_own = len(columns) == len(self.columns) and all(map(operator.is_, columns, self.columns))
        return self if are_own else replace(self, columns=columns)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, columns=[column.take(rows) for column in self.columns])
