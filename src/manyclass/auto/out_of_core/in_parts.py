"""The main job for rows that come in parts, from a disk or a cluster.

The columns' statistics come from all rows, and the race runs on a sample. Its winner is fitted to all rows but some of
the sample, calibrated on those, and then fitted to every row.
"""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from manyclass import catalog
from manyclass.auto import notes
from manyclass.auto.base import Job
from manyclass.auto.column_checks import check_learnable, warn_of_twin_labels
from manyclass.auto.featurized import Featurized
from manyclass.auto.out_of_core.finalists import Encoding, LeftOut, calibrated_winner, held_rows
from manyclass.compute.lanes import padded
from manyclass.core.folds import row_keys
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import as_scipy
from manyclass.data.image_io import IMAGE
from manyclass.features.embeddings.encoders import holds_pictures
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.streaming_fit import ColumnProbes, TableAccumulator
from manyclass.features.tabular.times import checked_times, times_in
from manyclass.models.family import Family
from manyclass.models.out_of_core.class_counts import ClassSample, LabelledRows
from manyclass.models.out_of_core.in_blocks import BATCH_BYTES, check_batch_memory, check_plain, dataset_of_classes
from manyclass.runtime.pipeline import InputSchema
from manyclass.utils import progress
from manyclass.utils.errors import InputError, quoted, warn
from manyclass.utils.memory import check_memory, give_back
from manyclass.utils.parts import DiskParts, Parts

_FEATURE_BYTES = 150
_SAMPLE_SHARE, _WEIGHTS_SHARE, _TALLY_SHARE = 0.4, 0.45, 0.35  # of the room
_SCORE_BYTES = 64  # for each class of a row in the sample


class Origin(NamedTuple):
    """What the head of a file shows of its columns. A sample has gaps, which would hide that some are `counters`."""

    schema: InputSchema
    times_type: str | None = None
    counters: tuple[str, ...] = ()


def streamed_candidates(model: Any, on_disk: bool) -> list[Any]:
    """Those of an `AutoClassifier`'s candidates that need not hold all rows."""

    def streams(family: Family) -> bool:
        return family.weight_bytes is not None and (on_disk or not family.is_sequential)

    check_plain(model, where := "from disk" if on_disk else "on a cluster")
    if not (models := [own for own in model.candidates() if streams(own.family)]):
        asked = quoted(model.estimator) if model.estimator != "auto" else "With those parameters, a model"
        names = (name for name, path in catalog.FAMILIES.items() if streams(catalog.imported(path).family))
        raise InputError(f"{asked} cannot be trained {where}. Choose from {', '.join(names)}.")
    for own in models:
        check_plain(own, where)
    return models


def sample_rows(room: int, row_bytes: float, n_classes: int) -> int:
    return int(_SAMPLE_SHARE * room / (row_bytes + _SCORE_BYTES * n_classes))


def fit_in_parts(model: Any, parts: Parts, sample: ClassSample, origin: Origin, room: int) -> None:
    """Fits an `AutoClassifier` to parts of `LabelledRows`, in `room` bytes of this process."""
    deadline, census, table = time.monotonic() + (model.budget or np.inf), sample.census, sample.rows.features
    models, times_type = streamed_candidates(model, isinstance(parts, DiskParts)), origin.times_type
    labels = model.target_of(census.classes, census.classes)  # two labels may be one class
    class_weights = labels.row_weights(census.weights, model.class_weight)
    labels.without_weightless(class_weights)
    warn_of_twin_labels(labels.classes)
    model.classes_, model.input_schema_, model.calibration_notes_ = labels.classes, origin.schema, []
    factors, codes = census.factors(class_weights), census.codes(sample.rows.labels)
    target, given_weights = Target(labels.classes, labels.codes[codes]), sample.weights
    weights = given_weights * factors[codes]
    times = None if sample.rows.times is None else checked_times(times_in(sample.rows.times, times_type), weights)

    features = _features(model, models, parts, sample, factors, room, origin.counters)
    model.notes_ = [notes.of_rows(census.n_rows, labels.class_weights(class_weights)), *notes.of_tree(model.paths_)]
    model.notes_ += notes.of_columns(features.types_, features.width)
    matrix = as_scipy(features.encode(table, type(model).__name__))
    keeps_copies = model.adopt_features(features, table, target)
    rows = Featurized(table, matrix, keeps_copies, target, given_weights, weights, is_in_memory=False)
    model.start_calibration(rows)
    if sample.is_whole:
        model.select_and_fit(models, rows, sample.rows.group_names, times, deadline)
        return
    model.trained_rows_.all_there = False
    model.notes_.append(f"Searched on a sample of {len(table):,} rows.")
    if model.budget:
        warn("The budget bounds only the search, since the last fit sees every row.")
    winners = []

    def choose_finalist(job: Job) -> None:
        dataset, own = job.halving.dataset, job.rows
        held, stands_for = held_rows(job.halving, sample, job.links.copies)
        left_out = LeftOut(
            sample.rows.sample_keys[held],
            row_keys(own.matrix[held]) if keeps_copies and times is None else np.zeros(0),
            np.zeros(0, np.uint64) if sample.rows.groups is None else sample.rows.groups[held],
            np.inf if times is None else times[held].min(initial=np.inf),
            times_type,
        )
        classes = dataset_of_classes(labels, class_weights, features.width, dataset.design.is_sparse, dataset.seed)
        job.rows = own._replace(given_weights=given_weights * stands_for, weights=weights * stands_for)
        winners.append(calibrated_winner(model, job, held, classes, parts, Encoding(features, census, left_out)))

    model.select_and_fit(models, rows, sample.rows.group_names, times, deadline, choose_finalist)
    del rows, matrix  # the last fit needs their memory
    ((name, winner, fit),) = winners
    fit(without_held=False)
    model.estimator_ = winner
    model.score_frequent_rows(table)
    model.notes_.append(f"Fitted {name} to all {census.n_rows:,} rows.")


def _features(
    model: Any,
    models: list[Any],
    parts: Parts,
    sample: ClassSample,
    factors: np.ndarray,
    room: int,
    counters: tuple[str, ...],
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
        counters,
    )
    has_bag, n_classes = probes.features.has_encoder(SparseEncoder), len(model.classes_)
    families = [own.family for own in models if own.family.is_linear or not has_bag] or [models[0].family]
    weight_bytes = max(own.weight_bytes for own in families) if isinstance(parts, DiskParts) else BATCH_BYTES
    max_features = int(_WEIGHTS_SHARE * room / (_FEATURE_BYTES + weight_bytes * padded(n_classes)))
    if not (probes.features.is_sparse_ or sample.is_whole):
        check_batch_memory(probes.features.width, n_classes, is_sparse=False)
    give_back()
    tally = parts.reduced(partial(_tallied, probes, census, factors), TableAccumulator.joined, is_large=has_bag)
    features = tally.features(probes, table, max_features)
    what = f"A model of {n_classes:,} classes and {features.width:,} features"
    check_memory(int(features.width / max_features * _WEIGHTS_SHARE * room / 0.6), what, "Allow more memory.")
    if has_bag and features.width >= max_features - len(table.columns):
        warn(f"There is memory for only {features.width:,} features, so the rarest n-grams were left out.")
    del tally, probes
    give_back()
    return features


def _tallied(probes: ColumnProbes, census: Any, factors: np.ndarray, parts: Iterable[LabelledRows]) -> TableAccumulator:
    return TableAccumulator(probes, ((own.features, own.weights * factors[census.codes(own.labels)]) for own in parts))
