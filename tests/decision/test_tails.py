"""The tail probabilities of the acceptance tests against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from manyclass.decision.tails import beta_cdf, hypergeom_half_cdf


@pytest.mark.parametrize("precision", [0.0001, 0.1, 0.5, 0.9, 0.99, 0.9999])
@pytest.mark.parametrize(("max_rows", "rtol"), [(20, 1e-10), (10_000, 2e-10), (1_000_000, 1e-7)])
def test_beta_cdf_matches_scipy_near_the_mean_and_far_from_it(precision, max_rows, rtol):
    random = np.random.default_rng(0)
    rows = np.geomspace(1, max_rows, 600)
    near = rows * (1 - precision) + random.normal(size=600) * (1 + rows * precision * (1 - precision)) ** 0.5
    for errors in (near.clip(0, rows), rows * random.random(600), 0 * rows, rows):
        a, b = (rows - errors).clip(1e-9), errors + 1
        assert_allclose(beta_cdf(precision, a, b), special.betainc(a, b, precision), rtol=rtol, atol=1e-200)


def test_hypergeom_half_cdf_matches_scipy_on_every_small_case():
    cases = [(k, n, marked) for n in range(1, 14) for marked in range(2 * n + 1) for k in range(n + 2)]
    k, n, marked = np.array(cases, float).T
    assert_allclose(hypergeom_half_cdf(k, n, marked), stats.hypergeom.cdf(k, 2 * n, marked, n), rtol=1e-12)


@pytest.mark.parametrize(("max_rows", "rtol"), [(10_000, 2e-10), (1_000_000, 1e-7)])
def test_hypergeom_half_cdf_matches_scipy_on_many_rows(max_rows, rtol):
    random = np.random.default_rng(0)
    n = np.geomspace(10, max_rows, 200).round()
    marked = (2 * n * random.random(200) ** 2).round()
    k = (marked / 2 + 2 * random.normal(size=200) * marked**0.5).round().clip(0)
    assert_allclose(hypergeom_half_cdf(k, n, marked), stats.hypergeom.cdf(k, 2 * n, marked, n), rtol=rtol)
