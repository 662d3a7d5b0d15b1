"""Measures for several labels a row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from manyclass.core.outcomes import Outcomes, bin_excesses, macro_f1, micro_f1
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.multiclass import checked_labels
from manyclass.core.targets.multilabel import LISTS, SINGLE, MultilabelTarget
from manyclass.core.validation import as_scipy, sample_weights
from manyclass.decision.decisions import top_classes
from manyclass.decision.label_thresholds import LabelThresholds
from manyclass.metrics.evaluation import ClassAccumulator, ClassResult
from manyclass.metrics.inputs import codes_in
from manyclass.utils.errors import InputError

_BLOCK_CELLS = 2**20
RANKS = 5


@dataclass(frozen=True)
class SetEvaluation:
    """The result of `evaluate_sets`.

    Attributes
    ----------
    rows : how many were measured.
    micro_f1, macro_f1 : the F1 of all labels pooled, and the mean of each label's own.
    precision_at_1, precision_at_3, precision_at_5 : the share of a row's likeliest labels that are true.
    hamming_loss : the share of wrong cells among rows by labels.
    subset_accuracy : the share of rows whose whole set is right.
    log_loss : summed over a row's labels.
    ece : the expected calibration error of the probabilities of at least 0.05.
    per_class, undefined_classes : as in `Evaluation`.
    unknown_labels : those that have no column. They count as missed.
    """

    rows: int
    micro_f1: float
    macro_f1: float
    precision_at_1: float
    precision_at_3: float
    precision_at_5: float
    hamming_loss: float
    subset_accuracy: float
    log_loss: float
    ece: float
    per_class: list[ClassResult]
    unknown_labels: list[Any]
    undefined_classes: list[Any]


def evaluate_sets(
    y: ArrayLike | sp.sparray,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    predicted: ArrayLike | sp.sparray | None = None,
) -> SetEvaluation:
    """Measures a model that gives any number of labels a row, as a `SetEvaluation`.

    Parameters
    ----------
    y : a list of true labels for each row, or an indicator matrix.
    probabilities : rows by labels, each from 0 to 1.
    classes : the label of each column. By default those of `y`, in sorted order, or an indicator's columns.
    sample_weight : a weight for each row, of zero or more. By default all are 1.
    predicted : the sets that were given, in either form of `y`. By default the labels above 0.5.

    Examples
    --------
    >>> result = evaluate_sets([["a", "b"], []], [[0.9, 0.4], [0.1, 0.2]], classes=["a", "b"])
    >>> round(result.micro_f1, 3), result.macro_f1, result.precision_at_1, result.hamming_loss
    (0.667, 0.5, 0.5, 0.25)
    """
    proba = np.asarray(probabilities, np.float64)
    if proba.ndim != 2 or not proba.size or not ((proba >= 0) & (proba <= 1)).all():
        raise InputError("probabilities must be rows by labels, each from 0 to 1. Give the output of predict_proba.")
    names = MultilabelTarget.from_labels(y, len(proba)).classes if classes is None else checked_labels(classes)
    code_of = {name: code for code, name in enumerate(names.tolist())}
    if not len(code_of) == len(names) == proba.shape[1]:
        raise InputError(f"There are columns for {proba.shape[1]} labels. Give `classes` a different one for each.")
    halves = LabelThresholds(np.full(len(names), 0.5))
    given = halves if predicted is None else true_sets(predicted, len(proba), code_of)
    true = true_sets(y, len(proba), code_of)
    weights = sample_weights(sample_weight, len(proba))
    return SetAccumulator().add(outcomes_of(true, proba, given, weights)).evaluation(list(code_of), len(names))


def true_sets(y: ArrayLike | sp.sparray, n_rows: int, code_of: dict[Any, int]) -> sp.csr_array:
    """An indicator matrix of `y`, coded by `code_of`, to which new labels are added. Unnamed columns go by position."""
    sets = MultilabelTarget.from_labels(y, n_rows)
    if sets.form not in (LISTS, SINGLE) and not hasattr(y, "columns"):
        if sets.n_classes != len(code_of):
            raise InputError(f"y has {sets.n_classes} columns, but there are {len(code_of)} labels. Give one for each.")
        return sets.members
    codes = codes_in(code_of, sets.classes.tolist())
    rows, labels = sets.members.nonzero()
    return sp.csr_array((np.ones(len(rows), bool), (rows, codes[labels])), (n_rows, len(code_of)))


def outcomes_of(
    true: sp.csr_array,
    probabilities: np.ndarray,
    given: sp.csr_array | LabelThresholds,
    weights: np.ndarray,
    ranks: int = RANKS,
) -> SetOutcomes:
    """Score the rows, a block at a time. `given` is the predicted sets, or the thresholds that choose them."""
    parts, step = [], max(1, _BLOCK_CELLS // probabilities.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(weights), step)):
        proba = probabilities[rows]
        predicted = as_scipy(given.chosen(proba) if isinstance(given, LabelThresholds) else given[rows])
        parts.append(SetOutcomes.of(true[rows], predicted, proba, top_classes(proba, ranks), weights[rows]))
    return SetOutcomes.joined(parts)


class SetAccumulator:
    """Sums of `SetOutcomes`, a batch at a time."""

    def __init__(self) -> None:
        self._classes, self._n_rows = ClassAccumulator(), 0
        self._sums, self._ranked_hits, self._excesses = np.zeros(5), np.zeros(1), np.zeros(1)

    def add(self, outcomes: SetOutcomes) -> Self:
        weights, cells = outcomes.weights, outcomes.likely_cells()
        self._classes.add(outcomes.class_totals(), paired(outcomes)[0])
        of_rows = np.array([np.ones(len(weights)), outcomes.wrong_labels, outcomes.correct, outcomes.row_losses])
        self._sums += np.r_[of_rows @ weights, cells[2].sum()]
        self._ranked_hits = self._ranked_hits + weights @ outcomes.ranked_hits
        self._n_rows, self._excesses = self._n_rows + len(weights), self._excesses + bin_excesses(*cells)
        return self

    def precision_at(self, k: int) -> float:
        return float(self._ranked_hits[:k].sum() / self._sums[0] / k)

    def evaluation(self, names: list[Any], n_known: int) -> SetEvaluation:
        """The measures so far. The first `n_known` of the `names` are the model's labels."""
        totals = self._classes.totals
        weight, wrong, correct, loss, likely = self._sums.tolist()
        per_class, undefined = self._classes.results(names, last_of_equals=False)
        return SetEvaluation(
            rows=self._n_rows,
            micro_f1=micro_f1(*totals),
            macro_f1=macro_f1(*totals),
            precision_at_1=self.precision_at(1),
            precision_at_3=self.precision_at(3),
            precision_at_5=self.precision_at(5),
            hamming_loss=wrong / weight / totals.shape[1],
            subset_accuracy=correct / weight,
            log_loss=loss / weight,
            ece=float(np.abs(self._excesses).sum() / (likely or 1)),
            per_class=per_class,
            unknown_labels=names[n_known:],
            undefined_classes=[names[code] for code in undefined],
        )


def paired(outcomes: SetOutcomes) -> tuple[Outcomes, np.ndarray]:
    """The rows as weighted pairs of a true and a predicted label, and the row of each pair.

    A hit pairs with itself. A row's missed and wrong labels pair with each other in equal parts, and what is left of
    either with "no label", one past the last. So in the matrix of the pairs each label keeps its precision and recall.
    """
    nothing = outcomes.true.shape[1]
    missed, wrong = outcomes.true > outcomes.predicted, outcomes.predicted > outcomes.true
    n_missed, n_wrong = np.diff(missed.indptr), np.diff(wrong.indptr)
    matched = np.minimum(n_missed, n_wrong)
    hit_rows, hits = outcomes.hits.nonzero()
    missed_rows, misses = missed.nonzero()
    wrong_rows, extras = wrong.nonzero()
    both = sp.coo_array(wrong[missed_rows])
    rows = missed_rows[both.row]
    parts = [
        (hit_rows, hits, hits, np.ones(len(hits))),
        (rows, misses[both.row], both.col, matched[rows] / (n_missed * n_wrong)[rows]),
        (missed_rows, misses, np.full(len(misses), nothing), 1 - matched[missed_rows] / n_missed[missed_rows]),
        (wrong_rows, np.full(len(extras), nothing), extras, 1 - matched[wrong_rows] / n_wrong[wrong_rows]),
    ]
    rows, true, predicted, fractions = map(np.concatenate, zip(*parts, strict=True))
    weights = fractions * outcomes.weights[rows]
    kept = np.flatnonzero(weights)
    kept = kept[np.argsort(rows[kept], kind="stable")]
    sure = np.ones(len(kept))
    pairs = Outcomes(true[kept].astype(np.intp), predicted[kept].astype(np.intp), sure, sure, weights[kept])
    return pairs, rows[kept]
