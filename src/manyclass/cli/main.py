"""The `manyclass` command: its verbs, and how each kind of ending is reported."""

import contextlib
import ctypes
import functools
import gc
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

import manyclass
from manyclass.cli import console
from manyclass.cli.help import Verb
from manyclass.cli.options import scale
from manyclass.cli.options.common import with_flag_groups
from manyclass.utils.errors import InputError
from manyclass.utils.imports import deferring

_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_WORKERS_SECONDS = 15
_UNUSED = ("numpy.f2py", "numpy.testing", "pandas", "scipy.stats")  # a third of what importing scikit-learn takes
_STOPS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

app = typer.Typer(
    help="Fast, calibrated classification with many classes. To see it work, run: manyclass demo",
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


def _add_verb(name: str, module: str) -> None:
    """Add the verb in `cli/NAME.py`. The `module` that it needs is imported later, so that `--help` need not wait."""
    verb: Callable[..., None] = getattr(import_module(f"manyclass.cli.{name}"), name)

    @functools.wraps(verb)
    def command(**given: object) -> None:
        if not gc.isenabled():  # as `main` left it
            with deferring(*_UNUSED):
                import_module(f"manyclass.{module}")
            gc.freeze()  # or every later collection, and the exit, would visit the libraries' objects
            gc.enable()
        verb(**given)

    app.command(cls=Verb)(with_flag_groups(command))


_add_verb("train", "workflows.training")
_add_verb("predict", "workflows.predicting")
_add_verb("suggest", "workflows.suggesting")
_add_verb("evaluate", "workflows.evaluating")
_add_verb("compare", "workflows.comparing")
_add_verb("audit", "workflows.auditing")
_add_verb("calibrate", "workflows.calibrating")
_add_verb("drift", "workflows.drifting")
_add_verb("inspect", "auto.explaining")
_add_verb("serve", "workflows.deciding")
_add_verb("export", "workflows.deciding")
_add_verb("demo", "workflows.training")


def run(arguments: list[str], age: float = 0) -> int:
    """Carry out one command, which began `age` seconds ago, and return its exit status."""
    note_once = functools.cache(console.note)  # each batch of a file may give cause again
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")  # Polars has no other switch for it
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note_once(f"Warning: {message}")
            warnings.filterwarnings("ignore", module=r"PIL\.")  # of sizes and stray metadata
            return _carried_out(arguments, time.monotonic() - age)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except InputError as error:
        return _refuse(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _refuse(f"{where}{error.strerror or error}. Check the path, its permissions and the free space.")
    except MemoryError:
        return _refuse("Out of memory. Use fewer rows, columns or classes, or a larger machine.")


def _carried_out(arguments: list[str], started: float) -> int:
    status = 0
    try:
        app(arguments, prog_name="manyclass", obj=started)  # from which a budget counts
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
    """Let each stop signal unwind the main thread as Ctrl-C does, so that drafts are removed.

    A thread that is deep in a compiler or a long pass cannot answer, so a watcher ends the process after a second.
    """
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
            # Only the main thread may call `signal.signal`. A shell shows this death as status 130 too.
            ctypes.pythonapi.PyOS_setsig(signal.SIGINT, None)  # None is the default handler
            signal.raise_signal(signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    """Run the command as a process of its own."""
    gc.disable()  # until the verb has its libraries, since importing makes many objects and no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # jobs never use its threads, which spin as they start
    _stop_promptly_on_signals()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:], age=time.process_time())  # the imports so far kept one core busy
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:  # Python waits for the threads, and would print a traceback
            signal.signal(number, lambda *_: None)
    if status == _INTERRUPTED:
        with contextlib.suppress(OSError):
            console.note("Stopped.")
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # it is closed or full, and Python would try again as it ends
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # the exit need not look for garbage
    sys.exit(status)
