"""Where long work says what it is doing. The library is silent unless somebody listens."""

import contextlib
from collections.abc import Callable
from contextvars import ContextVar

from manyclass.utils.context import setting

COMPILING = "Compiling for this processor (first run only)"

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def report(activity: str) -> None:
    if listener := _listener.get():
        listener(activity)


def listening(listener: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
    """Send what this thread and its workers report to `listener`, which any of them may call."""
    return setting(_listener, listener)
