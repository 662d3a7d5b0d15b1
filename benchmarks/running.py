"""Runs one race in a process of its own, and records it."""

import os
import subprocess
import sys
import time
from importlib import import_module

from benchmarks import records
from benchmarks.rows import CannotRun
from benchmarks.tables import cells_of

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def run_apart(race: str, **settings: str) -> bool:
    """Whether it left a new record."""
    # For the peers' sake, BLAS picks the kernels that suit this processor.
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    array_api = {"SCIPY_ARRAY_API": "1"} if race == "device" else {}  # for scikit-learn on a GPU
    environment = inherited | _ONE_THREAD | array_api | settings
    return subprocess.run([sys.executable, "-m", __spec__.name, race], env=environment).returncode == 0


def record(race: str) -> None:
    from benchmarks.machine import this_machine
    from benchmarks.solving import WINNERS

    machine, started, rows = this_machine(), time.perf_counter(), []
    if earlier := records.read(race):
        WINNERS.earlier, WINNERS.are_settled = earlier.winners, earlier.machine == machine
    for row in import_module(f"benchmarks.races.{race}").run():
        rows.append(row)
        print(f"{race}:", " | ".join(f"{name}: {cell}" for name, cell in cells_of(row).items() if cell), flush=True)
    records.write(race, records.Record(machine, rows, (time.perf_counter() - started) / 60, WINNERS.found))


if __name__ == "__main__":
    try:
        record(sys.argv[1])
    except CannotRun as reason:
        sys.exit(f"{sys.argv[1]} cannot run: {reason}")
