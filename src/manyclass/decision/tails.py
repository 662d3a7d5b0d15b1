"""The tail probabilities of the acceptance tests, without SciPy.

The relative error is about 1e-10 for 10,000 rows, and grows with them, since logs of factorials are subtracted.
"""

import math

import numpy as np


def _log_gamma(x: np.ndarray) -> np.ndarray:
    return np.fromiter(map(math.lgamma, x.tolist()), np.float64, len(x))


def _log_beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return -np.log1p(n) - _log_beta(k + 1, n - k + 1)


def beta_cdf(x: float, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The regularised incomplete beta function at 0 < x < 1, by its continued fraction, from the last term up."""
    front = np.exp(a * math.log(x) + b * math.log1p(-x) - _log_beta(a, b))
    is_upper = x > (a + 1) / (a + b + 2)  # there the fraction converges slowly, and its mirror image quickly
    a, b, point = np.where(is_upper, b, a), np.where(is_upper, a, b), np.where(is_upper, 1 - x, x)
    m = np.arange(50 + np.minimum(a, b).max() ** 0.5)[:, None]
    odd = -(a + m) * (a + b + m) * point / ((a + 2 * m) * (a + (2 * m + 1)))
    even = (m + 1) * (b - (m + 1)) * point / ((a + (2 * m + 1)) * (a + (2 * m + 2)))
    fraction = np.ones(len(a))
    for odd_term, even_term in zip(odd[::-1], even[::-1], strict=True):
        fraction = 1 + odd_term / (1 + even_term / fraction)
    tail = front / (a * fraction)
    return np.where(is_upper, 1 - tail, tail)


def hypergeom_half_cdf(k: np.ndarray, n: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The probability that a random half of `2 * n` items has at most `k` of the `marked` ones."""
    is_upper = 2 * k >= marked  # the distribution is symmetric, so the sum can always run away from the mode
    k = np.where(is_upper, marked - k - 1, k)
    fewest = (marked - n).clip(0)
    is_possible, k = k >= fewest, np.maximum(k, fewest)
    last = np.exp(_log_choose(n, k) + _log_choose(n, marked - k) - _log_choose(2 * n, marked))
    j = k - np.arange(10 + 4 * np.minimum(marked, 2 * n - marked).max() ** 0.5)[:, None]  # 8 standard deviations
    ratios = j * (n - marked + j) / ((marked + 1 - j) * (n + 1 - j))  # of the mass at j - 1 to that at j
    tail = is_possible * last * (1 + ratios.cumprod(axis=0).sum(axis=0))
    return np.where(is_upper, 1 - tail, tail)
