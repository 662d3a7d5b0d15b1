"""The `fit` of boosting, for Dask's arrays and frames."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from manyclass.compute.sparse import Matrix
from manyclass.core.dask.cluster import ClusterParts, connected, submitted
from manyclass.core.dask.collections import aligned_parts, is_dask
from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import as_scipy, feature_matrix, seed_from
from manyclass.data.table import Table
from manyclass.features.tabular.cell_values import mixed_bits
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.raw import RawColumns, raw_matrix
from manyclass.features.tabular.streaming_fit import ColumnProbes
from manyclass.model_selection.dataset import Dataset
from manyclass.models.ensemble.dataset import Labelled, validation_rows
from manyclass.models.ensemble.holdout import MAX_HELD_OUT
from manyclass.models.out_of_core.class_counts import ClassCounts, ClassSample, LabelledRows, count_classes, sample_of
from manyclass.models.out_of_core.in_blocks import RawParts, RawRows, dataset_of_classes
from manyclass.models.out_of_core.on_cluster import ROWS_A_CLASS, SAMPLE_BYTES
from manyclass.models.out_of_core.tables import accumulate_columns, row_bytes, table_rows
from manyclass.models.tabular.estimator import has_more_than_numbers
from manyclass.solvers.linear.problem import Design
from manyclass.utils.memory import machine_memory
from manyclass.utils.parts import Parts
from manyclass.utils.threads import using_threads

if TYPE_CHECKING:
    from manyclass.models.ensemble.boosting import GradientBoosting

_FEATURE_BYTES = 1000  # for each n-gram of a text
_VALIDATION_KEY = -1.0  # the sample key of rows that are only for stopping early


class _Reading(NamedTuple):
    """Turns a part into raw rows, of which a `fraction` is held out: whole groups, and never all of a class."""

    features: TableFeatures | None
    counts: ClassCounts
    codes: np.ndarray
    factors: np.ndarray
    fraction: float
    seed: int

    def matrix(self, features: Table | Matrix) -> Matrix:
        if self.features is None or not isinstance(features, Table):
            return features
        return as_scipy(raw_matrix(self.features, features, "GradientBoosting"))

    def raw(self, rows: LabelledRows) -> RawRows:
        labels = self.counts.codes(rows.labels)
        chances = np.full(len(labels), self.fraction)
        if rows.groups is not None:
            is_held = mixed_bits(rows.groups, self.seed) / 2.0**64 < self.fraction
            chances = np.where(rows.groups == 0, chances, is_held)
        chances[rows.sample_keys == self.counts.lowest[labels]] = 0
        chances[rows.sample_keys == _VALIDATION_KEY] = 1
        weights = rows.weights * self.factors[labels]
        return RawRows(self.matrix(rows.features), self.codes[labels], weights, rows.sample_keys, chances)


class Given(NamedTuple):
    """The arguments of `fit`. All but X may be plain arrays."""

    X: Input
    y: Input
    sample_weight: Input
    groups: Input
    X_val: Input
    y_val: Input
    sample_weight_val: Input


def fit_on_cluster(model: "GradientBoosting", given: Given, types_of: Callable[[Table], dict[str, str]]) -> None:
    """Fit `model` where the rows lie; or here, if a sample would hold them all. `types_of` overrules guessed types."""
    seed, like = seed_from(model.random_state), given.X._meta  # noqa: SLF001
    with connected(n_jobs=model.n_jobs) as client, using_threads(model.n_jobs):

        def here(rows: Input) -> Input:
            return client.compute(rows).result() if is_dask(rows) else rows

        rows_of = partial(table_rows, seed, None) if _is_table(like) else partial(_matrix_rows, clone(model), seed)
        columns = {"y": given.y, "sample_weight": given.sample_weight, "groups": given.groups}
        counts = count_classes(parts := aligned_parts(client, rows_of, given.X, **columns))
        max_rows = max(int(SAMPLE_BYTES / row_bytes(parts, counts.n_rows)), ROWS_A_CLASS * len(counts.classes))
        if (sample := sample_of(parts, counts, max_rows)).is_whole:
            model.fit(**Given(*map(here, given))._asdict())
            return
        target = Target(counts.classes, np.arange(len(counts.classes)))
        classes = dataset_of_classes(target, target.row_weights(counts.weights, model.class_weight), 0, False, seed)
        factors, holds_out = counts.factors(classes.weights), model.early_stopping and given.X_val is None
        features = _learn_columns(model, like, parts, sample, factors, types_of)
        fraction = min(model.validation_fraction, MAX_HELD_OUT / counts.n_rows) * holds_out
        reading = _Reading(features, counts, classes.target.codes.astype(np.int32), factors, fraction, seed)
        if given.X_val is not None:
            facts = here(given.y_val), here(given.sample_weight_val), classes, np.ones(len(classes.present))
            parts = _with_validation(parts, validation_rows(model.validate(here(given.X_val)), *facts), classes)
        matrix = reading.matrix(sample.rows.features)
        names = None if features is None else RawColumns(features)
        source = RawParts(parts, reading.raw, classes, counts.n_rows)
        fit = model.fit_raw_parts(
            source, replace(classes, design=Design(matrix), n_inputs=matrix.shape[1], columns=names)
        )
        del sample, matrix, source, parts
        fit(without_held=given.X_val is not None)


def _is_table(like: Input) -> bool:
    """Whether rows like these, of which there may be none, hold more than numbers."""
    return not sp.issparse(like) and (has_more_than_numbers(like) or getattr(like, "dtype", None) == np.object_)


def _learn_columns(
    model: "GradientBoosting",
    like: Input,
    parts: Parts,
    sample: ClassSample,
    factors: np.ndarray,
    types_of: Callable[[Table], dict[str, str]],
) -> TableFeatures | None:
    """Let the model keep the names of the columns, and for a table their features, which are returned."""
    rows, counts = sample.rows.features, sample.counts
    if not isinstance(rows, Table):
        model.validate(type(like)(rows[:1], columns=like.columns) if hasattr(like, "columns") else rows[:1], reset=True)
        return None
    weights, budget = sample.weights * factors[counts.codes(sample.rows.labels)], machine_memory() // 4
    probes = ColumnProbes(types_of(rows) or None, rows, weights, budget, ())
    features = accumulate_columns(parts, probes, counts, factors).features(probes, rows, budget // _FEATURE_BYTES)
    model.keep_table(features)
    return features


def _with_validation(parts: ClusterParts, rows: Labelled, classes: Dataset) -> ClusterParts:
    keys = np.full(len(rows.labels), _VALIDATION_KEY)
    extra = LabelledRows(rows.matrix, classes.target.classes[rows.labels], rows.weights, keys)
    return ClusterParts(parts.client, [*parts.futures, *submitted(parts.client, partial(_given, extra), [0])])


def _matrix_rows(
    model: "GradientBoosting", seed: int, first_row: int, X: Input, y: Input = None, **columns: Input
) -> LabelledRows:
    matrix = feature_matrix(clone(model), X, reset=True, allow_nan=True)
    return LabelledRows.drawn([seed, first_row], sp.csr_array(matrix) if sp.issparse(matrix) else matrix, y, **columns)


def _given(rows: LabelledRows, number: int) -> LabelledRows:
    return rows
