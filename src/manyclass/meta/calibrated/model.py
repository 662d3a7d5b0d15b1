"""The fitted half of a calibrated classifier: probabilities, and decisions on them."""

from collections.abc import Hashable, Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from manyclass.calibration.calibrator import METHODS, Calibrator
from manyclass.calibration.sigmoids import PairSigmoids
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import Input, Model
from manyclass.core.rows import row_blocks
from manyclass.decision.class_rule import ClassRule
from manyclass.decision.decisions import Decisions, Scored
from manyclass.decision.domain import Cells, Domain
from manyclass.decision.evidence import Evidence, Shift
from manyclass.decision.novelty import ClassCentres
from manyclass.decision.options import DecisionOptions, checked_priors, cost_matrix, review_costs
from manyclass.decision.paths import ClassPaths
from manyclass.decision.policy import Policy
from manyclass.decision.repeats import Repeats
from manyclass.decision.summary import HeldOutSummary
from manyclass.decision.trained_rows import TrainedRows
from manyclass.format.schema import Field, Nested
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import collecting_warnings, counted, listed, warn

CALIBRATION_FIELDS: dict[str, Field] = {
    "_sigmoids": Nested(PairSigmoids, nullable=True, attribute="sigmoids_"),
    "_scaling": Nested((TemperatureScaling, Calibrator), attribute="calibrator_"),
    "_held_out": Nested(HeldOutSummary, nullable=True, attribute="summary_"),
    "_centres": Nested(ClassCentres, nullable=True, attribute="centres_"),
    "_paths": Nested(ClassPaths, nullable=True, attribute="paths_"),
    "_traffic": Nested(HeldOutSummary, nullable=True),
    "_domain": Nested(Domain, nullable=True, attribute="domain_"),
    "_trained_rows": Nested(TrainedRows, nullable=True, attribute="trained_rows_"),
}

# By held-out summary, which calibrating replaces, so that none outlives its evidence or goes into a pickle.
_POLICIES = WeakKeyDictionary[HeldOutSummary, dict[Hashable, tuple[Policy, list[str]]]]()
_KEPT_POLICIES = 8


class CalibratedModel(Model):
    """Probabilities and decisions. A subclass gives its rows' scores, and their cells for the checks on promises."""

    classes_: np.ndarray
    calibrator_: TemperatureScaling | Calibrator
    summary_: HeldOutSummary | None
    rows_are_independent = True
    sigmoids_: PairSigmoids | None = None
    centres_: ClassCentres | None = None
    paths_: ClassPaths | None = None
    rule_: ClassRule | None = None
    repeats_: Repeats | None = None
    _traffic: HeldOutSummary | None = None
    shifts_: Sequence[Shift] = ()
    domain_: Domain | None = None
    trained_rows_: TrainedRows | None = None

    def score_classes(self, X: Input) -> np.ndarray:
        """The scores, (n_samples, n_classes), with `ABSENT_CLASS_SCORE` for a class that was not trained."""
        raise NotImplementedError

    def _points(self, X: Input) -> np.ndarray:
        """The rows as `centres_` knows them."""
        raise NotImplementedError

    @lazy_on_dask
    def predict_proba(self, X: Input) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes_`."""
        self.check_fitted()
        return self._calibrated(self.score_classes(X := self.encoded(X)), X)

    def _calibrated(self, scores: np.ndarray, X: Input) -> np.ndarray:
        """The probabilities of the rows `X`, which have these scores."""
        return self.probabilities_of(scores, None if self.repeats_ is None else self.digests(self.validate(X)))

    def probabilities_of(self, scores: np.ndarray, digests: np.ndarray | None) -> np.ndarray:
        """The probabilities of rows with these scores and digests."""
        proba = self.calibrator_.probabilities(scores)
        return proba if self.repeats_ is None or digests is None else self.repeats_.posterior(proba, digests)

    def chosen_classes(self, probabilities: np.ndarray) -> np.ndarray:
        """The column that `predict` gives for each row of `probabilities`."""
        return probabilities.argmax(axis=1) if self.rule_ is None else self.rule_.choose(probabilities)

    @lazy_on_dask
    def predict(self, X: Input) -> np.ndarray:
        """The likeliest class of each row, or the best one for the `metric`. To abstain, use `decide`."""
        self.check_fitted()
        X = self.validate(X)
        blocks = row_blocks(X, len(self.classes_), 1024) if self.rows_are_independent and row_count(X) else [X]
        return self.classes_[np.concatenate([self.chosen_classes(self.predict_proba(block)) for block in blocks])]

    def decide(
        self,
        X: Input,
        *,
        min_precision: float | None = None,
        confidence: float = 0.95,
        set_coverage: float | None = None,
        set_kind: str = "smallest",
        costs: object = None,
        review_cost: object = None,
        out_of_scope: float | None = None,
        priors: object = None,
    ) -> Decisions:
        """A prediction for each row, and whether to act on it. No promise is made for a row unlike the held-out ones.

        Such a row has a number more than half the training range beyond either end, an amount under a tenth of one that
        was never near zero, or an empty cell or unseen category where under 30 held-out rows had one. A row with 30 or
        more held-out duplicates goes to review if their own precision falls short.

        "adaptive" sets are never empty, so they cover more than asked. With "per_class", a class with too few rows
        (under 9 for 90%) takes the shared threshold. With priors or costs and over six classes, promises are
        approximate, since only each held-out row's top five classes are kept. A model that was shrunk too far
        to keep its class centres judges `out_of_scope` by the top score alone.

        Parameters
        ----------
        min_precision : accept as many rows as possible, with this fraction of them right; the rest go to review. Where
            classes form a hierarchy, a row's `path` stops at the deepest node that can be vouched for.
        confidence : how sure that promise is.
        set_coverage : give each row a set of classes, which holds the true one for this fraction of rows.
        set_kind : "smallest"; "adaptive", whose coverage is more even over easy and hard rows; or "per_class".
        costs : `costs[true][predicted]`, as a dict of dicts, a pandas frame or an array. The cheapest class is chosen.
        review_cost : a number, or one for each true class. Without `costs`, a mistake costs 1.
        out_of_scope : flag rows that are unlike any class, at this rate of false alarms.
        priors : the classes' proportions among these rows, as a dict or an array; or "estimate".
        """
        self.check_fitted()
        promises = {"min_precision": min_precision, "confidence": confidence, "set_coverage": set_coverage}
        others = promises | {"set_kind": set_kind, "out_of_scope": out_of_scope}
        options = self.decision_options(costs, review_cost, priors, **others)
        return self.decide_scored(self.score_rows(self.encoded(X), options.needs_distance), options)

    def decision_options(
        self, costs: object = None, review_cost: object = None, priors: object = None, **others: Input
    ) -> DecisionOptions:
        """The arguments of `decide`, checked, and with all that goes by class in the order of `classes_`."""
        names = self.classes_.tolist()
        matrix, review = cost_matrix(costs, names), review_costs(review_cost, names)
        return DecisionOptions(costs=matrix, review_cost=review, priors=checked_priors(priors, names), **others)

    def policy(self, options: DecisionOptions, probabilities: Iterable[np.ndarray] = ()) -> Policy:
        """The thresholds for these options. Priors that are estimated come from the batches of `probabilities`."""
        return Policy(options, self.classes_, self.evidence, probabilities, self.paths_, self.rule_)

    def decide_scored(self, scored: Scored, options: DecisionOptions, policy: Policy | None = None) -> Decisions:
        """`decide`, for rows that are scored already, with the `policy` for these options if that is known."""
        if scored.is_outside is not None and np.count_nonzero(scored.is_outside):
            count = int(scored.is_outside.any(axis=1).sum())
            self.warn_of_outsiders(count, np.array(scored.is_outside.any(axis=0)), options)
        return (policy or self._kept_policy(options, scored)).decide(scored)

    def _kept_policy(self, options: DecisionOptions, scored: Scored) -> Policy:
        """`policy`, which is worked out only once for the same options, and warns again each time."""
        if self.summary_ is None or isinstance(options.priors, str):
            return self.policy(options, [scored.probabilities])
        kept, key = _POLICIES.setdefault(self.summary_, {}), options.key
        if (found := kept.get(key)) is None:
            with collecting_warnings() as warnings:
                found = self.policy(options), warnings
            if len(kept) >= _KEPT_POLICIES:
                kept.clear()
            kept[key] = found
        for message in found[1]:
            warn(message)
        return found[0]

    @property
    def evidence(self) -> Evidence | None:
        return None if self.summary_ is None else Evidence(self.summary_, self._traffic, self.shifts_)

    @property
    def tells_frequent_rows(self) -> bool:
        """Whether a policy may judge some rows alone, by their digests."""
        return self._traffic is not None and self._traffic.digests is not None

    def score_rows(self, X: Input, with_distance: bool = False) -> Scored:
        """All that a policy needs to know of the rows. Only `with_distance` can it tell those out of scope."""
        X = self.validate(X)
        scores, centres = self.score_classes(X), self.centres_ if with_distance else None
        centroid_distance = None if centres is None else centres.centroid_distance(self._points(X))
        probabilities = self._calibrated(scores, X)
        digests = self.digests(X) if self.tells_frequent_rows else None
        return Scored(
            probabilities, scores.max(axis=1), centroid_distance, self._is_outside(X), self._is_shifted(X), digests
        )

    def digests(self, X: Input) -> np.ndarray | None:
        """64 bits for each row, equal for copies; or None if copies cannot be told."""
        raise NotImplementedError

    def _is_outside(self, X: Input) -> np.ndarray | None:
        """Marks the cells, (n_samples, n_checked_columns), that are unlike those which the promises were tested on."""
        if (domain := self.checked_domain) is None or (blocks := self._cells(X)) is None:
            return None
        is_outside = np.zeros((len(domain.may_be_empty), row_count(X)), bool)
        for cells in blocks:
            is_outside[cells.places] = domain.is_outside(cells)
        return is_outside.T

    @property
    def checked_domain(self) -> Domain | None:
        """The domain, with any value allowed in a column of groups, since a new group has evidence of its own."""
        places = [self.checked_names.index(own.column) for own in self.shifts_ if own.latest is None]
        return self.domain_.opened(places) if places and self.domain_ else self.domain_

    def warn_of_outsiders(self, n_rows: int, is_named: np.ndarray, options: DecisionOptions) -> None:
        """Warn that `n_rows` have a cell outside the domain, in the columns that `is_named` marks."""
        names = [name for name, is_own in zip(self.checked_names, is_named, strict=True) if is_own]
        effects = ["go to review"] * (options.min_precision is not None)
        effects += ["have sets of all classes"] * (options.set_coverage is not None)
        warn(
            f"Found {counted(n_rows, 'row')} unlike those that the model was tested on, with a far-out value, an empty "
            f"cell or a new category in {listed(names)}. Such rows {' and '.join(effects) or 'may well be wrong'}."
        )

    def _is_shifted(self, X: Input) -> np.ndarray | None:
        """Marks the rows, (n_samples, n_shifts), that are of each shift's kind."""
        return None

    def _cells(self, X: Input, fold_of: np.ndarray | None = None) -> Iterable[Cells] | None:
        """The cells of the `checked_names`, if X has any that can be checked."""
        raise NotImplementedError

    @property
    def checked_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def method_(self) -> str:
        method = self.calibrator_.method if isinstance(self.calibrator_, Calibrator) else METHODS[0]
        return method if self.sigmoids_ is None else "pairwise"

    @property
    def temperature_(self) -> float:
        return self.calibrator_.temperature

    def _parts_agree(self, n_pairs: int | None, width: int) -> bool:
        """Whether the loaded parts of the calibration are for the same classes, pairs and features."""
        n_classes, scaling, centres = len(self.classes_), self.calibrator_, self.centres_
        summaries = [self.summary_, self._traffic, *(shift.summary for shift in self.shifts_)]
        return (
            (self.sigmoids_ is None or len(self.sigmoids_) == n_pairs)
            and (not isinstance(scaling, Calibrator) or scaling.n_classes == n_classes)
            and all(summary is None or summary.n_classes == n_classes for summary in summaries)
            and (self.domain_ is None or len(self.domain_.may_be_empty) == len(self.checked_names))
            and (self.paths_ is None or len(self.paths_.nodes) == n_classes)
            and (self.rule_ is None or len(self.rule_.scales) == n_classes)
            and (self.repeats_ is None or self.repeats_.n_classes == n_classes)
            and (centres is None or len(centres.origin) == width)
        )
