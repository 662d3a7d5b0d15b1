"""The main job for rows that come in parts, from a disk or a cluster.

The columns' statistics come from all rows, and the race runs on a sample. Its winner is fitted to all rows but some of
the sample, calibrated on those, and then fitted to every row.
"""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from manyclass.auto import notes
from manyclass.auto.column_checks import check_learnable
from manyclass.auto.featurized import Featurized
from manyclass.auto.out_of_core.finalists import calibrated_winner, held_rows
from manyclass.auto.out_of_core.last_fits import Encoding, LeftOut
from manyclass.compute.lanes import padded
from manyclass.core.folds import row_keys
from manyclass.core.targets.multiclass import Target
from manyclass.features.embeddings.encoders import IMAGE, holds_pictures
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.streaming_fit import ColumnProbes, TableAccumulator
from manyclass.features.tabular.times import checked_times, times_in
from manyclass.models.out_of_core.class_counts import ClassSample, LabelledRows
from manyclass.models.out_of_core.in_blocks import BATCH_BYTES, check_batch_memory, check_plain, dataset_of_classes
from manyclass.utils import progress
from manyclass.utils.errors import InputError, quoted, warn
from manyclass.utils.memory import check_memory, give_back
from manyclass.utils.parts import DiskParts, Parts

# Bytes for each weight, on sparse rows.
_WEIGHT_BYTES = {"linear-svm": 10, "logistic": 10, "naive-bayes": 64, "perceptron": 32}
_FEATURE_BYTES = 150
_SAMPLE_SHARE, _WEIGHTS_SHARE, _TALLY_SHARE = 0.4, 0.45, 0.35  # of the room
_SCORE_BYTES = 64  # for each class of a row in the sample


def streamed_candidates(model: Any, on_disk: bool) -> list[Any]:
    """Those of an `AutoClassifier` that need not hold all rows. A perceptron's steps cannot be shared out."""
    where, names = "from disk" if on_disk else "on a cluster", list(_WEIGHT_BYTES)[: None if on_disk else -1]
    check_plain(model, where)
    if not (models := [own for own in model._candidates() if own.schema.tag in names]):
        asked = quoted(model.estimator) if model.estimator != "auto" else "With those parameters, a model"
        raise InputError(f"{asked} cannot be trained {where}. Choose from {', '.join(names)}.")
    for own in models:
        check_plain(own, where)
    return models


def sample_rows(room: int, row_bytes: float, n_classes: int) -> int:
    return int(_SAMPLE_SHARE * room / (row_bytes + _SCORE_BYTES * n_classes))


def fit_in_parts(
    model: Any, parts: Parts, sample: ClassSample, label_name: Any, room: int, times_type: str | None = None
) -> None:
    """Fits an `AutoClassifier` to parts of `LabelledRows`, in `room` bytes of this process."""
    deadline, census, table = time.monotonic() + (model.budget or np.inf), sample.census, sample.rows.features
    models = streamed_candidates(model, isinstance(parts, DiskParts))
    labels = model._target(census.classes, census.classes)  # two labels may be one class
    class_weights = labels.row_weights(census.weights, model.class_weight)
    labels.without_weightless(class_weights)
    model._keep_labels(labels, label_name)
    factors, codes = census.factors(class_weights), census.codes(sample.rows.labels)
    target, given_weights = Target(labels.classes, labels.codes[codes]), sample.weights
    weights = given_weights * factors[codes]
    times = None if sample.rows.times is None else checked_times(times_in(sample.rows.times, times_type), weights)

    features = _features(model, models, parts, sample, factors, room)
    model.__dict__.pop("feature_names_in_", None)
    model.notes_ = [notes.of_rows(census.n_rows, labels.class_weights(class_weights)), *notes.of_tree(model._paths)]
    model.notes_ += notes.of_columns(features.types_, features._width)
    matrix = features._transform(table, type(model).__name__)
    rows = Featurized(table, matrix, model._keep_features(features, table, target), target, given_weights, weights)
    model._start_calibration(rows)
    halving, links = model._race(models, rows, sample.rows.group_names, times, deadline)
    model._skipped_rows = None
    if sample.is_whole:
        model._conclude(halving, links, rows)
        return
    model._trained_rows.all_there = False
    model.notes_.append(f"Searched on a sample of {len(table):,} rows.")
    if model.budget:
        warn("The budget bounds only the search, since the last fit sees every row.")

    held, stands_for = held_rows(halving, sample, links.copies)
    left_out = LeftOut(
        sample.rows.sample_keys[held],
        row_keys(matrix[held]) if rows.keep_copies_together and times is None else np.zeros(0),
        np.zeros(0, np.uint64) if sample.rows.groups is None else sample.rows.groups[held],
        np.inf if times is None else times[held].min(initial=np.inf),
        times_type,
    )
    classes = dataset_of_classes(
        labels, class_weights, matrix.shape[1], halving.dataset.design.is_sparse, halving.dataset.seed
    )
    rows = rows._replace(given_weights=given_weights * stands_for, weights=weights * stands_for)
    name, winner, fit = calibrated_winner(
        model, halving, rows, links, held, classes, parts, Encoding(features, census, left_out)
    )
    del halving, rows, matrix
    fit(without_held=False)
    model.estimator_ = winner
    model._score_frequent_rows(table)
    model.notes_.append(f"Fitted {name} to all {census.n_rows:,} rows.")


def _features(
    model: Any, models: list[Any], parts: Parts, sample: ClassSample, factors: np.ndarray, room: int
) -> TableFeatures:
    progress.report("Gathering the columns' statistics")
    census, table = sample.census, sample.rows.features
    if any(map(holds_pictures, table.columns)) or IMAGE in (model.types or {}).values():
        raise InputError("Images need all rows in one memory. Leave out --memory and --cluster.")
    if sample.is_whole:  # or other rows may bring a constant column to life
        check_learnable(table, model.types)
    probes = ColumnProbes(
        model.types,
        table,
        sample.weights * factors[census.codes(sample.rows.labels)],
        int(_TALLY_SHARE * room),
        model._counter_names,
    )
    has_bag, n_classes = probes.features._has(SparseEncoder), len(model.classes_)
    tags = [own.schema.tag for own in models[: 2 if has_bag else None]]  # on text, only linear models race
    weight_bytes = max(_WEIGHT_BYTES[tag] for tag in tags) if isinstance(parts, DiskParts) else BATCH_BYTES
    max_features = int(_WEIGHTS_SHARE * room / (_FEATURE_BYTES + weight_bytes * padded(n_classes)))
    if not (probes.features._is_sparse or sample.is_whole):
        check_batch_memory(probes.features._width, n_classes, is_sparse=False)
    give_back()
    tally = parts.reduced(partial(_tallied, probes, census, factors), TableAccumulator.joined, is_large=has_bag)
    features = tally.features(probes, table, max_features)
    what = f"A model of {n_classes:,} classes and {features._width:,} features"
    check_memory(int(features._width / max_features * _WEIGHTS_SHARE * room / 0.6), what, "Allow more memory.")
    if has_bag and features._width >= max_features - len(table.columns):
        warn(f"There is memory for only {features._width:,} features, so the rarest n-grams were left out.")
    del tally, probes
    give_back()
    return features


def _tallied(probes: ColumnProbes, census: Any, factors: np.ndarray, parts: Iterable[LabelledRows]) -> TableAccumulator:
    return TableAccumulator(probes, ((own.features, own.weights * factors[census.codes(own.labels)]) for own in parts))
