"""What a reader is given, and how it cuts its rows into batches."""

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
MANY_COLUMNS = 50  # with fewer, a batch is bounded by its characters too
_BATCH_CELLS, BATCH_CHARACTERS = 2**20, 2**21
_JUDGED_BYTES = 2**16
_BLOCK_CHARACTERS, _LONGEST_BLOCK = 2**22, 2**26

PAUSE: list[Any] = []  # stands among rows where a live pipe paused


@dataclass
class FastPathOptions:
    """Which plain numbers a reader may give as floats. The caller may change these between batches."""

    as_typed: Sequence[str] = ()  # columns that must stay strings
    batch_bytes: int = 0  # 0 turns the fast path off
    numbers: Sequence[str] | None = None  # the only columns to convert; None is all


@dataclass(frozen=True)
class ReadHints:
    """What the caller expects of a file. It settles what the file leaves open."""

    names: Sequence[str] = ()  # of columns; they help to find a header, a separator and a sheet
    by_place: bool = False  # whether columns are wanted by position
    one_text: bool = False  # if only a text is needed, a file that shows no other format is a text a line
    fast_path: FastPathOptions = field(default_factory=FastPathOptions)
    keeps_rows: bool = False  # whether the caller holds on to the batches
    images: bool | None = None  # whether the model takes images; None in training
    sentences: bool = False  # whether the model learnt from CoNLL's
    ignored: Sequence[str] | None = None  # training wants every column but these
    is_plain: bool = False  # a small table, such as of costs, has no units, notes or totals
    is_live: bool = False  # whether a batch ends wherever a pipe pauses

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
    """An open file, with the user's flags and the caller's hints."""

    path: str
    reading: ReadOptions
    expected: ReadHints
    head: bytes  # the first few megabytes of `stream`
    stream: IO[bytes]  # decompressed
    pipe: Pipe | None = None
    is_guessed: bool = False  # whether the format was told by the first lines alone

    @property
    def name(self) -> str:
        return display_name(self.path)

    def error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {fault}")

    def refusal(self, fault: str) -> InputError:
        """The error for a `fault` of the whole file, whose words follow its name."""
        return InputError(f"{self.name} {fault}")

    def locale(self, decimal_comma: bool | None = None) -> LocaleFormat:
        """The file's locale. The user's flags override the `decimal_comma` that a reader has found."""
        told = self.reading.decimal_comma
        return LocaleFormat(decimal_comma if told is None else told, self.reading.date_order)

    def chosen_sheet(self, names: list[str]) -> str:
        """The one of `names` that `--sheet` gives by name or number."""
        asked = self.reading.sheet or ""
        by_number = names[int(asked) - 1 : int(asked)] if asked.isdecimal() and len(asked) < 9 else []
        if found := [name for name in names if name_key(name) == name_key(asked)] or by_number:
            return found[0]
        raise self.refusal(f"has no sheet {quoted(asked)}. {suggestion(asked, names)}")

    def seekable(self) -> IO[bytes]:
        """A seekable stream, for a format with its index at the end. Any but a plain file is read into memory."""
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
        """Once the text has run out, return whether that was only a pause. If so, the next read waits for more."""
        return self.pipe is not None and self.pipe.resume()

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user gave, or else the detected one. Refuses a binary file."""
        if self.reading.encoding:
            return self.reading.encoding
        encoding = detected_encoding(self.head)
        if encoding is None or is_binary(self.head[:_JUDGED_BYTES].decode(encoding, "replace")):
            raise self.refusal(
                "is neither text nor of a known format. Save it as CSV in UTF-8, or give its --encoding."
            )
        if not is_unicode(encoding):
            words = re.finditer(r"[A-Za-z]{0,20}+[^\0-\x7f]\w{0,20}", self.head.decode(encoding, "replace"))
            warn(
                f"{self.name} is not Unicode. Read as {encoding}, it has {quoted(next(words)[0])}. "
                "If that is garbled, give its --encoding."
            )
        return encoding

    def text(self, keep_line_ends: bool = False) -> IO[str]:
        """The stream as text."""
        if self.pipe and codecs.lookup(self.encoding).name.startswith(("utf-16", "utf-32")):
            self.pipe.stop_pausing()
        return decoded(self.stream, self.encoding, keep_line_ends)

    def lines(self, keep_line_ends: bool = False) -> Iterator[str]:
        """Yield each line with its end, and an empty string wherever a live pipe pauses."""
        text, longest, number = self.text(keep_line_ends), limits.CHARACTERS.maximum, 1
        while True:
            while line := text.readline(longest + 2):
                if len(line) > longest:
                    limits.CHARACTERS.check(len(line.rstrip("\r\n")), f"{self.name}, line {number},")
                yield line
                number += 1
            if not self.is_paused:
                return
            yield ""
            self.resume()

    def blocks(self, min_lines: int = 1) -> Iterator[tuple[int, bytes]]:
        """Yield blocks of whole, newline-terminated UTF-8 lines, each with the number of its first line."""
        text, number = self.text(), 1
        while True:
            parts, count = list[bytes](), 0
            while count < min_lines and len(parts) < _LONGEST_BLOCK // _BLOCK_CHARACTERS:
                if not (start := text.read(_BLOCK_CHARACTERS)):
                    break
                rest = text.readline(limits.CHARACTERS.maximum + 1)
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
    """Yield at least one batch of rows, ending one at each `PAUSE`. With few columns, `size_of` bounds long texts."""
    max_rows, is_first = max_rows or min(BATCH_ROWS, max(MIN_ROWS, _BATCH_CELLS // max(width, 1))), True
    while True:
        batch, size, row = [], 0, None
        with pausing_collection():  # each row is a new list
            for row in itertools.islice(rows, max_rows):
                if row is PAUSE:
                    break
                batch.append(row)
                if size_of and width < MANY_COLUMNS and (size := size + size_of(row)) > BATCH_CHARACTERS:
                    break
        if batch or is_first:
            yield batch
        if not batch and row is not PAUSE:
            return
        is_first = False
