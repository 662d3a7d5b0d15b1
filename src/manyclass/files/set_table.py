"""Several labels a row: the table of predictions."""

from itertools import pairwise

import numpy as np
import polars as pl

from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.label_sets import LISTS, in_form
from manyclass.files.predictions import as_text
from manyclass.probability.ranking import top_classes


def set_table(model: AutoLabelSets, shares: np.ndarray, top: int, raw: bool) -> pl.DataFrame:
    """`probability` is that the whole set is right, if the labels were independent."""
    given, join = model.estimator_._rule.chosen(shares), model.label_separator.join
    own = np.char.mod("%.4f", shares[np.arange(len(shares)).repeat(np.diff(given.indptr)), given.indices]).tolist()
    labels = pl.Series("prediction", [join(row) or None for row in in_form(given, model.classes_, LISTS)], pl.String)
    columns = [
        labels if raw else as_text(labels),  # harmless labels can join into a formula: -1|+1
        pl.Series("probability", np.where(given.toarray(), shares, 1 - shares).prod(axis=1)),
        pl.Series("label_probabilities", [join(own[a:b]) or None for a, b in pairwise(given.indptr)], pl.String),
    ]
    ranked, names = top_classes(shares, top * (top > 1)), pl.Series(model.classes_.tolist())
    for rank, codes in enumerate(ranked.T, 1):
        columns.append((names if raw else as_text(names)).gather(codes).alias(f"label_{rank}"))
        columns.append(pl.Series(f"probability_{rank}", shares[np.arange(len(shares)), codes]))
    return pl.DataFrame(columns)
