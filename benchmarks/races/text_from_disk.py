import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import path_of, table
from benchmarks.generated import COMMAND, in_a_process, spliced_texts
from benchmarks.harness import Row, accuracy_row, seconds

_ROWS = 2_000_000
# One pass, with the features that we use, hashed; and its accuracy on the second file.
_SGD = """
import sys, pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_union
shared = {"n_features": 2**18, "alternate_sign": False, "dtype": "float32"}
features = make_union(
    HashingVectorizer(ngram_range=(1, 2), **shared), HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared)
)
test, model = pd.read_csv(sys.argv[2]), SGDClassifier(alpha=1e-6, n_jobs=-1, random_state=0)
for rows in pd.read_csv(sys.argv[1], chunksize=50_000):
    model.partial_fit(features.transform(rows.text), rows.label, classes=test.label.unique())
open(sys.argv[3], "w").write(str(model.score(features.transform(test.text), test.label)))
"""


def _trained(data, model, test, *flags):
    elapsed, peak = in_a_process(COMMAND, "train", data, "--label", "label", "-o", model, *flags)
    return elapsed, peak, mc.load(model).score(test[["text"]], test.label)


def run():
    with tempfile.TemporaryDirectory() as folder:
        data, model, score = (Path(folder) / name for name in ("rows.csv", "model", "score"))
        for name in ("banking77", "clinc150", "news20"):
            table(name)[["text", "label"]].to_csv(data, index=False)
            bounded, free = (_trained(data, model, table(name, "test"), *own) for own in (["--memory", "700MB"], []))
            row = accuracy_row("text in 700 MB", name, bounded[2], free[2])
            row.ours, row.peer = (f"{own[2]:.2%}, {own[1] / 1e6:.0f} MB" for own in (bounded, free))
            yield row

        spliced_texts(_ROWS).to_csv(data, index=False)
        name, flags = f"{_ROWS:,} spliced texts", ("--estimator", "linear-svm", "--param", "C=0.1")
        ours, our_peak, accuracy = _trained(data, model, table("banking77", "test"), *flags, "--memory", "1GB")
        yield Row("text from disk: peak", name, f"{our_peak / 1e6:.0f} MB", "", "", "1 GB", our_peak < 1e9)
        peer, peak, reference = _trained(data, model, table("banking77", "test"), *flags)
        yield accuracy_row("text from disk", name, accuracy, reference)
        yield Row(
            "text from disk: time",
            name,
            seconds(ours),
            f"{seconds(peer)}, {peak / 1e6:,.0f} MB (in memory)",
            f"{ours / peer:.2f} times",
        )
        peer, peak = in_a_process(_SGD, data, path_of("banking77", "test"), score)
        sgd = f"{seconds(peer)}, {float(score.read_text()):.2%}, {peak / 1e6:,.0f} MB (one pass of SGDClassifier)"
        yield Row("text from disk: time", name, f"{seconds(ours)}, {accuracy:.2%}", sgd, f"{peer / ours:.1f}x")
