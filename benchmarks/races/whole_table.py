"""`manyclass train` with no options on tables, as a process of its own: from an empty compile cache, and again."""

import tempfile
from pathlib import Path

import pandas as pd

import manyclass as mc
from benchmarks.data import fashion, installed, table
from benchmarks.harness import Row, seconds
from benchmarks.races.whole_job import measured

# Accuracy, and seconds.
TARGETS = {"letter": (0.973, 30), "phoneme": (0.923, None), "scop40": (0.45, None), "Fashion-MNIST": (0.89, 600)}


def _table(name, part):
    if name == "scop40":  # its other columns give the label away
        return table(name, part)[["sequence", "label"]]
    if name != "Fashion-MNIST":
        return table(name, part).drop(columns="speaker", errors="ignore")
    pixels, labels = fashion(part)
    return pd.DataFrame(pixels).add_prefix("pixel").assign(label=labels.astype(str))


def run():
    with tempfile.TemporaryDirectory() as folder:
        data, path, cache = Path(folder) / "train.csv", Path(folder) / "model", {"NUMBA_CACHE_DIR": folder}
        train = ["-m", "manyclass", "train", data, "--label", "label", "-o", path, "--threads", 1]
        for name in installed(*TARGETS):
            _table(name, "train").to_csv(data, index=False)
            if name == "letter":
                yield Row("`train`: first run", name, seconds(measured(train, **cache)[0]), "", "")
            (elapsed, peak), test, (accuracy, limit) = measured(train, **cache), _table(name, "test"), TARGETS[name]
            model = mc.load(path)
            result = mc.metrics.evaluate(test.label, model.predict_proba(test.drop(columns="label")), model.classes_)
            chosen = f"{type(model.estimator_).__name__}, ECE {result.ece:.3f}"
            yield Row(
                "`train`: accuracy",
                name,
                f"{result.accuracy:.2%}",
                "",
                chosen,
                f"{accuracy:.1%}",
                result.accuracy >= accuracy,
            )
            verdict = (f"{limit} s", elapsed <= limit) if limit else ()
            yield Row("`train`: time", name, seconds(elapsed), "", f"{peak:,.0f} MB at the peak", *verdict)
