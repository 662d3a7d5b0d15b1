"""Choosing the rows that a job with a budget goes on with."""

from collections.abc import Callable
from numbers import Integral

import numpy as np

from manyclass.auto.budget.encoding import encoded_in_time, has_vectors
from manyclass.auto.budget.samples import Samples
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.featurized import Featurized
from manyclass.data.table import Table
from manyclass.features.tabular.column_types import counter_names
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.utils.tensors import is_tensor

MIN_ROWS = 2000  # fewer take little time, unless an encoder reads them
_HEAD_ROWS = 500


def sample_preparer(samples: Samples, prepare: Callable[[Featurized], object]) -> Callable[[int], int]:
    """A function that prepares a sample of about a given size, and returns its true size."""

    def prepared(count: int) -> int:
        prepare(rows := samples.take(count))
        return len(rows.weights)

    return prepared


def rows_in_time(
    rows: Featurized,
    features: TableFeatures,
    prepare: Callable[[Featurized], object],
    schedule: Schedule,
    seed: int,
    effort: float,
) -> Featurized:
    """All the `rows`, or the sample that there is time to encode for `features` and then to `prepare`.

    The job will spend `effort` times as long on a row as `prepare` does.
    """
    if is_tensor(rows.data) or not isinstance(rows.cv, Integral | None):  # the user's splits number all the rows
        return rows
    found = rows
    if isinstance(rows.data, Table) and has_vectors(rows.data, features):
        found = encoded_in_time(Samples(rows, seed), features, schedule)
    if np.count_nonzero(found.weights) > MIN_ROWS:
        samples = Samples(found, seed)
        count = schedule.affordable_rows(sample_preparer(samples, prepare), len(samples), effort)
        if (count := max(count, samples.n_needed, MIN_ROWS)) < len(samples):
            found = samples.take(count)
    if found.is_sampled is None or not isinstance(rows.data, Table):
        return found
    # A sample skips rows, which would hide that a column counts them.
    return found._replace(counters=counter_names(rows.data.take(np.arange(min(_HEAD_ROWS, len(rows.data))))))
