"""What the transformers of sentences and of images share: one vector of fixed length for each cell."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from manyclass.core.model import Input, Model
from manyclass.features.embeddings.pretrained.record import Pretrained
from manyclass.utils.threads import using_threads

is_keeping_vectors: ContextVar[bool] = ContextVar("is_keeping_vectors", default=False)


@contextlib.contextmanager
def keeping_vectors(is_keeping: bool = True) -> Iterator[None]:
    """Add the vectors that are computed in this block to the cache. Elsewhere it is only read."""
    token = is_keeping_vectors.set(is_keeping)
    try:
        yield
    finally:
        is_keeping_vectors.reset(token)


class Embedder(Model):
    """Turns cells into vectors. A subclass says how to find its encoder, what its cells are, and how to encode them."""

    pretrained_: Pretrained | None
    width_: int

    def _set_up(self) -> None:
        raise NotImplementedError

    def _cells(self, X: Input) -> list[Any]:
        raise NotImplementedError

    def _encoded(self, cells: list[Any]) -> np.ndarray:
        """The cells' vectors, with a row of NaN for a cell that has none."""
        raise NotImplementedError

    def vectors(self, cells: list[Any]) -> np.ndarray:
        with using_threads(self.n_jobs):
            return self._encoded(cells)

    def _gathered(self, found: list[np.ndarray | None]) -> np.ndarray:
        matrix = np.full((len(found), self.width_), np.nan, np.float32)
        for row, vector in enumerate(found):
            if vector is not None:
                matrix[row] = vector
        return matrix

    def feature_names(self) -> np.ndarray:
        return np.array([f"embedding {place}" for place in range(self.width_)], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the encoder, which is loaded again on demand."""
        return {name: value for name, value in vars(self).items() if name != "_runner"}
