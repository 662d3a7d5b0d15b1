"""Start-up.

Compiling is the time of `manyclass train` on one core from an empty compile cache, less that of a second run. `--help`
is the best of ten runs.
"""

import compileall
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.processes import measured
from benchmarks.rows import Row, Side, number
from benchmarks.trained import train_command

_MOST_COMPILING, _MOST_FOR_HELP = 15, 0.3


def run():
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    for name in ("banking77", "letter"):
        with tempfile.TemporaryDirectory() as folder:
            command = train_command(name, Path(folder) / "model")
            cold, warm = (measured(command, NUMBA_CACHE_DIR=folder) for _ in range(2))
        spent = cold.seconds - warm.seconds
        yield Row(
            name,
            Side(spent, None, cold.megabytes),
            job="compiling",
            figures={"first run; second, s": f"{number(cold.seconds)}; {number(warm.seconds)}"},
            targets={f"{_MOST_COMPILING} s": spent <= _MOST_COMPILING},
            headline=f"{spent:.1f} s on {name}",
        )
    cost = min(measured(["-m", "manyclass", "--help"]) for _ in range(10))
    targets = {f"{_MOST_FOR_HELP} s": cost.seconds <= _MOST_FOR_HELP}
    yield Row("", cost.side(), job="`manyclass --help`", targets=targets, headline=f"`--help` {cost.seconds:.2f} s")
