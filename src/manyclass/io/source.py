"""Which files to read, and what the user has said about them."""

import bisect
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from manyclass.utils.errors import CellError, InputError

STANDARD_INPUT = "-"


class LocatedError(InputError):
    """An input error whose message names the file already."""


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


@dataclass(frozen=True)
class ReadOptions:
    """The user's flags for reading. None leaves a matter to the reader."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    has_header: bool | None = None
    decimal_comma: bool | None = None
    date_order: str = ""
    is_part: bool = False  # of a folder, so that the file's path may give it columns


@dataclass
class Source:
    """The files to read. Rows are numbered from 1 through all of them."""

    paths: list[str]
    reading: ReadOptions = field(default_factory=ReadOptions)
    starts: list[tuple[int, str]] = field(default_factory=list)  # the first row and path of each file opened so far

    def __str__(self) -> str:
        first, more = display_name(self.paths[0]), len(self.paths) - 1
        if more == 1:
            return f"{first} and {display_name(self.paths[1])}"
        return f"{first} and {more:,} more files" if more else first

    @contextlib.contextmanager
    def errors_with_location(self, cells_only: bool = False) -> Iterator[None]:
        """Put the file's name before any complaint about its rows or columns."""
        try:
            yield
        except InputError as error:
            if isinstance(error, LocatedError) or (cells_only and not isinstance(error, CellError)):
                raise
            if isinstance(error, CellError) and len(self.starts) > 1:
                before, row, after = error.args
                start, path = self.starts[bisect.bisect_right(self.starts, row, key=lambda pair: pair[0]) - 1]
                raise LocatedError(f"{display_name(path)}: {CellError(before, row - start + 1, after)}") from error
            raise LocatedError(f"{self}: {error}") from error
