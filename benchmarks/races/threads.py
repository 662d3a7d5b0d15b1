"""Two threads against one.

`manyclass train` with no options, as a whole process; the best of two runs each. "Two processes" is the gain in work
done when two one-thread runs go side by side, which is the most that these cores allow. The target is 1.7, or that if
it is less.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.data import TEXT_SETS
from benchmarks.processes import CORES, measured
from benchmarks.rows import CannotRun, Row, both
from benchmarks.trained import train_command

_TARGET, _ROUNDS = 1.7, 2


def _train(name, model, threads=1):
    return measured(train_command(name, model, threads), CORES[-2:])


def run():
    if len(CORES) < 2:
        raise CannotRun("it needs two cores")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        models = [Path(folder) / name for name in "ab"]
        for name in [*TEXT_SETS, "letter"]:
            ones, twos, pairs = [], [], []
            for _ in range(_ROUNDS):
                twos.append(_train(name, models[0], 2))  # first, so that any compiling counts against us
                ones.append(_train(name, models[0]))
                pairs.append(sum(cost.seconds for cost in pool.map(partial(_train, name), models)) / 2)
            one, two = min(ones), min(twos)
            gain, most = one.seconds / two.seconds, 2 * one.seconds / min(pairs)
            figures = {
                "seconds: two threads, one": both(two.seconds, one.seconds),
                "gain": f"{gain:.2f}x",
                "two processes": f"{most:.2f}x",
                "peak, MB: two threads, one": f"{two.megabytes:,.0f}, {one.megabytes:,.0f}",
            }
            target, headline = min(_TARGET, most), f"{name} {gain:.2f}x, where processes gain {most:.2f}x"
            yield Row(name, figures=figures, targets={f"{target:.2f}x": gain >= target}, headline=headline)
