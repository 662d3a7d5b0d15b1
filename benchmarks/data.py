"""The data sets, from the folder that MANYCLASS_DATA names."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from benchmarks.rows import CannotRun

TEXT_SETS = ["banking77", "clinc150", "news20"]
FASHION = Path(os.environ.get("MANYCLASS_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

_SINGLE_WORDS = ["news20", "reuters", "bibtex", "wordnet"]
_NOT_FEATURES = ["label", "speaker", "word_id", "position", "fold"]


def path_of(name: str, part: str = "train") -> Path:
    folder = Path(os.environ["MANYCLASS_DATA"]) / name
    if not (path := next(folder.glob(f"{part}.csv*"), None)):
        raise CannotRun(f"{folder} has no {part}.csv; docs/public-data.md says how to get it")
    return path


def table(name: str, part: str = "train") -> pd.DataFrame:
    return pd.read_csv(path_of(name, part), keep_default_na=False)


@cache
def _vectorizer(name: str) -> TfidfVectorizer:
    return TfidfVectorizer(ngram_range=(1, 1 if name in _SINGLE_WORDS else 2), sublinear_tf=True).fit(table(name).text)


@cache
def sparse_problem(name: str, part: str = "train"):
    """Sublinear TF-IDF of word 1-2-grams; of single words where texts are long, or classes are thousands."""
    rows = table(name, part)
    X = _vectorizer(name).transform(rows.text)
    X.sort_indices()
    return X, np.searchsorted(np.unique(table(name).label), rows.label)


def label_sets(name: str, part: str = "train") -> list[list[str]]:
    return [[label for label in cell.split("|") if label] for cell in table(name, part).label]


def fashion(part: str) -> tuple[np.ndarray, np.ndarray]:
    if not FASHION.is_dir():
        raise CannotRun("install Debian's dataset-fashion-mnist, or name its folder in MANYCLASS_FASHION_MNIST")
    prefix = "train" if part == "train" else "t10k"
    images, labels = (
        gzip.decompress((FASHION / f"{prefix}-{kind}-ubyte.gz").read_bytes()) for kind in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784), np.frombuffer(
        labels, np.uint8, offset=8
    ).astype(int)


def _rows(name: str, part: str) -> pd.DataFrame:
    """ocr is one part. isolet1 has no published split, so every fifth row is a test row."""
    if name not in ("ocr", "isolet1"):
        return table(name, part)
    rows = table(name, "all")
    return rows if name == "ocr" else rows[(np.arange(len(rows)) % 5 == 0) == (part == "test")]


def dense_problem(name: str, part: str = "train"):
    """Standardised columns; for Fashion-MNIST, pixels divided by 255."""
    if name == "Fashion-MNIST":
        pixels, labels = fashion(part)
        return pixels / 255, labels
    train, rows = _rows(name, "train"), _rows(name, part)
    columns = train.columns.drop(_NOT_FEATURES, errors="ignore")
    X = StandardScaler().fit(train[columns]).transform(rows[columns])
    return np.ascontiguousarray(X), np.searchsorted(np.unique(train.label), rows.label)


def split(name: str, max_rows: int | None = None):
    """Training rows and labels, then test rows and labels."""
    problem = sparse_problem if name in TEXT_SETS else dense_problem
    return *(part[:max_rows] for part in problem(name)), *problem(name, "test")
