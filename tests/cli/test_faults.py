"""What may happen to a command as it runs: a kill, a full disk, a closed pipe, a rival for the compile cache."""

import copy
import errno
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from manyclass.utils import atomic
from tests.cli.conftest import ticket_table
from tests.support import blobs

TRAIN = "train train.csv --label label -o model"
WRITES = [
    TRAIN,
    "calibrate model test.csv -o model",
    "evaluate model test.csv --report old.html",
    "audit train.csv --label label -o old.csv",
    *(f"predict model train.csv -o old.{kind}" for kind in ("csv", "csv.gz", "jsonl", "parquet", "xlsx")),
]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs nameless files and /dev/full")


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def started(line, **options):
    command = [sys.executable, "-m", "manyclass", *line.split()]
    return subprocess.Popen(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options)


def complaints(process):
    return [line for line in process.stderr if not line.endswith("...\n")]


@pytest.mark.parametrize("has_nameless_files", [True, False])
@pytest.mark.parametrize(("fault", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)])
@pytest.mark.parametrize("command", WRITES)
def test_a_fault_at_the_end_of_any_write_leaves_the_old_file(
    trained, monkeypatch, command, fault, status, has_nameless_files
):
    def fail(_):
        raise copy.copy(fault)

    if (output := command.split()[-1]) != "model":
        Path(output).write_text("old")
    before = files()
    monkeypatch.setattr(os, "fsync", fail)
    if not has_nameless_files:
        monkeypatch.setattr(atomic, "_nameless_file", lambda folder: None)
    result = trained(command, status=status)
    assert status == 130 or f"{output}: No space left" in result.err
    assert files() == before


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("command", WRITES)
def test_a_disk_that_fills_midway_leaves_the_old_file(trained, command):
    trained(command := command + " --ignore text" * command.startswith("audit"))  # so that there is much to dispute
    before = files()
    with started(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))) as process:
        (message,) = [line for line in complaints(process) if not line.startswith("Warning: ")]
    assert (process.returncode, files()) == (2, before)
    assert ": File too large" in message


def has_written(process):
    drafts = [
        link for link in Path(f"/proc/{process.pid}/fd").iterdir() if str(link.resolve()).startswith(str(Path.cwd()))
    ]
    return any(link.stat().st_size for link in drafts)


@on_linux
@pytest.mark.parametrize(
    "stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda own: own.name
)
def test_a_signal_in_the_middle_of_a_write_leaves_the_old_file_and_nothing_else(trained, stop):
    Path("old.csv").write_text("old")
    before = files()
    with started("predict model - -o old.csv", stdin=subprocess.PIPE, preexec_fn=default_signals) as process:
        process.stdin.write(
            ticket_table(1000).to_csv(index=False) + ticket_table(1000).to_csv(index=False, header=False) * 60
        )
        process.stdin.flush()
        while not has_written(process):
            time.sleep(0.05)
        process.send_signal(stop)
        assert complaints(process) == ([] if stop == signal.SIGKILL else ["Stopped.\n"])
    assert (process.returncode, files()) == (-9 if stop == signal.SIGKILL else 130, before)


def default_signals():
    """A test run in the background inherits some as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize("command", ["predict model train.csv", "evaluate model test.csv --json", "inspect model"])
def test_a_closed_pipe_ends_quietly(trained, command):
    with started(command) as process:
        process.stdout.close()
        assert complaints(process) == []
    assert process.returncode == 141


@on_linux
def test_a_full_standard_output_is_reported_once(trained):
    with Path("/dev/full").open("w") as full, started("evaluate model test.csv", stdout=full) as process:
        (message,) = complaints(process)
    assert process.returncode == 2
    assert "No space left" in message


@pytest.mark.slow
def test_two_processes_may_train_at_once_on_a_cold_cache(cli, tmp_path_factory):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache := tmp_path_factory.mktemp("cold"))}
    command = f"{TRAIN} --estimator logistic"
    rivals = [started(command, env=environment) for _ in range(2)]
    assert ["Compiling" in process.communicate()[1] for process in rivals] == [True, True]
    assert [process.returncode for process in rivals] == [0, 0]
    raced = cli("predict model test.csv").rows
    assert "Compiling" not in started(command, env=environment).communicate()[1]
    assert cli("predict model test.csv").rows == raced
    assert not list(cache.rglob("*.part"))


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["Compiling", "Trying logistic"])
def test_ctrl_c_stops_training_and_keeps_the_old_model(trained, tmp_path_factory, stage):
    X, y = blobs(n_rows=60_000, n_features=40, n_classes=400)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_parquet("large.parquet")
    before = files()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("cold"))}
    command = "train large.parquet --label label -o model --estimator logistic --verbose"
    with started(command, env=environment) as process:
        assert any(line.startswith(stage) for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGINT)  # a shell shows both as 130
    assert files() == before


@on_linux
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda own: own.name)
@pytest.mark.parametrize("work", ["long_pass()", "threading.Thread(target=long_pass).start() or time.sleep(600)"])
def test_a_signal_ends_a_command_that_is_deep_in_a_long_pass(stop, work):
    code = f"""
import hashlib, threading, time
from manyclass.cli import main
long_pass = lambda: print(flush=True) or hashlib.pbkdf2_hmac("sha512", b"", b"", 2**30)
main.app.command("work")(lambda: {work})
main.main()
"""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": default_signals}
    with subprocess.Popen([sys.executable, "-c", code, "work"], **options) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(stop)
            assert b"Traceback" not in process.communicate(timeout=10)[1]
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT
