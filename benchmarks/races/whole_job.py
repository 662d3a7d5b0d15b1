"""`manyclass train` against the script, each as a process of its own."""

import compileall
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import path_of, table
from benchmarks.harness import Row, best_time, seconds, speed_row, timed
from benchmarks.peers import script

# Accuracy, ECE, and the log-loss of the script's best calibrator.
TARGETS = {"banking77": (0.910, 0.03, 0.354), "clinc150": (0.925, 0.03, 0.343), "news20": (0.853, 0.05, 0.537)}

# A child's peak counts from its parent's size, so a small process stands between this large one and the job.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10))"
)


def measured(arguments, **environment):
    """Seconds and peak megabytes of one Python process."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    elapsed, output = timed(lambda: subprocess.check_output(command, env=os.environ | environment))
    return elapsed, float(output)


def run():
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for name in TARGETS:
            yield from _race(name, Path(folder))


def _race(name, folder):
    ours_path, peer_path, cache = folder / "model", folder / "pickle", {"NUMBA_CACHE_DIR": str(folder / "cache")}
    train = ["-m", "manyclass", "train", path_of(name), "--label", "label", "-o", ours_path, "--threads", 1]
    train += ["--ignore", "domain"] if name == "clinc150" else []
    first, second = measured(train, **cache), measured(train, **cache)
    ours, peer = min(first, second), measured([script.__file__, path_of(name), peer_path])
    models, test = (mc.load(ours_path), pickle.loads(peer_path.read_bytes())), table(name, "test")
    us, them = (mc.metrics.evaluate(test.label, model.predict_proba(test.text), model.classes_) for model in models)
    accuracy, ece, loss = TARGETS[name]

    yield Row(
        "`train`: accuracy",
        name,
        f"{us.accuracy:.2%}",
        f"{them.accuracy:.2%}",
        "",
        f"{accuracy:.1%}",
        us.accuracy >= accuracy,
    )
    yield Row("`train`: ECE", name, f"{us.ece:.3f}", f"{them.ece:.3f}", "", str(ece), us.ece <= ece)
    yield Row(
        "`train`: log-loss", name, f"{us.log_loss:.3f}", f"{them.log_loss:.3f}", "", str(loss), us.log_loss < loss
    )
    yield speed_row("`train`: time", name, ours[0], peer[0], "script", target=4)
    yield Row("`train`: peak memory", name, f"{ours[1]:.0f} MB", f"{peer[1]:.0f} MB", "", "no more", ours[1] <= peer[1])
    yield Row("model file", name, *(f"{path.stat().st_size / 1e6:.0f} MB" for path in (ours_path, peer_path)), "")
    if name == "banking77":
        texts = test.text[:200].tolist()
        each = [
            best_time(lambda model=model: [model.predict_proba([text]) for text in texts]) / 200 for model in models
        ]
        yield speed_row("one text", name, *each, "script", target=10)
        compiling = first[0] - second[0]
        yield Row("compiling, first run", name, seconds(compiling), "", "", "25 s", compiling <= 25)
