"""The best model with no options, on tables.

`manyclass train` as a whole process on one core, the best of two runs, against AutoGluon 1.6's default preset without
fastai, which gets one core and 120 s, aims at log-loss, and is charged its `fit` alone. Each table is cut to 20,000
rows and split 75/25; one of under 7,000 rows is split three times, and its figures are the means. The defaults were
chosen on other splits of the same tables. The third peer is the more accurate of LightGBM and CatBoost on each table,
which stop early on a fifth of the rows; CatBoost is left out at over 100 classes. Ratios of log-loss leave out the
tables where it is under 0.05.

AutoGluon needs an environment of its own, whose Python `MANYCLASS_AUTOGLUON` names, and most of an hour. If
`MANYCLASS_KEPT` names a folder, its results and the boosters' are kept there for the next run. The record's were kept
from an earlier run on the same machine, during which the other core was busy.
"""

import compileall
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

import manyclass as mc
from benchmarks import kept
from benchmarks.processes import measured
from benchmarks.rows import Row, Side, bold, both, times
from benchmarks.tabular import accuracy_and_loss, frames, geometric_mean, splits, write_split

_MAX_SPLITS, _SOLVED = 3, 0.05


def _one_split(split, folder):
    """Accuracy, log-loss and seconds, for us, AutoGluon, LightGBM and CatBoost."""
    (train, test), model = write_split(split, folder), folder / "model"
    command = ["-m", "manyclass", "train", train, "--label", "label", "-o", model, "--threads", 1]
    seconds = min(measured(command).seconds for _ in range(2))  # the first may compile
    fitted = mc.load(model)
    proba = fitted.predict_proba(split[1])[:, np.argsort(fitted.classes_.astype(int))]  # a file's labels are strings
    results = [
        (seconds, proba),
        kept.autogluon(train, test),
        *kept.boosters(split, train),
    ]
    return [(*accuracy_and_loss(proba, split[3]), seconds) for seconds, proba in results]


def run():
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in frames():
            ours, peer, *boosters = np.mean(
                [_one_split(own, Path(folder)) for own in islice(splits(rows), _MAX_SPLITS)], axis=0
            )
            found.append([ours, peer, booster := max(boosters, key=lambda own: own[0])])
            figures = {
                "log-loss": both(ours[1], peer[1], "{:.3f}".format),
                "the better booster, %": bold(f"{100 * booster[0]:.1f}", booster[0] > ours[0]),
            }
            yield Row(name, Side(ours[2], ours[0]), Side(peer[2], peer[0]), "AutoGluon", figures=figures).aiming(
                points=2
            )
    yield _overall(*np.transpose(found, (1, 2, 0)))


def _overall(ours, peer, booster):
    """Each argument has the accuracies, the log-losses and the seconds of all tables."""
    ahead, of_boosters = (100 * np.mean(ours[0] - other[0]) for other in (peer, booster))
    loss, faster = geometric_mean((ours[1] / peer[1])[peer[1] > _SOLVED]), geometric_mean(peer[2] / ours[2])
    figures = {
        "points ahead of AutoGluon": f"{ahead:+.2f}",
        "log-loss, as a ratio": f"{loss:.3f}",
        "faster, geometric mean": times(faster),
        "faster, in all": times(peer[2].sum() / ours[2].sum()),
        "points ahead of the better booster": f"{of_boosters:+.2f}",
    }
    targets = {
        "+0.3 points": ahead >= 0.3,
        "0.98": loss <= 0.98,
        "20x": faster >= 20,
        "+1.5 points": of_boosters >= 1.5,
    }
    return Row(figures=figures, targets=targets, table="Over all tables:")
