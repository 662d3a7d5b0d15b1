"""The best model with no options, on text.

`manyclass train` against the script of the whole job on text, each as a whole process on one core. We keep the best of
two runs. The source code is lines of this Python's standard library, labelled by their package. The defaults were
chosen on the training rows alone.
"""

import compileall
import pickle
import tempfile
from pathlib import Path

import numpy as np

import manyclass as mc
from benchmarks.peers import script
from benchmarks.processes import measured
from benchmarks.rows import Row, times
from benchmarks.tabular import geometric_mean
from benchmarks.texts import text_splits


def run():
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data, model, pickled = (Path(folder) / name for name in ("train.csv", "model", "pickle"))
        for name, train, test in text_splits():
            train[["text", "label"]].to_csv(data, index=False)
            command = ["-m", "manyclass", "train", data, "--label", "label", "-o", model, "--threads", 1]
            costs = min(measured(command) for _ in range(2)), measured([script.__file__, data, pickled])
            predicted = mc.load(model).predict(test.text), pickle.loads(pickled.read_bytes()).predict(test.text)
            accuracies = (np.mean(own.astype(str) == test.label.astype(str)) for own in predicted)
            rows.append(Row(name, *(cost.side(own) for cost, own in zip(costs, accuracies, strict=True)), "the script"))
            yield rows[-1].aiming(points=0.3)
    ahead = 100 * np.mean([row.ours.accuracy - row.peer.accuracy for row in rows])
    faster = geometric_mean(row.faster for row in rows)
    yield Row(
        figures={"points ahead": f"{ahead:+.2f}", "faster, geometric mean": times(faster)},
        targets={"+1 point": ahead >= 1, "15x": faster >= 15},
        table="Over all sets:",
    )
