"""The lowest probability at which rows can be accepted, if a fraction of them must be right (Learn then Test, 2021).

Thresholds are tested from strict to lenient, and the tests stop at the first failure, so together they err no more
often than one. A few early mistakes would end that too soon, so several runs start at different depths and share the
risk; a run that reaches the next start hands its part on (the fallback procedure, Wiens 2003).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from manyclass.decision.tails import beta_cdf, hypergeom_half_cdf

_MAX_CUTS, _MAX_STARTS = 400, 6
_STEPS = 10_000  # in which the best possible precision is found


class Answers(NamedTuple):
    """Held-out rows, each with the thresholds up to which it is answered at all, and answered wrongly.

    Rows of one of the `trials`, such as those of one customer, are not independent evidence.
    """

    answered_until: np.ndarray
    wrong_until: np.ndarray
    weights: np.ndarray
    trials: np.ndarray | None = None

    @classmethod
    def of(
        cls, confidence: np.ndarray, is_right: np.ndarray, weights: np.ndarray, trials: np.ndarray | None = None
    ) -> "Answers":
        """Rows that are answered up to their `confidence`."""
        return cls(confidence, np.where(is_right, -np.inf, confidence), weights, trials)

    def take(self, rows: np.ndarray) -> "Answers":
        trials = None if self.trials is None else self.trials[rows]
        return Answers(self.answered_until[rows], self.wrong_until[rows], self.weights[rows], trials)

    def thresholds(self, max_cuts: int = _MAX_CUTS) -> np.ndarray:
        """Up to `max_cuts` of the rows' own limits, falling, with about equally many rows between them."""
        falling = np.sort(self.answered_until)[::-1]
        ends = np.flatnonzero(np.diff(falling, append=-np.inf))  # ties go together
        if len(ends) > max_cuts:
            ends = np.unique(ends[np.searchsorted(ends, np.linspace(0, ends[-1], max_cuts + 1)[1:].astype(int))])
        return falling[ends]

    def error_rates(self, thresholds: np.ndarray) -> np.ndarray:
        """The error rate among the rows that each threshold answers; zero where it answers none."""
        totals = _sums_from(thresholds, self.answered_until, self.weights)
        return _sums_from(thresholds, self.wrong_until, self.weights) / np.where(totals > 0, totals, 1)

    def squares(self, thresholds: np.ndarray) -> np.ndarray:
        """For each threshold, the sum over the trials of their squared weight in answered rows."""
        if self.trials is None:
            return _sums_from(thresholds, self.answered_until, self.weights**2)
        order = np.lexsort((-self.answered_until, self.trials))
        weights, trials = self.weights[order], self.trials[order]
        before = np.cumsum(weights) - weights
        before -= before[np.searchsorted(trials, trials)]
        return _sums_from(thresholds, self.answered_until[order], weights * (2 * before + weights))


def _sums_from(thresholds: np.ndarray, limits: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """For each threshold, the sum of the `terms` whose limit reaches it."""
    order = np.argsort(-limits, kind="stable")
    return np.r_[0, np.cumsum(terms[order])][np.searchsorted(-limits[order], -thresholds, side="right")]


@dataclass(frozen=True)
class Cuts:
    """Falling `thresholds`; the weight of the rows at or above each; and what those are worth in independent `rows`.

    That worth is Kish's effective sample size of the trials, which holds even if a trial's rows always err together.
    """

    thresholds: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    error_rates: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, is_right: np.ndarray, weights: np.ndarray, max_cuts: int = _MAX_CUTS) -> Self:
        answers = Answers.of(confidence, is_right, weights)
        return cls.at(answers.thresholds(max_cuts), answers)

    @classmethod
    def at(cls, thresholds: np.ndarray, answers: Answers, others: Sequence[Answers] = ()) -> Self:
        """The cuts of `answers`. Each is given the worst error rate that it has there or among any of the `others`."""
        totals = _sums_from(thresholds, answers.answered_until, answers.weights)
        thresholds, totals = thresholds[totals > 0], totals[totals > 0]
        error_rates = np.max([own.error_rates(thresholds) for own in (answers, *others)], axis=0)
        return cls(thresholds, totals, totals**2 / answers.squares(thresholds), error_rates)

    def deepest(self, precision: float, confidence: float) -> int | None:
        """The index of the most lenient cut that passes its test of `precision`, or None."""
        if not len(self.rows):
            return None
        risk, p_values = 1 - confidence, _p_values(self.rows, self.rows * self.error_rates, precision)
        starts, level, found = self._starts(precision, risk), 0.0, None
        for start, stop in zip(starts, [*starts[1:], len(p_values)], strict=True):
            level += risk / len(starts)
            passed = int(np.logical_and.accumulate(p_values[start:stop] <= level).sum())
            found = start + passed - 1 if passed else found
            level *= start + passed == stop
        return found

    def best_precision(self, confidence: float) -> float:
        """The highest precision for which some cut passes, by bisection."""
        low, high = 0, _STEPS
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.deepest(middle / _STEPS, confidence) is None else (middle, high)
        return low / _STEPS

    def refusal(self, precision: float, confidence: float) -> str:
        """Sentences on why no cut passes, and on what would."""
        is_in_reach = len(self.rows) and (self.error_rates[self.rows >= self.rows[-1] / 10] < 1 - precision).any()
        reason = "they are too few" if is_in_reach or not len(self.rows) else "even the surest are wrong too often"
        best, promise = self.best_precision(confidence), promise_of(precision, confidence)
        return (
            f"Nothing is accepted: the held-out rows cannot vouch for {promise}, since {reason}. "
            + (f"The best possible is {best:g}. Ask for that, or add" if best else "They vouch for none. Add")
            + " labelled rows."
        )

    def _starts(self, precision: float, risk: float) -> list[int]:
        """Where runs start: from the first cut that could pass, each about twice as deep. No label is looked at."""
        could_pass = np.flatnonzero(_p_values(self.rows, 0 * self.rows, precision) <= risk / 2)
        if not len(could_pass):
            return [int(self.rows.argmax())]
        reach = np.maximum.accumulate(self.rows)
        growth = reach[-1] / reach[could_pass[0]]
        count = int(np.clip(np.log2(growth) + 1, 1, _MAX_STARTS))
        depths = reach[could_pass[0]] * growth ** ((np.arange(count) + 0.75) / count)
        return np.unique(np.searchsorted(reach, depths).clip(max=len(reach) - 1)).tolist()


def promise_of(precision: float, confidence: float) -> str:
    return f"a precision of {100 * precision:g}% with {100 * confidence:g}% confidence"


def _p_values(rows: np.ndarray, errors: np.ndarray, precision: float) -> np.ndarray:
    """How likely so few errors would be if the precision fell short: in the long run, or in a batch as large again."""
    long_run = beta_cdf(precision, (rows - errors).clip(1e-9), errors + 1)
    count, wrong = np.floor(rows + 1e-6), np.ceil(errors - 1e-6)
    too_many = np.floor((1 - precision) * count + 1e-9) + 1
    next_batch = hypergeom_half_cdf(wrong, count, np.minimum(wrong + too_many, 2 * count))
    return np.maximum(long_run, next_batch)
