import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, is_monotonic, is_valid_linkage, leaves_list, linkage, to_tree
from scipy.spatial.distance import pdist
from scipy.stats import binomtest
from sklearn.metrics import adjusted_rand_score, confusion_matrix, precision_recall_fscore_support

from manyclass.metrics import Confusion
from tests.support import drawn_from


def noisy(n_rows=600, n_classes=7):
    probabilities = np.random.default_rng(0).dirichlet(np.full(n_classes, 0.3), n_rows)
    return drawn_from(probabilities), probabilities


def planted(n_classes, size, rows_a_class=40):
    """Most mistakes stay within groups of `size` classes, whose numbers are shuffled."""
    random = np.random.default_rng(0)
    true = np.arange(n_classes).repeat(rows_a_class)
    chance, near = random.random(len(true)), true // size * size + random.integers(size, size=len(true))
    predicted = np.where(chance < 0.5, true, np.where(chance < 0.98, near, random.integers(n_classes, size=len(true))))
    names = random.permutation(n_classes)
    return Confusion.from_predictions(names[true], names[predicted]), np.argsort(names) // size


def group_numbers(clusters):
    numbers = {label: number for number, group in enumerate(clusters.groups) for label in group}
    return [numbers[label] for label in sorted(numbers)]


def test_labels_probabilities_and_sparse_probabilities_give_scikit_learns_matrix():
    y, probabilities = noisy()
    weights, top = (
        np.random.default_rng(1).random(len(y)),
        sp.csr_array(np.where(probabilities > 0.1, probabilities, 0)),
    )
    wanted = confusion_matrix(y, probabilities.argmax(axis=1), sample_weight=weights)
    for predicted in (probabilities, probabilities.argmax(axis=1), top):
        assert_allclose(Confusion.from_predictions(y, predicted, sample_weight=weights).matrix.toarray(), wanted)


def test_columns_follow_the_classes_given_and_an_unknown_label_gets_a_row():
    confusion = Confusion.from_predictions(["b", "a", "new"], [[0.9, 0.1], [0.1, 0.9], [0.2, 0.8]], ["b", "a"])
    assert confusion.classes == ["b", "a", "new"]
    assert confusion.matrix.toarray().tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]


def test_each_class_has_scikit_learns_measures_and_wilsons_interval():
    y, probabilities = noisy()
    predicted = probabilities.argmax(axis=1)
    results = sorted(Confusion(confusion_matrix(y, predicted)).hardest(), key=lambda result: result.label)
    found = [[getattr(result, name) for result in results] for name in ("precision", "recall", "f1", "support")]
    assert_allclose(found, precision_recall_fscore_support(y, predicted))
    for result in results:
        test = binomtest(round(result.recall * result.support), int(result.support))
        assert_allclose((result.low, result.high), test.proportion_ci(method="wilson"))
        assert result.mistaken_for == np.bincount(predicted[(y == result.label) & (predicted != y)]).argmax()


def test_one_missed_row_is_less_hard_than_a_large_class_that_is_half_missed():
    hardest = Confusion([[0, 0, 1], [0, 50, 50], [0, 0, 9]], ["rare", "large", "easy"]).hardest()
    assert [result.label for result in hardest] == ["large", "rare", "easy"]
    assert (hardest[1].precision, hardest[2].mistaken_for) == (None, None)


def test_the_scale_of_the_weights_does_not_narrow_an_interval():
    y, probabilities = noisy()
    plain, heavy = (
        Confusion.from_predictions(y, probabilities, None, np.full(len(y), w)).hardest()[0] for w in (1, 50)
    )
    assert (plain.low, plain.high) == pytest.approx((heavy.low, heavy.high))


def test_a_pairs_gain_is_what_merging_its_classes_adds_to_the_accuracy():
    y, probabilities = noisy()
    predicted, pairs = probabilities.argmax(axis=1), Confusion.from_predictions(y, probabilities).pairs(None)
    assert [pair.gain for pair in pairs] == sorted((pair.gain for pair in pairs), reverse=True)
    assert sum(pair.gain for pair in pairs) == pytest.approx(np.mean(y != predicted))
    for pair in pairs:
        true, taken = (np.where(codes == pair.second, pair.first, codes) for codes in (y, predicted))
        assert np.mean(true == taken) - np.mean(y == predicted) == pytest.approx(pair.gain)
        assert pair.second_as_first <= pair.first_as_second == np.sum((y == pair.first) & (predicted == pair.second))


def test_the_tree_is_wards_on_the_l1_distances_between_rows_as_shares():
    counts = np.random.default_rng(0).random((12, 12)) ** 4 + np.eye(12)
    wanted = linkage(pdist(counts / counts.sum(axis=1, keepdims=True), "cityblock"), "ward")
    assert_allclose(cophenet(Confusion(counts).clusters().linkage), cophenet(wanted))


@given(st.integers(2, 9).flatmap(lambda n: arrays(int, (n, n), elements=st.integers(0, 5))).filter(np.any))
def test_the_groups_are_the_best_of_all_cuts_of_the_tree(counts):
    clusters, size = Confusion(counts).clusters(), len(counts)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1) * (1 - np.eye(size))
    links = shares + shares.T

    def excess(groups):
        return sum(links[np.ix_(g, g)].sum() - links[g].sum() * (len(g) - 1) / (size - 1) for g in groups)

    def cuts(node):
        below = [] if node.is_leaf() else [a + b for a in cuts(node.left) for b in cuts(node.right)]
        return [[node.pre_order()], *below]

    assert clusters.order == leaves_list(clusters.linkage).tolist()
    assert excess(clusters.groups) == pytest.approx(max(map(excess, cuts(to_tree(clusters.linkage)))), abs=1e-9)


@pytest.mark.parametrize("n_classes", [12, 2400])
def test_planted_groups_are_found_whether_or_not_the_classes_fit_one_block(n_classes):
    confusion, groups = planted(n_classes, 4)
    clusters = confusion.clusters()
    assert adjusted_rand_score(groups, group_numbers(clusters)) > 0.97
    assert is_valid_linkage(clusters.linkage, throw=True)
    assert is_monotonic(clusters.linkage)
    assert_array_equal(leaves_list(clusters.linkage), clusters.order)


@pytest.mark.slow
def test_thirty_thousand_classes_are_never_held_as_a_square():
    confusion, groups = planted(30_000, 5)
    tracemalloc.start()
    clusters, hardest = confusion.clusters(), confusion.hardest(3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the square would take 7 GB
    assert adjusted_rand_score(groups, group_numbers(clusters)) > 0.97
    assert len(hardest) == len(confusion.pairs(3)) == 3


@pytest.mark.parametrize("size", [1, 2, 5])
def test_without_mistakes_every_class_stands_alone(size):
    confusion = Confusion(np.eye(size))
    assert sorted(confusion.clusters().groups) == [[code] for code in range(size)]
    assert confusion.pairs() == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Confusion([[1, 2, 3], [4, 5, 6]]), "square"),
        (lambda: Confusion([["a"]]), "square of counts"),
        (lambda: Confusion([[1, -1], [0, 1]]), "none negative"),
        (lambda: Confusion([[1, np.nan], [0, 1]]), "finite"),
        (lambda: Confusion(np.zeros((2, 2))), "above zero"),
        (lambda: Confusion(np.eye(2), ["a", "a"]), "different label"),
        (lambda: Confusion(np.eye(2)).pairs(-1), "whole number"),
        (lambda: Confusion.from_predictions([], []), "no labels"),
        (lambda: Confusion.from_predictions([0, 1], [0]), "2 labels but 1 predictions"),
        (lambda: Confusion.from_predictions(["0", "1"], [0, 1]), "another type"),
        (lambda: Confusion.from_predictions(["0", "1"], np.eye(2), [0, 1]), "another type"),
        (lambda: Confusion.from_predictions([0, 1], [[2.0, -1.0], [0.0, 1.0]]), "Calibrate raw scores"),
        (lambda: Confusion.from_predictions([0, 1], [[1, 0], [np.nan, 1]]), "Row 1 of probabilities"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
