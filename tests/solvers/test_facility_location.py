import numpy as np

from manyclass.solvers.facility_location import greedy_facilities


def test_the_lazy_choice_is_the_plain_greedy_one():
    random = np.random.default_rng(0)
    similarity, weights, covered, expected = random.random((40, 40)) + np.eye(40), random.random(40), np.zeros(40), []
    for _ in range(15):
        expected.append(int((np.maximum(similarity, covered) @ weights).argmax()))
        covered = np.maximum(covered, similarity[expected[-1]])
    chosen, gains = greedy_facilities(similarity, weights, 15)
    assert chosen.tolist() == expected
    np.testing.assert_allclose(gains.sum(), covered @ weights)


def test_equal_points_are_each_chosen_once():
    chosen, gains = greedy_facilities(np.ones((3, 3)), np.ones(3), 5)
    assert (chosen.tolist(), gains.tolist()) == ([0, 1, 2], [3, 0, 0])
