"""`manyclass train` and `evaluate` on two tables, each as a process of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import seconds
from benchmarks.races.whole_job import measured


class Cost(NamedTuple):
    elapsed: float
    megabytes: float

    def __str__(self):
        return f"{seconds(self.elapsed)}, {self.megabytes:,.0f} MB"


def trained_and_evaluated(train, test, *flags, evaluating=()):
    """What `evaluate --json` prints, and the seconds and megabytes of training on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("train.csv", "test.csv", "model")]
        train.to_csv(paths[0], index=False)
        test.to_csv(paths[1], index=False)
        cost = measured(
            ["-m", "manyclass", "train", paths[0], "--label", "label", "-o", paths[2], "--threads", 1, *flags]
        )
        command = [sys.executable, "-m", "manyclass", "evaluate", paths[2], paths[1], "--json", *evaluating]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout), Cost(*cost)
