"""`max_size` against quantised fastText, which gets the best of a few settings on a fifth of the training rows."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import Row, seconds, timed

_PEER = Path(__file__).parents[1] / "peers" / "fast_text.py"
_SETTINGS = [
    {
        "dim": dim,
        "epoch": epoch,
        "lr": rate,
        "minn": minn,
        "maxn": maxn,
        "wordNgrams": 2,
        "bucket": 200_000,
        "thread": 12,
    }
    for dim, epoch, rate in ((32, 50, 1.0), (64, 100, 0.5))
    for minn, maxn in ((0, 0), (3, 5))
]


def run():
    with tempfile.TemporaryDirectory() as folder:
        for most, target in ((2_000_000, 0.905), (200_000, None)):
            yield _race("banking77", most, target, Path(folder))


def _race(name, most, target, folder):
    train, test, model = table(name), table(name, "test"), mc.AutoClassifier(max_size=most, n_jobs=1)
    elapsed = timed(lambda: mc.save(model.fit(train.text, train.label), folder / "model"))[0]
    accuracy, size = mc.load(folder / "model").score(test.text, test.label), (folder / "model").stat().st_size
    rows = train.sample(frac=1, random_state=0)
    held, rest = rows[: len(rows) // 5], rows[len(rows) // 5 :]
    best = max(_SETTINGS, key=lambda settings: _fasttext(rest, held, most, settings, folder)["accuracy"])
    peer_seconds, peer = timed(lambda: _fasttext(rows, test, most, best, folder))
    ours = f"{accuracy:.2%}, {size / 1e3:,.0f} kB, {seconds(elapsed)}"
    theirs = f"{peer['accuracy']:.2%}, {peer['bytes'] / 1e3:,.0f} kB, {seconds(peer_seconds)} (fastText)"
    goal = (f"{target:.1%}", bool(accuracy >= target and size <= most)) if target else ()
    return Row(f"in {most / 1e3:,.0f} kB", name, ours, theirs, "", *goal)


def _fasttext(train, test, most, settings, folder):
    for path, rows in ((folder / "train.txt", train), (folder / "test.txt", test)):
        words = (" ".join(re.findall(r"\w+|\S", text.lower())) for text in rows.text)
        path.write_text("".join(f"__label__{label} {text}\n" for label, text in zip(rows.label, words, strict=True)))
    command = [sys.executable, _PEER, folder / "train.txt", folder / "test.txt", str(most), json.dumps(settings)]
    return json.loads(subprocess.run(command, capture_output=True).stdout or '{"accuracy": 0, "bytes": 0}')
