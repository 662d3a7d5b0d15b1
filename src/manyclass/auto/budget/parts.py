"""Doing without most of the rows on a disk or a cluster, where a budget leaves no time to pass over them."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from manyclass.auto.budget.preparing import MIN_ROWS, sample_preparer
from manyclass.auto.budget.samples import Samples
from manyclass.auto.budget.schedule import Schedule
from manyclass.auto.featurized import Featurized
from manyclass.core.dask.cluster import ClusterParts
from manyclass.models.out_of_core.class_counts import ClassCounts, ClassSample, LabelledRows, count_classes
from manyclass.utils.parts import DiskParts, Parts

_WORTH_PASSES = 2  # times the rows of the sample


class FewerRows(NamedTuple):
    """Some rows in parts, and a `sample` of those. If that is smaller than before, `is_sampled` marks its rows."""

    parts: Parts
    sample: ClassSample
    is_sampled: np.ndarray | None = None


def fewer_rows(
    parts: Parts,
    sample: ClassSample,
    rows: Featurized,
    prepare: Callable[[Featurized], object],
    schedule: Schedule,
    seed: int,
) -> FewerRows | None:
    """As many rows as there is time to `prepare`; or None if there is time for them all.

    `rows` are those of the `sample`. A pass over the parts is taken to cost as much a row, shared by the workers.
    """
    samples, n_workers = Samples(rows, seed), len(parts.client.nthreads()) if isinstance(parts, ClusterParts) else 1
    n_passed = (not sample.is_whole) * sample.counts.n_rows // max(n_workers, 1)
    if (n_rows := len(samples) + n_passed) <= MIN_ROWS:
        return None
    count = max(schedule.affordable_rows(sample_preparer(samples, prepare), n_rows), samples.n_needed, MIN_ROWS)
    if count >= n_rows:
        return None
    if n_passed and (fraction := (count - len(samples)) / n_passed) > _WORTH_PASSES * sample.chances.min():
        return _of_parts(parts, sample, fraction)
    return _of_sample(sample, samples, count)


def _of_parts(parts: Parts, sample: ClassSample, fraction: float) -> FewerRows:
    """This `fraction` of the rows. They include the sample, and so more than that of the rare classes."""
    chances = np.maximum(sample.chances, fraction)
    thinned = partial(_thinned, sample.counts, chances, fraction)
    parts = parts.mapped(thinned)
    counts = count_classes(parts).joined(_without_rows(sample.counts))
    return FewerRows(parts, ClassSample(counts, sample.chances / chances, thinned(sample.rows)))


def _thinned(counts: ClassCounts, chances: np.ndarray, fraction: float, rows: LabelledRows) -> LabelledRows:
    """The rows that their class's chance takes, weighted to keep the priors. No part is left empty."""
    own = chances[counts.codes(rows.labels)]
    is_kept = (rows.sample_keys < own) | (rows.sample_keys == rows.sample_keys.min(initial=1))
    return replace(rows, weights=rows.weights * fraction / own).take(np.flatnonzero(is_kept))


def _of_sample(sample: ClassSample, samples: Samples, count: int) -> FewerRows:
    """At most `count` rows of the sample, as a single part."""
    places = samples.places(count)
    kept = replace(sample.rows.take(places), weights=sample.weights[places] * samples.factors(places))
    counts = ClassCounts.of(kept).joined(_without_rows(sample.counts))
    one_part = DiskParts([kept], lambda own: own, 1, contextlib.ExitStack(), lambda: None)
    is_sampled = np.bincount(places, minlength=len(sample.weights)) > 0
    return FewerRows(one_part, ClassSample(counts, np.ones(len(counts.classes)), kept), is_sampled)


def _without_rows(counts: ClassCounts) -> ClassCounts:
    """The bare classes, by which those that have no weight stay among a model's."""
    return counts._replace(counts=0 * counts.counts, weights=0 * counts.weights)
