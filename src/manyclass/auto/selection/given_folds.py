"""Folds from scikit-learn's `cv`: a number, a splitter, or pairs of rows to fit to and to hold out."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from manyclass.core.folds import NEVER_HELD_OUT, Folds, stratified_folds
from manyclass.core.model import Input
from manyclass.model_selection.dataset import Dataset
from manyclass.utils.errors import InputError


def given_folds(cv: Input, usual: Folds, dataset: Dataset, groups: Input) -> Folds:
    """A number deals the `usual` folds' units anew. A splitter is followed as it is, even if it parts copies.

    A row that several splits hold out is judged in the first, and one whose class its split never saw is not judged.
    """
    from sklearn.model_selection import check_cv

    codes, weights, places = dataset.target.codes, dataset.weights, np.arange(len(dataset.weights))
    if isinstance(cv, Integral):
        folds = stratified_folds(codes, weights, usual.units, None, dataset.seed, int(cv))
        return replace(folds, given=(places,) * int(cv))
    of_row, given = np.full(len(codes), NEVER_HELD_OUT), list[np.ndarray]()
    for train, test in check_cv(cv).split(dataset.design.matrix, codes, groups):
        try:
            train, test = places[train], places[test]
        except IndexError as error:
            raise InputError(f"A split of cv names rows that X lacks: it has {len(places):,}.") from error
        if np.isin(test, train).any():
            raise InputError("A split of cv holds out rows that it also fits to, which would flatter the model.")
        is_known = np.bincount(codes[train], weights[train], dataset.target.n_classes) > 0
        test = test[(of_row[test] < 0) & (weights[test] > 0) & is_known[codes[test]]]
        if len(test) and is_known.sum() > 1:
            of_row[test] = len(given)
            given.append(train)
    if not given:
        raise InputError("No split of cv holds out a row of a class that it fits to. Shuffle or stratify the splits.")
    never = np.setdiff1d(codes[weights > 0], codes[of_row >= 0])
    return replace(Folds.of(of_row, usual.units, never, usual.units), given=tuple(given))
