"""When the class priors change: Bayes' rule, and new priors from unlabelled rows (Saerens et al. 2002)."""

from collections.abc import Iterable

import numpy as np

from manyclass.utils.arrays import ratio_or_zero

_MAX_CELLS = 10_000_000


def shifted(probabilities: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    masses = (probabilities.astype(np.float64) + 1e-200) * ratios  # the priors may rule out all that a row could be
    return masses / masses.sum(axis=1, keepdims=True)


def estimated_priors(batches: Iterable[np.ndarray], assumed: np.ndarray) -> np.ndarray:
    """The likeliest priors, by expectation-maximisation. One imagined row a class keeps a small batch from ruling."""
    probabilities, priors = _even_sample(batches), assumed
    imagined = assumed * np.count_nonzero(assumed)
    for _ in range(500):
        factors = ratio_or_zero(priors, assumed).astype(probabilities.dtype)
        counts = factors * (1 / (probabilities @ factors + 1e-30) @ probabilities) + imagined
        before, priors = priors, counts / counts.sum()
        if np.abs(priors - before).sum() < 1e-5:
            break
    return priors


def _even_sample(batches: Iterable[np.ndarray]) -> np.ndarray:
    """Every n-th row, so that they fit in memory. A file may be sorted by class, so its head would not do."""
    parts, stride, seen = [], 1, 0
    for batch in batches:
        parts.append(batch[-seen % stride :: stride].astype(np.float32))
        seen += len(batch)
        while seen // stride * batch.shape[1] > _MAX_CELLS:
            parts, stride = [np.concatenate(parts)[::2]], 2 * stride
    return np.concatenate(parts)
