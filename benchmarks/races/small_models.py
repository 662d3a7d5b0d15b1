"""Small models.

`max_size` against quantised fastText. That gets the best of four settings on a fifth of the training rows, and retrains
as it quantises. It has twelve threads on all cores, without which it can end in NaN. Its time is that of the last fit
alone, as a whole process; ours is that of `fit` and `save`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import timed
from benchmarks.peers import fast_text
from benchmarks.rows import Row, Side

_PEER = Path(__file__).parents[1] / "peers" / "quantised_fast_text.py"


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
    best = max(
        fast_text.FOR_SHORT_TEXTS, key=lambda settings: _fasttext(rest, held, most, settings, folder)["accuracy"]
    )
    peer_seconds, peer = timed(lambda: _fasttext(rows, test, most, best, folder))
    figures = {"file, kB": f"{size / 1e3:,.0f}, {peer['bytes'] / 1e3:,.0f}"}
    targets = {f"{target:.1%}": accuracy >= target and size <= most} if target else {}
    sides = Side(elapsed, accuracy), Side(peer_seconds, peer["accuracy"])
    return Row(name, *sides, "fastText", job=f"in {most / 1e3:,.0f} kB", figures=figures, targets=targets)


def _fasttext(train, test, most, settings, folder):
    for path, rows in ((folder / "train.txt", train), (folder / "test.txt", test)):
        fast_text.write(path, rows.text, rows.label)
    command = [sys.executable, _PEER, folder / "train.txt", folder / "test.txt", str(most), json.dumps(settings)]
    return json.loads(subprocess.run(command, capture_output=True).stdout or '{"accuracy": 0, "bytes": 0}')
