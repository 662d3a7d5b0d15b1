"""The main job for rows on a Dask cluster."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.auto.in_parts import fit_in_parts, sample_rows, streamed_candidates
from manyclass.compute import progress
from manyclass.compute.memory import machine_memory
from manyclass.compute.parts import Parts, of_each
from manyclass.compute.threads import using_threads
from manyclass.core.cluster import connected
from manyclass.core.dask_input import aligned_parts
from manyclass.core.errors import InputError
from manyclass.core.inputs import seed_from
from manyclass.features.footprint import footprint
from manyclass.features.frames import table_of
from manyclass.features.lists import with_lists_spread
from manyclass.features.table_input import Column
from manyclass.models.census import Rows, Sample, census_of, sample_of
from manyclass.models.on_cluster import ROWS_A_CLASS, SAMPLE_BYTES


def fit_on_cluster(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any) -> None:
    streamed_candidates(model, on_disk=False)
    with connected(n_jobs=model.n_jobs) as client:
        columns = {"y": y, "sample_weight": sample_weight, "groups": groups, "times": times}
        parts = aligned_parts(client, partial(_rows, seed_from(model.random_state), model.types), X, **columns)
        fit_to_parts(model, parts, None if hasattr(y, "chunks") else getattr(y, "name", None))


def fit_to_parts(model: Any, parts: Parts, label_name: Any, times_type: str | None = None) -> Sample:
    progress.report("Drawing a sample")
    census, room = census_of(parts), machine_memory() // 2
    row_bytes = of_each(parts, _footprint, int.__add__) / census.n_rows
    usual, most = (sample_rows(own, row_bytes, len(census.classes)) for own in (2 * SAMPLE_BYTES, room))
    sample = sample_of(parts, census, min(max(usual, ROWS_A_CLASS * len(census.classes)), most))
    with using_threads(model.n_jobs):
        fit_in_parts(model, parts, sample, label_name, room, times_type)
    return sample


def _footprint(rows: Rows) -> int:
    return int(footprint(rows.features))


def _rows(
    seed: int, types: dict[str, str] | None, first_row: int, X: Any, y: Any = None, times: Any = None, **columns: Any
) -> Rows:
    if sp.issparse(X):
        raise InputError("On a cluster AutoClassifier takes tables and texts. For sparse rows, use LogisticRegression.")
    table = with_lists_spread(table_of(X), types)
    numbers = range(first_row, first_row + len(table))
    table = replace(table, columns=[replace(column, row_numbers=numbers) for column in table.columns])
    moments = None if times is None else Column("times", np.asarray(times), numbers)
    return Rows.drawn([seed, first_row], table, y, times=moments, **columns)
