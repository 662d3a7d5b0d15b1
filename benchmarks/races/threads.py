"""Two threads against one.

`manyclass train` with no options, as a whole process; the best of two runs each, or one run if that takes over 12 s.
The target is for jobs that take 5 s or more on one thread. "Two processes" is the gain in work done when two
one-thread runs go side by side, which is the most that these cores allow.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.data import path_of
from benchmarks.processes import CORES, measured
from benchmarks.rows import CannotRun, Row, times

_TARGET, _LONG_SECONDS, _ROUNDS, _ENOUGH_SECONDS = 1.7, 5, 2, 12
_SETS, _TABLES = ("banking77", "news20", "wordnet"), ("diabetes130", "diamonds_cut", "shelter_outcomes")


def _train(data, model, threads=1):
    command = ["-m", "manyclass", "train", data, "--label", "label", "-o", model, "--threads", threads]
    return measured(command, CORES[-2:])


def run():
    if len(CORES) < 2:
        raise CannotRun("it needs two cores")
    files = {name: path_of(name) for name in _SETS} | {name: path_of("tables", name) for name in _TABLES}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        models = [Path(folder) / name for name in "ab"]
        for name, data in files.items():
            rounds = []
            while len(rounds) < _ROUNDS and sum(one.seconds for _, one in rounds) < _ENOUGH_SECONDS:
                rounds.append([_train(data, models[0], threads) for threads in (2, 1)])
            two, one = map(min, zip(*rounds, strict=True))
            row = Row(name, two.side(), one.side(), "one thread")
            if one.seconds < _LONG_SECONDS:
                pair = sum(cost.seconds for cost in pool.map(partial(_train, data), models)) / 2
                row.figures["two processes"] = times(2 * one.seconds / pair)
            yield row.aiming(_TARGET if one.seconds >= _LONG_SECONDS else None)
