"""The result of `LogisticRegression.path`."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from manyclass.utils.errors import InputError


class RegularizationPath(Sequence[Any]):
    """The fitted models for rising values of C: `path[i]` is the one for `path.Cs[i]`.

    Only the features in use are stored, so a long path on wide data is small until `coefs` is asked for.

    Attributes
    ----------
    Cs : the values of C.
    n_nonzero : the number of weights that are not zero, for each.
    coefs, intercepts : every model's `coef_` and `intercept_`, stacked.
    """

    def __init__(self, fits: list[tuple[Any, np.ndarray]], width: int) -> None:
        """Each of `fits` is a model with weights for only some of the `width` features, and those features."""
        self._fits, self._width = fits, width

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, index: int | slice) -> BaseEstimator:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        stored, features = self._fits[index]
        model = copy.deepcopy(stored)
        model.coef_ = np.zeros((self._width, len(stored.coef_)), stored.coef_.dtype).T
        model.coef_[:, features] = stored.coef_
        return model

    @property
    def Cs(self) -> np.ndarray:
        return np.array([model.C_ for model, _ in self._fits])

    @property
    def n_nonzero(self) -> np.ndarray:
        return np.array([np.count_nonzero(model.coef_) for model, _ in self._fits])

    @property
    def coefs(self) -> np.ndarray:
        return np.array([model.coef_ for model in self])

    @property
    def intercepts(self) -> np.ndarray:
        return np.array([model.intercept_ for model, _ in self._fits])


def weights_in_use(path: RegularizationPath, code: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The features that any model uses, and their weights, (n_Cs, n_used): of class `code`, or else their length."""
    fits = path._fits  # noqa: SLF001  (a method would be public, and `path[i]` is dense)
    used = np.unique(np.concatenate([features for _, features in fits]))
    weights = np.zeros((len(fits), len(used)))
    for row, (model, features) in zip(weights, fits, strict=True):
        coef = np.vstack([-model.coef_, model.coef_]) if len(model.classes_) == 2 else model.coef_
        row[np.searchsorted(used, features)] = np.linalg.norm(model.coef_, axis=0) if code is None else coef[code]
    return used, weights


def checked_Cs(Cs: ArrayLike) -> np.ndarray | int:
    """`Cs` as a count, or as values in rising order."""
    values = np.asarray(Cs)
    if values.ndim == 0 and values.dtype.kind in "iu" and values > 0:
        return int(values)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (len(values) and np.isfinite(values).all()):
        raise InputError("Cs must be a count, or a list of finite values of C.")
    if values.min() <= 0:
        raise InputError(f"Cs holds {values.min():g}. Each C must be above zero.")
    return np.sort(values.astype(np.float64))
