"""Making a model's file fit a size. Small fits are searched and calibrated on held-out rows, as the full ones were."""

import copy
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from manyclass.auto.race import Race, with_setting
from manyclass.auto.small_fits import FewerWeights, SmallFits, way_to_shrink
from manyclass.compute import progress
from manyclass.core.errors import InputError, in_bytes, warn
from manyclass.core.held_out import HeldOut
from manyclass.core.records import recorded, tight_size
from manyclass.models.c_path import CPath
from manyclass.models.search import Family, Search, Setting, Split, Trial

_LEAST_BYTES, _LEAST_A_CLASS = 9000, 12  # for names, settings and a hundred held-out rows
_NOTE_BYTES = 400
_MOST_ATTEMPTS = 8
_DEAR = 0.9

Recalibration = Callable[[HeldOut, Trial], tuple[str, float, float]]


def check_size(most: float | None, classes: np.ndarray) -> None:
    """Before any long work."""
    if most is not None:
        least = _LEAST_BYTES + _LEAST_A_CLASS * len(classes) + len(zlib.compress(ascii(classes.tolist()).encode()))
        if most < least:
            raise _too_small(most, f"no model of {len(classes):,} classes takes under {in_bytes(least)}")


def _too_small(most: float, reason: str) -> InputError:
    return InputError(f"A size of {in_bytes(most)} cannot be met: {reason}. Allow more.")


class Contest(NamedTuple):
    """The winner of a race, and then its best linear model, which loses less by shrinking."""

    race: Race
    settings: dict[Family, Setting]

    @classmethod
    def after(cls, race: Race) -> "Contest":
        linear = [own for family, own in race.standings.items() if race.are_linear([family])]
        best = sorted(linear, key=lambda own: (own.share, own.trial.merit(race.metric)))[-1:]
        others = [] if race.are_linear([race.winner.family]) else [own.trial for own in best]
        return cls(race, {trial.family: trial.setting for trial in [race.winner, *others]})


def shrink(model: Any, contest: Contest, tables: list[Any], recalibrate: Recalibration) -> None:
    """`model` is fitted and calibrated. If it is too large, it gets smaller features and a smaller estimator."""
    most, race = model.max_size - model._later_bytes - _NOTE_BYTES, contest.race
    progress.report("Measuring the model")
    n_values = sum(np.count_nonzero(own) for own in recorded(model, is_tight=False)[1].values())
    if n_values < 2 * most and (size := tight_size(model)) <= most:
        model.notes_.append(f"The model takes {in_bytes(size)}, so nothing was pruned.")
        return
    entrants, aim, costs = _entrants(model, contest, tables), most, []
    family, setting, scored = _best(model, entrants, race, most)
    for _ in range(_MOST_ATTEMPTS):
        progress.report(f"Fitting all rows in {in_bytes(model.max_size)}")
        small = entrants[family].fitted(setting, race.weights, aim)[0]
        if small.is_empty:
            break
        model.features_, model.estimator_ = small.features, small.estimator
        costs += [] if scored is None else [recalibrate(*scored)]
        if (size := tight_size(model)) <= most:
            line = f"Shrank the model to {in_bytes(size)}: {family.described(setting)}, on {small.kept}, rounded."
            model.notes_.append(line if scored is None else f"{line} {_verdict(*costs[0], len(scored[0].rows))}")
            return
        aim -= 1.2 * (size - most) + 0.01 * aim
    raise _too_small(model.max_size, "the columns, classes and calibration leave no room for a model")


def _verdict(measure: str, before: float, after: float, n_rows: int) -> str:
    if after < _DEAR * before:
        warn(f"So small a model loses much: its {measure} falls from {before:.0%} to {after:.0%}. Allow more bytes.")
    return f"On {n_rows:,} held-out rows, {measure} went from {before:.2%} to {after:.2%}."


def _entrants(model: Any, contest: Contest, tables: list[Any]) -> dict[Family, SmallFits]:
    def size_with(features: Any, estimator: Any) -> int:
        other = copy.copy(model)
        other.features_, other.estimator_, other._sigmoids = features, estimator, None
        return tight_size(other)

    entrants, race = {}, contest.race
    for place, (family, setting) in enumerate(contest.settings.items()):
        training = replace(family.training, weights=race.weights)
        fitted = with_setting(clone(race.models[family]), setting, training) if place else model.estimator_
        if way := way_to_shrink(fitted):
            entrants[family] = way(fitted, setting, family.training, model.features_, tables, race, size_with)
    if not entrants:
        name = next(iter(contest.settings)).name
        raise InputError(
            f"The model is larger than {in_bytes(model.max_size)}, and {name} cannot be shrunk. "
            "Choose another estimator, or allow more."
        )
    return entrants


def _best(
    model: Any, entrants: dict[Family, SmallFits], race: Race, size: float
) -> tuple[Family, Setting, tuple[HeldOut, Trial] | None]:
    """With fewer features a model wants another C, so that is searched again unless it is pinned."""
    *others, last = entrants
    if not isinstance(fits := entrants[last], FewerWeights) and (least := fits.size_with(fits.features, None)) > size:
        raise _too_small(model.max_size, f"{last.name} keeps all its features, and with those takes {in_bytes(least)}")
    families = [family for family in others if _comes_near(entrants[family], size)] + [last]
    if not race.folds.numbers:
        return last, entrants[last].setting, None
    n_classes, origins = race.training.target.n_classes, dict[Family, Family]()
    search = Search.bounded(race.folds, race.training.weights, race.metric, n_classes)
    for family in families:
        fits = entrants[family]
        is_searched = isinstance(fits, FewerWeights) and getattr(family, "is_searched", False) and not race.ran_out
        fit = partial(_scores, model, fits, size)
        small = CPath(f"small {family.name}", family.training, family.judge, fits.setting, fit, is_searched)
        small.explore(search, None)
        origins[small] = family
    best = search.best(search.trials)
    return origins[best.family], best.setting, (search.complete(best, n_classes), best)


def _comes_near(fits: SmallFits, size: float) -> bool:
    small = fits.fitted(fits.setting, fits.race.weights, size)[0]
    return fits.size_with(small.features, small.estimator) <= 1.05 * size


def _scores(
    model: Any, fits: SmallFits, size: float, split: Split, setting: Setting, start: Any
) -> tuple[np.ndarray, Any]:
    small, start = fits.fitted(setting, split.weights, size, start)
    return model._held_scores(small.estimator, small.matrix[split.rows], fits.training), start
