import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from manyclass.compute import lanes
from manyclass.compute.compile import compiled
from manyclass.compute.lane_math import exp, in_lane, largest, log
from manyclass.compute.lanes import WIDTH, load, store, total


@compiled
def exp_and_log(values, exps, logs):
    for at in range(0, len(values), WIDTH):
        store(exps, at, exp(load(values, at)))
        store(logs, at, log(load(exps, at)))


@compiled
def reductions(values, lane):
    return total(load(values, 0) * 2 - 1), largest(load(values, 0)), total(in_lane(lane, load(values, 0), 0.0))


def test_exp_and_log_are_accurate_to_float32():
    values = np.linspace(-44, 80, 4096, dtype=np.float32)
    exps, logs = np.empty_like(values), np.empty_like(values)
    exp_and_log(values, exps, logs)
    assert_allclose(exps, np.exp(values.astype(float)), rtol=5e-6)
    assert_allclose(logs, np.log(exps.astype(float)), rtol=2e-7, atol=2e-7)


def test_reductions_cover_all_lanes():
    values = np.random.default_rng(0).permutation(WIDTH).astype(np.float32)
    assert reductions(values, 5) == (224, 15, values[5])
    assert reductions(values, 16)[2] == 0


def test_padding_is_removed_in_place():
    array = lanes.aligned_zeros(9000, 32)
    array[:] = np.random.default_rng(0).random(array.shape)
    expected, compact = array[:, :21].copy(), lanes.unpadded(array, 21)
    assert array.ctypes.data % 64 == 0
    assert compact.flags.c_contiguous
    assert np.shares_memory(compact, array)
    assert_array_equal(compact, expected)
