"""Splitting lines of delimited text into records, however their cells are quoted."""

import contextlib
import importlib.util
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from types import ModuleType

from manyclass.io.readers.request import PAUSE
from manyclass.utils import limits
from manyclass.utils.errors import InputError
from manyclass.utils.memory import pausing_collection

_ESCAPED = re.compile(r'\\(["\\])')


def _private_parser() -> ModuleType:
    """A second instance of the C module behind `csv`. Its limit on a cell's length is ours alone to raise."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


_csv = _private_parser()


class Records:
    """The records of some lines, with `PAUSE` for an empty string. `line` is where the latest one starts."""

    def __init__(self, lines: Iterator[str], separator: str, name: str) -> None:
        self._lines, self.separator, self._name = lines, separator, name
        self._pending: deque[str] = deque()
        self._taken: list[str] = []
        self.line, self.width = 1, 0
        _csv.field_size_limit(limits.CHARACTERS.maximum)

    def _feed(self) -> Iterator[str]:
        """Yield lines to the parser, those put back first, and remember the current record's."""
        pending, lines = self._pending, self._lines
        while (line := pending.popleft() if pending else next(lines, None)) is not None:
            if line or not self._taken:  # a pause within a record is waited out
                self._taken.append(line)
                yield line

    def take_lines(self, size: int, count: int | None = None) -> list[str]:
        """Take unparsed lines whose text and values need about `size` bytes, or `count`. Call it between records.

        It gives none while lines that were put back wait, and never the last of the file or before a pause.
        """
        if len(self._pending) > 1 or "" in self._pending:
            return []
        lines = list(self._pending)
        self._pending.clear()
        overhead = 8 * self.width + 64
        for line in islice(self._lines, count and count + 1 - len(lines)):
            lines.append(line)
            if not line or ((size := size - len(line) - overhead) < 0 and len(lines) > 1):
                break
        left = 2 if lines[-1:] == [""] else 1
        self._pending.extend(lines[-left:])
        self.line += len(lines[:-left])
        return lines[:-left]

    def columns_in(self, lines: list[str]) -> list[tuple[str, ...]]:
        """The cells of each column, if every line is one well-formed record of the right width. Otherwise none."""
        with contextlib.suppress(_csv.Error), pausing_collection():
            if len(rows := list(self._reader(lines))) == len(lines) and set(map(len, rows)) == {self.width}:
                return [tuple(map(itemgetter(at), rows)) for at in range(self.width)]
        return []

    def put_back(self, lines: list[str]) -> None:
        self._pending.extendleft(reversed(lines))
        self.line -= len(lines)

    def __iter__(self) -> Iterator[list[str]]:
        """Yield each record. One that the strict parser refuses, or of the wrong width, is parsed again leniently."""
        reader = self._reader(self._feed())
        while True:
            self.line += len(self._taken)
            self._taken.clear()
            try:
                record = next(reader)
            except StopIteration:
                return
            except _csv.Error as error:
                escaped = self._with_backslashes()
                if not escaped and "field limit" in str(error) and not self._is_stray_in_tsv():
                    raise limits.CHARACTERS.error(f"{self._name}, line {self.line},") from None
                record, reader = escaped or self._with_stray_quote(), self._reader(self._feed())
            if len(record) != self.width:
                if self._taken == [""]:
                    record, self._taken = PAUSE, []
                elif self.width:
                    record = self._with_backslashes() or record
            if self.separator == "\t" and len(self._taken) > 1 and self._is_run_of_rows():
                record = self._first_line_alone()
            yield record

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return _csv.reader(lines, delimiter=self.separator, strict=True, skipinitialspace=True)

    def _with_backslashes(self) -> list[str] | None:
        """Parse the latest record again with backslashes before quotes, as Spark and R write. None on failure."""
        if not any('\\"' in line for line in self._taken):
            return None
        lines, self._taken = self._taken, []
        self._pending.extendleft(reversed(lines))
        doubled = (_ESCAPED.sub(lambda match: '""' if match[1] == '"' else match[1], line) for line in self._feed())
        with contextlib.suppress(_csv.Error):
            if len(record := next(self._reader(doubled))) == self.width or not self.width:
                return record
        self._pending.extendleft(reversed(self._taken))
        self._taken = [self._pending.popleft() for _ in lines]
        return None

    def _is_stray_in_tsv(self) -> bool:
        return self.separator == "\t" and "\t" in self._taken[-1]

    def _is_run_of_rows(self) -> bool:
        return self.width > 1 and all(line.count("\t") == self.width - 1 for line in self._taken)

    def _with_stray_quote(self) -> list[str]:
        """Parse a record with an unpaired quote, or refuse it. Between tabs, which are seldom quoted, it is text."""
        if self.separator == "\t":
            return self._first_line_alone()
        if len(self._taken) == 1 and self._taken[0].count('"') % 2 == 0:  # text or spaces after a closing mark
            return next(_csv.reader(self._taken, delimiter=self.separator, skipinitialspace=True))
        raise InputError(
            f"{self._name}, line {self.line}: a quotation mark is never closed, or the file is cut short. "
            'Inside a quoted cell, write " twice.'
        )

    def _first_line_alone(self) -> list[str]:
        """Split the record's first line with no regard to quotes, and put its other lines back."""
        self._pending.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        return self._taken[0].rstrip("\r\n").split(self.separator)
