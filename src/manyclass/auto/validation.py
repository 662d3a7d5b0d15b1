"""Validation rows: they follow the training rows as the one fold, which no fit ever sees."""

import numpy as np

from manyclass.auto.featurised import Featurised
from manyclass.core.errors import InputError, counted
from manyclass.core.folds import NEVER_HELD_OUT, Folds
from manyclass.core.inputs import row_count
from manyclass.core.target import Target
from manyclass.strategies.unseen import Fresh

_LEAST_ROWS = 20


def usable_rows(fresh: Fresh, rows: Featurised) -> np.ndarray:
    """The places of the validation rows that can choose a model: those of a class that training has."""
    trained = rows.target.classes[rows.target.class_weights(rows.weights) > 0]
    places = np.flatnonzero((fresh.codes_among(trained) >= 0) & (fresh.weights > 0))
    if (count := len(places if fresh.copies is None else np.unique(fresh.copies[places]))) < _LEAST_ROWS:
        raise InputError(
            f"The validation data has {counted(count, 'different row')} of the model's classes, which is too few to "
            "choose a model on. Give some hundreds, or none."
        )
    return places


def with_validation(rows: Featurised, fresh: Fresh, places: np.ndarray, table: object, matrix: object) -> Featurised:
    """`rows`, followed by those `places` of `fresh`, which are `table`. `matrix` has the features of them all."""
    target, codes = rows.target, fresh.codes_among(rows.target.classes)[places]
    factors = target.class_weights(rows.weights) / target.class_weights(rows.given_weights).clip(1e-300)
    return rows._replace(
        matrix=matrix,
        target=Target(target.classes, np.r_[target.codes, codes]),
        given_weights=np.r_[rows.given_weights, fresh.weights[places]],
        weights=np.r_[rows.weights, fresh.weights[places] * factors[codes]],
        validation=table,
    )


def validation_fold(rows: Featurised, keys: np.ndarray) -> Folds:
    places = np.arange(len(keys))
    return Folds.of(np.where(places < row_count(rows.data), NEVER_HELD_OUT, 0), keys, places[:0], places)
