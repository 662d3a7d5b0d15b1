"""Measures for several labels a row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.errors import InputError
from manyclass.core.inputs import sample_weights
from manyclass.core.label_sets import LISTS, SINGLE, LabelSets
from manyclass.core.outcomes import Outcomes
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.target import checked_labels
from manyclass.metrics.evaluation import ClassResult, class_results
from manyclass.probability.label_thresholds import LabelThresholds
from manyclass.probability.ranking import top_classes

_BLOCK_CELLS = 2**20
RANKS = 5


@dataclass(frozen=True)
class SetEvaluation:
    """`per_class` holds the labels that have rows, lowest F1 first. `unknown_labels` count as missed.

    `subset_accuracy` is the share of rows whose whole set is right, and `hamming_loss` that of wrong cells among rows
    by labels. `log_loss` is summed over a row's labels. `ece` is over the probabilities of at least 0.05.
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
    y: Any, probabilities: Any, classes: Any = None, sample_weight: Any = None, *, predicted: Any = None
) -> SetEvaluation:
    """Measure each label's `probabilities`, whose columns follow `classes`, against lists of labels or an indicator.

    `predicted` has the sets that were given, in the same form. By default they are the labels above 0.5.

    >>> result = evaluate_sets([["a", "b"], []], [[0.9, 0.4], [0.1, 0.2]], classes=["a", "b"])
    >>> round(result.micro_f1, 3), result.macro_f1, result.precision_at_1, result.hamming_loss
    (0.667, 0.5, 0.5, 0.25)
    """
    shares = np.asarray(probabilities, np.float64)
    if shares.ndim != 2 or not shares.size or not ((shares >= 0) & (shares <= 1)).all():
        raise InputError("probabilities must be rows by labels, each from 0 to 1. Give the output of predict_proba.")
    names = LabelSets.from_labels(y, len(shares)).classes if classes is None else checked_labels(classes)
    code_of = {name: code for code, name in enumerate(names.tolist())}
    if not len(code_of) == len(names) == shares.shape[1]:
        raise InputError(f"There are columns for {shares.shape[1]} labels. Give `classes` a different one for each.")
    given = (
        LabelThresholds(np.full(len(names), 0.5)) if predicted is None else true_sets(predicted, len(shares), code_of)
    )
    true, weights = true_sets(y, len(shares), code_of), sample_weights(sample_weight, len(shares))
    return evaluation_of(outcomes_of(true, shares, given, weights), list(code_of), len(names))


def true_sets(y: Any, n_rows: int, code_of: dict[Any, int]) -> sp.csr_array:
    """Rows by the labels in `code_of`, which learns of any others. Unnamed columns of an indicator go by position."""
    sets = LabelSets.from_labels(y, n_rows)
    if sets.form not in (LISTS, SINGLE) and not hasattr(y, "columns"):
        if sets.n_classes != len(code_of):
            raise InputError(f"y has {sets.n_classes} columns, but there are {len(code_of)} labels. Give one for each.")
        return sets.members
    codes = np.array([code_of.setdefault(name, len(code_of)) for name in sets.classes.tolist()], np.intp)
    rows, labels = sets.members.nonzero()
    return sp.csr_array((np.ones(len(rows), bool), (rows, codes[labels])), (n_rows, len(code_of)))


def outcomes_of(
    true: sp.csr_array, probabilities: np.ndarray, given: Any, weights: np.ndarray, ranks: int = RANKS
) -> SetOutcomes:
    """`given` is the sets that were predicted, or the thresholds that choose them."""
    parts, step = [], max(1, _BLOCK_CELLS // probabilities.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(weights), step)):
        shares = probabilities[rows]
        predicted = given[rows] if sp.issparse(given) else given.chosen(shares)
        parts.append(SetOutcomes.of(true[rows], predicted, shares, top_classes(shares, ranks), weights[rows]))
    return SetOutcomes.joined(parts)


def evaluation_of(outcomes: SetOutcomes, names: list[Any], n_known: int) -> SetEvaluation:
    pairs, _ = paired(outcomes)
    is_swap = (pairs.true != pairs.predicted) & (np.maximum(pairs.true, pairs.predicted) < len(names))
    swaps = sp.csr_array((pairs.weights[is_swap], (pairs.true[is_swap], pairs.predicted[is_swap])), (len(names),) * 2)
    rivals = swaps.argmax(axis=1).tolist()
    mistakes = {code: rivals[code] for code in np.flatnonzero(np.diff(swaps.indptr)).tolist()}
    per_class, undefined = class_results(names, outcomes.class_totals(), mistakes)
    return SetEvaluation(
        rows=len(outcomes.weights),
        micro_f1=outcomes.micro_f1(),
        macro_f1=outcomes.macro_f1(),
        precision_at_1=outcomes.precision_at(1),
        precision_at_3=outcomes.precision_at(3),
        precision_at_5=outcomes.precision_at(5),
        hamming_loss=outcomes.hamming_loss(),
        subset_accuracy=outcomes.accuracy(),
        log_loss=outcomes.log_loss(),
        ece=outcomes.ece(),
        per_class=per_class,
        unknown_labels=names[n_known:],
        undefined_classes=[names[code] for code in undefined],
    )


def paired(outcomes: SetOutcomes) -> tuple[Outcomes, np.ndarray]:
    """The rows as weighted pairs of a true and a predicted label, and the row of each pair.

    A hit pairs with itself. A row's missed and wrong labels pair with each other in equal shares, and what is left of
    either with "no label", one past the last. So in the matrix of the pairs each label keeps its precision and recall.
    """
    nothing = outcomes.true.shape[1]
    missed, wrong = outcomes.true > outcomes.predicted, outcomes.predicted > outcomes.true
    n_missed, n_wrong = np.diff(missed.indptr), np.diff(wrong.indptr)
    matched = np.minimum(n_missed, n_wrong)
    (hit_rows, hits), (missed_rows, misses), (wrong_rows, extras) = (
        m.nonzero() for m in (outcomes.hits, missed, wrong)
    )
    both = sp.coo_array(wrong[missed_rows])
    rows = missed_rows[both.row]
    parts = [
        (hit_rows, hits, hits, np.ones(len(hits))),
        (rows, misses[both.row], both.col, matched[rows] / (n_missed * n_wrong)[rows]),
        (missed_rows, misses, np.full(len(misses), nothing), 1 - matched[missed_rows] / n_missed[missed_rows]),
        (wrong_rows, np.full(len(extras), nothing), extras, 1 - matched[wrong_rows] / n_wrong[wrong_rows]),
    ]
    rows, true, predicted, shares = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(shares * outcomes.weights[rows])
    kept = kept[np.argsort(rows[kept], kind="stable")]
    sure = np.ones(len(kept))
    pairs = Outcomes(
        true[kept].astype(np.intp), predicted[kept].astype(np.intp), sure, sure, (shares * outcomes.weights[rows])[kept]
    )
    return pairs, rows[kept]
