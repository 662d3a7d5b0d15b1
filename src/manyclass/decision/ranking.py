"""The likeliest classes of each row."""

import numpy as np

_FEW = 8


def top_classes(probabilities: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` likeliest classes, likeliest first. Ties go to the earlier, like `argmax`."""
    count = min(count, probabilities.shape[1])
    if count > _FEW:
        return np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
    remaining, rows = probabilities.copy(), np.arange(len(probabilities))
    top = np.empty((len(rows), count), np.intp)
    for rank in range(count):
        top[:, rank] = remaining.argmax(axis=1)
        remaining[rows, top[:, rank]] = -np.inf
    return top
