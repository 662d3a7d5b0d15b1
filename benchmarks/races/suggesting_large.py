"""Suggesting from a million texts.

`manyclass suggest --count 200` beside `manyclass predict`, which also scores every row, with the model that `train`
makes of banking77. Each is a whole process on one core, and keeps the best of two runs. The texts are those of the race
for predicting. Memory counts as constant if ten times the texts add a tenth to it at most.
"""

import tempfile
from pathlib import Path

from benchmarks.generated import spliced_texts
from benchmarks.processes import measured
from benchmarks.rows import Row
from benchmarks.trained import train_command

_COUNTS = 100_000, 1_000_000


def run():
    with tempfile.TemporaryDirectory() as name:
        model, pool, output = (Path(name) / own for own in ("model", "pool.csv", "output.csv"))
        measured(train_command("banking77", model))
        texts, peaks = spliced_texts(_COUNTS[-1])[["text"]], []
        for count in _COUNTS:
            texts[:count].to_csv(pool, index=False)
            ours, theirs = (
                min(measured(["-m", "manyclass", *verb, model, pool, "-o", output]) for _ in range(2))
                for verb in (["suggest", "--count", 200], ["predict"])
            )
            peaks.append(ours.megabytes)
            targets = {"constant memory": peaks[-1] <= 1.1 * peaks[0]} if count == _COUNTS[-1] else {}
            figures = {
                "seconds: suggest, predict": f"{ours.seconds:.1f}, {theirs.seconds:.1f}",
                "peak, MB: suggest, predict": f"{ours.megabytes:,.0f}, {theirs.megabytes:,.0f}",
            }
            yield Row(f"{count:,} texts", figures=figures, targets=targets)
