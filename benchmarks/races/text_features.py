"""Text features.

`TextFeatures` at its defaults, and the script's vectoriser, which takes the same lengths of n-gram.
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
        sides = in_turns(
            *(partial(model.fit_transform, column.tolist()) for model in (mc.TextFeatures(), vectorizer(column)))
        )
        yield Row(name, *sides, "`TfidfVectorizer`").aiming(8)
