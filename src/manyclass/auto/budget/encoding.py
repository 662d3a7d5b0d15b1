"""Encoding texts or pictures until time is up. No forecast would do, since any of the vectors may be in the cache."""

import contextlib
import math
import time
from dataclasses import replace

import numpy as np

from manyclass.auto.budget.samples import Samples
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.featurized import Featurized
from manyclass.data.image_io import IMAGE
from manyclass.data.table import Table
from manyclass.features.embeddings.embedder import keeping_vectors
from manyclass.features.embeddings.encoders import EncodedColumn, holds_pictures
from manyclass.features.embeddings.estimators import embed_columns
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.utils import progress
from manyclass.utils.errors import collecting_warnings
from manyclass.utils.threads import OutOfTime, until

_FOR_ENCODING = 0.6  # of the time left; the fits are quick beside it
_MIN_ROWS, _TYPED_ROWS = 100, 20_000
_MIN_BATCH, _MAX_BATCH = 32, 1024


def has_vectors(table: Table, features: TableFeatures) -> bool:
    """Whether these unfitted `features` may have texts or pictures to encode."""
    has_pictures = any(holds_pictures(own, is_alone=len(table.columns) == 1) for own in table.columns)
    return features.embeddings is not None or IMAGE in (features.types or {}).values() or has_pictures


def encoded_in_time(samples: Samples, features: TableFeatures, schedule: Schedule) -> Featurized:
    """The rows with their vectors: all of them, or the sample that there was time for."""
    table, order = samples.rows.data, samples.order
    with collecting_warnings():  # they come again with the features
        types = features.choose_types(table.take(samples.places(_TYPED_ROWS)))
        first = embed_columns(table.take(order[:1]), types, features.embeddings, features.prompt, features.n_jobs)
    encoded = {at: own for at, own in enumerate(first.columns) if isinstance(own, EncodedColumn)}
    batches: list[dict[int, np.ndarray]] = []
    started, left, n_done, pace = time.monotonic(), schedule.seconds_left, 0, 0.0
    with contextlib.suppress(OutOfTime), keeping_vectors():
        while n_done < len(order):
            now, stop = time.monotonic(), started + _FOR_ENCODING * schedule.seconds_for_training(left, pace)
            if (n_missing := max(samples.n_needed, _MIN_ROWS) - n_done) <= 0 and now + _MIN_BATCH * pace >= stop:
                break
            # Half of what there seems to be time for, since a batch that runs late is lost.
            size = n_missing if n_missing > 0 else (stop - now) / 2 / max(pace, 1e-9)
            rows = order[n_done : n_done + int(np.clip(size, _MIN_BATCH, _MAX_BATCH))]
            with until(math.inf if n_missing > 0 else stop):
                columns = {
                    at: EncodedColumn.of(table.columns[at].take(rows), own.made_by) for at, own in encoded.items()
                }
            batches.append({at: own.vectors for at, own in columns.items()})
            n_done, pace = n_done + len(rows), (time.monotonic() - now) / len(rows)
            progress.report(f"Encoded {n_done:,} of {len(order):,} rows")
    schedule.reserve(schedule.n_test * pace)
    sample = samples.take(n_done)
    in_order = np.argsort(order[:n_done])[np.isin(np.sort(order[:n_done]), samples.places(n_done))]
    all_columns = list(sample.data.columns)
    for at, own in encoded.items():
        column, vectors = all_columns[at], np.concatenate([batch.pop(at) for batch in batches])[in_order]
        all_columns[at] = replace(own, cells=column.cells, row_numbers=column.row_numbers, vectors=vectors)
    return sample._replace(data=replace(sample.data, columns=all_columns))
