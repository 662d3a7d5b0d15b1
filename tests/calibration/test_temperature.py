import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from manyclass.calibration.temperature import fit_temperature
from manyclass.compute.softmax import softmax
from manyclass.decision.decisions import top_classes


def test_overconfidence_is_brought_down_to_the_observed_rate():
    scores = np.log([[0.99, 0.01]] * 10)
    temperature = fit_temperature(scores, np.array([0] * 7 + [1] * 3), np.ones(10))
    assert_allclose(softmax(scores, temperature)[0], [0.7, 0.3], atol=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_temperature_minimises_weighted_log_loss(scale):
    random = np.random.default_rng(0)
    codes, weights = random.integers(0, 30, 3000), random.random(3000)
    scores = random.normal(size=(3000, 30)) + 3 * np.eye(30)[codes]
    best = minimize_scalar(lambda t: -weights @ log_softmax(scores / t, axis=1)[range(3000), codes], bounds=(0.05, 5))
    assert fit_temperature((scale * scores).astype(np.float32), codes, weights) == pytest.approx(scale * best.x, 1e-3)


def test_a_few_faultless_rows_do_not_give_certainty():
    scores = np.array([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    assert softmax(scores, fit_temperature(scores, np.array([0, 0, 1, 1]), np.ones(4))).max() == pytest.approx(5 / 6)


def test_misleading_scores_are_flattened_never_reversed():
    scores = np.array([[1.0, 0], [0, 1]])
    probabilities = softmax(scores, fit_temperature(scores, np.array([1, 0]), np.ones(2)))
    assert 0.5 < probabilities[0, 0] < 0.501


def test_scores_that_all_say_no_are_normalised_in_log_space():
    assert softmax(np.array([[-2000.0, -1000, -3000]])).tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("count", [1, 3, 12, 99])
def test_top_classes_are_in_order_with_ties_to_the_first(count):
    shares = np.random.default_rng(0).integers(0, 5, (40, 20)) / 5
    expected = [sorted(range(20), key=lambda k, row=row: -row[k])[:count] for row in shares]
    assert top_classes(shares, count).tolist() == expected
