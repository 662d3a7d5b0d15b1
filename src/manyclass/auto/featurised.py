"""The rows that a race runs on."""

from typing import Any, NamedTuple

import numpy as np

from manyclass.core.target import Target


class Featurised(NamedTuple):
    """`matrix` has the features of `data`. `weights` are the given ones times those of the classes."""

    data: Any
    matrix: Any
    keep_copies_together: bool
    target: Target
    given_weights: np.ndarray
    weights: np.ndarray
