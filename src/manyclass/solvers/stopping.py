"""The one stopping rule: end when the objective is within a relative `tol` of its optimum."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from manyclass.utils.threads import pieces

FLOAT32_TOL = 1e-5  # the least that float32 products can certify


class Certificate(NamedTuple):
    """An objective, and how far it may lie above the optimum: a duality gap, or a Newton step's forecast gain."""

    objective: float
    error: float


@dataclass(frozen=True)
class Stopping:
    """When to stop. `tol` is relative to the optimum, held between `floor` and `ceiling`: without a penalty the optimum
    may be zero, and one wild target can make it as large as it likes."""

    tol: float
    max_passes: int
    floor: float = 0.0
    ceiling: float = float("inf")

    def passes(self) -> Iterator[int]:
        """Count the passes, with a checkpoint before each: this is where Ctrl-C takes effect."""
        return pieces(self.max_passes, 1)

    def scale(self, objective: float) -> float:
        return min(max(objective, self.floor), self.ceiling)

    def relative_error(self, certificate: Certificate) -> float:
        optimum = self.scale(certificate.objective - certificate.error)
        return certificate.error / optimum if optimum > 0 else 0.0 if certificate.error == 0 else float("inf")

    def is_met(self, certificate: Certificate) -> bool:
        return self.relative_error(certificate) <= self.tol


def has_stalled(errors: list[float], patience: int) -> bool:
    """Whether the last `patience` errors have failed to halve the best of those before them."""
    return len(errors) > patience and not min(errors[-patience:]) < 0.5 * min(errors[:-patience])
