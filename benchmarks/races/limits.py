"""How near the hot loops come to the limits.

The first table has one core's limits, from the bare loops of `benchmarks/probes.py`. In the second, work is counted
from the problem and `n_iter_`, and divided by the time of the whole call. Checks, set-up, certificates, metrics and
revisits to hard rows are thus timed but not counted, which lowers a share. Rows that an SVM lets rest, and features
that are folded away, are counted, which raises it.

- A sparse loop touches a 64-byte line of weights for each non-zero and 16 classes. Common words stay in the nearer
  caches, so its limit is a bare loop that touches the same lines in the same order, and does nothing else. It leaves
  out the arithmetic of a row's step, such as softmax's exponentials, which counts for more where texts are short.
- Counting n-grams looks each up in a hash table. Its limit is that bare loop, on one scattered line for each. It
  leaves out splitting, hashing and weighting.
- A dense loop is bound by multiply-adds or by streaming the rows, whichever takes longer. Classes are counted as
  padded to 4. A kernel takes a subtraction beside each multiply-add, which is not counted.
"""

from functools import partial

import numpy as np

import manyclass as mc
from benchmarks import probes
from benchmarks.data import TEXT_SETS, dense_problem, sparse_problem, split, table
from benchmarks.harness import best_time
from benchmarks.rows import Row, Side, number
from manyclass.compute.lanes import QUAD, WIDTH, padded

_LOOPS = "The hot loops:"
_WIDE_PASSES = 3  # that Crammer-Singer makes besides its `n_iter_`


def run():
    bandwidth, peak = probes.streamed_bytes_a_second(), probes.flops()
    yield _limit("reading a stream from RAM", f"{number(bandwidth / 1e9)} GB/s")
    for name, size in (("L2", probes.cache_bytes(2) // 2), ("L3", probes.cache_bytes(3) // 4), ("RAM", probes.RAM)):
        rate = f"{number(probes.random_lines_a_second(size) / 1e6)} M lines/s"
        yield _limit(f"adding to random lines of {number(size / 2**20)} MB, in {name}", rate)
    yield _limit("float32 multiply-adds, by BLAS", f"{number(peak / 1e9)} Gflop/s")
    rows = [row for name in TEXT_SETS for row in _sparse_loops(name)]
    yield from sorted(rows, key=lambda row: [own.job for own in rows].index(row.job))
    yield from _dense_loops(bandwidth, peak)


def _limit(job, rate):
    return Row(job=job, figures={"limit": rate})


def _loop(job, data, elapsed, work, limit, unit, bound):
    scale = {"M": 1e6, "G": 1e9}[unit[0]]
    figures = {
        "nearest limit": bound,
        "reached": f"{number(work / elapsed / scale)} {unit}",
        "at most": number(limit / scale),
        "share": f"{work / elapsed / limit:.0%}",
    }
    return Row(data, Side(elapsed), job=job, figures=figures, table=_LOOPS)


def _sparse_loops(name):
    X, y = sparse_problem(name)
    X, lines = X.astype(np.float32), padded(y.max() + 1) // WIDTH
    shuffled = X[np.random.default_rng(0).permutation(len(y))].indices

    def memory_row(job, elapsed, passes, limit, lines_held=lines):
        bound = f"memory: {X.shape[1] * lines_held * probes.LINE / 2**20:.1f} MB of weights"
        return _loop(job, name, elapsed, passes * X.nnz * lines, limit, "M lines/s", bound)

    for job, model, lines_held, is_writing in (
        ("softmax", mc.LogisticRegression(C=10, n_jobs=1), lines, True),
        ("one-vs-all", mc.LinearSVM(fit_intercept=False, n_jobs=1), 1, True),  # sixteen classes at a time
        ("Crammer-Singer", mc.LinearSVM(multi_class="crammer_singer", fit_intercept=False, n_jobs=1), lines, False),
    ):
        elapsed = best_time(partial(model.fit, X, y))
        passes = model.n_iter_ + _WIDE_PASSES * (job == "Crammer-Singer")
        row = memory_row(
            f"{job} pass", elapsed, passes, probes.lines_a_second(shuffled, lines_held, is_writing), lines_held
        )
        row.figures = {"passes": str(passes)} | row.figures
        yield row
    elapsed = best_time(partial(model.decision_function, X))
    yield memory_row("scoring sparse rows", elapsed, 1, probes.lines_a_second(X.indices, lines, is_writing=False))

    texts = table(name).text.tolist()
    features = mc.TextFeatures().fit(texts)
    found, elapsed = features.transform(texts), best_time(partial(features.transform, texts))
    slots = np.random.default_rng(0).integers(found.shape[1] // 2, size=found.shape[1])  # 16 bytes each, half full
    limit = probes.lines_a_second(slots[found.indices], is_writing=False)
    yield _loop("counting n-grams", name, elapsed, found.nnz, limit, "M n-grams/s", "memory: scattered look-ups")


def _dense_loops(bandwidth, peak):
    for name, C in (("letter", 1), ("ocr", 1), ("Fashion-MNIST", 0.1)):
        (X, y), model = dense_problem(name), mc.LogisticRegression(C=C, n_jobs=1)
        elapsed = best_time(partial(model.fit, X.astype(np.float32), y))
        n_lanes = -(-(y.max() + 1) // QUAD) * QUAD
        flops, streamed = 4 * X.size * n_lanes * model.n_iter_, 4 * X.size * model.n_iter_
        if flops / peak >= streamed / bandwidth:
            row = _loop("dense softmax sweep", name, elapsed, flops, peak, "Gflop/s", "arithmetic")
        else:
            row = _loop("dense softmax sweep", name, elapsed, streamed, bandwidth, "GB/s", "memory: streaming the rows")
        row.figures = {"passes": str(model.n_iter_)} | row.figures
        yield row
    for name, max_rows, gamma in (("letter", None, 0.2), ("Fashion-MNIST", 10_000, 0.02)):
        X, y, X_test, _ = split(name, max_rows)
        model = mc.KernelSVM(10, gamma=gamma, n_jobs=1).fit(X, y)
        elapsed, flops = best_time(partial(model.predict, X_test)), 2 * X_test.size * len(model.support_)
        yield _loop("kernel tiles, in prediction", name, elapsed, flops, peak, "Gflop/s", "arithmetic")
