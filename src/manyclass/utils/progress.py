"""Where long work says what it is doing. The library is silent unless somebody listens."""

import contextlib
import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from manyclass.utils.context import setting

COMPILING = "Compiling for this processor (first run only)"


@dataclass
class _Listening:
    listener: Callable[[str], None]
    end: float = -math.inf  # when the work is expected to end, by `time.monotonic`


_listening: ContextVar[_Listening | None] = ContextVar("listening", default=None)


def report(activity: str) -> None:
    if own := _listening.get():
        own.listener(activity)


def expect(seconds: float) -> None:
    """Say about how long the work will still take."""
    if own := _listening.get():
        own.end = time.monotonic() + seconds


def time_left() -> str:
    """Words for a listener to add to an activity; none if that is not known, or is nearly over."""
    seconds = own.end - time.monotonic() if (own := _listening.get()) else 0
    if seconds < 2:
        return ""
    return f" (about {seconds:.0f} s left)" if seconds < 100 else f" (about {seconds / 60:.0f} minutes left)"


def listening(listener: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
    """Send what this thread and its workers report to `listener`, which any of them may call."""
    return setting(_listening, _Listening(listener))
