"""The whole job on text.

`manyclass train` with no options, against two peers. Each is a whole process on one core, start-up and saving included.
We keep the best of two runs. The seed deals the folds, and so moves our choice of model; the target is for the default.

- The script is `benchmarks/peers/script.py`: TF-IDF, `LinearSVC` with a searched C, and a temperature from five folds.
- fastText gets the best of three or four settings, with and without character n-grams, on a fifth of the training rows.
  With few threads it can die of a NaN, so it has twelve on the one core and is charged its CPU seconds. The target is
  against its last fit alone. Neither tokenising its file nor scoring the held-out fifth is charged to it.
"""

import compileall
import pickle
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import path_of, table
from benchmarks.harness import best_time
from benchmarks.peers import fast_text, script
from benchmarks.processes import measured
from benchmarks.rows import Row, Side, both, number, times
from benchmarks.trained import train_command

# ECE, and the log-loss of the script's best calibrator.
TARGETS = {"banking77": (0.03, 0.354), "clinc150": (0.03, 0.343), "news20": (0.05, 0.537)}
_OTHER_SEEDS = range(1, 5)
MODELS, ONE_TEXT = "The models, ours and the script's:", "One text through a loaded model:"


def run():
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        measured(train_command("banking77", Path(folder) / "model"))  # compiles
        for name in TARGETS:
            yield from _race(name, Path(folder))


def _race(name, folder):
    paths, test = (folder / "model", folder / "pickle"), table(name, "test")
    first, peer = measured(train_command(name, paths[0])), measured([script.__file__, path_of(name), paths[1]])
    ours = min(first, measured(train_command(name, paths[0])))
    models = mc.load(paths[0]), pickle.loads(paths[1].read_bytes())
    us, them = (mc.metrics.evaluate(test.label, model.predict_proba(test.text), model.classes_) for model in models)

    row = Row(name, ours.side(us.accuracy), peer.side(them.accuracy), "the script").aiming(15, points=0)
    others = [_accuracy_with(seed, name, test) for seed in _OTHER_SEEDS]
    row.figures["four other seeds, %"] = f"{100 * min(others):.1f} to {100 * max(others):.1f}"
    yield row
    yield _against_fast_text(name, row.ours, folder)

    ece, loss = TARGETS[name]
    figures = {
        "ECE": both(us.ece, them.ece, "{:.3f}".format),
        "log-loss": both(us.log_loss, them.log_loss, "{:.3f}".format),
        "file, MB": both(*(path.stat().st_size / 1e6 for path in paths), "{:.0f}".format),
    }
    targets = {f"ECE {ece}": us.ece <= ece, f"log-loss {loss}": us.log_loss < loss}
    yield Row(name, figures=figures, targets=targets, table=MODELS)
    if name == "banking77":
        texts = test.text[:200].tolist()
        each = (best_time(lambda model=model: [model.predict_proba([text]) for text in texts]) for model in models)
        yield Row(name, *(Side(spent / len(texts)) for spent in each), "the script", table=ONE_TEXT).aiming(10)


def _accuracy_with(seed, name, test):
    rows = table(name)
    return mc.AutoClassifier(random_state=seed).fit(rows.text, rows.label).score(test.text, test.label)


def _against_fast_text(name, ours, folder):
    rows, test, model = table(name).sample(frac=1, random_state=0), table(name, "test"), folder / "model.bin"
    grid = fast_text.FOR_LONG_TEXTS if name == "news20" else fast_text.FOR_SHORT_TEXTS
    settings, tuning = fast_text.tuned(rows, grid, folder)
    cost = fast_text.last_fit(fast_text.write(folder / "train.txt", rows.text, rows.label), model, settings)
    accuracy = fast_text.accuracy(model, fast_text.write(folder / "test.txt", test.text, test.label))
    row = Row(name, ours, Side(cost.cpu_seconds, accuracy, cost.megabytes), "fastText").aiming(1)
    whole = cost.cpu_seconds + tuning
    row.figures = {
        "with its tuning": f"{number(whole)} s, {times(whole / ours.seconds)}",
        "its settings": fast_text.described(settings),
    }
    return row
