import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import padded
from manyclass.compute.products import multiply


@compiled
def multiply_in(memory, out, left, right, shape):
    multiply(memory, out, left, right, shape)


@pytest.mark.parametrize("orders", ["CC", "FC", "CF"])
@pytest.mark.parametrize("shape", [(1, 1, 16), (8, 16, 32), (13, 37, 48), (20, 257, 16), (9, 600, 80)])
def test_the_product_is_numpys_and_writes_only_whole_tiles_of_its_own(shape, orders):
    (n_rows, n_terms, n_columns), size = shape, padded(max(shape)) ** 2
    memory = np.full(3 * size, np.nan, np.float32)  # so that no padding may count
    matrices, places, random = [], [], np.random.default_rng(0)
    for start, (height, width), order in zip((0, size), (shape[:2], shape[1:]), orders, strict=True):
        room = memory[start:][: padded(height) * padded(width)].reshape(padded(height), -1, order=order)
        room[:height, :width] = random.normal(size=(height, width))
        matrices.append(room[:height, :width].astype(np.float64))
        places.append((start, *(stride // 4 for stride in room.strides)))
    expected, end = memory.copy(), 2 * size + -(-n_rows // 8) * 8 * n_columns
    memory[end:] = expected[end:] = 7
    multiply_in(memory, 2 * size, *places, shape)
    found = memory[2 * size :][: n_rows * n_columns].reshape(n_rows, n_columns)
    assert_allclose(found, matrices[0] @ matrices[1], atol=1e-5 * n_terms**0.5)
    assert_array_equal(np.r_[memory[: 2 * size], memory[end:]], np.r_[expected[: 2 * size], expected[end:]])
