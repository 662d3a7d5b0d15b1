"""An audit's output, edited and read back. A line's fingerprint ties it to the row that it was made from."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from manyclass.core.targets.class_spelling import class_key
from manyclass.data.table import Table
from manyclass.io.source import Source, display_name
from manyclass.io.tables import find_column, read_small_table
from manyclass.io.writers import unescaped
from manyclass.utils.errors import InputError

ROW, LABEL, SUGGESTED, FINGERPRINT = COLUMNS = "row", "label", "suggested", "fingerprint"

_REMEDY = "Give --corrections the output of `manyclass audit`, with its columns row, label, suggested and fingerprint."


def fingerprints(table: Table, labels: Iterable[str]) -> list[str]:
    """For each row a digest of its cells, and one of the label that the audit shows, which tells if that is edited."""
    return [f"{row}-{_label_digest(label)}" for row, label in zip(_row_digests(table), labels, strict=True)]


def _row_digests(table: Table) -> list[str]:
    """Digests that survive another format or order of the columns. A letter first keeps them text in a spreadsheet."""
    rows = zip(*(column.strings() for column in table.columns), strict=True)
    return ["r" + _digest("\0".join(sorted(filter(None, map(_plain, cells)))), 4) for cells in rows]


def _label_digest(label: str) -> str:
    return _digest(_plain(label), 3)


def _digest(text: str, n_bytes: int) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=n_bytes).hexdigest()


def _plain(cell: str) -> str:
    """A cell as any reader would give it, since some parse numbers at once."""
    with contextlib.suppress(ValueError):
        return "" if np.isnan(number := float(cell)) else f"{number:.6g}"
    return class_key(" ".join(cell.split()))


class _Line(NamedTuple):
    digest: str
    label: str | None  # None changes nothing


@dataclass
class Corrections:
    """The `lines` of the file `name`, by the number of the row that each is for."""

    name: str
    lines: dict[int, _Line]
    _found: set[int] = field(default_factory=set)

    @classmethod
    def read(cls, path: str) -> Self:
        """Each line gives its row the `suggested` label; or the one in `label`, if that was edited."""
        table, name = read_small_table(path, COLUMNS, may_be_empty=True), display_name(path)
        rows, *others = (find_column(table, own, name, _REMEDY) for own in COLUMNS)
        numbers, lines = rows.numbers(), dict[int, _Line]()
        if (wrong := ~((numbers >= 1) & (numbers < 2**53) & (numbers == np.floor(numbers)))).any():
            with Source([path]).errors_with_location():
                raise rows.error(wrong.argmax(), "which is not the number of a row. Leave that column as it was.")
        for number, *cells in zip(numbers.tolist(), *(own.strings() for own in others), strict=True):
            label, suggested, fingerprint = (unescaped(cell.strip()) for cell in cells)
            digest, _, shown = fingerprint.lower().partition("-")
            lines[int(number)] = _Line(digest, label if _label_digest(label) != shown else suggested or None)
        return cls(name, lines)

    @property
    def count(self) -> int:
        """How many rows get a new label, or lose theirs."""
        return sum(line.label is not None for line in self.lines.values())

    def among(self, table: Table) -> Iterator[tuple[int, str]]:
        """Yield the place and the new label of each row to correct in this part of the data."""
        numbers = table.row_numbers
        places = np.flatnonzero(np.isin(numbers, list(self.lines)))
        for place, digest in zip(places.tolist(), _row_digests(table.take(places)), strict=True):
            line = self.lines[number := int(numbers[place])]
            if line.digest != digest:
                raise self._mismatch(f"row {number:,} is not the one that was audited")
            self._found.add(number)
            if line.label is not None:
                yield place, line.label

    def check_all_applied(self) -> None:
        if absent := self.lines.keys() - self._found:
            raise self._mismatch(f"there is no row {min(absent):,}")

    def _mismatch(self, fault: str) -> InputError:
        return InputError(
            f"{self.name} was made from other data: {fault}. Give the audited files first, unchanged, or audit again."
        )
