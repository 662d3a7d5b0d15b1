"""The door for tables: texts, arrays and frames of any library become named columns, whose rows go by position."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import narwhals as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from manyclass.compute.tensors import on_host
from manyclass.core.errors import CellError, InputError, quoted
from manyclass.core.target import is_missing
from manyclass.features.numbers import has_pointed_thousands, parse_numbers
from manyclass.features.pictures import is_picture

Result = TypeVar("Result")


def name_key(name: str) -> str:
    """What is left of a column's name when case, stray spaces and the encoding of accents are ignored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def label_key(label: str) -> str:
    """Equal for labels that people would take for one."""
    return name_key(label).rstrip(".")


def twin_spellings(labels: Iterable[Any]) -> list[list[str]]:
    spellings: dict[str, list[str]] = {}
    for label in labels:
        if isinstance(label, str) and len(label) > 1:  # "a" and "A" are classes of handwriting
            spellings.setdefault(label_key(label), []).append(label)
    return [twins for twins in spellings.values() if len(twins) > 1]


def spelled(cell: Any) -> str:
    """A cell as a file would hold it: empty if missing, and 3.0 as 3."""
    if isinstance(cell, str):
        return cell
    if is_missing(cell):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


@dataclass
class Customs:
    """How one file writes numbers and dates, as far as its reader, its user or its earlier rows have told."""

    decimal_comma: bool | None = None
    date_order: str = ""
    leans_to_comma: bool = False  # on a weak sign, which training takes only for want of a better


@dataclass(frozen=True)
class Column:
    name: str
    cells: np.ndarray
    row_numbers: range | np.ndarray  # for messages
    is_nested: bool = False
    is_categorical: bool = False  # by the frame's own type
    customs: Customs = field(default_factory=Customs)

    def __len__(self) -> int:
        return len(self.cells)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.cells, dtype, copy=copy)

    @property
    def kind(self) -> str:
        """NumPy's code for the type in which the cells came; "T" for the strings of a text file."""
        return self.cells.dtype.kind

    def strings(self) -> list[str]:
        if self.kind == "T" and not hasattr(self.cells.dtype, "na_object"):
            return self.cells.tolist()
        if self.kind == "M":
            return ["" if cell == "NaT" else cell for cell in np.datetime_as_string(self.cells, unit="auto").tolist()]
        return [spelled(cell) for cell in (self.cells if self.cells.dtype == np.float32 else self.cells.tolist())]

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells, spelled and stripped, and each row's place among them."""
        if self.kind in "biuf":
            values, places = np.unique(self.cells, return_inverse=True)
            return [spelled(value) for value in (values if self.kind == "f" else values.tolist())], places
        place_of: dict[str, int] = {}
        places = np.array([place_of.setdefault(cell.strip(), len(place_of)) for cell in self.strings()], np.intp)
        return list(place_of), places

    def once(self, read: Callable[..., Result], *arguments: Hashable) -> Result:
        """`read` of the different cells. Features, the check of their range and digests then parse a cell only once."""
        if (key := (read, arguments)) not in (results := self.__dict__.setdefault("_results", {})):
            results[key] = read(self.distinct[0], *arguments)
        return results[key]

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The cells as floats, NaN where missing, if all are numbers as a program would write them."""
        if self.kind == "f":  # a binary file may hold a signalling NaN, which would make arithmetic warn
            return np.where(gaps, np.nan, self.cells) if (gaps := np.isnan(self.cells)).any() else self.cells
        if self.kind in "biu":
            return self.cells.astype(np.float64)
        if self.kind != "T":
            return None
        first, decimal_comma = self.cells[:100].tolist(), self.customs.decimal_comma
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

    def parsed_numbers(self, decimal_comma: bool = False, is_sure: bool = False) -> tuple[np.ndarray, np.ndarray, bool]:
        """As `parse_numbers`, for each row. What the file shows of its decimal sign comes before `decimal_comma`."""
        if self.kind == "O" and (is_float := np.array([isinstance(cell, float) for cell in self.cells], bool)).any():
            others = replace(self, cells=np.where(is_float, "", self.cells))
            values, words, found = others.parsed_numbers(decimal_comma, is_sure)
            values[is_float] = self.cells[is_float]  # it never had a spelling to doubt
            return values, words, found
        places, shown = self.distinct[1], self.customs.decimal_comma
        decimal_comma, is_sure = (decimal_comma, is_sure) if shown is None else (shown, True)
        values, words, found = self.once(parse_numbers, decimal_comma, is_sure)
        return values[places], words[places], found

    def take(self, rows: np.ndarray) -> "Column":
        numbers = self.row_numbers
        taken = rows + numbers.start if isinstance(numbers, range) else numbers[rows]
        return replace(self, cells=self.cells[rows], row_numbers=taken)

    def refuse_nested(self) -> None:
        if self.is_nested:
            raise InputError(f"Column {quoted(self.name)} holds lists or records. Spread them out, or leave it out.")

    def error(self, position: Any, fault: str) -> InputError:
        cell = quoted(self.take(np.array([position])).strings()[0])
        return CellError(f"Column {quoted(self.name)} has {cell}", int(self.row_numbers[position]), fault)


@dataclass(frozen=True)
class Table:
    """Without `has_names`, the columns came from an array or a list of texts, and go by position."""

    columns: list[Column]
    has_names: bool

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        exact = self._by_name
        return exact[name] if name in exact else self._by_key.get(name_key(name))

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
        """Of a file's rows, counting from 0, those that were left out before this table's last."""
        numbers = self.columns[0].row_numbers
        return None if isinstance(numbers, range) else np.setdiff1d(np.arange(numbers[-1]), numbers - 1)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, columns=[column.take(rows) for column in self.columns])


def table_of(X: Any) -> Table:
    if isinstance(X := on_host(X), Table):
        return X
    if isinstance(X, str | bytes):
        raise InputError("X is a single text. Pass a list of texts, such as [text].")
    if isinstance(X, Iterator):
        X = list(X)
    if isinstance(X, list | tuple) and not X:
        raise InputError("X is empty. It needs at least one row.")
    if isinstance(X[0] if isinstance(X, list | tuple) else X, Mapping) and not sp.issparse(X):
        raise InputError("X is a dict, or a list of dicts. Make a data frame of it first.")
    if isinstance(X, list | tuple) and all(isinstance(text, str) for text in X):
        return _of_texts(np.array(X, dtype=object))
    if isinstance(X, list | tuple) and any(map(is_picture, X[:100])):
        return Table([Column("image", np.fromiter(X, object, len(X)), range(len(X)))], has_names=False)
    wrapped = nw.from_native(X, pass_through=True, eager_only=True, allow_series=True)
    if isinstance(wrapped, nw.DataFrame):
        if 0 in wrapped.shape:
            raise InputError(f"X has the shape {wrapped.shape}. It needs at least one row and one column.")
        return table_of_frame(wrapped)
    if sp.issparse(X):
        raise InputError("X is sparse, and a table must be dense. Pass it straight to a classifier.")
    array = np.asarray(_cells_of(wrapped) if isinstance(wrapped, nw.Series) else X)
    if array.dtype.kind in "US" and isinstance(X, list | tuple):  # NumPy has turned numbers and NaN into strings
        array = np.array(X, dtype=object)
    if array.ndim == 1 and len(array) and array.dtype.kind in "OUT":
        return _of_texts(array)
    # For its messages on shape and type. Column by column is then the order of memory.
    array = check_array(array, dtype=None, ensure_all_finite=False, order="F") if array.dtype.kind != "M" else array
    return Table([Column(f"x{at}", cells, range(len(array))) for at, cells in enumerate(array.T)], has_names=False)


def texts_of(X: Any) -> list[str]:
    """A missing text is an empty one."""
    table = table_of(X)
    if len(table.columns) != 1:
        raise InputError(f"X has {len(table.columns)} columns. Pass one column of texts, or use TableFeatures.")
    return table.columns[0].strings()


def _of_texts(texts: np.ndarray) -> Table:
    return Table([Column("text", texts, range(len(texts)))], has_names=False)


def table_of_frame(frame: Any) -> Table:
    names = [str(name) for name in frame.columns]
    rows = range(len(frame))
    columns = [
        Column(name, _cells_of(series), rows, series.dtype.is_nested(), series.dtype in (nw.Categorical, nw.Enum))
        for name, series in zip(names, frame.iter_columns(), strict=True)
    ]
    return Table(columns, has_names=any(isinstance(name, str) for name in frame.columns))


def _cells_of(series: Any) -> Any:
    kind = series.dtype
    if kind == nw.Duration:
        return np.asarray(series.to_numpy()) / np.timedelta64(1, "s")
    has_exact_gaps = kind.is_integer() and series.null_count()  # as floats, long integers would lose digits
    if (kind.is_numeric() and not has_exact_gaps) or kind == nw.Datetime or kind == nw.Date:
        cells = np.asarray(series.to_numpy())
        if cells.dtype != object:
            return cells
    cells = np.fromiter(series.to_list(), object, len(series))
    return cells.astype(bool) if kind == nw.Boolean and not series.null_count() else cells
