"""The tables that ensembles of trees are compared on: letter, and each file in the data's folder `tables`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.data import table
from benchmarks.rows import CannotRun

MAX_ROWS = 20_000
_FIRST_SEED = 100  # the defaults were chosen on other splits


def frames():
    """Each table's name and rows, with its strings as categories."""
    folder = Path(os.environ["MANYCLASS_DATA"]) / "tables"
    if not (paths := sorted(folder.glob("*.csv*"))):
        raise CannotRun(f"{folder} has no tables; docs/public-data.md lists them")
    for path in paths:
        rows = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
        names = rows.columns.str.replace(r"\W", "_", regex=True)  # LightGBM refuses punctuation
        strings = names[[not pd.api.types.is_numeric_dtype(kind) for kind in rows.dtypes]].drop("label", "ignore")
        yield path.name.partition(".")[0], rows.set_axis(names, axis=1).astype(dict.fromkeys(strings, "category"))
    yield "letter", pd.concat([table("letter"), table("letter", "test")], ignore_index=True)


def splits(rows, max_rows=MAX_ROWS):
    """Training and test rows, then their labels: 75/25, without classes of under 10 rows. Small tables give several."""
    for seed in range(_FIRST_SEED, _FIRST_SEED + (10 if len(rows) < 2000 else 3 if len(rows) < 7000 else 1)):
        kept = rows.sample(min(len(rows), max_rows), random_state=seed)
        kept = kept[kept.groupby("label").label.transform("size") >= 10]
        y = pd.factorize(kept.label, sort=True)[0]
        yield train_test_split(kept.drop(columns="label"), y, test_size=0.25, stratify=y, random_state=seed)


def accuracy_and_loss(probabilities, y):
    return np.mean(probabilities.argmax(axis=1) == y), -np.log(probabilities[np.arange(len(y)), y] + 1e-15).mean()


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def write_split(split, folder):
    """Writes a split as two CSV files, and returns their paths."""
    paths = Path(folder) / "train.csv", Path(folder) / "test.csv"
    for path, X, y in zip(paths, split[:2], split[2:], strict=True):
        X.assign(label=y).to_csv(path, index=False)
    return paths
