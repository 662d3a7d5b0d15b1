"""Few labels.

Each class has 5 or 10 examples, drawn once with a fixed seed from the published training rows, and accuracy is on the
published test rows. Both sides start from `sentence-transformers/all-MiniLM-L6-v2`. SetFit fine-tunes it as in its
paper: 20 like and 20 unlike pairs an example, batches of 16, one epoch, and then a logistic regression. We leave it
frozen, and also learn from the classes' names. "With unlabelled rows" gives us the texts of the other training rows
too; SetFit has no use for those. "Labels alone" is `augment=False`. The method's constants were set on splits of the
training rows.

Only the smallest setting is timed, on one thread: loading the encoder and training, with no cached vectors. SetFit's
other five fits take over an hour. If `MANYCLASS_KEPT` names a folder, their test probabilities are kept there, by a
digest of the rows, and so are our vectors. The record's were kept from an earlier run on the same rows.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import manyclass as mc
from benchmarks import kept
from benchmarks.data import table
from benchmarks.harness import best_of, once
from benchmarks.peers import set_fit
from benchmarks.rows import Row, Side

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = [(name, count) for count in (5, 10) for name in ("hwu64", "banking77", "clinc150")]
_HWU64_TRAIN, _HWU64_TEST = 8954, 1076
NO_ENCODER = "Without an encoder:"


def run():
    with tempfile.TemporaryDirectory() as folder:
        vectors = Path(os.environ.get("MANYCLASS_KEPT", folder)) / "vectors"
        for setting in SETTINGS:
            yield from _against_setfit(*setting, Path(folder), None if setting == SETTINGS[0] else vectors)
    yield from (_without_encoder(*setting) for setting in SETTINGS)


def _against_setfit(name: str, count: int, folder: Path, vectors: Path | None):
    """Both sides are timed unless there is a folder for the `vectors`."""
    examples, unlabelled, test = sampled(name, count)
    os.environ["MANYCLASS_VECTOR_CACHE"] = str(vectors or "off")
    if vectors:
        mc.SentenceEmbeddings(MINI_LM, n_jobs=1).fit_transform(test.text)
    alone = _fitted(examples, None, embeddings=MINI_LM, augment=False).score(test.text, test.label)
    peer = Side(accuracy=setfit_accuracy(examples, test, folder)) if vectors else _timed_setfit(examples, test)
    for job, rows in (("with names", None), ("with unlabelled rows", unlabelled)):
        fit = partial(_fitted, examples, rows, embeddings=MINI_LM)
        model, ours = fit(), Side() if vectors else best_of(fit)
        ours.accuracy = model.score(test.text, test.label)
        figures = {"labels alone": _percent(alone), "our estimate": _percent(model.accuracy_)}
        row = Row(f"{name}, {count} a class", ours, peer, "SetFit", job=job, figures=figures)
        row.targets["more accurate"] = bool(ours.accuracy > peer.accuracy)
        yield row if vectors else row.aiming(20)


def _without_encoder(name: str, count: int) -> Row:
    examples, unlabelled, test = sampled(name, count)
    models = {
        "labels alone": _fitted(examples, None, augment=False),
        "with names": _fitted(examples, None),
        "with unlabelled rows": (last := _fitted(examples, unlabelled)),
    }
    figures = {job: _percent(model.score(test.text, test.label)) for job, model in models.items()}
    figures["our estimate of that"] = _percent(last.accuracy_)
    return Row(f"{name}, {count} a class", figures=figures, table=NO_ENCODER)


def _fitted(examples: pd.DataFrame, unlabelled: pd.Series | None, **params) -> mc.AutoClassifier:
    return mc.AutoClassifier(n_jobs=1, **params).fit(examples.text, examples.label, X_unlabelled=unlabelled)


def _timed_setfit(examples: pd.DataFrame, test: pd.DataFrame) -> Side:
    import setfit  # noqa: F401 (so that its import is not timed)

    def judge(model) -> float:
        return _accuracy(set_fit.predict_proba(model, test.text), examples, test)

    return once(partial(set_fit.trained, MINI_LM, examples), judge)


def _accuracy(proba: np.ndarray, examples: pd.DataFrame, test: pd.DataFrame) -> float:
    return float(np.mean(np.unique(examples.label)[proba.argmax(axis=1)] == test.label))


def _percent(accuracy: float) -> str:
    return f"{100 * accuracy:.1f}"


def _parts(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The published training and test rows. hwu64's are the two ends of one file."""
    if name != "hwu64":
        return table(name)[["text", "label"]], table(name, "test")[["text", "label"]]
    rows = table("texts", name)
    return rows[:_HWU64_TRAIN], rows[-_HWU64_TEST:]


def sampled(name: str, count: int) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """`count` examples a class, the texts of the other training rows, and the test rows."""
    train, test = _parts(name)
    shuffled = train.iloc[np.random.RandomState(0).permutation(len(train))]
    is_example = shuffled.groupby("label").cumcount() < count
    return shuffled[is_example], shuffled.text[~is_example], test


def setfit_accuracy(examples: pd.DataFrame, test: pd.DataFrame, folder: Path) -> float:
    files = folder / "train.csv", folder / "test.csv"
    for path, rows in zip(files, (examples, test), strict=True):
        rows.to_csv(path, index=False, lineterminator="\n")
    return _accuracy(kept.setfit(MINI_LM, *files), examples, test)
