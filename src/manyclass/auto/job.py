"""The record that the steps of an automatic job hand to each other."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from manyclass.auto.dependence.links import Links
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.auto.selection.result import Selection


@dataclass
class Job:
    """One run of selection. There is no `selection` if no row can be held out.

    `validate` calibrates on the user's validation rows, if there are any, after each fit that may be the last.
    """

    rows: Featurized
    links: Links
    halving: SuccessiveHalving
    validate: Callable[[], None] = lambda: None
    selection: Selection | None = None
    deadline: float = np.inf  # by `time.monotonic`; that of `halving` is earlier if the model is to be shrunk
    fraction: float = 1.0  # of the rows, which the last fit had time for
    digests: np.ndarray | None = None  # of the rows, if the model may remember their labels
