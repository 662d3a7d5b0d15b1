"""Reading.

A file of 200 MB, from the page cache into memory, with its format detected. Short entries and lines are the slower,
since they fill more memory for each byte, and each label or text becomes a Python string.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import in_turns
from benchmarks.rows import Row
from manyclass.io.readers.request import ReadHints
from manyclass.io.source import Source
from manyclass.io.tables import read_table

_BYTES, _LEAST_PACE = 200e6, 100


def _repeated(path):
    """Makes the file about 200 MB long, and gives its megabytes."""
    content = path.read_bytes()
    path.write_bytes(content * round(_BYTES / len(content)))
    return path.stat().st_size / 1e6


def _read(path):
    return read_table(Source([str(path)]), ReadHints())


def _row(job, data, megabytes, ours, *peer):
    pace = megabytes / ours.seconds
    targets = {f"{_LEAST_PACE} MB/s": pace >= _LEAST_PACE}
    return Row(data, ours, *peer, job=job, figures={"MB/s": f"{pace:.0f}"}, targets=targets)


def _libsvm_sets():
    news, letter = table("news20")[:4000], table("letter")
    yield "TF-IDF of news20", sp.csr_matrix(mc.TextFeatures().fit_transform(news.text.tolist())), news.label
    yield "letter, small integers", letter.drop(columns="label").to_numpy(), letter.label


def run():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.txt"
        for name, X, labels in _libsvm_sets():
            dump_svmlight_file(X, np.unique(labels, return_inverse=True)[1], str(path), zero_based=False)
            theirs = load_svmlight_file(path, zero_based=True)[0]
            np.testing.assert_allclose(_read(path).sparse.cells.data, theirs.data, rtol=1e-15)
            megabytes = _repeated(path)
            ours, peer = in_turns(partial(_read, path), partial(load_svmlight_file, path))
            yield _row("LIBSVM", name, megabytes, ours, peer, "`load_svmlight_file`").aiming(5)
        for name in ("news20", "banking77"):
            rows = table(name)
            lines = (
                f"__label__{label} {' '.join(text.split())}\n"
                for label, text in zip(rows.label, rows.text, strict=True)
            )
            path.write_text("".join(lines), encoding="utf-8")
            megabytes = _repeated(path)
            yield _row("fastText", name, megabytes, *in_turns(partial(_read, path), most_rounds=5))
