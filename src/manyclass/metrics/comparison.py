"""Two models on the same rows: whether one is better, and for which classes."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtri

from manyclass.core.outcomes import Outcomes, macro_f1
from manyclass.metrics.curves import CONFIDENCE
from manyclass.metrics.predictions import Predictions, checked_predictions
from manyclass.utils.errors import InputError, counted, listed

_Z = float(ndtri(0.5 + CONFIDENCE / 2))


@dataclass(frozen=True)
class Change:
    """A measure of each model. `difference` is the second's less the first's; its paired 95% interval may be None."""

    first: float
    second: float
    difference: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class ClassChange:
    """Of a class's `rows`, those that only the second model gets right are `fixed`, and the reverse `broken`."""

    label: Hashable
    rows: int
    fixed: int
    broken: int
    first_recall: float
    second_recall: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    rows : how many were compared.
    accuracy, macro_f1, log_loss : each has the `first` model's value, the `second`'s, and the `difference`, which is
        the second's less the first's. Accuracy and log-loss have its paired 95% interval, from `low` to `high`.
        `log_loss` is None unless both models gave probabilities.
    fixed, broken : how many rows only the second model gets right, and how many only the first.
    p_value : McNemar's exact test of those two counts.
    per_class : the `label`, `rows`, `fixed`, `broken`, `first_recall` and `second_recall` of each class, from the
        greatest gain to the greatest loss.
    classes, matrix : all the labels, and over them the second confusion matrix less the first.
    only_first, only_second : the classes that only one model has. To predict one is a mistake.
    left_out : how many rows are of those classes, and so were not compared.
    unknown_labels : those that neither model has. Their rows are errors of both.
    """

    rows: int
    accuracy: Change
    macro_f1: Change
    log_loss: Change | None
    fixed: int
    broken: int
    p_value: float
    per_class: list[ClassChange]
    classes: list[Any]
    matrix: sp.csr_array
    only_first: list[Any]
    only_second: list[Any]
    left_out: int
    unknown_labels: list[Any]


@dataclass(frozen=True)
class PairedComparison(Comparison):
    """A comparison with what its page needs: the places of the rows that were compared, and each model's outcomes."""

    kept: np.ndarray = field(repr=False)
    outcomes: tuple[Outcomes, Outcomes] = field(repr=False)


def verdict(result: Comparison, first: str, second: str) -> str:
    """One sentence on which model is more accurate, given their names."""
    if result.p_value < 1 - CONFIDENCE:
        return f"{second if result.fixed > result.broken else first} is more accurate, by more than chance."
    if result.fixed + result.broken == 0:
        return "The two models get the same rows right."
    return "These rows do not show that either model is more accurate."


def comparison_notes(result: Comparison, first: str, second: str) -> list[str]:
    """Sentences on the classes that one model or both lack."""
    owners = (first, result.only_first), (second, result.only_second)
    notes = [f"Only {name} has {listed(classes, 5)}." for name, classes in owners if classes]
    if notes:
        left_out = f", which leaves out {counted(result.left_out, 'row')}" * bool(result.left_out)
        notes.insert(0, f"The models have different classes, and are compared on those they share{left_out}.")
    if unknown := result.unknown_labels:
        notes.append(f"Neither model knows {listed(unknown, 5)}. Those rows count as errors of both.")
    return notes


def compare(
    y: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    classes: ArrayLike | None = None,
    second_classes: ArrayLike | None = None,
) -> Comparison:
    """Tests whether one of two models is better on the same rows, and for which classes. Gives a `Comparison`.

    Parameters
    ----------
    y : the true label of each row.
    first, second : each model's predicted labels, or its probabilities as rows by classes.
    classes : as for `evaluate`.
    second_classes : those of the second model, if they differ.

    Examples
    --------
    >>> result = compare(list("aaabbb"), list("aabbaa"), list("aaabba"))
    >>> result.fixed, result.broken, result.p_value
    (2, 0, 0.5)
    """
    second_classes = classes if second_classes is None else second_classes
    one, other = checked_predictions(y, first, classes), checked_predictions(y, second, second_classes)
    # Bare labels do not tell which classes a model has.
    is_bare = (one.likely is None and classes is None) or (other.likely is None and second_classes is None)
    return compare_predictions(one, other, not is_bare)


def compare_predictions(first: Predictions, second: Predictions, are_classes_known: bool = True) -> PairedComparison:
    """`compare` for validated predictions."""
    code_of = {name: code for code, name in enumerate(dict.fromkeys([*first.names, *second.names]))}
    names, recoded = list(code_of), np.array([code_of[name] for name in second.names])
    in_first, in_second = np.arange(len(names)) < first.n_classes, np.zeros(len(names), bool)
    in_second[recoded[: second.n_classes]] = True
    if not are_classes_known:
        in_first = in_second = np.ones(len(names), bool)
    kept = np.flatnonzero((in_first == in_second)[first.outcomes.true])
    if (in_first != in_second).any() and not in_first[first.outcomes.true[kept]].any():
        raise InputError(
            f"No row has a class that both models know: one has {listed(first.names[: first.n_classes], 4)}, and the "
            f"other {listed(second.names[: second.n_classes], 4)}. Give models of the same labels."
        )
    one, other = first.outcomes.take(kept), second.outcomes.take(kept)
    other = replace(other, true=one.true, predicted=recoded[other.predicted])
    fixed, broken = int((other.correct > one.correct).sum()), int((other.correct < one.correct).sum())
    matrices = [sp.csr_array((np.ones(len(kept), int), (o.true, o.predicted)), (len(names),) * 2) for o in (one, other)]
    return PairedComparison(
        rows=len(kept),
        accuracy=_change(one.accuracy(), other.accuracy(), *_paired_interval(fixed, broken, len(kept))),
        macro_f1=_change(*(_shared_macro_f1(outcomes, in_first == in_second) for outcomes in (one, other))),
        log_loss=None if first.likely is None or second.likely is None else _change_of_loss(one, other),
        fixed=fixed,
        broken=broken,
        p_value=min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5))),
        per_class=_class_changes(one, other, names),
        classes=names,
        matrix=matrices[1] - matrices[0],
        only_first=[names[code] for code in np.flatnonzero(in_first > in_second)],
        only_second=[names[code] for code in np.flatnonzero(in_first < in_second)],
        left_out=len(first) - len(kept),
        unknown_labels=[names[code] for code in np.flatnonzero(~in_first & ~in_second)],
        kept=kept,
        outcomes=(one, other),
    )


def _change(first: float, second: float, *interval: float) -> Change:
    return Change(first, second, second - first, *interval)


def _paired_interval(fixed: int, broken: int, rows: int) -> tuple[float, float]:
    """Wald's interval of the gain, with one more row fixed and broken (Bonett and Price 2012) to suit few rows."""
    gained, lost = (fixed + 1) / (rows + 2), (broken + 1) / (rows + 2)
    reach = _Z * ((gained + lost - (gained - lost) ** 2) / (rows + 2)) ** 0.5
    return max(gained - lost - reach, -1.0), min(gained - lost + reach, 1.0)


def _change_of_loss(one: Outcomes, other: Outcomes) -> Change:
    rises = other.losses() - one.losses()
    reaches = _Z * rises.std(ddof=1) / len(rises) ** 0.5 * np.array([-1, 1]) if len(rises) > 1 else np.zeros(0)
    return _change(one.log_loss(), other.log_loss(), *(rises.mean() + reaches).tolist())


def _shared_macro_f1(outcomes: Outcomes, is_shared: np.ndarray) -> float:
    return macro_f1(*(totals[is_shared] for totals in outcomes.class_totals(len(is_shared))))


def _class_changes(one: Outcomes, other: Outcomes, names: list[Any]) -> list[ClassChange]:
    """The change for each class that has rows, from the greatest gain to the greatest loss."""
    masks = np.ones(len(one.true), bool), other.correct > one.correct, other.correct < one.correct, one.correct
    rows, fixed, broken, hits = (np.bincount(one.true[chosen], minlength=len(names)).tolist() for chosen in masks)
    changes = [
        ClassChange(name, count, gained, lost, right / count, (right + gained - lost) / count)
        for name, count, gained, lost, right in zip(names, rows, fixed, broken, hits, strict=True)
        if count
    ]
    return sorted(changes, key=lambda change: change.broken - change.fixed)
