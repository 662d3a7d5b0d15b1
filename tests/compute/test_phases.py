from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from manyclass.compute.compile import compiled
from manyclass.compute.phases import claim_part, finish_part, new_board


@compiled
def count_up(board, counts, patience, own):
    """Each part adds the least count of the phase before, plus one. Done twice or too early, it goes wrong."""
    while True:
        phase, part = claim_part(board, len(counts) - 1, own, patience)
        if phase == len(counts) - 1:
            return
        least = counts[phase, 0]
        for count in counts[phase]:
            least = min(least, count)
        counts[phase + 1, part] += least + 1
        finish_part(board)


@compiled
def claim(board, own):
    return claim_part(board, 5, own, 1000)


@pytest.mark.parametrize("patience", [1, 100, 2**20])
@pytest.mark.parametrize(("n_threads", "n_parts"), [(1, 2), (2, 2), (2, 3), (4, 4)])
def test_each_part_is_done_once_and_after_the_phase_before(n_threads, n_parts, patience):
    board, counts = new_board(n_parts), np.zeros((100_000, n_parts), np.int64)
    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(lambda own: count_up(board, counts, patience, own), range(n_threads)))
    assert_array_equal(counts, np.arange(len(counts)).repeat(n_parts).reshape(counts.shape))


def test_a_thread_takes_its_own_part_then_the_other_and_leaves_if_neither_is_finished():
    board = new_board(2)
    assert [claim(board, 1) for _ in range(3)] == [(0, 1), (0, 0), (5, 1)]
