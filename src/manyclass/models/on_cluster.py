"""A linear classifier's `fit`, for Dask's arrays and frames."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from manyclass.compute.parts import of_each
from manyclass.compute.threads import using_threads
from manyclass.core.cluster import connected
from manyclass.core.dask_input import aligned_parts
from manyclass.core.inputs import feature_matrix, seed_from
from manyclass.core.target import Target
from manyclass.models.census import Census, Rows, Sample, census_of, sample_of
from manyclass.models.in_blocks import LinearFits, check_batch_memory, check_plain, training_of_classes
from manyclass.models.search import tuned
from manyclass.models.training import Training
from manyclass.solvers.blocks import Block, Blocks
from manyclass.solvers.choice import is_sparse_enough

SAMPLE_BYTES, ROWS_A_CLASS = 2**28, 10  # the second prevails


def fit_on_cluster(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
    check_plain(model, "on a cluster")
    seed = seed_from(model.random_state)
    with connected(n_jobs=model.n_jobs) as client, using_threads(model.n_jobs):
        parts = aligned_parts(
            client, partial(_rows, clone(model), seed), X, y=y, sample_weight=sample_weight, groups=groups
        )
        census = census_of(parts)
        sums, n_entries = of_each(parts, _column_sums, _added)
        validate_data(model, X._meta if hasattr(X, "columns") else sums[None], skip_check_array=True)
        target, n_features = Target(census.classes, np.arange(len(census.classes))), len(sums)
        is_sparse = is_sparse_enough(n_entries, census.n_rows, n_features)
        weights = target.row_weights(census.weights, model.class_weight)
        classes = training_of_classes(target, weights, n_features, is_sparse, seed)
        check_batch_memory(n_features, target.n_classes, is_sparse)
        model.__dict__.pop("cv_curve_", None)
        if (C := model.C) == "cv":
            most_rows = SAMPLE_BYTES // (16 * n_entries // census.n_rows + 48 * target.n_classes)
            sample = sample_of(parts, census, max(most_rows, ROWS_A_CLASS * target.n_classes))
            C = _searched(model, sample, census.factors(weights), seed)
        centre = None if is_sparse else sums / census.n_rows
        parts = parts.mapped(partial(_block, census, centre))
        LinearFits(model, float(C), classes, census.weights, Blocks(parts, census.n_rows, n_features, centre)).fit()


def _rows(model: Any, seed: int, first_row: int, X: Any, y: Any = None, **columns: Any) -> Rows:
    matrix = feature_matrix(clone(model), X, reset=True)
    return Rows.drawn([seed, first_row], sp.csr_array(matrix) if sp.issparse(matrix) else matrix, y, **columns)


def _column_sums(rows: Rows) -> tuple[np.ndarray, int]:
    """And the number of cells that are not zero."""
    matrix = rows.features
    return matrix.sum(axis=0, dtype=np.float64), int(np.count_nonzero(matrix.data if sp.issparse(matrix) else matrix))


def _added(one: tuple[np.ndarray, int], other: tuple[np.ndarray, int]) -> tuple[np.ndarray, int]:
    return one[0] + other[0], one[1] + other[1]


def _block(census: Census, centre: np.ndarray | None, rows: Rows) -> Block:
    return Block.of(rows.features, centre, census.codes(rows.labels), rows.weights, np.zeros(len(rows.labels), bool))


def _searched(model: Any, sample: Sample, class_factors: np.ndarray, seed: int) -> float:
    target = Target(sample.census.classes, sample.census.codes(sample.rows.labels))
    training = Training.of(sample.rows.features, target, sample.weights * class_factors[target.codes], seed, 1)
    setting, model.cv_curve_ = tuned(model._family(training), sample.rows.group_names, model._cv_metric())
    return float(setting["C"])
