"""Kernel values and nearest points for dense rows, on one of PyTorch's devices.

Distances come from products and norms, which a device is fast at. The rows are centred, so little cancels.
"""

from collections.abc import Iterator

import numpy as np
import torch

from manyclass.compute.distance.expansions import Finish
from manyclass.compute.distance.proximity import EXPONENTIAL, Measure
from manyclass.compute.distance.tiles import SQUARED_DISTANCE
from manyclass.compute.sparse import Matrix, entry_rows
from manyclass.utils.arrays import chunks
from manyclass.utils.tensors import on_host, placed

_BLOCK_CELLS, _CPU_BLOCK_CELLS = 2**26, 2**22
_MAX_FLOAT32_EXPONENT = 20  # gamma times a squared length; a kernel value is then right to about 1e-5
_SPARE = 16  # candidates beyond those asked for, in case rounding has put them in another order


class DevicePoints:
    """Points that stay on the device between queries."""

    def __init__(self, points: np.ndarray, device: torch.device) -> None:
        self._points, self._device = placed(points, device), device
        blocks = self._points.split(self._step(points.shape[1]))
        self._sizes = torch.cat([own.double().square().sum(dim=1) for own in blocks])

    def _step(self, cells_a_row: int) -> int:
        return max(1, (_CPU_BLOCK_CELLS if self._device.type == "cpu" else _BLOCK_CELLS) // max(cells_a_row, 1))

    def _blocks(self, queries: np.ndarray, cells_a_row: int) -> Iterator[torch.Tensor]:
        return (placed(block, self._device) for block in chunks(queries, self._step(cells_a_row)))

    def expand(self, queries: np.ndarray, measure: Measure, coef: Matrix, finish: Finish) -> np.ndarray:
        """`finish(K(queries, points) @ coef)`, as `expansions.expand` gives it."""
        cells, is_rbf = np.array([coef.indices, entry_rows(coef)], np.int64), measure.term == SQUARED_DISTANCE
        entries = placed(cells, self._device), placed(coef.data, self._device).double(), coef.shape[::-1]
        machines = torch.sparse_coo_tensor(*entries, device=self._device, check_invariants=False).coalesce()
        is_sharp = is_rbf and -measure.scale * float(self._sizes.max()) > _MAX_FLOAT32_EXPONENT
        points, results = self._points.double() if is_sharp else self._points, []
        for block in self._blocks(queries, max(coef.shape)):
            sums = (points @ block.to(points.dtype).T).double()
            if is_rbf:
                sums.mul_(-2).add_(self._sizes[:, None]).add_(block.double().square().sum(dim=1)).clamp_(min=0)
            sums.mul_(measure.scale).add_(measure.offset)
            kernel_values = sums.exp_() if measure.power == EXPONENTIAL else sums.pow_(measure.power)
            results.append(finish(on_host(torch.sparse.mm(machines, kernel_values).T)))
        return np.concatenate(results)

    def nearest(self, queries: np.ndarray, count: int, is_manhattan: bool) -> tuple[np.ndarray, np.ndarray]:
        """Distances and point numbers, as `Nearest.to` gives them. The candidates' distances are computed exactly."""
        points, results = self._points, []
        count, listed = min(count, len(points)), min(2 * count + _SPARE, len(points))
        for block in self._blocks(queries, max(len(points), listed * points.shape[1])):
            if is_manhattan:
                rough = torch.cdist(block, points, p=1)
            else:
                rough = torch.addmm(self._sizes.float(), block, points.T, alpha=-2)
            ids = rough.topk(listed, dim=1, largest=False).indices.sort(dim=1).values
            distances = torch.linalg.vector_norm(points[ids] - block[:, None], 2 - is_manhattan, dim=2)
            distances, order = distances.sort(dim=1, stable=True)
            results.append((on_host(distances[:, :count].double()), on_host(ids.gather(1, order[:, :count]))))
        found, numbers = map(np.concatenate, zip(*results, strict=True))
        return found, numbers
