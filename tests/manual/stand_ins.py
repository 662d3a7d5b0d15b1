"""Small stand-ins for the files and names that the manual takes for granted."""

import functools
import tempfile
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import LinearSVC

import manyclass as mc
from manyclass.cli.main import run
from tests.encoders import picture, write_image_encoder, write_photos, write_sentence_model, write_text_encoder
from tests.support import blobs, tickets

_N_ROWS = 150
_PARENTS = {"card": "access", "pin": "access", "refund": "money"}
_TEXTS, _LABELS = tickets(_N_ROWS)
_PATHS = [f"{_PARENTS[label]}/{label}" for label in _LABELS]
_LISTS = [[label, _PARENTS[label]] for label in _LABELS]
_X, _Y = blobs(_N_ROWS, 4, 3, spread=2)
_SITES = np.resize(["north", "south"], _N_ROWS)
_WORD_IDS = np.arange(_N_ROWS) // 5


def _tickets(seed=0):
    texts, labels = tickets(_N_ROWS, seed)
    return pd.DataFrame({"id": range(_N_ROWS), "text": texts, "label": labels})


def _texts(**labels):
    return pd.DataFrame({"text": _TEXTS, **labels})


def _numbers(**labels):
    return pd.DataFrame(_X, columns=list("abcd")).assign(**labels)


def _csv(table, **options):
    return lambda path: table.to_csv(path, index=False, **options)


def _fasttext(path):
    path.write_text("".join(f"__label__{label} {text}\n" for text, label in zip(_TEXTS, _LABELS, strict=True)))


def _libsvm(path):
    dump_svmlight_file(_X, _Y, str(path), zero_based=False)


def _products(path):
    photos = write_photos("product-photos", count=10)
    kinds = [photo.parent.name for photo in photos]
    departments = ["round" if kind == "disc" else "angular" for kind in kinds]
    table = {"text": _TEXTS[:30], "photo": photos, "kind": kinds, "department": departments, "aisle": kinds}
    pd.DataFrame(table).to_csv(path, index=False)


def _parts(path):
    path.mkdir()
    for number in range(2):
        _numbers(label=_Y)[number::2].to_parquet(path / f"{number}.parquet", index=False)


def _inbox(path):
    """Its page's last model is of the table without a header."""
    path.mkdir()
    _numbers().to_csv(path / "monday.csv", index=False, header=False)


@functools.cache
def _model_file():
    with tempfile.TemporaryDirectory() as folder:
        data, model = f"{folder}/tickets.csv", f"{folder}/model"
        _tickets().to_csv(data, index=False)
        assert run(["train", data, "--label", "label", "-o", model]) == 0
        return Path(model).read_bytes()


FILES = {
    **dict.fromkeys(["tickets.csv", "huge.csv"], _csv(_tickets())),
    **dict.fromkeys(["test.csv", "december.csv"], _csv(_tickets(seed=1))),
    **dict.fromkeys(["tickets.model", "new.model"], lambda path: path.write_bytes(_model_file())),
    **dict.fromkeys(["train.txt", "test.txt"], _fasttext),
    **dict.fromkeys(["train.svm", "test.svm"], _libsvm),
    "photos": write_photos,
    **dict.fromkeys(["one.jpg", "two.png"], lambda path: picture("disc").save(path)),
    "new.csv": _csv(_tickets(seed=2).drop(columns="label")),
    "sensors.csv": _csv(pd.DataFrame({"heat": _X[:, 0], "speed": _X[:, 1], "site": _SITES, "state": _Y})),
    "book.xlsx": lambda path: _texts(Class=_LABELS).to_excel(path, index=False),
    "2024.csv": _csv(_texts(team=_LABELS)),
    "2025.parquet": lambda path: _texts(team=_LABELS).to_parquet(path),
    "iris.data": _csv(_numbers(label=_Y), header=False),
    "inbox": _inbox,
    "parts": _parts,
    "products.csv": _products,
    "questions.csv": _csv(_texts(label=[path.replace("/", ":") for path in _PATHS])),
    "nouns.csv": _csv(_texts(label=_LABELS)),
    "tree.csv": _csv(pd.DataFrame(_PARENTS.items(), columns=["child", "parent"])),
    "map.csv": lambda path: path.write_text("from,to\npin,card\n"),
    "news.csv": _csv(_texts(topics=["|".join(labels) for labels in _LISTS])),
    "letters.csv": _csv(_numbers(letter=_Y, word_id=_WORD_IDS)),
    # A folder of an encoder's name is taken before the hub is asked.
    "Xenova/all-MiniLM-L6-v2": write_text_encoder,
    "intfloat/e5-small-v2": write_sentence_model,
    "facebook/dinov2-small": write_image_encoder,
}


def provide(words):
    for path in map(Path, words):
        if path.as_posix() in FILES and not path.exists():
            FILES[path.as_posix()](path)


@functools.cache
def _fitted():
    return mc.AutoClassifier().fit(_TEXTS, _LABELS)


def names():
    scores = np.eye(3)[_Y] + _X[:, :3] / 4
    return {
        "LinearSVC": LinearSVC,
        **dict.fromkeys(["X", "X_new", "X_fresh", "embeddings"], _X),
        **dict.fromkeys(["y", "y_fresh"], _Y),
        **dict.fromkeys(["texts", "new_texts"], _TEXTS),
        **dict.fromkeys(["scores", "new_scores"], scores),
        "paths": _PATHS,
        "lists": _LISTS,
        **dict.fromkeys(["word_ids", "new_ids"], _WORD_IDS),
        "mc": mc,
        "dask": dask,
        "labels": _LABELS,
        "frame": _numbers(),
        "model": _fitted(),
        "fitted": LinearSVC().fit(_X, _Y),
    }
