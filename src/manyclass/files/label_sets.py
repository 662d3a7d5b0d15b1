"""Several labels a row: evaluating a file, and the table of predictions."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.errors import InputError
from manyclass.core.label_sets import LISTS, in_form
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.features.table_input import Table
from manyclass.files.labelled import joined_cells
from manyclass.files.predictions import as_text
from manyclass.files.scoring import scored_batches
from manyclass.files.streams import display_name
from manyclass.metrics.label_sets import outcomes_of, true_sets
from manyclass.probability.ranking import top_classes


def set_outcomes(
    model: AutoLabelSets,
    source: str,
    format: str | None,
    label: str,
    ranks: int,
    watch: Callable[[Table, SetOutcomes], None] | None = None,
) -> tuple[SetOutcomes, list[str]]:
    """How the file's rows fared, and the model's labels followed by any others that it has."""
    code_of, parts = {name: code for code, name in enumerate(model.classes_.tolist())}, []
    for ((labels,), features), shares in scored_batches(model, source, format, [label]):
        if len(labels):
            cells = joined_cells(labels, model.label_separator).strings()
            true = true_sets(model._sets_in(cells), len(cells), code_of)
            parts.append(outcomes_of(true, shares, model.estimator_._rule, np.ones(len(cells)), ranks))
            if watch:
                watch(features, parts[-1])
    if not parts:
        raise InputError(f"{display_name(source)} has a header but no rows of data.")
    return SetOutcomes.joined(parts), list(code_of)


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
