"""A linear classifier's `fit`, for Dask's arrays and frames."""

from functools import partial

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
from manyclass.models.linear.base import LinearLearner
from manyclass.models.out_of_core.class_counts import ClassCounts, ClassSample, LabelledRows, count_classes, sample_of
from manyclass.models.out_of_core.dealing import shuffled
from manyclass.models.out_of_core.in_blocks import LinearFits, check_batch_memory, check_plain, dataset_of_classes
from manyclass.solvers.linear.blocks.storage import Block, Blocks
from manyclass.solvers.linear.dispatch import is_sparse_enough
from manyclass.utils.parts import of_each
from manyclass.utils.threads import using_threads

SAMPLE_BYTES, ROWS_A_CLASS = 2**28, 10  # the second prevails


def fit_on_cluster(model: LinearLearner, X: Input, y: Input, sample_weight: Input, groups: Input) -> None:
    """Fit `model` where the rows lie. C="cv" is chosen on a sample that is brought here."""
    check_plain(model, "on a cluster")
    seed = seed_from(model.random_state)
    with connected(n_jobs=model.n_jobs) as client, using_threads(model.n_jobs):
        rows_of = partial(_rows, clone(model), seed)
        parts = aligned_parts(client, rows_of, X, y=y, sample_weight=sample_weight, groups=groups)
        counts = count_classes(parts)
        sums, n_entries = of_each(parts, _column_sums, _added)
        like = X._meta if hasattr(X, "columns") else sums[None]  # noqa: SLF001
        validate_data(model, like, skip_check_array=True)
        target, n_features = Target(counts.classes, np.arange(len(counts.classes))), len(sums)
        is_sparse = is_sparse_enough(n_entries, counts.n_rows, n_features)
        weights = target.row_weights(counts.weights, model.class_weight)
        classes = dataset_of_classes(target, weights, n_features, is_sparse, seed)
        check_batch_memory(n_features, target.n_classes, is_sparse)
        model.__dict__.pop("cv_curve_", None)
        if (C := model.C) == "cv":
            max_rows = SAMPLE_BYTES // (16 * n_entries // counts.n_rows + 48 * target.n_classes)
            sample = sample_of(parts, counts, max(max_rows, ROWS_A_CLASS * target.n_classes))
            C = _tune_C(model, sample, counts.factors(weights), seed)
        centre = None if is_sparse else sums / counts.n_rows
        blocks = (shuffled(parts, counts.n_rows) if is_sparse else parts).mapped(partial(_block, counts, centre))
        del parts  # so that the workers can free them
        LinearFits(model, float(C), classes, counts.weights, Blocks(blocks, counts.n_rows, n_features, centre)).fit()


def _rows(model: LinearLearner, seed: int, first_row: int, X: Input, y: Input = None, **columns: Input) -> LabelledRows:
    matrix = feature_matrix(clone(model), X, reset=True)
    return LabelledRows.drawn([seed, first_row], sp.csr_array(matrix) if sp.issparse(matrix) else matrix, y, **columns)


def _column_sums(rows: LabelledRows) -> tuple[np.ndarray, int]:
    """The sum of each column, and the number of cells that are not zero."""
    matrix = rows.features
    return matrix.sum(axis=0, dtype=np.float64), int(np.count_nonzero(matrix.data if sp.issparse(matrix) else matrix))


def _added(one: tuple[np.ndarray, int], other: tuple[np.ndarray, int]) -> tuple[np.ndarray, int]:
    return one[0] + other[0], one[1] + other[1]


def _block(counts: ClassCounts, centre: np.ndarray | None, rows: LabelledRows) -> Block:
    return Block.of(rows.features, centre, counts.codes(rows.labels), rows.weights, np.zeros(len(rows.labels), bool))


def _tune_C(model: LinearLearner, sample: ClassSample, class_factors: np.ndarray, seed: int) -> float:
    target = Target(sample.counts.classes, sample.counts.codes(sample.rows.labels))
    dataset = Dataset.of(sample.rows.features, target, sample.weights * class_factors[target.codes], seed, 1)
    params, model.cv_curve_ = tune(model.search_space(dataset), sample.rows.group_names, model.cv_metric())
    return float(params["C"])
