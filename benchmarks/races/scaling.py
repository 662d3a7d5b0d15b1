"""Ten times the size.

`train` and then `predict` on generated data, with a pinned logistic model so that both sizes do the same job. A cell
has the factors for time, and for memory above that of start-up. "Plain" is LIBSVM, or fastText for long cells.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks.processes import measured
from benchmarks.rows import Row, bold, number

_MOST = 12
# Imports and compiled kernels are loaded by a first, tiny job. Fixed costs would otherwise hide the growth.
_JOB = """
import sys, time
from pathlib import Path
from manyclass.cli.main import run

def kilobytes(key):
    return int(Path("/proc/self/status").read_text().split(key + ":")[1].split()[0])

def job(path):
    assert run(["train", path, "--label", "label", "-o", path + ".model", "--threads", "1", *sys.argv[4:]]) == 0
    assert run(["predict", path + ".model", path, "-o", path + ".out.csv"]) == 0

job(sys.argv[1])
Path("/proc/self/clear_refs").write_text("5")
before, costs = kilobytes("VmRSS"), []
for path in sys.argv[2:4]:  # the smaller first, since the peak only rises
    started = time.perf_counter()
    job(path)
    costs += [time.perf_counter() - started, kilobytes("VmHWM") - before]
print(*costs)
"""
_BASES = {
    "rows": {"rows": 5000, "columns": 20},
    "columns": {"rows": 1000, "columns": 200},
    "classes": {"rows": 20_000, "columns": 20, "classes": 50},
    "cell length": {"rows": 100, "words": 5000},
}
_FORMATS = {
    "rows": "csv xlsx jsonl parquet svm arff",
    "columns": "csv xlsx jsonl parquet svm arff",
    "classes": "csv",
    "cell length": "csv jsonl txt arff",
}
_NAMES = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines", "parquet": "Parquet", "arff": "ARFF"}
JOBS = {
    "rows": "rows, to 50,000 of 20 columns",
    "columns": "columns, to 2,000 of 1,000 rows",
    "classes": "classes, to 500 in 20,000 rows",
    "cell length": "cell length, to 50,000 words in 100 rows",
}


def _table(rows, columns=0, classes=5, words=0):
    chance, labels = np.random.default_rng(0), np.arange(rows) % classes
    if words:
        texts = [" ".join(f"w{n}" for n in chance.zipf(1.3, words) % 20_000 + label) for label in labels]
        return pd.DataFrame({"text": texts, "label": labels})
    values = chance.normal(size=(rows, columns)) + 3 * chance.normal(size=(classes, columns))[labels] / columns**0.5
    return pd.DataFrame(values.round(3)).add_prefix("x").assign(label=labels)


def _write(table, path):
    features = table.drop(columns="label")
    match path.suffix:
        case ".csv":
            table.to_csv(path, index=False)
        case ".xlsx":
            table.to_excel(path, index=False, engine="xlsxwriter")
        case ".jsonl":
            table.to_json(path, orient="records", lines=True)
        case ".parquet":
            table.to_parquet(path)
        case ".svm":
            dump_svmlight_file(features.to_numpy(), table.label, str(path))
        case ".txt":
            path.write_text("".join(f"__label__{row.label} {row.text}\n" for row in table.itertuples()))
        case ".arff":
            header = "".join(f"@attribute {name} {'string' if name == 'text' else 'real'}\n" for name in table)
            path.write_text(f"@relation r\n{header}@data\n{table.to_csv(index=False, header=False, quoting=2)}")
    return str(path)


def _costs(paths):
    """The seconds and memory of the small job, then of the large one."""
    printed = measured(["-c", _JOB, *paths, "--estimator", "logistic", "--param", "C=0.01"]).output
    return np.array(printed.splitlines()[-1].split(), float).reshape(2, 2)


def run():
    for what, sizes in _BASES.items():
        key = "words" if what == "cell length" else what
        tiny = {"rows": 100, "words": 100} if key == "words" else {"rows": 1000, "columns": 20}
        tables = [_table(**own) for own in (tiny, sizes, sizes | {key: 10 * sizes[key]})]
        factors, spent = {}, {}
        for format in _FORMATS[what].split():
            with tempfile.TemporaryDirectory() as folder:
                small, large = _costs([_write(table, Path(folder) / f"{n}.{format}") for n, table in enumerate(tables)])
            name = _NAMES.get(format, "plain")
            factors[name], spent[name] = large / small, number(large[0])
        figures = {name: bold("{:.1f}, {:.1f}".format(*own), max(own) > _MOST) for name, own in factors.items()}
        yield Row(job=JOBS[what], figures=figures, targets={f"{_MOST}x": np.max([*factors.values()]) <= _MOST})
        if what == "rows":
            yield Row(job="seconds, for those rows", figures=spent)
