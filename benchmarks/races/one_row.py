"""One row at a time.

The models are those that `train` makes, with `--estimator boosting` for the table. Each side gets the same 1,000 test
rows, one a call, on one thread, and keeps its best round, by which we have met every category. Our calls take a raw
text or a dict, and decide by `min_precision`. fastText's texts are tokenised for it beforehand, and it is called below
its Python wrapper too, where that is quicker. LightGBM's `Booster.predict` gets a ready array, and has stopped early on
a fifth of the rows. A new process is the best of ten.
"""

import tempfile
import warnings
from pathlib import Path

import fasttext
import numpy as np

import manyclass as mc
from benchmarks import tabular
from benchmarks.data import table
from benchmarks.harness import best_time, in_turns
from benchmarks.peers import fast_text
from benchmarks.peers.boosters import LightGBM
from benchmarks.processes import measured
from benchmarks.rows import Row, both, number
from benchmarks.trained import train_command
from manyclass.utils.errors import DataWarning

_N_ROWS, _PRECISION = 1000, 0.9
_WIDE_TABLE = "diabetes130"
_ONE_TEXT = "import fasttext, sys; print(fasttext.load_model(sys.argv[1]).predict(sys.argv[2]))"


def run():
    warnings.simplefilter("ignore", DataWarning)
    with tempfile.TemporaryDirectory() as name:
        for data in ("banking77", "clinc150"):
            yield from _text_rows(data, Path(name))
        for data, rows in tabular.frames():
            if data in (_WIDE_TABLE, "letter"):
                yield from _table_rows(data, next(tabular.splits(rows)), Path(name))


def _calls(function, rows):
    return lambda: [function(row) for row in rows]


def _row(data, job, peer_name, *works):
    """Ours against the quickest of the other `works`."""
    ours, *peers = (side.seconds / _N_ROWS * 1e6 for side in in_turns(*works, enough_seconds=3))
    figures = {"µs a call": both(ours, min(peers))}
    return Row(data, peer_name=peer_name, job=job, figures=figures, faster=min(peers) / ours, table="Warm calls:")


def _within(row, factor):
    row.targets[f"within {factor:g} times"] = row.faster >= 1 / factor
    return row


def _deciding_row(data, model, rows):
    works = _calls(lambda row: model.decide(row, min_precision=_PRECISION), rows), _calls(model.predict_proba, rows)
    return _within(_row(data, "`decide`", "our `predict_proba`", *works), 1.5)


def _text_rows(data, folder):
    train, test = table(data).sample(frac=1, random_state=0), table(data, "test").sample(_N_ROWS, random_state=0)
    path, peer_path = folder / "model", folder / "model.bin"
    measured(train_command(data, path))
    lines = fast_text.write(folder / "train.txt", train.text, train.label)
    fast_text.last_fit(lines, peer_path, fast_text.FOR_SHORT_TEXTS[0])
    texts, lines = test.text.tolist(), fast_text.write(folder / "test.txt", test.text).read_text().splitlines()
    predictor, peer = mc.Predictor(path, min_precision=_PRECISION, n_jobs=1), fasttext.load_model(str(peer_path))
    peers = _calls(peer.predict, lines), _calls(lambda line: peer.f.predict(line + "\n", 1, 0.0, "strict"), lines)
    row = _within(_row(data, "`predict_one`", "fastText", _calls(predictor.predict_one, texts), *peers), 3)
    yield row
    yield _deciding_row(data, mc.load(path), [[text] for text in texts])

    commands = ["-m", "manyclass", "predict", path, "--text", texts[0]], ["-c", _ONE_TEXT, peer_path, lines[0]]
    ours, theirs = map(min, zip(*([measured(own) for own in commands] for _ in range(10)), strict=True))
    figures = {
        "loading the model, s": number(best_time(lambda: mc.Predictor(path))),
        "`import numba`, s": number(min(measured(["-c", "import numba"]) for _ in range(5)).seconds),
        "file, MB": both(path.stat().st_size / 1e6, peer_path.stat().st_size / 1e6),
    }
    caption = "A new process that predicts one text:"
    yield _within(Row(data, ours.side(), theirs.side(), "fastText", figures=figures, table=caption), 1.5)


def _table_rows(data, split, folder):
    X, X_test, y, _ = split
    mc.save(model := mc.AutoClassifier("boosting", n_jobs=1).fit(X, y), path := folder / "model")
    (peer := LightGBM(X, y)).fit()
    X_test, booster = X_test[:_N_ROWS], peer.model.booster_
    records = X_test.astype(object).where(X_test.notna(), None).to_dict("records")
    ready = X_test.apply(lambda own: own.cat.codes.where(own.notna()) if own.dtype == "category" else own)
    arrays = list(np.ascontiguousarray(ready, np.float64)[:, None])
    assert np.allclose(booster.predict(arrays[0]), peer.predict(X_test[:1]))
    ours = _calls(mc.Predictor(path, min_precision=_PRECISION).predict_one, records)
    data = f"{data}, {X.shape[1]} columns"
    row = _row(data, "`predict_one`", "LightGBM", ours, _calls(booster.predict, arrays)).aiming(1)
    yield row
    yield _deciding_row(data, model, [[record] for record in records])
