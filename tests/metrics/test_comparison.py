import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest, ttest_rel
from sklearn.metrics import confusion_matrix, f1_score, log_loss, recall_score

from manyclass.metrics import compare, compare_sets, disagreement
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


def test_models_with_different_classes_are_compared_on_all_rows():
    y, first, second = list("aabcdx"), np.eye(3)[[0, 2, 1, 2, 0, 0]], np.eye(3)[[1, 1, 2, 0, 2, 0]]
    result = compare(y, first, second, list("abc"), list("bad"))
    assert (result.only_first, result.only_second, result.unknown_labels) == (["c"], ["d"], ["x"])
    assert (result.rows, result.left_out, result.fixed, result.broken) == (6, 0, 2, 2)
    assert result.accuracy.first == result.accuracy.second == 0.5
    assert result.shared_accuracy.first == result.shared_accuracy.second == 0.5
    assert {own.label for own in result.per_class} == set("abcdx")


def merged_models():
    """The old model confuses only a with b. The new one has merged them, and errs on 15 rows of c."""
    y, old = np.repeat(list("abc"), 100), np.repeat(list("ababc"), [60, 40, 40, 60, 100])
    new = np.repeat(list("ac"), [215, 85])
    return y, (old[:, None] == list("abc")) * 0.7 + 0.1, (new[:, None] == list("ac")) * 0.8 + 0.1


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_merge_does_not_make_a_worse_model_look_better(is_rewritten):
    y, old, new = merged_models()
    how = {} if is_rewritten else {"label_map": {"b": "a"}}
    result = compare(np.where(y == "b", "a", y) if is_rewritten else y, old, new, list("abc"), list("ac"), **how)
    assert (result.accuracy.first, result.accuracy.second, result.is_worse) == (1, 0.95, True)
    assert result.log_loss.first == pytest.approx(-(2 * np.log(0.9) + np.log(0.8)) / 3)
    assert (result.only_first, result.assumed_merges) == ([], {"b": "a"} if is_rewritten else {})


def test_a_new_class_that_takes_the_rows_of_an_old_one_is_a_mistake():
    y, taken = np.repeat(list("ab"), 20), np.repeat([0, 2, 1], [10, 10, 20])
    result = compare(y, np.eye(2)[np.repeat([0, 1], 20)], np.eye(3)[taken], list("ab"), list("abc"))
    assert (result.broken, result.is_worse, result.assumed_merges) == (10, True, {})


def test_a_dropped_class_loses_its_rows_and_stays_a_mistake():
    y, old = np.repeat(list("abc"), 10), np.repeat([0, 2, 1, 2], [6, 4, 10, 10])
    result = compare(
        y, np.eye(3)[old], np.eye(2)[np.repeat([0, 1], [10, 20])], list("abc"), list("ab"), label_map={"c": None}
    )
    assert (result.rows, result.left_out, result.fixed, result.broken) == (20, 10, 4, 0)


def test_sets_are_compared_as_scikit_learn_and_the_bootstrap_would():
    random = np.random.default_rng(0)
    true = random.random((400, 6)) < 0.3
    first, second = (true ^ (random.random(true.shape) < rate) for rate in (0.08, 0.12))
    result = compare_sets(true, first, second)
    assert result.micro_f1.first == pytest.approx(f1_score(true, first, average="micro"))
    assert result.macro_f1.second == pytest.approx(f1_score(true, second, average="macro"))
    assert result.subset_accuracy.first == (true == first).all(axis=1).mean()

    def micro(rows, given):
        return 2 * (true & given)[rows].sum() / (true[rows].sum() + given[rows].sum())

    drawn = [micro(rows, second) - micro(rows, first) for rows in random.integers(400, size=(2000, 400))]
    assert [result.micro_f1.low, result.micro_f1.high] == pytest.approx(np.quantile(drawn, [0.025, 0.975]), abs=0.003)
    assert result.is_worse
    assert not compare_sets(true, first, first).is_worse
    assert sum(own.fewer_mistakes for own in result.per_class) == (true != first).sum() - (true != second).sum()


def test_sets_disagree_only_by_their_members():
    found = disagreement([["a", "b"], ["a"], ["a"]], [["b", "a"], ["a", "c"], ["c", "a"]])
    assert (found.differing, found.pairs[0].first, found.pairs[0].second) == (2, (), ("c",))


def test_bare_labels_leave_no_row_out_and_have_no_log_loss():
    result = compare(list("abc"), list("abz"), np.eye(3), second_classes=list("abc"))
    assert (result.rows, result.fixed, result.log_loss, result.only_first) == (3, 1, None, [])


def test_models_with_no_class_in_common_are_refused():
    with pytest.raises(ValueError, match="No row has a class that both models know"):
        compare(list("ac"), np.eye(2), np.eye(2), list("ab"), list("cd"))
