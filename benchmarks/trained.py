"""`manyclass train` and `evaluate`, each as a process of its own."""

import json
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import path_of
from benchmarks.processes import CORES, measured


def train_command(name, model, threads=1):
    """With no options, but that clinc150's domain would give the label away."""
    command = ["-m", "manyclass", "train", path_of(name), "--label", "label", "-o", model, "--threads", threads]
    return command + ["--ignore", "domain"] * (name == "clinc150")


def trained_and_scored(data, model, test, *flags, cores=CORES):
    """The cost of the whole `train` command, and its accuracy on `test`."""
    cost = measured(["-m", "manyclass", "train", data, "--label", "label", "-o", model, *flags], cores)
    return cost.side(mc.load(model).score(test[["text"]], test.label))


def trained_and_evaluated(train, test, *flags, evaluating=()):
    """What `evaluate --json` prints for two tables, and the cost of training on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("train.csv", "test.csv", "model")]
        train.to_csv(paths[0], index=False)
        test.to_csv(paths[1], index=False)
        cost = measured(
            ["-m", "manyclass", "train", paths[0], "--label", "label", "-o", paths[2], "--threads", 1, *flags]
        )
        found = measured(["-m", "manyclass", "evaluate", paths[2], paths[1], "--json", *evaluating])
        return json.loads(found.output), cost
