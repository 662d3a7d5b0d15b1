import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from manyclass.compute.softmax import LEAK, softmax


@pytest.mark.parametrize("shape", [(1, 77), (3000, 3), (3, 5000), (4, 1), (0, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_it_agrees_with_scipy_even_on_tiny_probabilities(shape, dtype, tolerance):
    scores = np.asfortranarray(np.random.default_rng(0).normal(0, 5, shape).astype(dtype))
    found = softmax(scores, 0.7)
    assert found.dtype == dtype
    assert_allclose(found, special.softmax(scores.astype(float) / 0.7, axis=1), rtol=tolerance)


def test_bent_scores_follow_the_tempered_sigmoid():
    scores = np.random.default_rng(0).normal(0, 1, (200, 9)) * np.geomspace(0.01, 40, 200)[:, None]
    past = 2.5 * (scores - 0.3)
    wanted = special.softmax(((1 - LEAK) * special.log_expit(past) + LEAK * past) / 1.5, axis=1)
    assert_allclose(softmax(scores, 1.5, 0.3, 2.5), wanted, rtol=1e-12)


def test_an_absent_class_gets_exactly_nothing_and_nan_is_not_hidden():
    assert softmax(np.array([[2.0, -1e30, -np.inf, 2.0, -800]])).tolist() == [[0.5, 0, 0, 0.5, 0]]
    assert np.isnan(softmax(np.array([[np.nan, 1], [1, np.nan]]))).all()
