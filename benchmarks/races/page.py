"""The report.

Its size, the seconds to write it, and those until a newly started Chromium has answered a search. Times are the worst
of three. The first two pages are on held-out rows. wordnet's is from a neighbour model's probabilities for the test
rows.
"""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import timed
from benchmarks.rows import CannotRun, Row

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_RUNS = 3


def run():
    if not (chromium := os.environ.get("MANYCLASS_CHROMIUM") or shutil.which("chromium")):
        raise CannotRun("install Chromium, or give its path in MANYCLASS_CHROMIUM")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("banking77", "news20", "wordnet"):
            path, make = Path(folder) / f"{name}.html", _maker(name)
            spent = max(timed(lambda make=make, path=path: make().save(path))[0] for _ in range(_RUNS))
            size, wait = path.stat().st_size / 1e6, max(_until_usable(chromium, path) for _ in range(_RUNS))
            figures = {"MB": f"{size:.2f}", "seconds to write": f"{spent:.1f}", "until usable": f"{wait:.1f}"}
            yield Row(name, figures=figures, targets={"5 MB, 5 s and 2 s": size < 5 and spent <= 5 and wait <= 2})


def _maker(name):
    """Our own model's page has the most in it. wordnet's is from the bare probabilities of a neighbour model."""
    train, test = table(name), table(name, "test")
    if name != "wordnet":
        return partial(mc.Report.from_training, mc.AutoClassifier().fit(train.text, train.label), train.text)
    words = mc.TextFeatures(word_ngrams=1, char_ngrams=None)
    model = mc.KNeighbors(10, weights="distance", metric="cosine").fit(words.fit_transform(train.text), train.label)
    probabilities = model.predict_proba(words.transform(test.text))
    return partial(mc.Report.from_predictions, test.label, probabilities, model.classes_, X=test.text)


def _until_usable(chromium, path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_QUIET).new_page()

        def use():
            page.goto(path.as_uri())
            page.fill("#matrix-search", "a")
            page.wait_for_selector("#detail .item")

        return timed(use)[0]
