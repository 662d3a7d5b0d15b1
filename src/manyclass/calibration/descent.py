"""The few weights of a calibrator, by the solvers' own L-BFGS: importing SciPy's takes longer than most such fits."""

from collections.abc import Callable

import numpy as np

from manyclass.solvers import lbfgs
from manyclass.solvers.stopping import Stopping


def minimize(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, stopping: Stopping
) -> np.ndarray:
    """`loss` gives a value and its gradient, in units that make the Hessian's diagonal about one."""

    def evaluate(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = loss(point)
        return np.array([value]), gradient

    unscaled = lbfgs.Builder(lambda point: np.copy, 0)
    with np.errstate(all="ignore"):  # a step that overflows is taken back
        return lbfgs.minimise(evaluate, start, lambda a, b: np.array([np.vdot(a, b)]), unscaled, stopping)[0]
