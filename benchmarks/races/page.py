"""The report's size, the time to write it, and the time until a browser has drawn it and answers a search."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import Row, seconds, timed

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_RUNS = 3


def run():
    with tempfile.TemporaryDirectory() as folder:
        for name in ("banking77", "news20", "wordnet"):
            path, make = Path(folder) / f"{name}.html", _maker(name)
            spent = max(timed(lambda make=make, path=path: make().save(path))[0] for _ in range(_RUNS))
            yield Row("page: written", name, seconds(spent), "", "", "5 s", spent <= 5)
            yield Row("page: size", name, f"{(size := path.stat().st_size / 1e6):.2f} MB", "", "", "5 MB", size < 5)
            if chromium := os.environ.get("MANYCLASS_CHROMIUM") or shutil.which("chromium"):
                spent = max(_until_usable(chromium, path) for _ in range(_RUNS))
                yield Row("page: usable", name, seconds(spent), "", "", "2 s", spent <= 2)
            else:
                yield Row("page: usable", name, "", "", "not run: Chromium is not installed")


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
