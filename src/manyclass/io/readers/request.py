"""What a reader is given."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from manyclass.data.table import LocaleFormat, name_key
from manyclass.io.readers.streams import Pipe
from manyclass.io.readers.text_encoding import decoded, detected_encoding, is_binary, is_unicode
from manyclass.io.source import STANDARD_INPUT, ReadOptions, display_name
from manyclass.utils import limits
from manyclass.utils.errors import InputError, quoted, suggestion, warn
from manyclass.utils.memory import pausing_collection

BATCH_ROWS = 8192
MIN_ROWS = 1024  # each column of a batch costs as much as some hundred cells
_BATCH_CELLS, _BATCH_CHARACTERS = 2**20, 2**21
_JUDGED_BYTES = 2**16
_BLOCK_CHARACTERS, _LONGEST_BLOCK = 2**22, 2**26

PAUSE: list[Any] = []  # stands among rows where a live pipe paused


@dataclass
class FastPathOptions:
    """Once a caller sets `batch_bytes`, a reader may give plain numbers as floats, save in the columns `as_typed`;
    and if there are `numbers`, only in those."""

    as_typed: Sequence[str] = ()
    batch_bytes: int = 0
    numbers: Sequence[str] | None = None


@dataclass(frozen=True)
class ReadHints:
    """The `names` of columns help to find a header, a separator and a sheet. Columns may be wanted `by_place` instead.
    If `one_text` is all that is needed, a file that shows no other format is a text a line. A model says whether
    it wants `images`, and whether it learnt from CoNLL's `sentences`. Training wants all columns but the `ignored`.

    A small table that goes with the data, such as of costs, `is_plain`: it has no units, notes or totals. If reading
    `is_live`, a batch ends wherever a pipe pauses."""

    names: Sequence[str] = ()
    by_place: bool = False
    one_text: bool = False
    fast_path: FastPathOptions = field(default_factory=FastPathOptions)
    keeps_rows: bool = False
    images: bool | None = None
    sentences: bool = False
    ignored: Sequence[str] | None = None
    is_plain: bool = False
    is_live: bool = False

    @property
    def holds_all(self) -> bool:
        """Whether the caller will hold every batch, so that a reader gains nothing by thrift."""
        return self.keeps_rows and not self.fast_path.batch_bytes

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(map(name_key, self.names))

    def has(self, name: str) -> bool:
        return name_key(name) in self.keys

    def needs(self, name: str) -> bool:
        """Whether the caller will read this column."""
        if self.ignored is not None:
            return name_key(name) not in map(name_key, self.ignored)
        return self.by_place or any(key == name_key(name) or key.startswith(f"{name_key(name)}.") for key in self.keys)


@dataclass
class Request:
    """`head` is the first few megabytes of `stream`. Both are decompressed; a plain file is also the same on disk."""

    path: str
    reading: ReadOptions
    expected: ReadHints
    head: bytes
    stream: IO[bytes]
    pipe: Pipe | None = None
    is_guessed: bool = False  # whether the format was told by the first lines alone

    @property
    def name(self) -> str:
        return display_name(self.path)

    def error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {fault}")

    def locale(self, decimal_comma: bool | None = None) -> LocaleFormat:
        told = self.reading.decimal_comma
        return LocaleFormat(decimal_comma if told is None else told, self.reading.date_order)

    def chosen_sheet(self, names: list[str]) -> str:
        """The one that `--sheet` names, or counts to."""
        asked = self.reading.sheet or ""
        by_number = names[int(asked) - 1 : int(asked)] if asked.isdecimal() and len(asked) < 9 else []
        if found := [name for name in names if name_key(name) == name_key(asked)] or by_number:
            return found[0]
        raise InputError(f"{self.name} has no sheet {quoted(asked)}. {suggestion(asked, names)}")

    def seekable(self) -> IO[bytes]:
        """For a format with its index at the end. Only a plain file can then be read piece by piece."""
        if self.path != STANDARD_INPUT and Path(self.path).is_file():
            with Path(self.path).open("rb") as file:
                is_plain = self.head.startswith(file.read(16))
            if is_plain:  # opened anew, since Polars reads from where the buffer has left the descriptor
                return Path(self.path).open("rb")
        if self.pipe:
            self.pipe.stop_pausing()
        return io.BytesIO(self.stream.read())

    @property
    def is_paused(self) -> bool:
        return self.pipe is not None and self.pipe.is_paused

    def resume(self) -> bool:
        """Once the text has run out: whether that was only a pause. If so, the next read waits for more."""
        return self.pipe is not None and self.pipe.resume()

    @cached_property
    def encoding(self) -> str:
        if self.reading.encoding:
            return self.reading.encoding
        encoding = detected_encoding(self.head)
        if encoding is None or is_binary(self.head[:_JUDGED_BYTES].decode(encoding, "replace")):
            raise InputError(
                f"{self.name} is neither text nor of a known format. Save it as CSV in UTF-8, or give its --encoding."
            )
        if not is_unicode(encoding):
            words = re.finditer(r"[A-Za-z]{0,20}+[^\0-\x7f]\w{0,20}", self.head.decode(encoding, "replace"))
            warn(
                f"{self.name} is not Unicode. Read as {encoding}, it has {quoted(next(words)[0])}. "
                "If that is garbled, give its --encoding."
            )
        return encoding

    def text(self, keep_line_ends: bool = False) -> IO[str]:
        if self.pipe and codecs.lookup(self.encoding).name.startswith(("utf-16", "utf-32")):
            self.pipe.stop_pausing()
        return decoded(self.stream, self.encoding, keep_line_ends)

    def lines(self, keep_line_ends: bool = False) -> Iterator[str]:
        """Each line with its end, and an empty string wherever a live pipe pauses."""
        text, most, number = self.text(keep_line_ends), limits.CHARACTERS.most, 1
        while True:
            while line := text.readline(most + 2):
                if len(line) > most:
                    limits.CHARACTERS.check(len(line.rstrip("\r\n")), f"{self.name}, line {number},")
                yield line
                number += 1
            if not self.is_paused:
                return
            yield ""
            self.resume()

    def blocks(self, min_lines: int = 1) -> Iterator[tuple[int, bytes]]:
        """Whole lines as UTF-8, each ending in a newline, and the number of the first."""
        text, number = self.text(), 1
        while True:
            parts, count = list[bytes](), 0
            while count < min_lines and len(parts) < _LONGEST_BLOCK // _BLOCK_CHARACTERS:
                if not (start := text.read(_BLOCK_CHARACTERS)):
                    break
                rest = text.readline(limits.CHARACTERS.most + 1)
                end = "" if (rest or start).endswith("\n") else "\n"
                parts.append(f"{start}{rest}{end}".encode(errors="replace"))
                count += parts[-1].count(b"\n")
                last_length = len(start) - start.rfind("\n") - 1 + len(rest.removesuffix("\n"))
                limits.CHARACTERS.check(last_length, f"{self.name}, line {number + count - 1},")
            if parts:
                yield number, b"".join(parts)
            elif not self.resume():
                return
            number += count


def batched(
    rows: Iterator[Any], width: int, size_of: Callable[[Any], int] | None = None, max_rows: int = 0
) -> Iterator[list[Any]]:
    """At least one, and one at each `PAUSE`. With few columns, `size_of` a row bounds a batch of long texts."""
    max_rows, is_first = max_rows or min(BATCH_ROWS, max(MIN_ROWS, _BATCH_CELLS // max(width, 1))), True
    while True:
        batch, size, row = [], 0, None
        with pausing_collection():  # each row is a new list
            for row in itertools.islice(rows, max_rows):
                if row is PAUSE:
                    break
                batch.append(row)
                if size_of and width < 50 and (size := size + size_of(row)) > _BATCH_CHARACTERS:
                    break
        if batch or is_first:
            yield batch
        if not batch and row is not PAUSE:
            return
        is_first = False
