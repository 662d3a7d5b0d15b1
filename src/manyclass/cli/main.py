"""The `manyclass` command: its verbs, and how each kind of ending is reported."""

import contextlib
import functools
import os
import signal
import socket
import sys
import threading
import time
import warnings
from typing import Annotated

import typer

import manyclass
from manyclass.cli import audit, calibrate, compare, demo, evaluate, inspect, predict, train
from manyclass.cli.options import scale
from manyclass.cli.options.reading import with_reading_flags
from manyclass.cli.output import console
from manyclass.cli.start_up import with_libraries
from manyclass.utils.errors import InputError

_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_WORKERS_SECONDS = 15
_STOPS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

app = typer.Typer(
    help="Fast, calibrated classification with many classes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _say_version(is_asked: bool) -> None:
    if is_asked:
        console.say(f"manyclass {manyclass.__version__}")
        raise typer.Exit


@app.callback()
def _own_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_say_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


_VERBS = train.train, predict.predict, evaluate.evaluate, compare.compare, audit.audit, calibrate.calibrate
for _verb in (*_VERBS, inspect.inspect, demo.demo):
    app.command()(with_reading_flags(with_libraries(_verb)))


def run(arguments: list[str]) -> int:
    """Carry out one command, and return its exit status."""
    note_once = functools.cache(console.note)  # each batch of a file may give cause again
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")  # Polars has no other switch for it
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note_once(f"Warning: {message}")
            warnings.filterwarnings("ignore", module=r"PIL\.")  # of sizes and stray metadata
            return _carried_out(arguments)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except InputError as error:
        return _refuse(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _refuse(f"{where}{error.strerror or error}. Check the path, its permissions and the free space.")
    except MemoryError:
        return _refuse("Out of memory. Use fewer rows, columns or classes, or a larger machine.")


def _carried_out(arguments: list[str]) -> int:
    status = 0
    try:
        app(arguments, prog_name="manyclass")
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Typer has caught it
            return _PIPE_CLOSED
        status = ending.code if isinstance(ending.code, int) else 0
    sys.stdout.flush()  # a fault here would otherwise come as Python ends, too late to be reported
    return status


def _refuse(message: str) -> int:
    with contextlib.suppress(OSError):
        console.note(f"Error: {message}")
    return _MISTAKE


def _stop_promptly_on_signals() -> None:
    """A signal unwinds the main thread, so that drafts are removed. If that thread is deep in a compiler or a long
    pass it cannot answer, so another one, woken by the signal itself, ends the process after a second."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    for number in _STOPS[1:]:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)

    def watch() -> None:
        with reader, writer:
            while reader.recv(1)[0] not in _STOPS:
                pass
            time.sleep(1)
            time.sleep(_WORKERS_SECONDS * scale.is_ending_workers.is_set())
            os._exit(_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    _stop_promptly_on_signals()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if status == 0:
        sys.exit(status)
    with contextlib.suppress(OSError):
        if status == _INTERRUPTED:
            console.note("Stopped.")
        sys.stdout.flush()
    if scale.is_ending_workers.is_set():
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(status)  # or the workers' semaphores would be reported as leaked
    os._exit(status)  # worker threads may still be inside a pass, and the output may be closed or full
