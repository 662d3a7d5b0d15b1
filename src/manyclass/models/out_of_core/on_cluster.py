"""A linear classifier's `fit`, for Dask's arrays and frames."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from manyclass.core.dask.cluster import connected
from manyclass.core.dask.collections import aligned_parts
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import feature_matrix, seed_from
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import tune
from manyclass.models.out_of_core.class_counts import ClassCounts, ClassSample, LabelledRows, count_classes, sample_of
from manyclass.models.out_of_core.in_blocks import LinearFits, check_batch_memory, check_plain, dataset_of_classes
from manyclass.solvers.linear.blocks.storage import Block, Blocks
from manyclass.solvers.linear.dispatch import is_sparse_enough
from manyclass.utils.parts import of_each
from manyclass.utils.threads import using_threads

SAMPLE_BYTES, ROWS_A_CLASS = 2**28, 10  # the second prevails


def fit_on_cluster(model: Any, X: Input, y: Any, sample_weight: Any, groups: Any) -> None:
    check_plain(model, "on a cluster")
    seed = seed_from(model.random_state)
    with connected(n_jobs=model.n_jobs) as client, using_threads(model.n_jobs):
        parts = aligned_parts(
            client, partial(_rows, clone(model), seed), X, y=y, sample_weight=sample_weight, groups=groups
        )
        census = count_classes(parts)
        sums, n_entries = of_each(parts, _column_sums, _added)
        validate_data(model, X._meta if hasattr(X, "columns") else sums[None], skip_check_array=True)
        target, n_features = Target(census.classes, np.arange(len(census.classes))), len(sums)
        is_sparse = is_sparse_enough(n_entries, census.n_rows, n_features)
        weights = target.row_weights(census.weights, model.class_weight)
        classes = dataset_of_classes(target, weights, n_features, is_sparse, seed)
        check_batch_memory(n_features, target.n_classes, is_sparse)
        vars(model).pop("cv_curve_", None)
        if (C := model.C) == "cv":
            max_rows = SAMPLE_BYTES // (16 * n_entries // census.n_rows + 48 * target.n_classes)
            sample = sample_of(parts, census, max(max_rows, ROWS_A_CLASS * target.n_classes))
            C = _searched(model, sample, census.factors(weights), seed)
        centre = None if is_sparse else sums / census.n_rows
        parts = parts.mapped(partial(_block, census, centre))
        LinearFits(model, float(C), classes, census.weights, Blocks(parts, census.n_rows, n_features, centre)).fit()


def _rows(model: Any, seed: int, first_row: int, X: Input, y: Any = None, **columns: Any) -> LabelledRows:
    matrix = feature_matrix(clone(model), X, reset=True)
    return LabelledRows.drawn([seed, first_row], sp.csr_array(matrix) if sp.issparse(matrix) else matrix, y, **columns)


def _column_sums(rows: LabelledRows) -> tuple[np.ndarray, int]:
    """And the number of cells that are not zero."""
    matrix = rows.features
    return matrix.sum(axis=0, dtype=np.float64), int(np.count_nonzero(matrix.data if sp.issparse(matrix) else matrix))


def _added(one: tuple[np.ndarray, int], other: tuple[np.ndarray, int]) -> tuple[np.ndarray, int]:
    return one[0] + other[0], one[1] + other[1]


def _block(census: ClassCounts, centre: np.ndarray | None, rows: LabelledRows) -> Block:
    return Block.of(rows.features, centre, census.codes(rows.labels), rows.weights, np.zeros(len(rows.labels), bool))


def _searched(model: Any, sample: ClassSample, class_factors: np.ndarray, seed: int) -> float:
    target = Target(sample.census.classes, sample.census.codes(sample.rows.labels))
    dataset = Dataset.of(sample.rows.features, target, sample.weights * class_factors[target.codes], seed, 1)
    params, model.cv_curve_ = tune(model.search_space(dataset), sample.rows.group_names, model.cv_metric())
    return float(params["C"])
