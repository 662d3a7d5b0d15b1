"""Problems unlike the other races', mostly cut or bent from the public sets. Each has training rows and labels, then
test rows and labels."""

import re
import zlib
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from benchmarks.data import split, table

_CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшщыз")
_THAI = str.maketrans("abcdefghijklmnopqrstuvwxyz", "กขคงจฉชซญดตถทธนบปผพฟมยรลวส", " ")


def _texts(name, spelled=str):
    train, test = table(name), table(name, "test")
    return [own.to_numpy(object) for rows in (train, test) for own in (rows.text.map(spelled), rows.label)]


def _with_classes(problem, classes):
    X, y, X_test, y_test = problem
    kept, tested = np.isin(y, classes), np.isin(y_test, classes)
    return X[kept], y[kept], X_test[tested], y_test[tested]


def _at_most(problem, rows_of_class):
    """`rows_of_class` is a number, or a function of the class's place."""
    X, y, *test = problem
    codes = np.unique(y, return_inverse=True)[1]
    most = rows_of_class(codes) if callable(rows_of_class) else rows_of_class
    kept = (pd.Series(codes).sample(frac=1, random_state=0).groupby(codes).cumcount().sort_index() < most).to_numpy()
    return X[kept], y[kept], *test


def _noisy(problem, share=0.3):
    (X, y, *test), random = problem, np.random.default_rng(0)
    return X, np.where(random.random(len(y)) < share, random.permutation(y), y), *test


def _in_han(text):
    """Each word becomes two of 500 characters, and no space is left."""
    hashes = (zlib.crc32(word.encode()) for word in re.findall(r"\w+", text.lower()))
    return "".join(chr(0x4E00 + own % 500) + chr(0x4E00 + own // 500 % 500) for own in hashes)


def _commonest_of_wordnet():
    return _at_most(_with_classes(_texts("wordnet"), table("wordnet").label.value_counts().index[:3000]), 4)


def _gaussian(n_classes, n_rows, n_features, n_telling, distance):
    random = np.random.default_rng(0)
    means = np.pad(distance * random.normal(size=(n_classes, n_telling)), ((0, 0), (0, n_features - n_telling)))
    y = np.arange(n_rows + 1500) % n_classes
    X = means[y] + random.normal(size=(len(y), n_features))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def _long_texts():
    """Of about 10,000 words: eight posts of the class, among twenty-two of any."""
    (X, y, X_test, y_test), random = _texts("news20"), np.random.default_rng(0)

    def joined(posts, groups):
        labels = np.unique(groups).repeat(20)
        drawn = [np.r_[random.choice(posts[groups == own], 8), random.choice(posts, 22)] for own in labels]
        return np.array(["\n".join(own) for own in drawn], object), labels

    return *joined(X, y), *joined(X_test, y_test)


def _raw_counts():
    X, y, X_test, y_test = _at_most(_texts("news20"), 200)
    counter = CountVectorizer(dtype=np.float64)
    return counter.fit_transform(X), y, counter.transform(X_test), y_test


def _unscaled():
    X, y, X_test, y_test = _at_most(split("letter"), 150)
    scales = np.logspace(-3, 6, X.shape[1])
    return (X + 5) * scales, y, (X_test + 5) * scales, y_test


def _bundled(load):
    """One of scikit-learn's own sets, standardised, with a fifth of its rows for testing."""
    X, y = load(return_X_y=True)
    X, X_test, y, y_test = train_test_split(scale(X), y, test_size=0.2, stratify=y, random_state=0)
    return X, y, X_test, y_test


TOYS = {
    "iris": partial(_bundled, load_iris),
    "wine": partial(_bundled, load_wine),
    "digits": partial(_bundled, load_digits),
}
PROBLEMS = {
    "3 classes, text": lambda: _with_classes(_texts("news20"), np.unique(table("news20").label)[2:5]),
    "3 classes, table": lambda: _with_classes(split("letter"), [7, 10, 17]),
    "3,000 classes, text": _commonest_of_wordnet,
    "3,000 classes, table": lambda: _gaussian(3000, 12_000, 64, 64, 0.7),
    "long tail, text": lambda: _at_most(_texts("banking77"), lambda codes: 150 // (1 + codes) + 1),
    "long tail, table": lambda: _at_most(split("letter"), lambda codes: 600 // (1 + codes) ** 1.7 + 1),
    "five rows a class, text": lambda: _at_most(_texts("clinc150"), 5),
    "five rows a class, table": lambda: _at_most(split("isolet1"), 5),
    "very long texts": _long_texts,
    "Cyrillic": lambda: _at_most(_texts("banking77", lambda text: text.lower().translate(_CYRILLIC)), 40),
    "Han": lambda: _at_most(_texts("banking77", _in_han), 40),
    "Thai, without spaces": lambda: _at_most(_texts("banking77", lambda text: text.lower().translate(_THAI)), 40),
    "raw counts": _raw_counts,
    "unscaled columns": _unscaled,
    "150 rows, 5,000 columns": lambda: _gaussian(5, 150, 5000, 50, 0.7),
    "30% random labels, text": lambda: _noisy(_at_most(_texts("banking77"), 60)),
    "30% random labels, table": lambda: _noisy(_at_most(split("letter"), 150)),
}
