"""Making a model's file fit a size. Small fits are searched and calibrated on held-out rows, as the full ones were."""

import contextlib
import copy
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from manyclass.auto.compression.small_fits import WAYS_TO_SHRINK, FewerWeights, SmallFits, SmallMembers, Start
from manyclass.auto.job import Job
from manyclass.auto.selection.blending import BlendSpace
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.auto.selection.result import Selection
from manyclass.core.outcomes import OutOfFoldScores, RowScorer
from manyclass.features.tabular.model import TableEncoder
from manyclass.format.records import recorded, tight_size
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.search import Params, Search, SearchSpace, Split, Trial
from manyclass.models.base import Learner
from manyclass.models.family import family_of
from manyclass.runtime.pipeline import PipelineModel
from manyclass.utils import progress
from manyclass.utils.errors import InputError, in_bytes, warn
from manyclass.utils.threads import OutOfTime, partway, until

_MIN_BYTES, _MIN_A_CLASS = 9000, 12  # for names, settings and a hundred held-out rows
_NOTE_BYTES = 400
_MAX_ATTEMPTS = 8
_DEAR = 0.9
_FOR_SEARCH = 0.5  # of the time left

Recalibration = Callable[[OutOfFoldScores, Trial], tuple[str, float, float]]


def check_size(max_bytes: float | None, classes: np.ndarray) -> None:
    """Refuse, before any long work, a size that no model of these classes can meet."""
    if max_bytes is not None:
        min_bytes = _MIN_BYTES + _MIN_A_CLASS * len(classes) + len(zlib.compress(ascii(classes.tolist()).encode()))
        if max_bytes < min_bytes:
            raise _too_small(max_bytes, f"no model of {len(classes):,} classes takes under {in_bytes(min_bytes)}")


def _too_small(max_bytes: float, reason: str) -> InputError:
    return InputError(f"A size of {in_bytes(max_bytes)} cannot be met: {reason}. Allow more.")


def shortlist_of(halving: SuccessiveHalving, selection: Selection) -> dict[SearchSpace, Params]:
    """The winner; if that is a blend, its heaviest member; and the best linear model, which loses less by shrinking."""
    linear = [own for space, own in selection.results.items() if halving.are_linear([space])]
    best = sorted(linear, key=lambda own: (own.fraction, own.trial.score(halving.metric)))[-1:]
    shortlist = dict([(selection.winner.space, selection.winner.params), next(iter(selection.members.items()))])
    return shortlist | {
        own.trial.space: own.trial.params for own in best if not halving.are_linear(list(shortlist)[-1:])
    }


def shrink(
    model: PipelineModel, max_size: float, job: Job, shortlist: dict[SearchSpace, Params], recalibrate: Recalibration
) -> None:
    """Give a fitted, calibrated `model` smaller features and a smaller estimator, if its file exceeds `max_size`."""
    max_bytes = max_size - _NOTE_BYTES
    progress.report("Measuring the model")
    n_values = sum(np.count_nonzero(own) for own in recorded(model, is_tight=False)[1].values())
    if n_values < 2 * max_bytes and (size := tight_size(model)) <= max_bytes:
        model.notes_.append(f"The model takes {in_bytes(size)}, so nothing was pruned.")
        return
    stop = partway(job.deadline, _FOR_SEARCH)
    small_fits, aim, costs = _ways_to_shrink(model, max_size, job, shortlist), max_bytes, []
    space, params, scored = _best(job, small_fits, max_size, stop, model.notes_)
    for _ in range(_MAX_ATTEMPTS):
        progress.report(f"Fitting all rows in {in_bytes(max_size)}")
        small = small_fits[space].fitted(params, job.halving.weights, aim)[0]
        if small.is_empty:
            break
        model.features_, model.estimator_ = small.features, small.estimator
        costs += [] if scored is None else [recalibrate(*scored)]
        if (size := tight_size(model)) <= max_bytes:
            line = f"Shrank the model to {in_bytes(size)}: {space.described(params)}, on {small.kept}, rounded."
            model.notes_.append(line if scored is None else f"{line} {_verdict(*costs[0])}")
            return
        aim -= 1.2 * (size - max_bytes) + 0.01 * aim
        small_fits[space] = replace(small_fits[space])  # without the sizes that it measured under the old calibration
    raise _too_small(max_size, "the columns, classes and calibration leave no room for a model")


def _verdict(measure: str, before: float, after: float) -> str:
    """A sentence on what shrinking cost. Warns if that is much."""
    if after < _DEAR * before:
        warn(f"So small a model loses much: its {measure} falls from {before:.0%} to {after:.0%}. Allow more bytes.")
    return f"On the held-out rows, {measure} went from {before:.2%} to {after:.2%}."


def _ways_to_shrink(
    model: PipelineModel, max_size: float, job: Job, shortlist: dict[SearchSpace, Params]
) -> dict[SearchSpace, SmallFits]:
    """The small fits of each family on the shortlist that can shrink."""

    def size_with(features: TableEncoder | None, estimator: Learner | None) -> int:
        other = copy.copy(model)
        vars(other).update(features_=features, estimator_=estimator, sigmoids_=None)
        return tight_size(other)

    def way_for(space: SearchSpace, params: Params, fitted: Any) -> SmallFits | None:  # noqa: ANN401 (or a `Blend`)
        facts = fitted, params, space.dataset, model.features_, job, size_with
        if not isinstance(space, BlendSpace):
            return way(*facts) if (way := WAYS_TO_SHRINK.get(family_of(fitted).shrinks_by)) else None
        ways = [way_for(*member, own) for member, own in zip(space.members.items(), fitted.members_, strict=True)]
        members = [own for own in ways if own and not own.prunes_features]
        return SmallMembers(*facts, members) if len(members) == len(ways) else None

    small_fits = {}
    for place, (space, params) in enumerate(shortlist.items()):
        if fits := way_for(
            space, params, job.halving.fitted(space, params, job.fraction) if place else model.estimator_
        ):
            small_fits[space] = fits
    if not small_fits:
        name = next(iter(shortlist)).name
        raise InputError(
            f"The model is larger than {in_bytes(max_size)}, and {name} cannot be shrunk. "
            "Choose another estimator, or allow more."
        )
    return small_fits


def _best(
    job: Job, small_fits: dict[SearchSpace, SmallFits], max_size: float, stop: float, notes: list[str]
) -> tuple[SearchSpace, Params, tuple[OutOfFoldScores, Trial] | None]:
    """The best small fit: its family, parameters and scores. Fewer features want another C, so it is searched again.

    At the time `stop` it makes do with what it has, which is at least one trial of the last family.
    """
    (*_, last), halving, size = small_fits, job.halving, max_size - _NOTE_BYTES
    if (
        not isinstance(fits := small_fits[last], FewerWeights)
        and (min_bytes := fits.size_with(fits.features, None)) > size
    ):
        raise _too_small(max_size, f"{last.name} keeps all its features, and with those takes {in_bytes(min_bytes)}")
    if job.selection is None:
        return last, small_fits[last].params, None
    has_time, n_classes = not job.selection.ran_out, halving.dataset.target.n_classes
    search = Search.bounded(halving.folds, halving.weights, halving.metric, n_classes)
    paths: dict[SearchSpace, CPath] = {}
    for space, fits in small_fits.items():
        is_searched = has_time and isinstance(fits, FewerWeights) and getattr(space, "is_searched", False)
        fit = partial(_scorer, fits, size)
        paths[space] = CPath(f"small {space.name}", space.dataset, space.scorer, fits.params, fit, is_searched)
    try:
        _explore(search, paths, small_fits, size, stop)
    except OutOfTime:
        notes.append("The budget cut the search for a small model short.")
    best = search.best(search.trials)
    scores = best.held_out
    with contextlib.suppress(OutOfTime), until(stop):
        scores = search.complete(best)
    return next(space for space, path in paths.items() if path is best.space), best.params, (scores, best)


def _explore(
    search: Search, paths: dict[SearchSpace, CPath], small_fits: dict[SearchSpace, SmallFits], size: float, stop: float
) -> None:
    """Search each family that comes near the size, until `stop`. The last one always does, and gets a trial."""
    *others, last = paths
    if np.isfinite(stop):
        search.attempt(paths[last], [paths[last].default_params])
    with until(stop):
        for space in (*others, last):
            is_scored = search.trials_of(paths[space]) and not paths[space].is_searched
            if not is_scored and (space is last or _comes_near(small_fits[space], size)):
                paths[space].explore(search, None)


def _comes_near(fits: SmallFits, size: float) -> bool:
    small = fits.fitted(fits.params, fits.job.halving.weights, size)[0]
    return fits.size_with(small.features, small.estimator) <= 1.05 * size


def _scorer(
    fits: SmallFits, size: float, split: Split, params: Params, start: Start | None
) -> tuple[RowScorer, Start | None]:
    small, start = fits.fitted(params, split.weights, size, start)
    return small.scores, start
