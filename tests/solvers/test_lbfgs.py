"""L-BFGS's compact history against the textbook update, and its estimate of the error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from manyclass.solvers.lbfgs import _error, _History


def bfgs_direction(gradient, pairs, scales):
    """By the dense update of the inverse Hessian, from a diagonal one that is scaled to the latest pair."""
    step, change = pairs[-1]
    inverse = np.diag(scales) * (step @ change / (change @ (scales * change)) if step @ change > 0 else 1)
    for step, change in pairs:
        if (curvature := step @ change) > 0:
            projection = np.eye(len(step)) - np.outer(step, change) / curvature
            inverse = projection @ inverse @ projection.T + np.outer(step, step) / curvature
    return inverse @ gradient


@pytest.mark.parametrize("n_parts", [1, 3])
def test_each_parts_direction_is_that_of_bfgs_on_the_pairs_kept(n_parts):
    random = np.random.default_rng(0)
    gradient, scales = random.normal(size=(8, 3)), random.uniform(1, 2, (8, 3))
    history, pairs = _History(gradient, n_parts, capacity=4), []
    for number in range(11):
        step = random.normal(size=(8, 3))
        pairs.append((step, step * random.uniform(1, 5, (8, 3)) * (-1 if number == 5 else 1)))
        history.add(*pairs[-1])
        found = history.direction(gradient, lambda own: scales * own).reshape(-1, n_parts)
        for part in range(n_parts):
            kept = np.reshape(pairs[-4:], (-1, 2, 24 // n_parts, n_parts))[..., part]
            own_gradient, own_scales = np.reshape([gradient, scales], (2, -1, n_parts))[..., part]
            assert_allclose(found[:, part], bfgs_direction(own_gradient, kept, own_scales), atol=1e-12)


def test_small_forecasts_prove_nothing_soon_after_a_large_one_that_was_not_met():
    values, forecasts = [1.0] * 12, [1e-7] * 12
    assert _error(values, forecasts) < 1e-5
    forecasts[6] = 0.5
    assert _error(values, forecasts) >= 0.5
