"""What NumPy does faster by sorting than by its default."""

import numpy as np


def sorted_distinct(integers: np.ndarray) -> np.ndarray:
    """`np.unique`, which hashes integers unless it is asked for more. For many that is ten times slower."""
    return np.unique(integers, return_counts=True)[0]
