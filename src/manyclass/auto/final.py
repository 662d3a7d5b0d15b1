"""After a race on a sample: the rows that are held out of the whole, and the finalists that are judged on them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from manyclass.auto.featurised import Featurised
from manyclass.auto.last_fits import Encoding, Fit, LastFits
from manyclass.auto.links import Links
from manyclass.auto.race import Race
from manyclass.compute.parts import Parts
from manyclass.core.folds import FOLDS
from manyclass.core.held_out import HeldOut
from manyclass.core.target import class_scores
from manyclass.features.plain import plain_matrix
from manyclass.models.c_path import on_grid
from manyclass.models.census import Sample
from manyclass.models.logistic import LogisticRegression
from manyclass.models.naive_bayes import NaiveBayes
from manyclass.models.search import MOST_SCORES, Family, Setting, Trial
from manyclass.models.training import Training

_SPARED_SHARE = 0.1


def held_rows(race: Race, sample: Sample, keys: np.ndarray) -> tuple[np.ndarray, Any]:
    """The rows to calibrate on, and how many of the sample's each row stands for.

    That is one fold; or, of classes that can spare their whole sample, all folds. Copies and groups are left out with
    their rows, so with many of those nothing can be spared.
    """
    if not race.folds.numbers:
        return np.zeros(0, np.intp), 1
    fold_of, chances = race.folds.of_row, sample.chances[sample.census.codes(sample.rows.labels)]
    is_alone = sample.rows.groups is None and sample.rows.times is None and len(np.unique(keys)) > 0.95 * len(keys)
    is_spared = (chances <= _SPARED_SHARE) & is_alone
    held = np.flatnonzero(np.where(is_spared, fold_of >= 0, fold_of == race.folds.numbers[0]))
    held = held[:: 1 + len(held) * len(sample.chances) // MOST_SCORES]
    return held, np.where(is_spared | ~is_spared.any(), 1, FOLDS)


def calibrated_winner(
    model: Any,
    race: Race,
    rows: Featurised,
    links: Links,
    held: np.ndarray,
    classes: Training,
    parts: Parts,
    encoding: Encoding,
) -> tuple[str, Any, Fit]:
    """Its description, the estimator, and the function that fits it. The finalists are judged on the `held` rows."""
    finalists = (
        _finalists(race, len(links.keys) / encoding.census.n_rows) if len(held) else dict([model._untuned(race.models)])
    )
    estimators = {family: clone(race.models[family]).set_params(**setting) for family, setting in finalists.items()}
    last_fits = LastFits(classes, parts, encoding, any(isinstance(own, NaiveBayes) for own in estimators.values()))
    fits, trials = {family: last_fits.of(own, family.training) for family, own in estimators.items()}, []
    for family, estimator in estimators.items() if len(held) else ():
        fits[family](without_held=True)
        is_plain = isinstance(estimator, NaiveBayes)
        matrix = (
            plain_matrix(encoding.features, rows.data.take(held), "AutoClassifier") if is_plain else rows.matrix[held]
        )
        scores = class_scores(estimator._scores(matrix))[:, race.training.present].astype(np.float32)
        held_out = HeldOut(held, race.folds.of_row[held], scores)
        trials.append(Trial(family, finalists[family], held_out, family.judge(held_out), 0))
    family = next(iter(finalists))
    if trials:
        family, held_out = (best := race.search.best(trials)).family, best.held_out
        verdict = [f"{abs(own.merit(race.metric)):.3f} for {own.family.name}" for own in trials]
        model._calibrate_on(held_out, race, rows, links, family)
        if len(trials) > 1:
            model.notes_.insert(
                -1, f"Fitted to all other rows, the held-out {race.metric} was {' and '.join(verdict)}."
            )
    return family.described(finalists[family]), estimators[family], fits[family]


def _finalists(race: Race, share: float) -> dict[Family, Setting]:
    """The winner on a `share` of the rows; and on dense rows softmax too, which gains the most from more."""
    race.choose()
    trials = [race.winner] + [
        own.trial
        for family, own in race.standings.items()
        if isinstance(race.models[family], LogisticRegression) and not family.training.design.is_sparse
    ]
    return {trial.family: _for_all_rows(trial.setting, trial.family, share) for trial in reversed(trials)}


def _for_all_rows(setting: Setting, family: Family, share: float) -> Setting:
    """A sample of wide rows is separable, so it asks for ever more C. On public text sets the best C falls about as the
    square root of the rows, down to the usual value."""
    if "C" not in setting or not family.training.design.is_sparse or setting["C"] <= family.untuned["C"]:
        return setting
    return {"C": max(on_grid(setting["C"] * share**0.5), family.untuned["C"])}
