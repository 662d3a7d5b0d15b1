"""Coarser numbers for a fitted model. They stay floats, but take so few values that they pack into a few bits."""

import copy
import zlib
from typing import Protocol, runtime_checkable

import numpy as np

from manyclass.compute.sparse import Matrix, is_sparse, keep_entries, values_of, with_values
from manyclass.core.validation import as_scipy
from manyclass.format.packing import MIN_COARSE_VALUES, TIGHT_LEVEL
from manyclass.format.schema import Serializable, parts_of
from manyclass.meta.blend.model import members_of
from manyclass.models.base import Learner
from manyclass.models.linear.model import BayesSVMModel, LinearSVMModel, LogisticModel
from manyclass.utils.arrays import chunks

_DEAD_ZONE = 0.7  # of a step: a smaller weight is dropped, which saves more bytes than it costs accuracy
_FINEST = 2000  # steps from zero to the largest value
_JUDGED_WEIGHTS, _PLACE_BYTES = 2**18, 1.3
_HALVINGS = 9
_BYTE_LEVELS, _BLOCK_WEIGHTS = 127, 2**15  # the levels are of each sign


@runtime_checkable
class Weighted(Protocol):
    """A linear part of a model."""

    def weight_matrix(self) -> Matrix:
        """A row for each feature, or product of them. In a chain, the earlier labels follow."""

    def replace_weights(self, weights: Matrix, mean_row: np.ndarray) -> None: ...


@runtime_checkable
class Roundable(Protocol):
    """A part of a model that holds training rows, leaves or a network's weights."""

    def round_values(self) -> None: ...


def weights_in(model: Serializable) -> list[Matrix]:
    """The weights of each of its linear parts."""
    return [as_scipy(own.weight_matrix()) for own in parts_of(model, Weighted)]  # type: ignore[type-abstract]


def _steps(values: np.ndarray, step: float) -> np.ndarray:
    return np.where(np.abs(values) < _DEAD_ZONE * step, 0, np.round(values / step))


def step_for(model: Learner, size_budget: float) -> float:
    """The finest step at which the weights take about `size_budget` bytes, judged by packing a sample of their rows."""
    matrices = weights_in(model)
    stride = 1 + sum(values_of(own).size for own in matrices) // _JUDGED_WEIGHTS
    samples = [(values_of(own[::stride]), is_sparse(own)) for own in matrices]

    def size(step: float) -> float:
        total = 0.0
        for values, has_places in samples:
            steps = _steps(values, step).ravel()
            steps = steps[steps != 0] if has_places else steps
            levels, codes = np.unique(steps, return_inverse=True)
            codes = codes.astype(np.min_scalar_type(len(levels)))
            total += len(zlib.compress(codes.tobytes(), TIGHT_LEVEL)) + _PLACE_BYTES * len(codes) * has_places
        return stride * total

    coarse = 2 * max(float(np.abs(values_of(own)).max(initial=1e-30)) for own in matrices)
    fine = coarse / 2 / _FINEST
    for _ in range(_HALVINGS):
        middle = (coarse * fine) ** 0.5
        coarse, fine = (middle, fine) if size(middle) <= size_budget else (coarse, middle)
    return coarse


def with_rounded_weights(model: Learner, step: float, mean_row: np.ndarray) -> Learner:
    """A copy whose weights are whole steps."""
    for own in parts_of(model := copy.deepcopy(model), Weighted):  # type: ignore[type-abstract]
        exact = own.weight_matrix()
        values = _steps(values_of(exact).astype(np.float32), step) * np.float32(step) + 0  # -0 loses its sign
        rounded = with_values(exact, values)
        own.replace_weights(keep_entries(rounded, values != 0) if is_sparse(exact) else rounded, mean_row)
    return model


def with_rounded_values(model: Learner) -> Learner:
    """A copy whose training rows, leaves or layers have a few bits a value."""
    for own in parts_of(model := copy.deepcopy(model), Roundable):  # type: ignore[type-abstract]
        own.round_values()
    return model


def round_to_bytes(model: Learner) -> None:
    """Give each large linear member's weights 255 values, in place, so that its file needs under a byte for each.

    The values are the squares of equal steps, since most n-grams weigh little. They have 16 bits, which packs quickly.
    """
    for member, _ in members_of(model):
        weights = member.coef_.T if isinstance(member, LinearSVMModel | BayesSVMModel | LogisticModel) else np.zeros(0)
        if weights.size < MIN_COARSE_VALUES or weights.dtype != np.float32:
            continue
        step = np.float32(max(weights.max(), -weights.min(), 1e-20) / _BYTE_LEVELS**2)
        for block in chunks(weights, _BLOCK_WEIGHTS // weights.shape[1]):
            block[:] = np.copysign(np.rint(np.sqrt(np.abs(block) / step)) ** 2 * step, block) + 0  # -0 loses its sign
            bits = block.view(np.uint32)
            bits += 2**15
            bits &= 0xFFFF0000
