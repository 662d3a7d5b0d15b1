"""The automatic job for rows that come in parts, from a disk or a cluster.

The columns' statistics come from all rows, and selection runs on a sample. Its winner is fitted to all rows but some of
the sample, calibrated on those, and then fitted to every row. Only the estimates in `data/footprint.py` and the
constants here keep the job within its memory budget; `make test-slow` measures that.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyclass import catalog
from manyclass.auto import notes
from manyclass.auto.budget.parts import fewer_rows
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.column_checks import check_learnable, warn_of_twin_labels
from manyclass.auto.featurized import Featurized
from manyclass.auto.out_of_core.finalists import EncodedParts, Encoding, LeftOut, calibrated_winner, choose_held_rows
from manyclass.auto.retraining import chosen_models
from manyclass.auto.summary import model_name
from manyclass.compute.lanes import padded
from manyclass.core.targets.multiclass import Target
from manyclass.core.validation import as_scipy, seed_from
from manyclass.data.image_io import IMAGE
from manyclass.features.embeddings.encoders import holds_pictures
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.features.tabular.streaming_fit import ColumnProbes
from manyclass.features.tabular.times import checked_times, times_in
from manyclass.models.base import Learner
from manyclass.models.family import Family
from manyclass.models.out_of_core.class_counts import ClassSample
from manyclass.models.out_of_core.in_blocks import BATCH_BYTES, check_batch_memory, check_plain, dataset_of_classes
from manyclass.models.out_of_core.tables import accumulate_columns
from manyclass.runtime.pipeline import InputSchema
from manyclass.utils import progress
from manyclass.utils.errors import InputError, quoted, warn
from manyclass.utils.memory import check_memory, give_back
from manyclass.utils.parts import DiskParts, Parts
from manyclass.utils.threads import partway

_FEATURE_BYTES = 150
_FOR_SAMPLE, _FOR_WEIGHTS, _FOR_COUNTS = 0.4, 0.45, 0.35  # of the memory budget
_FOR_SEARCH = 0.4  # of the time that a budget leaves
_SCORE_BYTES = 64  # for each class of a row in the sample


class Origin(NamedTuple):
    """What the head of a file shows of its columns. A sample skips rows, which would hide that some are `counters`."""

    schema: InputSchema
    times_type: str | None = None
    counters: tuple[str, ...] = ()


def streamed_candidates(model: AutoClassifier, on_disk: bool) -> list[Learner]:
    """Those of an `AutoClassifier`'s candidates that need not hold all rows."""

    def streams(family: Family) -> bool:
        return family.weight_bytes is not None and (on_disk or not family.is_sequential)

    check_plain(model, where := "from disk" if on_disk else "on a cluster")
    if model.like is not None and (len(old := chosen_models(model.like, model)) > 1 or not streams(old[0].family)):
        fault = f"The old model is {model_name(model.like)}, which cannot be trained {where}."
        raise InputError(f"{fault} Leave --like out, for a search among those that can.")
    if not (models := [own for own in model.models_to_try() if streams(own.family)]):
        asked = quoted(model.estimator) if model.estimator != "auto" else "With those parameters, a model"
        names = (name for name, path in catalog.FAMILIES.items() if streams(catalog.imported(path).family))
        raise InputError(f"{asked} cannot be trained {where}. Choose from {', '.join(names)}.")
    for own in models:
        check_plain(own, where)
    return models


def has_linear(model: AutoClassifier, on_disk: bool) -> bool:
    return any(own.family.is_linear for own in streamed_candidates(model, on_disk))


def sample_rows(memory_budget: int, row_bytes: float, n_classes: int) -> int:
    """How many rows a sample may have, with their scores."""
    return int(_FOR_SAMPLE * memory_budget / (row_bytes + _SCORE_BYTES * n_classes))


def fit_in_parts(
    model: AutoClassifier, parts: Parts, sample: ClassSample, origin: Origin, memory_budget: int, deadline: float
) -> None:
    """Fit an `AutoClassifier` to parts of `LabelledRows`, in `memory_budget` bytes of this process."""
    models, n_rows = streamed_candidates(model, isinstance(parts, DiskParts)), sample.counts.n_rows
    model.input_schema_, schedule = replace(origin.schema, n_rows=n_rows), model.schedule or Schedule(deadline)
    fewer = None
    if model.budget:
        rows = _labelled(model, sample, origin)[0]
        fewer = fewer_rows(parts, sample, rows, model.rehearse, schedule, seed_from(model.random_state))
    if fewer is None:
        _fit(model, models, parts, sample, origin, memory_budget, schedule.deadline)
        return
    _fit(model, models, fewer.parts, fewer.sample, origin, memory_budget, schedule.deadline)
    model.notes_.insert(1, line := notes.of_sample(fewer.sample.counts.n_rows, n_rows, is_encoded=False))
    model.brief_notes_ = (model.brief_notes_[0], line, *model.brief_notes_[1:])
    if model.out_of_fold_ is not None:
        is_held, predictions = model.out_of_fold_
        model.out_of_fold_ = rows._replace(is_sampled=fewer.is_sampled).among_given(is_held), predictions


def _labelled(model: AutoClassifier, sample: ClassSample, origin: Origin) -> tuple[Featurized, Target, np.ndarray]:
    """The sample before it has features; and the class and the total weight of each label."""
    counts, table = sample.counts, sample.rows.features
    labels = model.target_of(counts.classes, counts.classes)  # two labels may be one class
    class_weights = labels.row_weights(counts.weights, model.class_weight)
    labels.without_weightless(class_weights)
    factors, codes = counts.factors(class_weights), counts.codes(sample.rows.labels)
    target, given_weights = Target(labels.classes, labels.codes[codes]), sample.weights
    weights = given_weights * factors[codes]
    times = (
        None if sample.rows.times is None else checked_times(times_in(sample.rows.times, origin.times_type), weights)
    )
    facts = target, given_weights, weights, sample.rows.group_names, times
    return Featurized(table, table, True, *facts, is_in_memory=False), labels, class_weights


def _fit(
    model: AutoClassifier,
    models: list[Learner],
    parts: Parts,
    sample: ClassSample,
    origin: Origin,
    memory_budget: int,
    deadline: float,
) -> None:
    """Choose among `models` on the sample, and fit the winner to all the parts."""
    counts, table, times_type = sample.counts, sample.rows.features, origin.times_type
    rows, labels, class_weights = _labelled(model, sample, origin)
    warn_of_twin_labels(labels.classes)
    model.classes_, model.calibration_notes_ = labels.classes, []
    features = _features(model, parts, sample, counts.factors(class_weights), origin, memory_budget)
    model.keep_features(features)
    model.notes_[:0] = [notes.of_rows(counts.n_rows, labels.class_weights(class_weights)), *notes.of_tree(model.paths_)]
    matrix = as_scipy(features.encode(table, type(model).__name__))
    rows = rows._replace(matrix=matrix, keep_copies_together=model.check_columns(table, rows.target))
    model.start_calibration(rows)
    if sample.is_whole:
        model.refit(model.select(models, rows, deadline))
        return
    assert model.trained_rows_ is not None
    model.trained_rows_.all_there = False
    model.notes_.append(f"Searched on a sample of {len(table):,} rows.")
    job = model.select(models, rows, partway(deadline, _FOR_SEARCH))
    held = choose_held_rows(job, sample)
    encoding = Encoding(features, counts, LeftOut.of(rows, sample, held, times_type))
    is_sparse, seed = job.halving.dataset.design.is_sparse, job.halving.dataset.seed
    classes = dataset_of_classes(labels, class_weights, features.width, is_sparse, seed)
    if not (chosen := calibrated_winner(model, job, held, EncodedParts(classes, parts, encoding, deadline))):
        warn(f"The budget left time to fit only the sample, which has {len(table):,} of {counts.n_rows:,} rows.")
        job.rows = rows
        model.refit(job)
        return
    name, winner, fit = chosen
    del job, rows, matrix  # the last fit needs their memory
    fit(without_held=False)
    model.estimator_ = winner
    model.score_frequent_rows(table)
    model.notes_.append(f"Fitted {name} to all {counts.n_rows:,} rows.")
    model.brief_notes_ += (model.notes_[-1],)


def _features(
    model: AutoClassifier, parts: Parts, sample: ClassSample, factors: np.ndarray, origin: Origin, memory_budget: int
) -> TableFeatures:
    """Fit the features in one pass over all parts, with as many n-grams as the memory allows weights for."""
    progress.report("Gathering the columns' statistics")
    counts, table = sample.counts, sample.rows.features
    if any(map(holds_pictures, table.columns)) or IMAGE in (model.types or {}).values():
        raise InputError("Images need all rows in one memory. Leave out --memory and --cluster.")
    if sample.is_whole:  # or other rows may bring a constant column to life
        check_learnable(table, model.types)
    weights = sample.weights * factors[counts.codes(sample.rows.labels)]
    probes = ColumnProbes(model.types, table, weights, int(_FOR_COUNTS * memory_budget), origin.counters)
    models = streamed_candidates(model, on_disk := isinstance(parts, DiskParts))
    has_bag, n_classes = probes.features.has_encoder(SparseEncoder), len(model.classes_)
    families = [own.family for own in models if own.family.is_linear or not has_bag] or [models[0].family]
    weight_bytes = max(own.weight_bytes or 0 for own in families) if on_disk else BATCH_BYTES
    max_features = int(_FOR_WEIGHTS * memory_budget / (_FEATURE_BYTES + weight_bytes * padded(n_classes)))
    if has_linear(model, on_disk) and not (probes.features.is_sparse_ or sample.is_whole):
        check_batch_memory(probes.features.width, n_classes, is_sparse=False)
    give_back()
    accumulator = accumulate_columns(parts, probes, counts, factors)
    features = accumulator.features(probes, table, max_features)
    what = f"A model of {n_classes:,} classes and {features.width:,} features"
    check_memory(int(features.width / max_features * _FOR_WEIGHTS * memory_budget / 0.6), what, "Allow more memory.")
    if has_bag and features.width >= max_features - len(table.columns):
        warn(f"There is memory for only {features.width:,} features, so the rarest n-grams were left out.")
    del accumulator, probes
    give_back()
    return features
