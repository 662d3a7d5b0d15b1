"""When a fit must end, and how many rows it has time to prepare.

Building features, digests and folds cannot stop halfway, so they are timed on small samples first.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

_FOR_PREPARING = 0.25  # of the time left
_MAX_RESERVED = 2 / 3  # of the time left, for rows that cannot be sampled
_FIRST_TRIAL, _GROWTH = 500, 4
_FOR_TRIAL = 0.2  # of the time for preparing
_STEADY = 0.7  # of the last time a row; a larger trial that is no faster than this has outgrown the fixed costs
_NEARLY_ALL = 0.8


@dataclass
class Schedule:
    """The `deadline` of a fit, by `time.monotonic`. It moves up as it turns out how long the test rows will take.

    Validation rows are featurised within the fit, and test rows after it. They are evidence, so they are never sampled.
    """

    deadline: float
    n_validation: int = 0
    n_test: int = 0

    def seconds_for_training(self, seconds_left: float, seconds_a_row: float) -> float:
        """What is left of `seconds_left`, once the validation and test rows have taken `seconds_a_row` each."""
        reserved = (self.n_validation + self.n_test) * seconds_a_row
        return max(seconds_left - reserved, (1 - _MAX_RESERVED) * seconds_left)

    def reserve(self, seconds: float) -> None:
        """Keep so many seconds for work after the fit, but never nearly all."""
        self.deadline -= min(seconds, _MAX_RESERVED * self.seconds_left)

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def affordable_rows(self, prepare: Callable[[int], int], n_rows: int, effort: float = 1) -> int:
        """How many of `n_rows` there is time to prepare, if that takes `effort` times as long as in a trial.

        `prepare(count)` makes a trial on about so many rows, and returns how many it had.
        """
        left, count, pace, is_warm = self.seconds_left, min(_FIRST_TRIAL, n_rows), float("inf"), False
        while True:
            started = time.monotonic()
            n_tried = prepare(count)
            before, pace = pace, min(pace, (time.monotonic() - started) / n_tried)
            seconds = _FOR_PREPARING * self.seconds_for_training(left, pace)
            has_time = _NEARLY_ALL * n_rows * pace * effort <= seconds
            is_steady = count > _FIRST_TRIAL and _STEADY * before < pace < before
            is_last = (
                is_steady
                or 2 * n_tried < count
                or _GROWTH * count > n_rows
                or _GROWTH * count * pace > _FOR_TRIAL * seconds
            )
            if has_time or (is_warm and is_last):
                break
            # The first trial may have compiled code, which says nothing of the rows, so it is made twice.
            count, is_warm = count * _GROWTH if is_warm else count, True
        self.reserve(self.n_test * pace)
        return n_rows if has_time else int(seconds / pace / effort)
