import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from manyclass.core.outcomes import Outcomes
from manyclass.metrics.estimates import estimate_metric


def drawn(random, n_groups, size):
    """The rows of a group share their class and much of their noise."""
    groups = np.arange(n_groups).repeat(size)
    true = random.choice(4, n_groups, p=[0.5, 0.25, 0.15, 0.1])[groups]
    noise = random.normal(size=(n_groups, 4))[groups] + 0.5 * random.normal(size=(len(groups), 4))
    return Outcomes.of(true, softmax(2 * np.eye(4)[true] + noise, axis=1), np.ones(len(groups))), groups


@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "log_loss"])
def test_an_interval_holds_the_truth_nineteen_times_in_twenty(metric, size):
    random = np.random.default_rng(0)
    truth = getattr(drawn(random, 200_000, 1)[0], metric)()
    estimates = [estimate_metric("", metric, *drawn(random, 300, size)) for _ in range(400)]
    assert 0.92 <= np.mean([own.low <= truth <= own.high for own in estimates]) <= 0.98


def test_that_of_independent_rows_is_wilsons():
    outcomes, rows = drawn(np.random.default_rng(0), 1000, 1)
    estimate, expected = estimate_metric("", "accuracy", outcomes, rows), binomtest(outcomes.correct.sum(), 1000)
    assert (estimate.low, estimate.high) == pytest.approx(expected.proportion_ci(method="wilson"), abs=1e-4)


def test_a_few_faultless_groups_prove_little():
    outcomes = Outcomes.of(np.zeros(2000, int), np.tile([0.9, 0.1], (2000, 1)), np.ones(2000))
    assert 0.8 < estimate_metric("", "accuracy", outcomes, np.arange(2000) % 20).low < 0.86
