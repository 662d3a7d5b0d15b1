"""The whole job on tables.

`manyclass train` with no options, as a whole process on one core. scop40 has only its sequences. On phoneme several
families tie on held-out rows, so the seed moves the test accuracy by some tenths of a point.
"""

import tempfile
from pathlib import Path

import pandas as pd

import manyclass as mc
from benchmarks.data import fashion, table
from benchmarks.processes import measured
from benchmarks.rows import Row

# Accuracy, and seconds.
TARGETS = {"letter": (0.973, 30), "phoneme": (0.923, None), "scop40": (0.45, None), "Fashion-MNIST": (0.9, 40)}
FASHION_BYTES = 1.5e9


def _table(name, part):
    if name == "scop40":  # its other columns give the label away
        return table(name, part)[["sequence", "label"]]
    if name != "Fashion-MNIST":
        return table(name, part).drop(columns="speaker", errors="ignore")
    pixels, labels = fashion(part)
    return pd.DataFrame(pixels).add_prefix("pixel").assign(label=labels.astype(str))


def run():
    with tempfile.TemporaryDirectory() as folder:
        data, path = Path(folder) / "train.csv", Path(folder) / "model"
        train = ["-m", "manyclass", "train", data, "--label", "label", "-o", path, "--threads", 1]
        for name in TARGETS:
            _table(name, "train").to_csv(data, index=False)
            cost = min(measured(train) for _ in range(1 + (name == "letter")))  # the first may compile
            test, (accuracy, limit) = _table(name, "test"), TARGETS[name]
            model = mc.load(path)
            result = mc.metrics.evaluate(test.label, model.predict_proba(test.drop(columns="label")), model.classes_)
            figures = {"ECE": f"{result.ece:.3f}", "chosen": model.leaderboard_.candidates[model.leaderboard_.winner]}
            targets = {f"{accuracy:.1%}": result.accuracy >= accuracy}
            targets |= {f"{limit} s": cost.seconds <= limit} if limit else {}
            targets |= {"1.5 GB": cost.megabytes * 2**20 <= FASHION_BYTES} if name == "Fashion-MNIST" else {}
            yield Row(name, cost.side(result.accuracy), figures=figures, targets=targets)
