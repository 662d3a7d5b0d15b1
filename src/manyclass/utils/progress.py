"""Where long work says what it is doing. The library is silent unless somebody listens."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

COMPILING = "Compiling for this processor (first run only)"

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def report(activity: str) -> None:
    if listener := _listener.get():
        listener(activity)


@contextlib.contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Send what this thread and its workers report to `listener`, which any of them may call."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
