"""Our special functions against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from manyclass.calibration.special import expit, log_expit, log_softmax


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sigmoids_keep_their_precision_in_both_tails(dtype):
    x = np.r_[np.linspace(-800, 800, 4001), -np.inf, -1e30, 1e-20, 1e30, np.inf].astype(dtype)
    for ours, theirs in ((expit, special.expit), (log_expit, special.log_expit)):
        assert ours(x).dtype == dtype
        assert_allclose(ours(x), theirs(x), rtol=8 * np.finfo(dtype).eps, atol=10 * np.finfo(dtype).tiny)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_softmax_takes_huge_and_impossible_scores(dtype):
    scores = np.array([[1, 2, 3], [1e4, -1e4, 0], [-1e30, 0, 1], [-np.inf, 5, 5]], dtype)
    assert log_softmax(scores).dtype == dtype
    assert_allclose(log_softmax(scores), special.log_softmax(scores, axis=1), rtol=8 * np.finfo(dtype).eps)
