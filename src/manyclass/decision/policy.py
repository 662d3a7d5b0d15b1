"""From options and held-out rows to thresholds, and from those to a decision for each new row."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyclass.core.targets.taxonomy import ROOT
from manyclass.decision.acceptance import Answers, Cuts, promise_of
from manyclass.decision.class_rule import ClassRule
from manyclass.decision.conformal import SetRule, misfit
from manyclass.decision.decisions import ACCEPT, OUT_OF_SCOPE, REVIEW, Decisions, Scored
from manyclass.decision.evidence import Evidence, Shift
from manyclass.decision.novelty import Familiarity
from manyclass.decision.options import DecisionOptions
from manyclass.decision.paths import THRESHOLDS, ClassPaths
from manyclass.decision.priors import estimated_priors, shifted
from manyclass.decision.summary import HeldOutSummary, true_class_standing
from manyclass.utils.arrays import ratio_or_zero
from manyclass.utils.errors import InputError, counted, listed, quoted, warn

CAVEAT = "These promises hold only for rows like the held-out ones. If your rows have changed, calibrate on fresh ones."
ROUNDING = 1e-6  # held-out scores are float32, and a tie with the threshold must stay one
_OUTCOMES = np.array([ACCEPT, REVIEW, OUT_OF_SCOPE])


class _Choices(NamedTuple):
    """The held-out rows, as the priors and costs would have them."""

    predicted: np.ndarray
    confidence: np.ndarray
    is_worth_review: np.ndarray
    top_probability: np.ndarray
    label_probability: np.ndarray
    mass_above: np.ndarray


class Policy:
    """Sets the thresholds that meet `options`, and applies them.

    `unlabelled` has the probabilities to estimate priors from, and is read only if that is asked for.
    """

    _priors: np.ndarray | None = None
    ratios: np.ndarray | None = None
    sets: SetRule | None = None
    familiarity: Familiarity | None = None
    unreliable = np.zeros(0, np.uint64)  # the digests of frequent rows that go to review, lest they hold up all others
    shift_thresholds: Sequence[float] = ()
    shift_sets: Sequence[SetRule] = ()

    def __init__(
        self,
        options: DecisionOptions,
        classes: np.ndarray,
        evidence: Evidence | None,
        unlabelled: Iterable[np.ndarray],
        paths: ClassPaths | None = None,
        rule: ClassRule | None = None,
    ) -> None:
        self._rule = rule
        self.options, self.classes, self.paths, self.notes = options, classes, paths, list[str]()
        self.threshold, self.expected_share = -np.inf, 1.0
        self._shifts = evidence.shifts if evidence else ()
        promises = (options.min_precision, options.set_coverage, options.out_of_scope)
        if evidence is None:
            self._promise_nothing(any(option is not None for option in (*promises, options.priors)))
            return
        summary = evidence.held_out
        if options.priors is not None:
            self._take_priors(summary, unlabelled)
        if all(promise is None for promise in promises):
            return
        if options.out_of_scope is not None:
            self._limit_scope(summary, options.out_of_scope)
        if options.min_precision is not None:
            self._limit_acceptance(evidence, options.min_precision)
        if options.set_coverage is not None:
            self._limit_sets(evidence, options.set_coverage)
        is_rough = (options.priors is not None or options.has_costs) and summary.top_classes.shape[1] + 1 < len(classes)
        self.notes.append(CAVEAT + " With priors or costs they are approximate." * is_rough)

    def _promise_nothing(self, is_asked: bool) -> None:
        """Without held-out rows, accept nothing at a set precision and put all classes in every set."""
        if is_asked:
            warn(
                "The model has no held-out rows, so it accepts nothing at a set precision, every set has all classes, "
                "nothing is out of scope and its priors stay. Calibrate it on labelled rows."
            )
        if self.options.min_precision is not None:
            self.threshold, self.expected_share = np.inf, 0.0
        if self.options.set_coverage is not None:
            self.sets = SetRule("smallest", np.full(len(self.classes), np.inf), np.arange(0))

    def _take_priors(self, summary: HeldOutSummary, unlabelled: Iterable[np.ndarray]) -> None:
        """Set the new priors, given or estimated, and their ratios to those of training."""
        priors, assumed = self.options.priors, summary.assumed_priors
        self._priors = priors if isinstance(priors, np.ndarray) else estimated_priors(unlabelled, assumed)
        self.ratios = ratio_or_zero(self._priors, assumed)
        if not self.ratios.any():
            raise InputError("The priors leave only classes that had no weight in training. Give others a share.")
        moved = np.argsort(-np.abs(self._priors - assumed), kind="stable")[:3]
        changes = ", ".join(f"{quoted(self.classes[k])} from {assumed[k]:.1%} to {self._priors[k]:.1%}" for k in moved)
        self.notes.append(f"{'Took' if priors is self._priors else 'Estimated'} new priors, which move {changes}.")

    def _weights(self, summary: HeldOutSummary) -> np.ndarray:
        """How much each held-out row counts, under the priors in force."""
        weights = summary.weights / summary.weights.max()
        if self._priors is None:
            return weights
        ratios = ratio_or_zero(self._priors, summary.class_fractions)
        return weights * np.where(summary.is_known, ratios[summary.labels], 1)

    def _held_out_choices(self, summary: HeldOutSummary) -> _Choices:
        """What the policy would choose for the summary's rows."""
        if self.ratios is None and not self.options.has_costs:
            top, never = summary.top_probabilities, np.zeros(len(summary.labels), bool)
            standing = top.max(axis=1), summary.label_probability, summary.mass_above
            return _Choices(summary.top_classes[:, 0], top[:, 0], never, *standing)
        parts = []
        for block, kept in summary.probability_blocks():
            proba, predicted, confidence, _, is_worth_review = self._choose(kept)
            own = true_class_standing(proba, summary.labels[block])
            parts.append((predicted, confidence.astype(np.float32), is_worth_review, proba.max(axis=1), *own))
        return _Choices(*map(np.concatenate, zip(*parts, strict=True)))

    def _path_limits(self, paths: ClassPaths, summary: HeldOutSummary) -> np.ndarray:
        """`ClassPaths.limits` of the summary's rows, under the priors and costs in force."""
        if self.ratios is None and not self.options.has_costs and summary.path_limits is not None:
            return summary.path_limits
        true = np.where(summary.is_known, summary.labels, -1)
        blocks = summary.probability_blocks()
        return np.concatenate([paths.limits(*self._choose(proba)[:2], true[block]) for block, proba in blocks])

    def _limit_scope(self, summary: HeldOutSummary, rate: float) -> None:
        """Set up the flagging of strange rows, with this `rate` of false alarms."""
        self.familiarity = Familiarity(summary)
        if rate < self.familiarity.min_value:
            warn(
                f"No row is flagged as out of scope: the held-out rows cannot vouch for {_percent(rate)} of false "
                f"alarms. The least possible is {np.ceil(self.familiarity.min_value * 1e5) / 1e5:g}."
            )
        else:
            self.notes.append(f"Flagging strange rows, and with them about {_percent(rate)} of ordinary ones.")

    def _answers(self, summary: HeldOutSummary) -> list[Answers]:
        """The summary's rows that the other options let pass: of each period, if it has any, with the latest first."""
        choices, weights = self._held_out_choices(summary), self._weights(summary)
        may_pass = (weights > 0) & ~choices.is_worth_review
        if summary.digests is not None:
            may_pass &= ~np.isin(summary.digests, self.unreliable)
        if self.familiarity is not None:
            may_pass &= self.familiarity.of(summary.top_score, summary.centroid_distance) > self.options.out_of_scope
        if self.paths is None:
            is_right = (choices.predicted == summary.labels) & summary.is_known
            limits = choices.confidence, np.where(is_right, -np.inf, choices.confidence)
        else:
            limits = tuple(self._path_limits(self.paths, summary).T)
        answers = Answers(*limits, weights / (weights.sum() or 1), summary.trials)
        return [answers.take(may_pass & rows) for rows in _periods(summary)]

    def cuts(self, *summaries: HeldOutSummary) -> Cuts:
        """The cuts of the first summary, weighted as fractions of its rows, with the worst error rates of any."""
        first, *others = (answers for summary in summaries for answers in self._answers(summary))
        return Cuts.at(first.thresholds() if self.paths is None else THRESHOLDS, first, others)

    def _limit_acceptance(self, evidence: Evidence, precision: float) -> None:
        """Set the thresholds that give `precision`, or warn that none does."""
        if evidence.traffic is not None:
            self.unreliable = evidence.traffic.unreliable_digests(precision)
        cuts, confidence = self.cuts(*evidence.summaries), self.options.confidence
        promise = promise_of(precision, confidence)
        if (cut := cuts.deepest(precision, confidence)) is not None:
            self.threshold, self.expected_share = float(cuts.thresholds[cut]), float(cuts.weights[cut])
            what = "the deepest node " * bool(self.paths)
            self.notes.append(
                f"Accepting {what}from probability {self.threshold:.4g}, for {promise}. "
                f"That would accept {self.expected_share:.1%} of the held-out rows."
            )
            if count := len(self.unreliable):
                self.notes.append(f"Copies of {counted(count, 'frequent row')} go to review, being wrong too often.")
            self.shift_thresholds = [self._shift_threshold(shift, precision) for shift in self._shifts]
            return
        self.threshold, self.expected_share = np.inf, 0.0
        warn(cuts.refusal(precision, confidence))

    def _shift_threshold(self, shift: Shift, precision: float) -> float:
        """The threshold that gives `precision` on the rows of a shift; infinite if none does."""
        cuts = None if shift.summary is None else self.cuts(shift.summary)
        if cuts is None or (cut := cuts.deepest(precision, self.options.confidence)) is None:
            note = f"All {shift.rows} go to review: no held-out rows vouch for them. Calibrate on fresh ones."
            self.notes.append(note)
            return np.inf
        if (threshold := float(cuts.thresholds[cut])) > self.threshold:
            self.notes.append(f"Accepting {shift.rows} only from probability {threshold:.4g}.")
        return threshold

    def _set_rule(self, summaries: Sequence[HeldOutSummary], coverage: float) -> SetRule:
        """The rule that covers enough of each summary, in each period. Without any, sets have all classes."""
        kind, rules = self.options.set_kind, []
        for summary in summaries:
            choices, weights = self._held_out_choices(summary), self._weights(summary)
            misfits = misfit(kind, choices.label_probability, choices.mass_above, choices.top_probability)
            for rows in (own & summary.is_known & (weights > 0) for own in _periods(summary)):
                sample = misfits[rows], summary.labels[rows], weights[rows]
                rules.append(SetRule.fitted(kind, coverage, *sample, len(self.classes)))
        if not rules:
            return SetRule(kind, np.full(len(self.classes), np.inf), np.arange(0))
        return replace(rules[0], limits=np.max([rule.limits for rule in rules], axis=0))

    def _limit_sets(self, evidence: Evidence, coverage: float) -> None:
        """Set the rules for conformal sets with this `coverage`."""
        kind, n_rows = self.options.set_kind, int(evidence.held_out.is_known.sum())
        self.sets = self._set_rule(evidence.summaries, coverage)
        self.shift_sets = [self._set_rule([own.summary] if own.summary else [], coverage) for own in self._shifts]
        if np.isinf(self.sets.limits).all():
            warn(
                f"Every set has all classes: {counted(n_rows, 'held-out row')} cannot vouch for a coverage of "
                f"{_percent(coverage)}. Ask for less, or add labelled rows."
            )
            return
        if len(thin := self.sets.thin_classes):
            warn(
                f"{counted(len(thin), 'class')} had too few held-out rows for a coverage of their own, and took the "
                f"shared threshold: {listed(self.classes[thin])}."
            )
        whose = "each class's rows" if kind == "per_class" else "rows"
        self.notes.append(f"Sets hold the true class for at least {_percent(coverage)} of {whose}, on average.")

    def _choose(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities in force; the best class, its probability and cost; and whether review is cheaper."""
        proba = probabilities if self.ratios is None else shifted(probabilities, self.ratios)
        rows, costs, review = np.arange(len(proba)), self.options.costs, self.options.review_cost
        predicted = proba.argmax(axis=1) if self._rule is None else self._rule.choose(proba)
        cost = 1 - proba[rows, predicted].astype(np.float64)
        if costs is not None:
            expected = proba @ costs
            cost = expected.min(axis=1)
            is_cheapest = expected <= cost[:, None] + 1e-12 * np.abs(cost[:, None])
            predicted = np.where(is_cheapest, proba, -1).argmax(axis=1)
        is_worth_review = np.zeros(len(rows), bool) if review is None else proba @ review < cost
        return proba, predicted, proba[rows, predicted], cost, is_worth_review

    def _thresholds(self, scored: Scored) -> np.ndarray:
        """The strictest threshold that applies to each row."""
        thresholds = np.full(len(scored.probabilities), self.threshold)
        if scored.is_shifted is not None:
            for rows, threshold in zip(scored.is_shifted.T, self.shift_thresholds, strict=False):
                thresholds[rows] = thresholds[rows].clip(threshold)
        if scored.digests is not None:
            thresholds[np.isin(scored.digests, self.unreliable)] = np.inf
        if scored.is_outside is not None and self.options.min_precision is not None:
            thresholds[scored.is_outside.any(axis=1)] = np.inf
        return thresholds

    def _members(self, proba: np.ndarray, scored: Scored) -> np.ndarray | None:
        """A mask of each row's conformal set, widened for shifted rows and those outside the domain."""
        if self.sets is None:
            return None
        members = self.sets.members(proba)
        if scored.is_shifted is not None:
            for rows, rule in zip(scored.is_shifted.T, self.shift_sets, strict=False):
                members[rows] |= rule.members(proba[rows])
        if scored.is_outside is not None:
            members[scored.is_outside.any(axis=1)] = True
        return members

    @property
    def is_plain(self) -> bool:
        """Whether an ordinary row gets its likeliest class, and `verdict` on that class's probability says the rest."""
        parts = self.ratios, self._rule, self.paths, self.sets, self.options.out_of_scope
        return all(part is None for part in parts) and not (self.options.has_costs or len(self.unreliable))

    def verdict(self, probability: float) -> str:
        return REVIEW if probability < self.threshold - ROUNDING else ACCEPT

    def decide(self, scored: Scored) -> Decisions:
        """Predict each row, and accept it, send it to review or flag it as out of scope."""
        proba, predicted, confidence, cost, is_worth_review = self._choose(scored.probabilities)
        thresholds = self._thresholds(scored) - ROUNDING
        is_unsure, stops = confidence < thresholds, None
        if self.paths is not None and self.options.min_precision is not None:
            stops = self.paths.stops(proba, predicted, thresholds)
            is_unsure = stops.nodes == ROOT
        outcome, familiarity = (is_worth_review | is_unsure).astype(np.intp), None
        if self.options.out_of_scope is not None:
            familiarity = np.ones(len(proba))
            if self.familiarity is not None:
                familiarity = self.familiarity.of(scored.top_score, scored.centroid_distance)
            outcome[familiarity <= self.options.out_of_scope] = 2
        decisions = Decisions(
            prediction=self.classes[predicted],
            probability=confidence,
            decision=_OUTCOMES[outcome],
            probabilities=proba,
            classes=self.classes,
            in_set=self._members(proba, scored),
            expected_cost=cost if self.options.has_costs else None,
            familiarity=familiarity,
            priors=self._priors,
            notes=self.notes,
            codes=predicted,
        )
        if self.paths is None:
            return decisions
        nodes = self.paths.nodes[predicted]
        if stops is not None:
            nodes, confidence = np.where(outcome, nodes, stops.nodes), np.where(outcome, confidence, stops.probability)
        path = np.array(self.paths.taxonomy.path_strings, dtype=object)[nodes]
        return replace(decisions, path=path, path_probability=confidence, nodes=nodes)

    def are_right(self, decisions: Decisions, true: np.ndarray) -> np.ndarray:
        """Whether each decision is right. A path that may stop early is right if it lies along the true one."""
        if self.paths is None or decisions.nodes is None or self.options.min_precision is None:
            return decisions.codes == true
        return self.paths.holds(decisions.nodes, true)


def _periods(summary: HeldOutSummary) -> list[np.ndarray]:
    """A mask of the rows for each period, the latest first."""
    periods = np.zeros(len(summary.labels)) if summary.periods is None else summary.periods
    return [periods == period for period in np.unique(periods)[::-1]]


def _percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"
