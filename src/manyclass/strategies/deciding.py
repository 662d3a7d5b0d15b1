"""What calibrated classifiers share: probabilities, decisions, and calibrating again on fresh rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from manyclass.compute import progress
from manyclass.compute.threads import pieces, using_threads
from manyclass.core.dask_input import lazy_on_dask
from manyclass.core.errors import InputError, check_known, counted, listed, warn
from manyclass.core.inputs import row_count, sample_weights
from manyclass.core.outcomes import Outcomes
from manyclass.core.state import Field, Part
from manyclass.core.target import Target
from manyclass.metrics.predictions import Predictions
from manyclass.models.search import calibration_rows
from manyclass.probability.calibrator import METHODS, Calibrator, Sample
from manyclass.probability.choice import choose
from manyclass.probability.paths import ClassPaths
from manyclass.probability.policy import Decisions, Policy, Scored
from manyclass.probability.scope import ClassCentres
from manyclass.probability.sigmoids import PairSigmoids
from manyclass.probability.summary import HeldOutSummary, summarised_rows
from manyclass.probability.temperature import NEVER, TemperatureScaling
from manyclass.probability.wishes import Wishes, cost_matrix, prior_shares, review_costs
from manyclass.strategies.any_rows import rows_of

DECIDING_FIELDS: dict[str, Field] = {
    "_sigmoids": Part(PairSigmoids, nullable=True, optional=True),
    "_scaling": Part((TemperatureScaling, Calibrator)),
    "_held_out": Part(HeldOutSummary, nullable=True),
    "_centres": Part(ClassCentres, nullable=True, optional=True),
    "_paths": Part(ClassPaths, nullable=True, optional=True),
}

_FEW_ROWS = 50
_CALIBRATOR_BYTES = 200  # for each class, of one with more than a temperature
_BLOCK_CELLS = 2**23


@dataclass(frozen=True)
class Unseen:
    """Rows that the model was not fitted to, with scores for the classes in `columns`, which `codes` index.

    A label that the model lacks has the code -1. Probabilities are fitted by `weights`, which include those of the
    classes; promises go by `given_weights`, and by the `independent` rows alone. `rows` are their places in X.
    """

    rows: np.ndarray
    scores: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    given_weights: np.ndarray
    folds: np.ndarray | None = None
    independent: np.ndarray | None = None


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

    @property
    def _room_of_a_part(self) -> float:
        """The bytes that the summary, the calibrator and the centres may each take in a file."""
        return np.inf

    def _class_scores(self, X: Any) -> np.ndarray:
        """A column for each class, with `NEVER` for one that was not trained."""
        raise NotImplementedError

    def _points(self, X: Any) -> np.ndarray:
        """The rows as `_centres` knows them."""
        raise NotImplementedError

    @property
    def _has_log_scores(self) -> bool:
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
        """A prediction for each row, and whether to act on it. The promises hold for rows like the held-out ones.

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
        wishes = Wishes(
            min_precision,
            confidence,
            set_coverage,
            set_kind,
            cost_matrix(costs, names),
            review_costs(review_cost, names),
            out_of_scope,
            prior_shares(priors, names),
        )
        scored = self._scored(self._encoded(X), wishes.needs_remoteness)
        return Policy(wishes, self.classes_, self._held_out, [scored.probabilities], self._paths).decide(scored)

    def _scored(self, X: Any, with_remoteness: bool) -> Scored:
        scores, centres = self._class_scores(X), self._centres if with_remoteness else None
        remoteness = None if centres is None else centres.remoteness(self._points(X))
        return Scored(self._scaling.probabilities(scores), scores.max(axis=1), remoteness)

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, method: str = "auto") -> Self:
        """Refit the probabilities and thresholds, but not the classifier, on rows that it was not trained on.

        A label that the model does not know counts against precision. `method` is as for `Calibrated`.
        """
        check_is_fitted(self)
        check_method(method)
        with using_threads(self.n_jobs):
            X, unseen = self._fresh(X, y, sample_weight)
            if len(unseen.rows) < _FEW_ROWS:
                warn(f"The calibration now rests on {counted(len(unseen.rows), 'row')} alone. Give it some hundreds.")
            predictions, kept = self._fit_calibrator(method, unseen, self._has_log_scores)
            if self._centres is not None and self._held_out is not None:
                self._held_out.remoteness = self._centres.remoteness(self._points(self._taken(X, kept)))
        self._note_calibration(predictions.outcomes)
        return self

    def _note_calibration(self, outcomes: Outcomes) -> None:
        pass

    def _encoded(self, X: Any) -> Any:
        """For several uses of the same rows."""
        return X

    def _taken(self, X: Any, rows: np.ndarray) -> Any:
        return rows_of(X, rows)

    def _indexable(self, X: Any) -> Any:
        raise NotImplementedError

    def _fresh(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Unseen]:
        X = self._indexable(X)
        target, given = Target.from_labels(y, row_count(X)), sample_weights(sample_weight, row_count(X))
        rows = calibration_rows(given, len(self.classes_))
        scores = self._class_scores(self._taken(X, rows))
        columns = np.flatnonzero((scores[0] > NEVER / 2) | np.isinf(scores[0]))
        code_of = {name: code for code, name in enumerate(self.classes_[columns].tolist())}
        recoded = np.array([code_of.get(name, -1) for name in target.classes.tolist()])
        codes, given = recoded[target.codes[rows]], given[rows]
        strangers = target.classes[np.unique(target.codes[rows][codes < 0])]
        if (codes < 0).all():
            raise InputError(
                f"The model knows none of the labels, such as {strangers.tolist()[0]!r}. "
                f"Its classes are {listed(code_of)}, of type {type(next(iter(code_of))).__name__}."
            )
        if len(strangers):
            warn(f"{counted(len(strangers), 'label')} unknown to the model, counted as errors: {listed(strangers)}.")
        weights = Target(self.classes_, columns[codes]).row_weights(given * (codes >= 0), self.class_weight)
        if not weights.any():
            raise InputError("class_weight leaves none of these rows any weight. Give rows of other classes.")
        scores = scores if len(columns) == scores.shape[1] else scores[:, columns]
        return X, Unseen(rows, scores, columns, codes, weights, given)

    def _fit_calibrator(
        self, method: str, unseen: Unseen, of_logs: bool, deadline: float = np.inf
    ) -> tuple[Predictions, np.ndarray]:
        """Returns how the rows fared, and the places in X of those that the summary keeps."""
        progress.report("Calibrating")
        sample = Sample(unseen.scores, unseen.codes, unseen.weights, of_logs or self._sigmoids is not None)
        is_fitted = unseen.weights > 0
        is_cramped = method == "auto" and self._room_of_a_part < _CALIBRATOR_BYTES * len(self.classes_)
        choice = choose(
            METHODS[0] if is_cramped else method,
            sample if is_fitted.all() else sample.take(is_fitted),
            None if unseen.folds is None else unseen.folds[is_fitted],
            deadline,
        )
        half_of = np.zeros(len(is_fitted), np.intp)
        half_of[is_fitted] = choice.half_of
        shares, n_classes = replace(choice, half_of=half_of).unseen(unseen.scores), len(self.classes_)
        candidates = np.arange(len(shares)) if unseen.independent is None else unseen.independent
        kept = np.union1d(summarised_rows(candidates, self._room_of_a_part), candidates[is_fitted[candidates]][:1])
        facts = shares[kept], unseen.scores.max(axis=1)[kept], unseen.codes[kept], unseen.given_weights[kept]
        self._held_out, priors = HeldOutSummary(*facts, unseen.columns, n_classes), np.zeros(n_classes)
        priors[unseen.columns] = (unseen.weights / unseen.weights.sum()).astype(shares.dtype) @ shares
        self._held_out.priors, self._scaling = priors / priors.sum(), choice.calibrator
        if self._paths is not None:
            trained = ClassPaths(self._paths.taxonomy, self._paths.nodes[unseen.columns])
            self._held_out.path_limits = trained.limits(facts[0], facts[0].argmax(axis=1), facts[2])
        choice.calibrator.place_among(n_classes, unseen.columns)
        if len(thin := choice.calibrator.thin_classes) and method != "auto":
            warn(
                f"{counted(len(thin), 'class')} had too few rows for {method} calibration, and fell back to the "
                f"shared calibrator: {listed(self.classes_[thin])}."
            )
        true = np.where(unseen.codes < 0, shares.shape[1], unseen.codes)
        names = self.classes_[unseen.columns].tolist()
        return Predictions.coded(names, true, shares, unseen.given_weights), unseen.rows[kept]

    def _fit_centres(self, matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, kept: np.ndarray) -> None:
        """From all rows with weight, of which the summary has those `kept`."""
        assert self._held_out is not None
        totals = np.bincount(codes, weights)
        codes, totals = (np.cumsum(totals > 0) - 1).clip(0)[codes], totals[totals > 0]
        self._centres = ClassCentres.fitted(matrix, codes, weights, len(totals))
        own = codes[kept], weights[kept] / totals[codes[kept]]
        self._held_out.remoteness = self._centres.remoteness(matrix, kept, own)

    @property
    def method_(self) -> str:
        method = self._scaling.method if isinstance(self._scaling, Calibrator) else METHODS[0]
        return method if self._sigmoids is None else "pairwise"

    @property
    def temperature_(self) -> float:
        return self._scaling.temperature

    def _parts_agree(self, n_pairs: int | None, width: int) -> bool:
        n_classes, scaling, summary, centres = len(self.classes_), self._scaling, self._held_out, self._centres
        return (
            (self._sigmoids is None or len(self._sigmoids) == n_pairs)
            and (not isinstance(scaling, Calibrator) or scaling.n_classes == n_classes)
            and (summary is None or summary.n_classes == n_classes)
            and (self._paths is None or len(self._paths.nodes) == n_classes)
            and (centres is None or len(centres.origin) == width)
        )


def check_method(method: str) -> None:
    check_known("calibration method", method, ("auto", *METHODS))


def first_copies(keys: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """One of each set of rows with the same key and class: copies that were held out together are one trial."""
    order = np.lexsort((codes, keys))
    return np.sort(order[np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(codes[order]) != 0)]])
