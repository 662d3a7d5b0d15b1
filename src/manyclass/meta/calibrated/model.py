"""What calibrated classifiers share: probabilities, and decisions on them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from manyclass.calibration.calibrator import METHODS, Calibrator
from manyclass.calibration.sigmoids import PairSigmoids
from manyclass.calibration.temperature import TemperatureScaling
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.decision.decisions import Decisions, Scored
from manyclass.decision.domain import Cells, Domain
from manyclass.decision.evidence import Evidence, Shift
from manyclass.decision.novelty import ClassCentres
from manyclass.decision.options import DecisionOptions, cost_matrix, prior_shares, review_costs
from manyclass.decision.paths import ClassPaths
from manyclass.decision.policy import Policy
from manyclass.decision.summary import HeldOutSummary
from manyclass.decision.trained_rows import TrainedRows
from manyclass.format.schema import Field, Nested
from manyclass.meta.any_rows import rows_of
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import counted, listed, warn
from manyclass.utils.threads import pieces

DECIDING_FIELDS: dict[str, Field] = {
    "_sigmoids": Nested(PairSigmoids, nullable=True),
    "_scaling": Nested((TemperatureScaling, Calibrator)),
    "_held_out": Nested(HeldOutSummary, nullable=True),
    "_centres": Nested(ClassCentres, nullable=True),
    "_paths": Nested(ClassPaths, nullable=True),
    "_traffic": Nested(HeldOutSummary, nullable=True),
    "_domain": Nested(Domain, nullable=True),
    "_trained_rows": Nested(TrainedRows, nullable=True),
}

_BLOCK_CELLS = 2**23


class Deciding:
    classes_: np.ndarray
    class_weight: Any
    n_jobs: int | None
    _scaling: TemperatureScaling | Calibrator
    _held_out: HeldOutSummary | None
    _rows_are_independent = True
    _sigmoids: PairSigmoids | None = None
    _centres: ClassCentres | None = None
    _paths: ClassPaths | None = None
    _traffic: HeldOutSummary | None = None
    _shifts: Sequence[Shift] = ()
    _domain: Domain | None = None
    _trained_rows: TrainedRows | None = None

    def _class_scores(self, X: Any) -> np.ndarray:
        """A column for each class, with `ABSENT_CLASS_SCORE` for one that was not trained."""
        raise NotImplementedError

    def _points(self, X: Any) -> np.ndarray:
        """The rows as `_centres` knows them."""
        raise NotImplementedError

    @lazy_on_dask
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        return self._scaling.probabilities(self._class_scores(X))

    @lazy_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row. To abstain, use `decide`."""
        check_is_fitted(self)
        X, step = self._indexable(X), max(1024, _BLOCK_CELLS // len(self.classes_))
        if (count := row_count(X)) <= step or not self._rows_are_independent:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        blocks = (self._taken(X, np.arange(start, min(start + step, count))) for start in pieces(count, step))
        return self.classes_[np.concatenate([self.predict_proba(block).argmax(axis=1) for block in blocks])]

    def decide(
        self,
        X: Any,
        *,
        min_precision: float | None = None,
        confidence: float = 0.95,
        set_coverage: float | None = None,
        set_kind: str = "smallest",
        costs: Any = None,
        review_cost: Any = None,
        out_of_scope: float | None = None,
        priors: Any = None,
    ) -> Decisions:
        """A prediction for each row, and whether to act on it. No promise is made for a row unlike the held-out ones.

        Parameters
        ----------
        min_precision : accept as many rows as possible, with this share of them right; the rest go to review. Where
            classes form a hierarchy, a row's `path` stops at the deepest node that can be vouched for.
        confidence : how sure that promise is.
        set_coverage : give each row a set of classes, which holds the true one for this share of rows.
        set_kind : "smallest"; "adaptive", whose coverage is more even over easy and hard rows; or "per_class".
        costs : `costs[true][predicted]`, as a dict of dicts, a pandas frame or an array. The cheapest class is chosen.
        review_cost : a number, or one for each true class. Without `costs`, a mistake costs 1.
        out_of_scope : flag rows that are unlike any class, at this rate of false alarms.
        priors : the classes' shares among these rows, as a dict or an array; or "estimate".
        """
        check_is_fitted(self)
        names = self.classes_.tolist()
        options = DecisionOptions(
            min_precision,
            confidence,
            set_coverage,
            set_kind,
            cost_matrix(costs, names),
            review_costs(review_cost, names),
            out_of_scope,
            prior_shares(priors, names),
        )
        scored = self._scored(self._encoded(X), options.needs_distance)
        if scored.is_outside is not None and (count := int(scored.is_outside.any(axis=1).sum())):
            self._warn_of_outsiders(count, np.array(scored.is_outside.any(axis=0)), options)
        return Policy(options, self.classes_, self._evidence, [scored.probabilities], self._paths).decide(scored)

    @property
    def _evidence(self) -> Evidence | None:
        return None if self._held_out is None else Evidence(self._held_out, self._traffic, self._shifts)

    def _scored(self, X: Any, with_distance: bool) -> Scored:
        X = self._indexable(X)
        scores, centres = self._class_scores(X), self._centres if with_distance else None
        centroid_distance = None if centres is None else centres.centroid_distance(self._points(X))
        probabilities = self._scaling.probabilities(scores)
        digests = None if self._traffic is None or self._traffic.digests is None else self._digests(X)
        return Scored(
            probabilities, scores.max(axis=1), centroid_distance, self._is_outside(X), self._is_shifted(X), digests
        )

    def _digests(self, X: Any) -> np.ndarray | None:
        """64 bits for each row, equal for copies; or None if copies cannot be told."""
        raise NotImplementedError

    def _is_outside(self, X: Any) -> np.ndarray | None:
        """Marks the cells, (n_samples, n_checked_columns), that are unlike those which the promises were tested on."""
        if self._domain is None or (blocks := self._cells(X)) is None:
            return None
        is_outside, names = np.zeros((len(self._checked_names), row_count(X)), bool), self._checked_names
        for cells in blocks:
            is_outside[cells.places] = self._domain.is_outside(cells)
        for shift in (own for own in self._shifts if own.latest is None):  # a new group has evidence of its own
            is_outside[names.index(shift.column)] = False
        return is_outside.T

    def _warn_of_outsiders(self, n_rows: int, is_named: np.ndarray, options: DecisionOptions) -> None:
        """`n_rows` have a cell outside the domain, in the columns that `is_named` marks."""
        names = [name for name, is_own in zip(self._checked_names, is_named, strict=True) if is_own]
        effects = ["go to review"] * (options.min_precision is not None)
        effects += ["have sets of all classes"] * (options.set_coverage is not None)
        warn(
            f"Found {counted(n_rows, 'row')} unlike those that the model was tested on, with a far-out value, an empty "
            f"cell or a new category in {listed(names)}. Such rows {' and '.join(effects) or 'may well be wrong'}."
        )

    def _is_shifted(self, X: Any) -> np.ndarray | None:
        """Marks the rows, (n_samples, n_shifts), that are of each shift's kind."""
        return None

    def _cells(self, X: Any, fold_of: np.ndarray | None = None) -> Iterable[Cells] | None:
        """The cells of the `_checked_names`, if X has any that can be checked."""
        raise NotImplementedError

    @property
    def _checked_names(self) -> list[str]:
        raise NotImplementedError

    def _encoded(self, X: Any) -> Any:
        """For several uses of the same rows."""
        return X

    def _taken(self, X: Any, rows: np.ndarray) -> Any:
        return rows_of(X, rows)

    def _indexable(self, X: Any) -> Any:
        raise NotImplementedError

    @property
    def method_(self) -> str:
        method = self._scaling.method if isinstance(self._scaling, Calibrator) else METHODS[0]
        return method if self._sigmoids is None else "pairwise"

    @property
    def temperature_(self) -> float:
        return self._scaling.temperature

    def _parts_agree(self, n_pairs: int | None, width: int) -> bool:
        n_classes, scaling, centres = len(self.classes_), self._scaling, self._centres
        summaries = [self._held_out, self._traffic, *(shift.summary for shift in self._shifts)]
        return (
            (self._sigmoids is None or len(self._sigmoids) == n_pairs)
            and (not isinstance(scaling, Calibrator) or scaling.n_classes == n_classes)
            and all(summary is None or summary.n_classes == n_classes for summary in summaries)
            and (self._domain is None or len(self._domain.may_be_empty) == len(self._checked_names))
            and (self._paths is None or len(self._paths.nodes) == n_classes)
            and (centres is None or len(centres.origin) == width)
        )
