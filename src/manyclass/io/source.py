"""Which files to read, and what the user has said about them."""

import bisect
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from manyclass.utils.errors import CellError, InputError

STANDARD_INPUT = "-"


class LocatedError(InputError):
    """Its message names the file already."""


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a matter to the reader. If a file `is_part` of a folder, its path may give it columns."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    has_header: bool | None = None
    decimal_comma: bool | None = None
    date_order: str = ""
    is_part: bool = False


@dataclass
class Source:
    """Rows are numbered from 1 through all the `paths`. `starts` has the first row of each file opened so far."""

    paths: list[str]
    reading: ReadOptions = field(default_factory=ReadOptions)
    starts: list[tuple[int, str]] = field(default_factory=list)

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
