"""Text features.

The script's vectoriser, and `TextFeatures` with the same lengths of n-gram.
"""

from functools import partial

import manyclass as mc
from benchmarks.data import TEXT_SETS, table
from benchmarks.harness import in_turns
from benchmarks.peers.script import vectorizer
from benchmarks.rows import Row


def run():
    for name in TEXT_SETS:
        column = table(name).text
        models = mc.TextFeatures(char_ngrams=None if name == "news20" else (2, 5)), vectorizer(column)
        sides = in_turns(*(partial(model.fit_transform, column.tolist()) for model in models))
        yield Row(name, *sides, "`TfidfVectorizer`").aiming(8)
