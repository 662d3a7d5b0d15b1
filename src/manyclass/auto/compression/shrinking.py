"""Making a model's file fit a size. Small fits are searched and calibrated on held-out rows, as the full ones were."""

import copy
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from manyclass.auto.compression.small_fits import WAYS_TO_SHRINK, FewerWeights, SmallFits
from manyclass.auto.selection.halving import Selection, SuccessiveHalving, fit_with_params
from manyclass.core.outcomes import OutOfFoldScores
from manyclass.format.records import recorded, tight_size
from manyclass.model_selection.c_path import CPath
from manyclass.model_selection.search import Params, Search, SearchSpace, Split, Trial
from manyclass.models.family import family_of
from manyclass.utils import progress
from manyclass.utils.errors import InputError, in_bytes, warn

_MIN_BYTES, _MIN_A_CLASS = 9000, 12  # for names, settings and a hundred held-out rows
_NOTE_BYTES = 400
_MAX_ATTEMPTS = 8
_DEAR = 0.9

Recalibration = Callable[[OutOfFoldScores, Trial], tuple[str, float, float]]


def check_size(most: float | None, classes: np.ndarray) -> None:
    """Before any long work."""
    if most is not None:
        least = _MIN_BYTES + _MIN_A_CLASS * len(classes) + len(zlib.compress(ascii(classes.tolist()).encode()))
        if most < least:
            raise _too_small(most, f"no model of {len(classes):,} classes takes under {in_bytes(least)}")


def _too_small(most: float, reason: str) -> InputError:
    return InputError(f"A size of {in_bytes(most)} cannot be met: {reason}. Allow more.")


def shortlist_of(halving: SuccessiveHalving, selection: Selection) -> dict[SearchSpace, Params]:
    """The winner, and then the best linear model, which loses less by shrinking."""
    linear = [own for space, own in selection.results.items() if halving.are_linear([space])]
    best = sorted(linear, key=lambda own: (own.share, own.trial.merit(halving.metric)))[-1:]
    others = [] if halving.are_linear([selection.winner.space]) else [own.trial for own in best]
    return {trial.space: trial.params for trial in [selection.winner, *others]}


def shrink(
    model: Any,
    halving: SuccessiveHalving,
    shortlist: dict[SearchSpace, Params],
    ran_out: bool,
    tables: list[Any],
    recalibrate: Recalibration,
) -> None:
    """`model` is fitted and calibrated. If it is too large, it gets smaller features and a smaller estimator."""
    most = model.max_size - _NOTE_BYTES
    progress.report("Measuring the model")
    n_values = sum(np.count_nonzero(own) for own in recorded(model, is_tight=False)[1].values())
    if n_values < 2 * most and (size := tight_size(model)) <= most:
        model.notes_.append(f"The model takes {in_bytes(size)}, so nothing was pruned.")
        return
    entrants, aim, costs = _entrants(model, halving, shortlist, tables), most, []
    space, params, scored = _best(model, entrants, halving, most, ran_out)
    for _ in range(_MAX_ATTEMPTS):
        progress.report(f"Fitting all rows in {in_bytes(model.max_size)}")
        small = entrants[space].fitted(params, halving.weights, aim)[0]
        if small.is_empty:
            break
        model.features_, model.estimator_ = small.features, small.estimator
        costs += [] if scored is None else [recalibrate(*scored)]
        if (size := tight_size(model)) <= most:
            line = f"Shrank the model to {in_bytes(size)}: {space.described(params)}, on {small.kept}, rounded."
            model.notes_.append(line if scored is None else f"{line} {_verdict(*costs[0], len(scored[0].rows))}")
            return
        aim -= 1.2 * (size - most) + 0.01 * aim
    raise _too_small(model.max_size, "the columns, classes and calibration leave no room for a model")


def _verdict(measure: str, before: float, after: float, n_rows: int) -> str:
    if after < _DEAR * before:
        warn(f"So small a model loses much: its {measure} falls from {before:.0%} to {after:.0%}. Allow more bytes.")
    return f"On {n_rows:,} held-out rows, {measure} went from {before:.2%} to {after:.2%}."


def _entrants(
    model: Any, halving: SuccessiveHalving, shortlist: dict[SearchSpace, Params], tables: list[Any]
) -> dict[SearchSpace, SmallFits]:
    def size_with(features: Any, estimator: Any) -> int:
        other = copy.copy(model)
        other.features_, other.estimator_, other.sigmoids_ = features, estimator, None
        return tight_size(other)

    entrants = {}
    for place, (space, params) in enumerate(shortlist.items()):
        dataset = replace(space.dataset, weights=halving.weights)
        fitted = fit_with_params(clone(halving.models[space]), params, dataset) if place else model.estimator_
        if way := WAYS_TO_SHRINK.get(family_of(fitted).shrinks_by):
            entrants[space] = way(fitted, params, space.dataset, model.features_, tables, halving, size_with)
    if not entrants:
        name = next(iter(shortlist)).name
        raise InputError(
            f"The model is larger than {in_bytes(model.max_size)}, and {name} cannot be shrunk. "
            "Choose another estimator, or allow more."
        )
    return entrants


def _best(
    model: Any, entrants: dict[SearchSpace, SmallFits], halving: SuccessiveHalving, size: float, ran_out: bool
) -> tuple[SearchSpace, Params, tuple[OutOfFoldScores, Trial] | None]:
    """With fewer features a model wants another C, so that is searched again unless it is pinned."""
    *others, last = entrants
    if not isinstance(fits := entrants[last], FewerWeights) and (least := fits.size_with(fits.features, None)) > size:
        raise _too_small(model.max_size, f"{last.name} keeps all its features, and with those takes {in_bytes(least)}")
    spaces = [space for space in others if _comes_near(entrants[space], size)] + [last]
    if not halving.folds.numbers:
        return last, entrants[last].params, None
    n_classes, origins = halving.dataset.target.n_classes, dict[SearchSpace, SearchSpace]()
    search = Search.bounded(halving.folds, halving.dataset.weights, halving.metric, n_classes)
    for space in spaces:
        fits = entrants[space]
        is_searched = isinstance(fits, FewerWeights) and getattr(space, "is_searched", False) and not ran_out
        fit = partial(_scores, fits, size)
        small = CPath(f"small {space.name}", space.dataset, space.scorer, fits.params, fit, is_searched)
        small.explore(search, None)
        origins[small] = space
    best = search.best(search.trials)
    return origins[best.space], best.params, (search.complete(best, n_classes), best)


def _comes_near(fits: SmallFits, size: float) -> bool:
    small = fits.fitted(fits.params, fits.halving.weights, size)[0]
    return fits.size_with(small.features, small.estimator) <= 1.05 * size


def _scores(fits: SmallFits, size: float, split: Split, params: Params, start: Any) -> tuple[np.ndarray, Any]:
    small, start = fits.fitted(params, split.weights, size, start)
    return small.estimator.class_scores(small.matrix[split.rows])[:, fits.dataset.present], start
