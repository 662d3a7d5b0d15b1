"""A batch solver's view of dense rows on one of PyTorch's devices. The rows stay as they are; a chunk at a time is
centred, multiplied, and turned into slopes."""

import contextlib
import threading
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from manyclass.solvers.linear.losses import Expansion, Softmax
from manyclass.solvers.linear.primal import batch, preconditioner
from manyclass.solvers.linear.primal.preconditioner import CANDIDATES, Preconditioner
from manyclass.solvers.linear.problem import Problem, Solution
from manyclass.solvers.stopping import FLOAT32_TOL, Stopping
from manyclass.utils.devices import Torch
from manyclass.utils.tensors import on_host, placed
from manyclass.utils.threads import slices

_CHUNK_CELLS, _CPU_CHUNK_CELLS = 2**26, 2**21
_TF32_TOL = 1e-4

_one_fit = threading.Lock()  # a fit fills the device, and the precision of products belongs to the process


def solve(
    problem: Problem, C: float, stopping: Stopping, seed: int, start: Solution | None, device: torch.device
) -> Solution:
    """Solve on the device in float32, and then in float64 if that stalls."""
    for dtype in [torch.float32] * (stopping.tol >= FLOAT32_TOL) + [torch.float64]:
        with _one_fit, _rounding_products(device.type == "cuda" and stopping.tol >= _TF32_TOL):
            solution = batch.solve(problem, C, stopping, seed, start, partial(DeviceProducts, device, dtype))
        if stopping.is_met(solution.certificate):
            break
        start = solution if np.isfinite(solution.certificate.objective) else start
    return solution


@contextlib.contextmanager
def _rounding_products(is_allowed: bool) -> Iterator[None]:
    """Allow TF32 or forbid it. It rounds the factors of a float32 product to 11 bits, and is several times as fast."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32" if is_allowed else "ieee"
    try:
        yield
    finally:
        matmul.fp32_precision = before


class DeviceProducts:
    """`batch.Products` on tensors. L-BFGS and its preconditioner take those too, so the solve stays on the device."""

    def __init__(self, device: torch.device, dtype: torch.dtype, problem: Problem, C: float) -> None:
        design, members, self.device, self._dtype = problem.design, problem.members, device, dtype
        self._rows, self._loss, self._fit_intercept = design.on_device(device), problem.loss, problem.fit_intercept
        self.n_rows, self._members = len(members), placed(members, device)
        self._codes = placed(problem.codes[members], device, torch.int64)
        self._costs = placed(C * problem.row_weights[members], device)
        self._shift = placed(design.centre, device, torch.promote_types(self._rows.dtype, dtype))
        self._centre, self.centre = self._shift.double(), on_host(self._shift.double())
        cells = _CPU_CHUNK_CELLS if device.type == "cpu" else _CHUNK_CELLS
        self._step = max(1, cells // (design.n_features + self._loss.n_scores))
        self._targets, self._sets, self._positive_weights = map(self._of_loss, ("targets", "sets", "positive_weights"))

    def _of_loss(self, name: str) -> Torch:
        return None if (table := getattr(self._loss, name, None)) is None else placed(table, self.device)

    def _centred(self, chosen: slice | Tensor, dtype: torch.dtype) -> Tensor:
        is_run = isinstance(chosen, slice) and self.n_rows == len(self._rows)
        return (self._rows[chosen if is_run else self._members[chosen]] - self._shift).to(dtype)

    def _factors(self, point: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        weights, intercept = (point[:-1], point[-1]) if self._fit_intercept else (point, self._centre @ point)
        return weights.to(dtype), intercept.to(dtype)

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        weights, intercept = self._factors(point, self._dtype)
        losses, gradient = [], point.new_zeros(len(weights) + 1, len(intercept))
        for chunk in slices(self.n_rows, self._step):
            rows = self._centred(chunk, self._dtype)
            value, slopes = self._slopes(torch.addmm(intercept, rows, weights), self._codes[chunk], self._costs[chunk])
            losses.append(value)
            gradient[:-1] += rows.T @ slopes
            gradient[-1] += slopes.sum(dim=0)
        if not self._fit_intercept:
            gradient = gradient[:-1] + torch.outer(self._centre, gradient[-1])
        return torch.stack(losses).sum(dim=0), gradient

    def _slopes(self, scores: Tensor, codes: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of each part, and its derivative by the scores."""
        if not isinstance(self._loss, Softmax):
            excess, curvatures = self._hinge(scores, codes, costs)
            slopes = curvatures.mul_(excess)
            return 0.5 * excess.mul_(slopes).sum(dim=0).double(), slopes
        logs = torch.log_softmax(scores, dim=1)
        if self._targets is None:
            own = logs.gather(1, codes[:, None])
            slopes = logs.exp_().scatter_(1, codes[:, None], torch.expm1(own))
        else:
            targets = self._targets[codes].to(logs.dtype)
            own = (targets * logs).sum(dim=1, keepdim=True)
            slopes = logs.exp_().sub_(targets)
        return -(costs @ own.double()), slopes.mul_(costs.to(slopes.dtype)[:, None])

    def _hinge(self, scores: Tensor, codes: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
        """How far each score lies on the wrong side of its margin, and the curvature there."""
        classes = torch.arange(scores.shape[1], device=self.device)
        is_positive = codes[:, None] == classes if self._sets is None else self._sets[codes]
        excess = torch.where(is_positive, (scores - 1).clamp_(max=0), (scores + 1).clamp_(min=0))
        factors = torch.where(is_positive, 2 * self._positive_weights.to(scores.dtype), 2)
        return excess, factors.mul_(costs.to(scores.dtype)[:, None]).mul_(excess != 0)

    def _expansion(self, rows: Tensor, point: Tensor, chosen: Tensor, costs: Tensor) -> Expansion:
        """The loss's expansion on some rows, with only its curvature filled in."""
        weights, intercept = self._factors(point, rows.dtype)
        scores, unused = torch.addmm(intercept, rows, weights), np.empty(0)
        if not isinstance(self._loss, Softmax):
            return Expansion(unused, unused, self._hinge(scores, self._codes[chosen], costs)[1], None)
        proba = torch.softmax(scores, dim=1)
        return Expansion(unused, unused, costs[:, None] * proba, costs.sqrt()[:, None] * proba)

    def preconditioner_at(self, point: Tensor, random: np.random.Generator) -> Preconditioner:
        count = preconditioner.sample_size(len(self.centre))
        drawn = np.sort(random.choice(self.n_rows, min(self.n_rows, CANDIDATES * count), replace=False))
        candidates, sizes = placed(drawn, self.device), []
        for chosen in candidates.split(max(1, self._step // 4)):
            costs = self._costs[chosen].to(self._dtype)
            expansion = self._expansion(self._centred(chosen, self._dtype), point, chosen, costs)
            sizes.append(expansion.diagonal().sum(axis=1).clip(min=0) + 1e-6 * costs)
        places, multiples = preconditioner.importance_sample(on_host(torch.cat(sizes).double()), count, random)
        chosen = candidates[placed(places, self.device)]
        costs = self._costs[chosen] * placed(multiples * (self.n_rows / len(candidates)), self.device)
        rows = self._centred(chosen, torch.float64)
        expansion = self._expansion(rows, point, chosen, costs)
        rows = rows if self._fit_intercept else rows + self._centre
        return preconditioner.build(rows, expansion, self._fit_intercept)
