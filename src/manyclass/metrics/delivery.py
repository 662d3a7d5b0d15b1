"""What decisions promised, beside what they delivered on labelled rows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from manyclass.compute.sparse import Matrix, entry_rows
from manyclass.decision.decisions import ACCEPT, OUT_OF_SCOPE, Decisions
from manyclass.decision.label_policy import LabelPolicy
from manyclass.decision.policy import Policy


@dataclass(frozen=True)
class Promise:
    """A promise and its outcome. `promised` is None where nothing was, and `delivered` where there were no `rows`."""

    promised: float | None
    delivered: float | None
    rows: int


class Delivery:
    """Sums what a policy's decisions delivered, a batch at a time."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._sums = policy, defaultdict[str, np.ndarray](lambda: np.zeros(2))
        self._covered, self._seen = np.zeros((2, len(policy.classes)))

    def add(self, true: np.ndarray, decisions: Decisions) -> None:
        """Add a batch. A code past the last class is an unknown label: a mistake if accepted, and without a cost."""
        options, is_known = self._policy.options, true < len(decisions.classes)
        is_accepted, is_flagged = (decisions.decision == outcome for outcome in (ACCEPT, OUT_OF_SCOPE))
        own, predicted = true[is_known], decisions.codes[is_known]
        found = {"accepted": is_accepted, "precision": self._policy.are_right(decisions, true)[is_accepted]}
        found |= {"false_alarms": is_flagged[is_known], "unknown_flagged": is_flagged[~is_known]}
        if decisions.in_set is not None:
            found |= {"coverage": decisions.in_set[is_known, own], "set_size": decisions.in_set.sum(axis=1)}
            self._covered += np.bincount(own, found["coverage"], len(self._seen))
            self._seen += np.bincount(own, minlength=len(self._seen))
        if decisions.expected_cost is not None:
            cost = 1.0 * (own != predicted) if options.costs is None else options.costs[own, predicted]
            expected, is_priced = decisions.expected_cost[is_known], is_accepted[is_known]
            if options.review_cost is not None:  # then all that is not accepted is reviewed, at that price
                cost = np.where(is_priced, cost, options.review_cost[own])
                expected = np.where(is_priced, expected, (decisions.probabilities @ options.review_cost)[is_known])
                is_priced = np.ones(len(own), bool)
            found |= {"cost": cost[is_priced], "expected_cost": expected[is_priced]}
        for name, values in found.items():
            self._sums[name] += values.sum(), len(values)

    def promises(self) -> dict[str, Promise]:
        """Each promise that the options make, by name, with what was delivered."""
        options, promised = self._policy.options, dict[str, float | None]()
        if options.may_abstain:
            rate = None if options.min_precision is None else self._policy.expected_share
            promised |= {"precision": options.min_precision, "accepted": rate}
        if options.set_coverage is not None:
            promised |= {"coverage": options.set_coverage, "set_size": None}
        if options.out_of_scope is not None:
            promised |= {"false_alarms": options.out_of_scope, "unknown_flagged": None}
        if options.has_costs:
            promised["cost"] = self._mean("expected_cost")
        found = {name: Promise(value, self._mean(name), int(self._sums[name][1])) for name, value in promised.items()}
        if options.set_kind == "per_class" and self._seen.any():
            mean = float(np.mean(self._covered[self._seen > 0] / self._seen[self._seen > 0]))
            found["class_coverage"] = Promise(options.set_coverage, mean, int(self._seen.sum()))
        return found

    def _mean(self, name: str) -> float | None:
        total, count = self._sums[name]
        return float(total / count) if count else None


class SetDelivery:
    """As `Delivery`, for sets of labels."""

    def __init__(self, policy: LabelPolicy) -> None:
        self._policy, self._counts = policy, np.zeros(5, np.int64)

    def add(self, true: Matrix, probabilities: np.ndarray) -> None:
        """Add a batch, whose `true` labels are a sparse indicator."""
        if self._policy.precision is not None:
            _, given, is_accepted = self._policy.decide(probabilities)
            assert is_accepted is not None
            is_sure = is_accepted[rows := entry_rows(given)]
            n_right = true[rows[is_sure], given.indices[is_sure]].sum() if is_sure.any() else 0
            self._counts += np.array([len(is_accepted), is_accepted.sum(), is_sure.sum(), n_right, true.nnz])

    def promises(self) -> dict[str, Promise]:
        if self._policy.precision is None:
            return {}
        n_rows, n_accepted, n_sure, n_right, n_true = self._counts.tolist()
        return {
            "label_precision": Promise(self._policy.precision, n_right / n_sure if n_sure else None, n_accepted),
            "label_recall": Promise(None, n_right / n_true if n_true else None, n_rows),
            "accepted": Promise(None, n_accepted / n_rows, n_rows),
        }
