"""The errors and warnings for a user whose input is wrong or suspect, and the pieces of their messages."""

import contextlib
import difflib
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral
from types import ModuleType


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


def missing_extra(need: str, package: str, extra: str) -> InputError:
    return InputError(
        f"{need} needs {package}, which is not installed. Run: pip install 'manyclass[{extra}]' "
        f"(in a clone, pip install '.[{extra}]')."
    )


def needed(module: str, need: str, extra: str, package: str = "") -> ModuleType:
    """Import a module that only an extra installs. `package` is what people call it, if not by the module's name."""
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra(need, package or module.partition(".")[0], extra) from None


class CellError(InputError):
    """A mistake in one row. Its arguments are the words before the row's number, that number, and the words after."""

    def __init__(self, before: str, row: int, after: str, column: str | None = None) -> None:
        super().__init__(before, row, after)
        self.row, self.column = row, column

    def __str__(self) -> str:
        before, row, after = self.args
        return f"{before} in row {row}, {after}"


class DataWarning(UserWarning):
    """The work goes on, but the data may not be what the user thinks."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, DataWarning, stacklevel=3)
    elif message not in collected:
        collected.append(message)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Put the messages of `warn` in this list instead, once each. Only this thread and its workers are affected."""
    token = _collected.set(collected := list[str]())
    try:
        yield collected
    finally:
        _collected.reset(token)


def collect_warnings() -> list[str]:
    """As `collecting_warnings`, for the rest of an asynchronous task, whose context ends with it."""
    collected: list[str] = []
    _collected.set(collected)
    return collected


def shortened(value: object, most: int = 60) -> str:
    text = str(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def quoted(value: object) -> str:
    return f'"{shortened(value)}"'


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, and how many more there are."""
    items = list(items)
    return ", ".join(map(quoted, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def in_bytes(size: float) -> str:
    if size < 1e7:
        return f"{size / 1e6:.3g} MB" if size >= 999_500 else f"{size / 1e3:.3g} kB"
    return f"{size / 1e9:,.{1 if size < 1e10 else 0}f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of the `known` names, or lists them."""
    known = list(known)
    close = difflib.get_close_matches(wrong, known, n=1)
    return f"Did you mean {quoted(close[0])}?" if close else f"Choose from {listed(known, 12)}."


def check_known(noun: str, value: object, known: Collection[object]) -> None:
    if value not in known:
        raise InputError(f"There is no {noun} {quoted(value)}. {suggestion(str(value), map(str, known))}")


def check_count(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) > 0):
        raise InputError(f"{name} got {value!r}. Give a whole number from 1 up.")


def checked_most(most: object) -> int | None:
    """Validate how many of something to list. None is all."""
    if most is None:
        return None
    if not (isinstance(most, Integral) and int(most) >= 0):
        raise InputError(f"most got {most!r}. Give a whole number, or None for all.")
    return int(most)
