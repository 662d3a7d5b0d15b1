"""The result of `LogisticRegression.path`."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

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

    def __init__(self, fits: list[tuple[Any, np.ndarray, int]]) -> None:
        """Each of `fits` has a model with the weights of some features only, those features, and the number of all."""
        self._fits = fits

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        stored, features, width = self._fits[index]
        model = copy.deepcopy(stored)
        model.coef_ = np.zeros((width, len(stored.coef_)), stored.coef_.dtype).T
        model.coef_[:, features] = stored.coef_
        return model

    @property
    def Cs(self) -> np.ndarray:
        return np.array([model.C_ for model, *_ in self._fits])

    @property
    def n_nonzero(self) -> np.ndarray:
        return np.array([np.count_nonzero(model.coef_) for model, *_ in self._fits])

    @property
    def coefs(self) -> np.ndarray:
        return np.array([model.coef_ for model in self])

    @property
    def intercepts(self) -> np.ndarray:
        return np.array([model.intercept_ for model, *_ in self._fits])


def checked_Cs(Cs: Any) -> np.ndarray | int:
    """A count, or values in rising order."""
    values = np.asarray(Cs)
    if values.ndim == 0 and values.dtype.kind in "iu" and values > 0:
        return int(values)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (len(values) and np.isfinite(values).all()):
        raise InputError("Cs must be a count, or a list of finite values of C.")
    if values.min() <= 0:
        raise InputError(f"Cs holds {values.min():g}. Each C must be above zero.")
    return np.sort(values.astype(np.float64))
