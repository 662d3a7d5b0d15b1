"""Each job through each interface.

We run with no options on one core, on texts and mixed tables from `benchmarks/generated.py` that nothing was tuned to.
5% of the training labels are random. We search and calibrate, where the peer fits one model with fixed settings:
LightGBM for tables, and for texts fastText with word 1-2-grams, or scikit-learn where it is the estimator's turn or
cleanlab needs folds. See `benchmarks/peers/plain.py`. fastText is charged its CPU seconds for training, and its texts
are tokenised beforehand. A verb is a whole process, the best of two runs if it is quick. The audit's accuracy is the
share of the wrong labels among as many rows from the top. Servers run as in the race `serving`, for a second each.
"""

import compileall
import io
import json
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import manyclass as mc
from benchmarks.generated import mixed_table, topical_texts
from benchmarks.harness import in_turns
from benchmarks.load import check_machine, load, server, write_requests
from benchmarks.peers import fast_text, plain
from benchmarks.peers.servers import answers_of
from benchmarks.processes import measured
from benchmarks.rows import Row, Side
from manyclass.utils.errors import DataWarning

# The generator, its classes, and the rows for training and for testing.
PROBLEMS = {
    "small text": (topical_texts, 10, 1000, 500),
    "small table": (mixed_table, 5, 1000, 500),
    "large text": (topical_texts, 50, 30_000, 100_000),
    "large table": (mixed_table, 10, 20_000, 20_000),
}
_RANDOM_LABELS, _CALLS, _BATCH, _QUICK_SECONDS = 0.05, 500, 100, 1.5


def run():
    check_machine()
    warnings.simplefilter("ignore", DataWarning)
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    for name, (generate, n_classes, n_train, n_test) in PROBLEMS.items():
        rows, random = generate(n_train + n_test, n_classes), np.random.default_rng(0)
        train, test = rows[:n_train].copy(), rows[n_train:]
        train["label"] = train.label.mask(random.random(n_train) < _RANDOM_LABELS, random.permutation(train.label))
        with tempfile.TemporaryDirectory() as path:
            folder, wrong = Path(path), np.flatnonzero(train.label != rows.label[:n_train])
            for jobs in _estimator(train, test), _command_line(train, test, wrong, folder), _deployed(test, folder):
                yield from (Row(name, *sides, job=job) for job, *sides in jobs)


def _estimator(train, test):
    """Each job's name, our side, the peer's, and the peer's name. This one comes first, since it compiles."""
    (X, y), X_test = (train.drop(columns="label"), train.label.to_numpy()), test.drop(columns="label")
    models = mc.AutoClassifier(n_jobs=1), plain.untrained(X)
    fits = in_turns(*(partial(model.fit, X, y) for model in models), enough_seconds=0)
    predictions = in_turns(
        *(partial(model.predict_proba, X_test) for model in models),
        judge=lambda probabilities: np.mean(probabilities.argmax(axis=1) == test.label),
        enough_seconds=0.5,
    )
    for fit, prediction in zip(fits, predictions, strict=True):
        fit.accuracy, prediction.accuracy = prediction.accuracy, None
    for job, (ours, peer) in {"`fit`": fits, "`predict_proba`": predictions}.items():
        yield job, ours, peer, models[1].name


def _command_line(train, test, wrong, folder):
    def ours(*arguments):
        return _best(measured, ["-m", "manyclass", *arguments, "--threads", 1])

    def theirs(verb, data):
        return _best(measured, ["-m", plain.__name__, verb, folder / "pickle", data])

    def found(order):
        return np.isin(wrong, order[: len(wrong)]).mean()

    model, known, new, peer = folder / "model", folder / "train.csv", folder / "test.csv", plain.untrained(train).name
    train.to_csv(known, index_label="id")
    audit = ours("audit", known, "--label", "label", "--ignore", "id", "--keep", "id")
    train.to_csv(known, index=False)
    test.to_csv(new, index=False)
    cleanlab = theirs("audit", known)
    orders = pd.read_csv(io.StringIO(audit.output)).id, np.array(cleanlab.output.split(), int)
    yield "`audit`", audit.side(found(orders[0])), cleanlab.side(found(orders[1])), "cleanlab"

    us = ours("train", known, "--label", "label", "-o", model), ours("predict", model, new)
    us += (ours("evaluate", model, new, "--json"),)
    if "text" in train:
        peer, them = "fastText", _fast_text(train, test, folder)
    else:
        them = theirs("train", known), theirs("predict", new), theirs("evaluate", new)
    yield "`train`", us[0].side(json.loads(us[2].output)["accuracy"]), them[0].side(float(them[2].output)), peer
    yield "`predict`", us[1].side(), them[1].side(), peer
    yield "`evaluate`", us[2].side(), them[2].side(), peer


def _fast_text(train, test, folder):
    """The costs of training, predicting and evaluating."""
    model, known = folder / "model.bin", fast_text.write(folder / "train.txt", train.text, train.label)
    cost = _best(fast_text.last_fit, known, model, fast_text.FOR_SHORT_TEXTS[1])
    return (
        cost._replace(seconds=cost.cpu_seconds),
        _best(fast_text.predict, model, fast_text.write(folder / "new.txt", test.text), folder / "output.csv"),
        _best(fast_text.evaluate, model, fast_text.write(folder / "test.txt", test.text, test.label)),
    )


def _best(work, *arguments):
    cost = work(*arguments)
    return min(cost, work(*arguments)) if cost.seconds < _QUICK_SECONDS else cost


def _deployed(test, folder):
    X, predictor = test.drop(columns="label")[: 20 * _CALLS], mc.Predictor(folder / "model", n_jobs=1)
    rows = X.text.tolist() if "text" in X else X.astype(object).where(X.notna(), None).to_dict("records")
    name, path = ("fastText", folder / "model.bin") if "text" in X else ("LightGBM", folder / "pickle")
    answers, few = answers_of(path), rows[:_CALLS]
    calls = lambda: [predictor.predict_one(row) for row in few], lambda: [answers([row]) for row in few]
    ours, peer = (Side(side.seconds / _CALLS) for side in in_turns(*calls, enough_seconds=0.5))
    yield "`Predictor`, one row", ours, peer, name
    ours, peer = in_turns(partial(predictor.predict, rows), partial(answers, rows), enough_seconds=0.5)
    yield "`Predictor`, a batch", ours, peer, name

    commands = ["manyclass", "serve", folder / "model", "--port", "0"], ["benchmarks.peers.servers", path]
    with server(commands[0]) as (our_url, _), server(commands[1]) as (peer_url, _):
        for job, size in {"`serve`, one row": 1, f"`serve`, {_BATCH} rows": _BATCH}.items():
            write_requests(folder, (few[first : first + size] for first in range(0, _CALLS, size)))
            loads = [load(url, folder, seconds=1) for url in (our_url, peer_url)]
            assert not any(own.errors for own in loads)
            yield job, Side(1 / loads[0].rate), Side(1 / loads[1].rate), name
