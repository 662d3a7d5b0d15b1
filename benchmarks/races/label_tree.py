"""Thousands of classes: against napkinXC's probabilistic label tree at its defaults, and the whole `train` command."""

import tempfile
from functools import partial

import numpy as np
import scipy.sparse as sp
from napkinxc.models import PLT

import manyclass as mc
from benchmarks.data import sparse_problem, table
from benchmarks.harness import Row, best_time, in_turns, speed_row
from benchmarks.trained import trained_and_evaluated


def run():
    (X, y), (X_test, y_test) = sparse_problem("wordnet"), sparse_problem("wordnet", "test")
    X, X_test = (sp.csr_matrix(rows, dtype=np.float32) for rows in (X, X_test))
    ours, lists = mc.LabelTree(n_jobs=1), [[label] for label in y.tolist()]
    with tempfile.TemporaryDirectory() as folder:
        peer = PLT(folder, threads=1)
        fits = in_turns(partial(ours.fit, X, y), partial(peer.fit, X, lists), enough_seconds=45)
        yield speed_row("label tree: fit", "wordnet", *fits, "napkinXC", target=3)
        searches = {
            name: partial(PLT(folder, threads=1, tree_search_type=name).predict, X_test, top_k=1)
            for name in ("exact", "beam")
        }
        name = min(searches, key=lambda name: best_time(searches[name]))
        times = in_turns(partial(ours.predict, X_test), searches[name])
        yield speed_row("label tree: prediction", "wordnet", *times, f"napkinXC, {name} search", target=3)
        best = max(
            np.mean([found == [true] for found, true in zip(search(), y_test, strict=True)])
            for search in searches.values()
        )
    accuracy = ours.score(X_test, y_test)
    yield Row(
        "label tree: accuracy", "wordnet", f"{accuracy:.2%}", f"{best:.2%}", "", "no less", bool(accuracy >= best)
    )

    found, cost = trained_and_evaluated(table("wordnet"), table("wordnet", "test"))
    accuracy = found["accuracy"]
    yield Row("`train`: accuracy", "wordnet", f"{accuracy:.2%}", "", f"ECE {found['ece']:.3f}", "55%", accuracy >= 0.55)
    yield Row("`train`: time, peak", "wordnet", str(cost), "", "", "under 2 GB", cost.megabytes < 2e9 / 2**20)
