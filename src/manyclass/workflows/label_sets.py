"""Several labels a row: how the rows of a file fared."""

from collections.abc import Callable

import numpy as np

from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.data.table import Table
from manyclass.io.source import Source
from manyclass.metrics.label_sets import SetAccumulator, outcomes_of, true_sets
from manyclass.workflows.scoring import labelled_batches


def set_tally(
    model: AutoLabelSets,
    source: Source,
    label: str | None,
    ranks: int,
    watch: Callable[[Table, SetOutcomes], None] | None = None,
) -> tuple[SetAccumulator, list[str]]:
    """How the file's rows fared, and the model's labels followed by any others that it has."""
    code_of, tally = {name: code for code, name in enumerate(model.classes_.tolist())}, SetAccumulator()
    for (cells, features), (shares,) in labelled_batches([model], source, label):
        true = true_sets(model.sets_in(cells), len(cells), code_of)
        tally.add(outcomes := outcomes_of(true, shares, model.estimator_.rule_, np.ones(len(cells)), ranks))
        if watch:
            watch(features, outcomes)
    return tally, list(code_of)
