import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest, ttest_rel
from sklearn.metrics import confusion_matrix, f1_score, log_loss, recall_score

from manyclass.metrics import compare
from tests.support import drawn_from


@pytest.fixture(scope="module")
def rivals():
    random = np.random.default_rng(0)
    better = random.dirichlet(np.full(5, 0.3), 2000)
    return drawn_from(better), 0.55 * better + 0.45 * random.dirichlet(np.full(5, 0.3), 2000), better


def test_the_measures_and_tests_agree_with_scikit_learn_and_scipy(rivals):
    y, worse, better = rivals
    result, guesses = compare(*rivals), [worse.argmax(axis=1), better.argmax(axis=1)]
    fixed, broken = np.sum((guesses[0] != y) & (guesses[1] == y)), np.sum((guesses[0] == y) & (guesses[1] != y))
    assert (result.fixed, result.broken, result.accuracy.difference) == (
        fixed,
        broken,
        pytest.approx((fixed - broken) / 2000),
    )
    assert result.p_value == pytest.approx(binomtest(fixed, fixed + broken).pvalue)
    assert result.macro_f1.second == pytest.approx(f1_score(y, guesses[1], average="macro"))
    assert result.log_loss.first == pytest.approx(log_loss(y, worse))
    losses = [-np.log(shares[np.arange(2000), y]) for shares in (better, worse)]
    assert_allclose((result.log_loss.low, result.log_loss.high), ttest_rel(*losses).confidence_interval(), atol=1e-4)
    assert_array_equal(result.matrix.toarray(), confusion_matrix(y, guesses[1]) - confusion_matrix(y, guesses[0]))
    by_label = sorted(result.per_class, key=lambda change: change.label)
    assert_allclose([change.second_recall for change in by_label], recall_score(y, guesses[1], average=None))
    gains = [change.fixed - change.broken for change in result.per_class]
    assert gains == sorted(gains, reverse=True)


@pytest.mark.parametrize("n_rows", [30, 400])
def test_the_paired_interval_holds_the_true_difference_about_95_times_in_100(n_rows):
    random, held = np.random.default_rng(0), []
    for _ in range(300):
        kinds = random.choice(3, n_rows, p=[0.85, 0.11, 0.04])
        change = compare(np.zeros(n_rows, int), 1 * (kinds == 1), 1 * (kinds == 2)).accuracy
        held.append(change.low <= 0.07 <= change.high)
    assert 0.93 <= np.mean(held) <= 0.995


def test_a_model_does_not_differ_from_itself_with_its_columns_in_another_order(rivals):
    y, _, shares = rivals
    result = compare(y, shares, shares[:, ::-1], range(5), range(4, -1, -1))
    assert (result.fixed, result.broken, result.p_value, result.matrix.nnz, result.log_loss.difference) == (
        0,
        0,
        1,
        0,
        0,
    )
    assert result.accuracy.low < 0 < result.accuracy.high


def test_models_with_different_classes_are_compared_on_the_rows_of_those_they_share():
    y, first, second = list("aabcdx"), np.eye(3)[[0, 2, 1, 2, 0, 0]], np.eye(3)[[1, 1, 2, 0, 2, 0]]
    result = compare(y, first, second, list("abc"), list("bad"))
    assert (result.only_first, result.only_second, result.unknown_labels) == (["c"], ["d"], ["x"])
    assert (result.rows, result.left_out, result.fixed, result.broken) == (4, 2, 1, 1)
    assert result.accuracy.first == result.accuracy.second == 0.5


def test_bare_labels_leave_no_row_out_and_have_no_log_loss():
    result = compare(list("abc"), list("abz"), np.eye(3), second_classes=list("abc"))
    assert (result.rows, result.fixed, result.log_loss, result.only_first) == (3, 1, None, [])


def test_models_with_no_class_in_common_are_refused():
    with pytest.raises(ValueError, match="No row has a class that both models know"):
        compare(list("ac"), np.eye(2), np.eye(2), list("ab"), list("cd"))
