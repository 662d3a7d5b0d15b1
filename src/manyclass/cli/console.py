"""What the user sees: results on standard output, progress and notes on standard error."""

import contextlib
import itertools
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from manyclass.utils import progress
from manyclass.utils.errors import shortened

if TYPE_CHECKING:
    from manyclass.data.results import Results
    from manyclass.runtime.pipeline import PipelineModel

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc]")
_QUIET_SECONDS = 2.0
_LONGEST_NAME = 50


def printable(value: object) -> str:
    """The text with its control characters escaped, so that users' data cannot steer the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))


def short(name: object) -> str:
    """A label or a column's name, cut to fit a table."""
    return shortened(printable(name), _LONGEST_NAME)


def say(line: str = "") -> None:
    print(printable(line))


def note(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def say_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """Print aligned columns. `align` has "<" or ">" for each."""
    from rich.cells import cell_len

    # Without a left-to-right mark, a Hebrew or Arabic cell would draw the next columns into its own direction.
    cells = [[printable(cell) + "\u200e" * bool(_RIGHT_TO_LEFT.search(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        spaces = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            cell + space if side == "<" else space + cell for cell, space, side in zip(row, spaces, align, strict=True)
        ]
        say("  " + "  ".join(padded).rstrip())


def say_section(heading: str, rows: Sequence[Sequence[str]], align: str, header: Sequence[str] = ()) -> None:
    """Print a table under a heading, if it has any rows."""
    if rows:
        say()
        say(heading)
        say_table([header, *rows] if header else rows, align)


def say_saved(model: "PipelineModel", what: str) -> None:
    """Say that a model was saved, and what to expect of it."""
    from manyclass.decision.estimate import expectation

    estimates = getattr(model, "estimates_", None)  # a regression has none
    say(f"Saved {what}." + (f" {expectation(estimates)}" if estimates else ""))


def write_table(batches: Iterable["Results"], output: Path | None, raw_cells: bool) -> None:
    """Write a table to a file, or else print it as CSV. With `raw_cells`, even formulas stay as they are."""
    from manyclass.io.writers import escaped, write_results

    shown: Callable[[str], str] = str if raw_cells else escaped
    is_terminal = output is None and sys.stdout.isatty()
    write_results(batches, output, (lambda text: printable(shown(text))) if is_terminal else shown)


@contextlib.contextmanager
def showing_progress(spinner: bool = True, max_lines: int | None = None) -> Iterator[None]:
    """Show a spinner on a terminal. In a log, write a line when compiling starts, and one every few seconds.

    With `max_lines`, the others come later and later.
    """
    if spinner and sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        kernels = itertools.count(1)

        def show(activity: str) -> None:
            detail = f": kernel {next(kernels)}" if activity == progress.COMPILING else progress.time_left()
            status.update(Text(printable(activity) + detail))

        with Console(stderr=True).status("Starting") as status, progress.listening(show):
            yield
        return
    lock, shown, last = threading.Lock(), set[str](), time.monotonic()

    def log(activity: str) -> None:
        nonlocal last
        with lock:
            quiet = _QUIET_SECONDS * (1 if max_lines is None else 5 ** len(shown))
            is_due = activity == progress.COMPILING or time.monotonic() > last + quiet
            if is_due and activity not in shown and len(shown) != max_lines:
                note(f"{activity}{progress.time_left() * (activity != progress.COMPILING)}...")
                shown.add(activity)
                last = time.monotonic()

    with progress.listening(log):
        yield
