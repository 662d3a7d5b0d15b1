"""Making a model's file fit a size. Small fits are searched and calibrated on held-out rows, as the full ones were."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from manyclass.auto.race import Race, with_setting
from manyclass.auto.small_fits import FewerWeights, Small, SmallFits, way_to_shrink
from manyclass.compute import progress
from manyclass.core.errors import InputError, in_bytes
from manyclass.core.held_out import HeldOut
from manyclass.core.records import recorded, tight_size
from manyclass.models.c_path import CPath
from manyclass.models.search import Family, Search, Setting, Split, spelled

_LEAST_BYTES, _LEAST_A_CLASS = 9000, 12  # for names, settings and a hundred held-out rows
_NOTE_BYTES = 400
_MOST_ATTEMPTS = 8

Recalibration = Callable[[HeldOut], tuple[str, float, float]]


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


def shrink(model: Any, contest: Contest, table: Any, recalibrate: Recalibration) -> None:
    """`model` is fitted and calibrated. If it is too large, it gets smaller features and a smaller estimator."""
    most, race = model.max_size - model._later_bytes - _NOTE_BYTES, contest.race
    progress.report("Measuring the model")
    n_values = sum(np.count_nonzero(own) for own in recorded(model, is_tight=False)[1].values())
    if n_values < 2 * most and (size := tight_size(model)) <= most:
        model.notes_.append(f"The model takes {in_bytes(size)}, so nothing was pruned.")
        return
    entrants = _entrants(model, contest, table)
    room = most - _overhead(model)
    fits, setting, held_out = _best(model, entrants, race, room)
    measured = None
    for _ in range(_MOST_ATTEMPTS):
        progress.report(f"Fitting all rows in {in_bytes(model.max_size)}")
        small = fits.fitted(setting, fits.training.weights, room)[0]
        model.features_, model.estimator_ = small.features, small.estimator
        if held_out is not None:
            latest = recalibrate(held_out)
            measured = measured or latest
        if (size := tight_size(model)) <= most:
            model.notes_.append(_note(small, setting, size, measured, held_out))
            return
        if (room := room - 1.2 * (size - most) - 0.01 * room) <= 0:
            break
    raise _too_small(model.max_size, f"the smallest model of these columns and classes takes {in_bytes(size)}")


def _entrants(model: Any, contest: Contest, table: Any) -> dict[Family, SmallFits]:
    entrants = {}
    for place, (family, setting) in enumerate(contest.settings.items()):
        unfitted = clone(contest.race.models[family])
        fitted = with_setting(unfitted, setting, family.training) if place else model.estimator_
        if way := way_to_shrink(fitted):
            entrants[family] = way(fitted, setting, family.training, model.features_, table, contest.race)
    if not entrants:
        name = next(iter(contest.settings)).name
        raise InputError(
            f"The model is larger than {in_bytes(model.max_size)}, and {name} cannot be shrunk. "
            "Choose another estimator, or allow more."
        )
    return entrants


def _overhead(model: Any) -> int:
    """What its file takes beside the features and the estimator."""
    features, estimator = model.features_, model.estimator_
    model.features_ = model.estimator_ = None
    try:
        return tight_size(model)
    finally:
        model.features_, model.estimator_ = features, estimator


def _best(
    model: Any, entrants: dict[Family, SmallFits], race: Race, room: float
) -> tuple[SmallFits, Setting, HeldOut | None]:
    """With fewer features a model wants another C, so that is searched again unless it is pinned."""
    if len(entrants) > 1:
        sizes = {
            family: own.fitted(own.setting, own.training.weights, room)[0].size for family, own in entrants.items()
        }
        entrants = {
            family: own for family, own in entrants.items() if sizes[family] <= max(1.1 * room, min(sizes.values()))
        }
    if not race.folds.numbers:
        fits = next(iter(entrants.values()))
        return fits, fits.setting, None
    n_classes, families = race.training.target.n_classes, dict[Family, SmallFits]()
    search = Search.bounded(race.folds, race.training.weights, race.metric, n_classes)
    for family, fits in entrants.items():

        def fit(split: Split, setting: Setting, start: Any, fits: SmallFits = fits) -> tuple[np.ndarray, Any]:
            small, start = fits.fitted(setting, split.weights, room, start)
            return model._held_scores(small.estimator, small.matrix[split.rows], fits.training), start

        is_searched = (
            isinstance(fits, FewerWeights) and isinstance(family, CPath) and family.is_searched and not race.ran_out
        )
        families[
            own := CPath(f"small {family.name}", family.training, family.judge, fits.setting, fit, is_searched)
        ] = fits
        own.explore(search, None)
    best = search.best(search.trials)
    return families[best.family], best.setting, search.complete(best, n_classes)


def _note(
    small: Small, setting: Setting, size: int, measured: tuple[str, float, float] | None, held_out: HeldOut | None
) -> str:
    name = getattr(small.estimator, "estimator", small.estimator)._declaration.tag
    done = f"Shrank the model to {in_bytes(size)}: {name}{f' with {spelled(setting)}' * bool(setting)}, on {small.how}."
    if measured is None or held_out is None:
        return done
    measure, before, after = measured
    return f"{done} On {len(held_out.rows):,} held-out rows, {measure} went from {before:.2%} to {after:.2%}."
