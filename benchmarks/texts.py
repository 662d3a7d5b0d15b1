"""The text sets that the automatic choice is compared on: six public ones, and lines of Python's own source."""

import os
import sysconfig
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.data import TEXT_SETS, table
from benchmarks.rows import CannotRun

_MAX_ROWS = 16_000
_LINES_A_PACKAGE, _SHORTEST_LINE = 600, 20


def source_code() -> pd.DataFrame:
    """Different lines of the standard library, each labelled with its package."""
    packages = sorted(own.parent for own in Path(sysconfig.get_path("stdlib")).glob("*/__init__.py"))
    found = [
        (line.strip(), package.name)
        for package in packages
        for path in sorted(package.glob("*.py"))
        if package.name != "test"
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines()
        if len(line.strip()) >= _SHORTEST_LINE
    ]
    rows = pd.DataFrame(found, columns=["text", "label"]).drop_duplicates("text")
    rows = rows[rows.groupby("label").label.transform("size") >= _LINES_A_PACKAGE]
    return rows.groupby("label").sample(_LINES_A_PACKAGE, random_state=0)


def text_splits():
    """Each set's name, training rows and test rows. Without a published split, 16,000 rows are split 75/25."""
    yield from ((name, table(name), table(name, "test")) for name in TEXT_SETS)
    folder = Path(os.environ["MANYCLASS_DATA"]) / "texts"
    if not (paths := sorted(folder.glob("*.csv*"))):
        raise CannotRun(f"{folder} has no texts; docs/public-data.md lists them")
    others = {path.name.partition(".")[0]: pd.read_csv(path, keep_default_na=False) for path in paths}
    for name, rows in (others | {"source code": source_code()}).items():
        rows = rows.sample(min(len(rows), _MAX_ROWS), random_state=100)
        yield name, *train_test_split(rows, test_size=0.25, stratify=rows.label, random_state=100)
