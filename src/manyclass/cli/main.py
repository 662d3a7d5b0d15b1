"""The `manyclass` command: its verbs, and how each kind of ending is reported."""

import os
import signal
import socket
import sys
import threading
import time
import warnings

import typer

from manyclass.cli import audit, calibrate, compare, console, demo, evaluate, inspect, predict, train
from manyclass.core.errors import InputError

_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141

app = typer.Typer(
    help="Fast, calibrated classification with many classes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_VERBS = train.train, predict.predict, evaluate.evaluate, compare.compare, audit.audit, calibrate.calibrate
for _verb in (*_VERBS, inspect.inspect, demo.demo):
    app.command()(_verb)


def run(arguments: list[str]) -> int:
    """Carry out one command, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: console.note(f"Warning: {message}")
            app(arguments, prog_name="manyclass")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 0
    except BrokenPipeError:
        return _PIPE_CLOSED
    except InputError as error:
        return _refuse(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _refuse(f"{where}{error.strerror or error}. Check the path, its permissions and the free space.")
    except MemoryError:
        return _refuse("Out of memory. Use fewer rows, columns or classes, or a larger machine.")
    return 0


def _refuse(message: str) -> int:
    console.note(f"Error: {message}")
    return _MISTAKE


def _stop_promptly_on_signals() -> None:
    """A signal unwinds the main thread, so that drafts are removed. If that thread is deep in a compiler or a long
    pass it cannot answer, so another one, woken by the signal itself, ends the process after a second."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def watch() -> None:
        with reader, writer:
            while reader.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
                pass
            time.sleep(1)
            os._exit(_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    _stop_promptly_on_signals()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if status == _INTERRUPTED:
        console.note("Stopped.")
        os._exit(status)  # worker threads may still be inside a pass
    sys.exit(status)
