"""What the user sees: results on standard output, progress and notes on standard error."""

import contextlib
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from manyclass.utils import progress
from manyclass.utils.errors import shortened

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc]")
_QUIET_SECONDS = 2.0
_LONGEST_NAME = 50


def printable(value: Any) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))


def short(name: Any) -> str:
    """A label or a column's name, cut to fit a table."""
    return shortened(printable(name), _LONGEST_NAME)


def say(line: str = "") -> None:
    print(printable(line))


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def say_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has "<" or ">" for each column."""
    from rich.cells import cell_len

    # Without a left-to-right mark, a Hebrew or Arabic cell would draw the next columns into its own direction.
    cells = [[printable(cell) + "\u200e" * bool(_RIGHT_TO_LEFT.search(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [cell + gap if side == "<" else gap + cell for cell, gap, side in zip(row, gaps, align, strict=True)]
        say("  " + "  ".join(padded).rstrip())


@contextlib.contextmanager
def showing_progress(spinner: bool = True) -> Iterator[None]:
    """A spinner on a terminal. In a log, a line every few seconds, and one when compiling starts."""
    if spinner and sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with (
            Console(stderr=True).status("Starting") as status,
            progress.listening(lambda activity: status.update(Text(printable(activity)))),
        ):
            yield
        return
    lock, shown, last = threading.Lock(), set(), time.monotonic()

    def log(activity: str) -> None:
        nonlocal last
        with lock:
            if activity not in shown and (activity == progress.COMPILING or time.monotonic() > last + _QUIET_SECONDS):
                note(f"{activity}...")
                shown.add(activity)
                last = time.monotonic()

    with progress.listening(log):
        yield
