import numpy as np
import pytest
from sklearn import metrics as peer

from manyclass import metrics


@pytest.fixture
def output():
    random = np.random.default_rng(0)
    return random.integers(0, 6, 400), random.dirichlet(np.full(6, 0.4), 400), random.random(400)


def test_measures_agree_with_scikit_learn_and_with_evaluate(output):
    y, probabilities, weights = output
    whole = metrics.evaluate(y, probabilities, range(6), weights)
    for name, theirs in (("log_loss", peer.log_loss), ("brier_score", peer.brier_score_loss)):
        assert getattr(whole, name) == pytest.approx(theirs(y, probabilities, sample_weight=weights))
    for name in ("log_loss", "brier_score", "ece", "classwise_ece"):
        assert getattr(metrics, name)(y, probabilities, sample_weight=weights) == pytest.approx(getattr(whole, name))
    for k in (1, 3):
        wanted = peer.top_k_accuracy_score(y, probabilities, k=k, sample_weight=weights)
        assert metrics.top_k_accuracy(y, np.log(probabilities), None, weights, k=k) == pytest.approx(wanted)


def test_class_wise_ece_is_its_definition(output):
    y, probabilities, weights = output
    gaps = [
        abs((weights * (column - (y == code)))[(low / 15 < column) & (column <= (low + 1) / 15)].sum())
        for code, column in enumerate(probabilities.T)
        for low in range(15)
    ]
    assert metrics.classwise_ece(y, probabilities, None, weights) == pytest.approx(sum(gaps) / weights.sum() / 6)


def test_columns_follow_the_classes_as_given():
    assert metrics.log_loss(["b", "a"], [[0.9, 0.1], [0.1, 0.9]], ["b", "a"]) == pytest.approx(-np.log(0.9))
    assert metrics.log_loss(["b", "a"], [[0.9, 0.1], [0.1, 0.9]]) == pytest.approx(-np.log(0.1))
    assert metrics.log_loss(["b", "a"], [0.9, 0.1]) == pytest.approx(-np.log(0.9))


def test_absent_and_new_classes():
    assert metrics.ece([0, 0], [[0.9, 0.1], [0.8, 0.2]]) == pytest.approx(0.15)
    assert metrics.brier_score(["new"], [[1, 0]], ["a", "b"]) == 2
    assert metrics.top_k_accuracy(["a", "new"], [[0, 1], [0, 1]], ["a", "b"], k=9) == 0.5


def test_tied_scores_are_not_all_in_the_top():
    assert metrics.top_k_accuracy(range(4), np.zeros((4, 4)), k=2) == 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], np.eye(3)[:2]), "classes"),
        (([0, 1], [[2, -1], [0, 1]]), "Calibrate raw scores first"),
        (([0, 1], [[np.nan, 1], [0, 1]]), "Row 0"),
        (([0, 1, 1], np.eye(2)), "each of the 3 labels"),
    ],
)
def test_output_that_does_not_fit_the_labels_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        metrics.ece(*arguments)
