"""What the transformers of sentences and of images share: one vector of fixed length for each cell."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from manyclass.features.embeddings.pretrained.record import Pretrained
from manyclass.format.schema import Serializable
from manyclass.utils.threads import using_threads

Vectors = dict[bytes, np.ndarray]  # by a key of the cell's content
ENCODER: list[Any] = [str, os.PathLike]  # as a constraint on a parameter

is_keeping_vectors: ContextVar[bool] = ContextVar("is_keeping_vectors", default=False)


@contextlib.contextmanager
def keeping_vectors(is_keeping: bool = True) -> Iterator[None]:
    """Add the vectors that are computed in this block to the cache. Elsewhere it is only read."""
    token = is_keeping_vectors.set(is_keeping)
    try:
        yield
    finally:
        is_keeping_vectors.reset(token)


class Embedder(TransformerMixin, Serializable, BaseEstimator):
    """A subclass says how to find its encoder, what its cells are, and how to encode them."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {"n_jobs": [Integral, None]}
    _pretrained: Pretrained | None
    _width: int
    n_jobs: int | None

    def _set_up(self) -> None:
        raise NotImplementedError

    def _cells(self, X: Any) -> list[Any]:
        raise NotImplementedError

    def _encoded(self, cells: list[Any]) -> np.ndarray:
        """A row of NaN for a cell that has no vector."""
        raise NotImplementedError

    def fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the encoder, settles its revision, and returns the transformer.

        Nothing is learnt from the rows: `X` is only checked, and `y` and `sample_weight` are ignored.
        """
        self._validate_params()
        if X is not None:
            self._cells(X)
        self.__dict__.pop("_runner", None)
        with keeping_vectors():
            self._set_up()
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """`fit`, then `transform`. These are training rows, so their vectors are added to the cache."""
        with keeping_vectors():
            return self.fit(X, y, **fit_params).transform(X)

    def transform(self, X: Any) -> np.ndarray:
        """A float32 vector for each text or picture of `X`, as the rows of an array."""
        check_is_fitted(self)
        return np.nan_to_num(self._vectors(self._cells(X)), copy=False)

    def _vectors(self, cells: list[Any]) -> np.ndarray:
        with using_threads(self.n_jobs):
            return self._encoded(cells)

    def _gathered(self, found: list[np.ndarray | None]) -> np.ndarray:
        matrix = np.full((len(found), self._width), np.nan, np.float32)
        for row, vector in enumerate(found):
            if vector is not None:
                matrix[row] = vector
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of the vectors. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array([f"embedding {place}" for place in range(self._width)], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_width")

    def __getstate__(self) -> dict[str, Any]:
        """The encoder is loaded again on demand."""
        return {name: value for name, value in super().__getstate__().items() if name != "_runner"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags
