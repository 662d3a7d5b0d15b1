"""Text from disk.

The public sets have no option but `--memory 700MB`. The 150,000 texts are spliced from banking77's, and tested on its
test rows; they also have `linear-svm` at one C, calibrated. "In memory" is the same command without the
bound. `SGDClassifier` makes one pass, on hashed word and character n-grams. All are whole processes on all cores.
"""

import tempfile
from pathlib import Path

from benchmarks.data import path_of, table
from benchmarks.generated import spliced_texts
from benchmarks.processes import CORES, measured
from benchmarks.rows import Row
from benchmarks.trained import trained_and_scored

_ROWS, _BOUND = 150_000, 700  # megabytes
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
print(model.score(features.transform(test.text), test.label))
"""


def run():
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder) / "rows.csv", Path(folder) / "model"
        bound = ["--memory", f"{_BOUND}MB"]
        for name in ("banking77", "clinc150", "news20"):
            table(name)[["text", "label"]].to_csv(data, index=False)
            bounded, free = (trained_and_scored(data, model, table(name, "test"), *own) for own in (bound, []))
            yield Row(name, bounded, free, "in memory").aiming(points=0.2)

        spliced_texts(_ROWS).to_csv(data, index=False)
        name, flags = f"{_ROWS:,} spliced texts", ("--estimator", "linear-svm", "--param", "C=0.1")
        ours, free = (trained_and_scored(data, model, table("banking77", "test"), *flags, *own) for own in (bound, []))
        yield Row(
            name, ours, free, "in memory", targets={f"{_BOUND} MB": ours.megabytes < _BOUND * 1e6 / 2**20}
        ).aiming(points=0.2)
        cost = measured(["-c", _SGD, data, path_of("banking77", "test")], CORES)
        yield Row(name, ours, cost.side(float(cost.output)), "`SGDClassifier`")
