"""From wishes and held-out rows to thresholds, and from those to a decision for each new row."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from manyclass.core.errors import InputError, counted, listed, quoted, warn
from manyclass.core.taxonomy import ROOT
from manyclass.probability.acceptance import Cuts
from manyclass.probability.paths import ClassPaths, path_cuts
from manyclass.probability.priors import estimated_priors, ratios, shifted
from manyclass.probability.scope import Familiarity
from manyclass.probability.sets import SetRule, misfit
from manyclass.probability.summary import HeldOutSummary, standing
from manyclass.probability.wishes import Wishes

ACCEPT, REVIEW, OUT_OF_SCOPE = "accept", "review", "out_of_scope"
CAVEAT = "These promises hold only for rows like the held-out ones. If your rows have changed, calibrate on fresh ones."


class Scored(NamedTuple):
    """All that decisions need to know of some rows."""

    probabilities: np.ndarray
    top_score: np.ndarray
    remoteness: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Decisions:
    """Arrays with an entry for each row. What was not asked for is None.

    prediction, probability : the likeliest class, or with costs the cheapest, and its probability.
    decision : "accept", "review" or "out_of_scope".
    probabilities : of all `classes`, under the new `priors` if there are any.
    in_set : rows by classes, True for the members of each conformal set; `sets` lists their labels, likeliest first.
    expected_cost : of the prediction.
    familiarity : the share of held-out rows that looked as strange, or stranger.
    path, path_probability : where classes form a hierarchy, the prediction's path and its probability. With
        `min_precision`, an accepted path stops at the deepest node that can be vouched for.
    notes : the thresholds and what they promise, in sentences.
    """

    prediction: np.ndarray
    probability: np.ndarray
    decision: np.ndarray
    probabilities: np.ndarray = field(repr=False)
    classes: np.ndarray = field(repr=False)
    in_set: np.ndarray | None = field(repr=False)
    expected_cost: np.ndarray | None
    familiarity: np.ndarray | None
    priors: np.ndarray | None
    notes: list[str]
    _codes: np.ndarray = field(repr=False)
    path: np.ndarray | None = None
    path_probability: np.ndarray | None = None
    _nodes: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def sets(self) -> list[list[Any]] | None:
        return None if self.in_set is None else self._sets_of(self.classes)

    def _sets_of(self, names: np.ndarray) -> list[list[Any]]:
        assert self.in_set is not None
        rows, codes = np.nonzero(self.in_set)
        members = names[codes[np.lexsort((-self.probabilities[rows, codes], rows))]].tolist()
        ends = self.in_set.sum(axis=1).cumsum().tolist()
        return [members[start:end] for start, end in zip([0, *ends], ends, strict=False)]


class _Judged(NamedTuple):
    """The held-out rows, as the priors and costs would have them."""

    predicted: np.ndarray
    confidence: np.ndarray
    is_worth_review: np.ndarray
    top_probability: np.ndarray
    label_probability: np.ndarray
    mass_above: np.ndarray


class Policy:
    """`unlabelled` has the probabilities to estimate priors from, and is read only if that is wished."""

    _priors: np.ndarray | None = None
    _ratios: np.ndarray | None = None
    _sets: SetRule | None = None
    _familiarity: Familiarity | None = None

    def __init__(
        self,
        wishes: Wishes,
        classes: np.ndarray,
        summary: HeldOutSummary | None,
        unlabelled: Iterable[np.ndarray],
        paths: ClassPaths | None = None,
    ) -> None:
        self.wishes, self.classes, self.paths, self.notes = wishes, classes, paths, list[str]()
        self.threshold, self.expected_share = -np.inf, 1.0
        promises = (wishes.min_precision, wishes.set_coverage, wishes.out_of_scope)
        if summary is None:
            self._promise_nothing(any(wish is not None for wish in (*promises, wishes.priors)))
            return
        weights = summary.weights / summary.weights.max()
        if wishes.priors is not None:
            weights = weights * self._shift(summary, unlabelled)
        if all(promise is None for promise in promises):
            return
        judged = self._judged(summary)
        may_pass = (weights > 0) & ~judged.is_worth_review
        if wishes.out_of_scope is not None:
            may_pass &= self._limit_scope(summary, wishes.out_of_scope)
        if wishes.min_precision is not None:
            if paths is None:
                is_right = (judged.predicted == summary.labels) & summary.is_known
                cuts = Cuts.of(judged.confidence[may_pass], is_right[may_pass], weights[may_pass])
            else:
                cuts = path_cuts(self._path_limits(paths, summary)[may_pass], weights[may_pass])
            self._limit_acceptance(cuts, wishes.min_precision, weights.sum())
        if wishes.set_coverage is not None:
            misfits = misfit(wishes.set_kind, judged.label_probability, judged.mass_above, judged.top_probability)
            rows = summary.is_known & (weights > 0)
            self._limit_sets(misfits[rows], summary.labels[rows], weights[rows], wishes.set_coverage)
        is_rough = (wishes.priors is not None or wishes.has_costs) and summary.top_classes.shape[1] + 1 < len(classes)
        self.notes.append(CAVEAT + " With priors or costs they are approximate." * is_rough)

    def _promise_nothing(self, is_wished: bool) -> None:
        if is_wished:
            warn(
                "The model has no held-out rows, so it accepts nothing at a set precision, every set has all classes, "
                "nothing is out of scope and its priors stay. Calibrate it on labelled rows."
            )
        if self.wishes.min_precision is not None:
            self.threshold, self.expected_share = np.inf, 0.0
        if self.wishes.set_coverage is not None:
            self._sets = SetRule("smallest", np.full(len(self.classes), np.inf), np.arange(0))

    def _shift(self, summary: HeldOutSummary, unlabelled: Iterable[np.ndarray]) -> np.ndarray:
        """Returns how much more each held-out row now counts."""
        priors, assumed = self.wishes.priors, summary.assumed_priors
        self._priors = priors if isinstance(priors, np.ndarray) else estimated_priors(unlabelled, assumed)
        self._ratios = ratios(self._priors, assumed)
        if not self._ratios.any():
            raise InputError("The priors leave only classes that had no weight in training. Give others a share.")
        moved = np.argsort(-np.abs(self._priors - assumed), kind="stable")[:3]
        changes = ", ".join(f"{quoted(self.classes[k])} from {assumed[k]:.1%} to {self._priors[k]:.1%}" for k in moved)
        self.notes.append(f"{'Took' if priors is self._priors else 'Estimated'} new priors, which move {changes}.")
        return np.where(summary.is_known, ratios(self._priors, summary.class_shares)[summary.labels], 1)

    def _judged(self, summary: HeldOutSummary) -> _Judged:
        if self._ratios is None and not self.wishes.has_costs:
            top, never = summary.top_probabilities[:, 0], np.zeros(len(summary.labels), bool)
            return _Judged(summary.top_classes[:, 0], top, never, top, summary.label_probability, summary.mass_above)
        parts = []
        for block, rebuilt in summary.rebuilt():
            shares, predicted, confidence, _, is_worth_review = self._chosen(rebuilt)
            own = standing(shares, summary.labels[block])
            parts.append((predicted, confidence.astype(np.float32), is_worth_review, shares.max(axis=1), *own))
        return _Judged(*map(np.concatenate, zip(*parts, strict=True)))

    def _path_limits(self, paths: ClassPaths, summary: HeldOutSummary) -> np.ndarray:
        if self._ratios is None and not self.wishes.has_costs and summary.path_limits is not None:
            return summary.path_limits
        true = np.where(summary.is_known, summary.labels, -1)
        return np.concatenate(
            [paths.limits(*self._chosen(shares)[:2], true[block]) for block, shares in summary.rebuilt()]
        )

    def _limit_scope(self, summary: HeldOutSummary, rate: float) -> np.ndarray:
        """Returns which held-out rows are in scope."""
        self._familiarity = Familiarity(summary)
        if rate < self._familiarity.least:
            warn(
                f"No row is flagged as out of scope: the held-out rows cannot vouch for {_percent(rate)} of false "
                f"alarms. The least possible is {np.ceil(self._familiarity.least * 1e5) / 1e5:g}."
            )
        else:
            self.notes.append(f"Flagging strange rows, and with them about {_percent(rate)} of ordinary ones.")
        return self._familiarity.of(summary.top_score, summary.remoteness) > rate

    def _limit_acceptance(self, cuts: Cuts, precision: float, total_weight: float) -> None:
        confidence = self.wishes.confidence
        promise = f"a precision of {_percent(precision)} with {_percent(confidence)} confidence"
        if (cut := cuts.deepest(precision, confidence)) is not None:
            self.threshold, self.expected_share = float(cuts.thresholds[cut]), float(cuts.weights[cut] / total_weight)
            what = "the deepest node " * bool(self.paths)
            self.notes.append(
                f"Accepting {what}from probability {self.threshold:.4g}, for {promise}. "
                f"That would accept {self.expected_share:.1%} of the held-out rows."
            )
            return
        self.threshold, self.expected_share = np.inf, 0.0
        is_in_reach = len(cuts.rows) and (cuts.error_rates[cuts.rows >= cuts.rows[-1] / 10] < 1 - precision).any()
        reason = "they are too few" if is_in_reach or not len(cuts.rows) else "even the surest are wrong too often"
        best = cuts.best_precision(confidence)
        warn(
            f"Nothing is accepted: the held-out rows cannot vouch for {promise}, since {reason}. "
            + (f"The best possible is {best:g}. Ask for that, or add" if best else "They vouch for none. Add")
            + " labelled rows."
        )

    def _limit_sets(self, misfits: np.ndarray, labels: np.ndarray, weights: np.ndarray, coverage: float) -> None:
        kind = self.wishes.set_kind
        self._sets = SetRule.fitted(kind, coverage, misfits, labels, weights, len(self.classes))
        if np.isinf(self._sets.limits).all():
            warn(
                f"Every set has all classes: {counted(len(labels), 'held-out row')} cannot vouch for a coverage of "
                f"{_percent(coverage)}. Ask for less, or add labelled rows."
            )
            return
        if len(thin := self._sets.thin_classes):
            warn(
                f"{counted(len(thin), 'class')} had too few held-out rows for a coverage of their own, and took the "
                f"shared threshold: {listed(self.classes[thin])}."
            )
        whose = "each class's rows" if kind == "per_class" else "rows"
        self.notes.append(f"Sets hold the true class for at least {_percent(coverage)} of {whose}, on average.")

    def _chosen(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities in force; the best class, its probability and cost; and whether review is cheaper."""
        shares = probabilities if self._ratios is None else shifted(probabilities, self._ratios)
        rows, costs, review = np.arange(len(shares)), self.wishes.costs, self.wishes.review_cost
        predicted = shares.argmax(axis=1)
        cost = 1 - shares[rows, predicted].astype(np.float64)
        if costs is not None:
            expected = shares @ costs
            cost = expected.min(axis=1)
            is_cheapest = expected <= cost[:, None] + 1e-12 * np.abs(cost[:, None])
            predicted = np.where(is_cheapest, shares, -1).argmax(axis=1)
        is_worth_review = np.zeros(len(rows), bool) if review is None else shares @ review < cost
        return shares, predicted, shares[rows, predicted], cost, is_worth_review

    def decide(self, scored: Scored) -> Decisions:
        shares, predicted, confidence, cost, is_worth_review = self._chosen(scored.probabilities)
        # The held-out probabilities are float32, and a tie with the threshold must stay one.
        is_unsure, stops = confidence.astype(np.float32) < self.threshold, None
        if self.paths is not None and self.wishes.min_precision is not None:
            stops = self.paths.stops(shares, predicted, self.threshold)
            is_unsure = stops.nodes == ROOT
        outcome, familiarity = (is_worth_review | is_unsure).astype(np.intp), None
        if self.wishes.out_of_scope is not None:
            familiarity = self._familiarity.of(*scored[1:]) if self._familiarity else np.ones(len(shares))
            outcome[familiarity <= self.wishes.out_of_scope] = 2
        decisions = Decisions(
            prediction=self.classes[predicted],
            probability=confidence,
            decision=np.array([ACCEPT, REVIEW, OUT_OF_SCOPE])[outcome],
            probabilities=shares,
            classes=self.classes,
            in_set=None if self._sets is None else self._sets.members(shares),
            expected_cost=cost if self.wishes.has_costs else None,
            familiarity=familiarity,
            priors=self._priors,
            notes=self.notes,
            _codes=predicted,
        )
        if self.paths is None:
            return decisions
        nodes = self.paths.nodes[predicted]
        if stops is not None:
            nodes, confidence = np.where(outcome, nodes, stops.nodes), np.where(outcome, confidence, stops.probability)
        path = np.array(self.paths.taxonomy.spelled_paths, dtype=object)[nodes]
        return replace(decisions, path=path, path_probability=confidence, _nodes=nodes)

    def are_right(self, decisions: Decisions, true: np.ndarray) -> np.ndarray:
        """A path that may stop early is right if it lies along the true one."""
        if self.paths is None or decisions._nodes is None or self.wishes.min_precision is None:
            return decisions._codes == true
        return self.paths.holds(decisions._nodes, true)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
