"""Two models of sets of labels on the same rows: whether one is better, and for which labels."""

from collections.abc import Hashable, Sized
from dataclasses import dataclass
from typing import cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import ndtr

from manyclass.core.outcomes import macro_f1, micro_f1
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.metrics.comparison import Change, Z, change_of
from manyclass.metrics.curves import CONFIDENCE
from manyclass.metrics.label_sets import true_sets
from manyclass.utils.arrays import ratio_or_zero, row_count
from manyclass.utils.errors import InputError


@dataclass(frozen=True)
class LabelChange:
    """A label's number of `rows`, each model's F1 for it, and how many `fewer_mistakes` the second makes with it."""

    label: Hashable
    rows: int
    first_f1: float
    second_f1: float
    fewer_mistakes: int


@dataclass(frozen=True)
class SetComparison:
    """The result of `compare_sets`.

    Attributes
    ----------
    rows : how many were compared.
    micro_f1, macro_f1, subset_accuracy : each as `Comparison.accuracy`. Only micro-F1 has an interval.
    p_value : of the difference in micro-F1, by the delta method over the rows.
    is_worse : whether the second model has the lower micro-F1, by that test at 5%.
    per_class : the `label`, `rows`, `first_f1`, `second_f1` and `fewer_mistakes` of each label, from the greatest gain
        to the greatest loss.
    """

    rows: int
    micro_f1: Change
    macro_f1: Change
    subset_accuracy: Change
    p_value: float
    is_worse: bool
    per_class: list[LabelChange]


def compare_sets(
    y: ArrayLike | sp.sparray, first: ArrayLike | sp.sparray, second: ArrayLike | sp.sparray
) -> SetComparison:
    """Tests whether one of two models of sets of labels is better on the same rows. Gives a `SetComparison`.

    `y` has the true sets, and `first` and `second` the predicted ones: lists of labels, or indicator matrices.

    >>> compare_sets([["a", "b"], ["b"]], [["a"], ["a"]], [["a", "b"], ["b"]]).micro_f1.difference
    0.6
    """
    if not (n_rows := row_count(cast(Sized, y))):
        raise InputError("There are no labels. Give at least one row.")
    code_of = {name: code for code, name in enumerate(MultilabelTarget.from_labels(y, n_rows).classes.tolist())}
    sets = [true_sets(own, n_rows, code_of).astype(np.int64) for own in (y, first, second)]
    for own in sets:
        own.resize(n_rows, len(code_of))
    true, *given = sets
    totals = [(true.sum(axis=0), own.sum(axis=0), (true * own).sum(axis=0)) for own in given]
    before, after = (micro_f1(*own) for own in totals)
    error = float(np.linalg.norm(_influences(true, given[1], after) - _influences(true, given[0], before)))
    p_value = 2 * float(ndtr(-abs(after - before) / error)) if error else float(after == before)
    return SetComparison(
        rows=n_rows,
        micro_f1=change_of(before, after, after - before - Z * error, after - before + Z * error),
        macro_f1=change_of(*(macro_f1(*own) for own in totals)),
        subset_accuracy=change_of(*(float(np.mean((true != own).sum(axis=1) == 0)) for own in given)),
        p_value=p_value,
        is_worse=after < before and p_value < 1 - CONFIDENCE,
        per_class=_label_changes(list(code_of), totals),
    )


def _influences(true: sp.csr_array, given: sp.csr_array, f1: float) -> np.ndarray:
    """What each row adds to the error of micro-F1, which is a ratio of two sums over the rows."""
    sizes = true.sum(axis=1) + given.sum(axis=1)
    return (2 * (true * given).sum(axis=1) - f1 * sizes) / max(sizes.sum(), 1)


def _label_changes(names: list[Hashable], totals: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> list[LabelChange]:
    scores = (ratio_or_zero(2.0 * hits, actual + given).tolist() for actual, given, hits in totals)
    before, after = (actual + given - 2 * hits for actual, given, hits in totals)
    changes = map(LabelChange, names, totals[0][0].tolist(), *scores, (before - after).tolist())
    return sorted(changes, key=lambda change: -change.fewer_mistakes)


def set_verdict(result: SetComparison, first: str, second: str) -> str:
    """One sentence on which model is better, given their names."""
    if result.p_value < 1 - CONFIDENCE:
        return f"{first if result.is_worse else second} has the higher micro-F1, by more than chance."
    return "These rows do not show that either model has the higher micro-F1."
