"""The text sets that the automatic choice is compared on: six public ones, and lines of Python's own source."""

import os
import sysconfig
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

from benchmarks.data import TEXT_SETS, table
from benchmarks.rows import CannotRun

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_MAX_ROWS = 16_000
_LINES_A_PACKAGE, _SHORTEST_LINE = 600, 20


def _lines_of(packages: dict[str, list[Path]]) -> pd.DataFrame:
    """The different lines of these files, each labelled with its package."""
    found = [
        (line.strip(), name)
        for name, paths in packages.items()
        for path in paths
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines()
        if len(line.strip()) >= _SHORTEST_LINE
    ]
    return pd.DataFrame(found, columns=["text", "label"]).drop_duplicates("text")


def _standard_packages() -> dict[str, list[Path]]:
    folders = sorted(own.parent for own in _STANDARD_LIBRARY.glob("*/__init__.py"))
    return {own.name: sorted(own.glob("*.py")) for own in folders if own.name != "test"}


def source_code() -> pd.DataFrame:
    """Different lines of the standard library, each labelled with its package."""
    rows = _lines_of(_standard_packages())
    rows = rows[rows.groupby("label").label.transform("size") >= _LINES_A_PACKAGE]
    return rows.groupby("label").sample(_LINES_A_PACKAGE, random_state=0)


def unseen_problem():
    """18,000 training lines and 4,000 test lines of the standard library's 40 largest packages and modules, as
    sublinear TF-IDF of word 1-2-grams. No solver was tuned on them."""
    rows = _lines_of(_standard_packages() | {own.name: [own] for own in sorted(_STANDARD_LIBRARY.glob("*.py"))})
    rows = rows[rows.label.isin(rows.label.value_counts().index[:40])].sample(22_000, random_state=0)
    vectorizer, y = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), pd.factorize(rows.label, sort=True)[0]
    X = vectorizer.fit_transform(rows.text[:18_000]).sorted_indices()
    return X, y[:18_000], vectorizer.transform(rows.text[18_000:]), y[18_000:]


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
