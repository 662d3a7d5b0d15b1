"""Two models on the same rows: whether one is better, and for which classes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtri

from manyclass.core.outcomes import Outcomes, macro_f1
from manyclass.core.targets.label_map import DROPPED, LabelMap
from manyclass.metrics.curves import CONFIDENCE
from manyclass.metrics.predictions import Predictions, checked_predictions
from manyclass.utils.errors import InputError, counted, listed, quoted

Z = float(ndtri(0.5 + CONFIDENCE / 2))

_MIN_MERGED_ROWS = 3


@dataclass(frozen=True)
class Change:
    """A measure of each model. `difference` is the second's less the first's; its paired 95% interval may be None."""

    first: float
    second: float
    difference: float
    low: float | None = None
    high: float | None = None


def change_of(first: float, second: float, *interval: float) -> Change:
    return Change(first, second, second - first, *interval)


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
        `log_loss` is on the classes that both have, and None unless both gave probabilities.
    fixed, broken : how many rows only the second model gets right, and how many only the first.
    p_value : McNemar's exact test of those two counts.
    per_class : the `label`, `rows`, `fixed`, `broken`, `first_recall` and `second_recall` of each class, from the
        greatest gain to the greatest loss.
    classes, matrix : all the labels, and over them the second confusion matrix less the first.
    only_first, only_second : the classes that only one model has. The other gets their rows wrong.
    shared_accuracy : as `accuracy`, without those rows; None if there are none.
    assumed_merges : a dict from each class that seems merged or renamed, to the label that it counts as. No row has
        it, only one model does, and most rows that it was predicted for have that label.
    left_out : how many rows are of classes that `label_map` drops, and so were not compared.
    is_worse : whether the second model is less accurate, by McNemar's test at 5%.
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
    shared_accuracy: Change | None
    assumed_merges: dict[Hashable, Hashable]
    is_worse: bool


@dataclass(frozen=True)
class PairedComparison(Comparison):
    """A comparison with what its page needs: the places of the rows that were compared, and each model's outcomes."""

    kept: np.ndarray = field(repr=False)
    outcomes: tuple[Outcomes, Outcomes] = field(repr=False)


def verdict(result: Comparison, first: str, second: str) -> str:
    """One sentence on which model is more accurate, given their names."""
    if result.p_value < 1 - CONFIDENCE:
        return f"{first if result.is_worse else second} is more accurate, by more than chance."
    if result.fixed + result.broken == 0:
        return "The two models get the same rows right."
    return "These rows do not show that either model is more accurate."


def comparison_notes(result: Comparison, first: str, second: str) -> list[str]:
    """Sentences on the classes that one model or both lack."""
    rows_of, notes = {own.label: own.rows for own in result.per_class}, []
    for name, classes in ((first, result.only_first), (second, result.only_second)):
        if n_rows := sum(rows_of.get(own, 0) for own in classes):
            notes.append(f"Only {name} has {listed(classes, 5)}, so the other gets {counted(n_rows, 'row')} wrong.")
        elif classes:
            notes.append(f"Only {name} has {listed(classes, 5)}, which no row has.")
    if (shared := result.shared_accuracy) is not None:
        notes.append(f"On the classes that both have, accuracy goes from {shared.first:.2%} to {shared.second:.2%}.")
    if merges := list(result.assumed_merges.items()):
        pairs = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in merges[:5]) + " and more" * (
            len(merges) > 5
        )
        notes.append(f"Some classes seem merged or renamed, so they count as their rows' label: {pairs}.")
    if result.only_first or merges:
        notes.append("If classes were merged or renamed, a label map (--label-map) says exactly how.")
    if unknown := result.unknown_labels:
        notes.append(f"Neither model knows {listed(unknown, 5)}. Those rows count as errors of both.")
    return notes


def compare(
    y: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    classes: ArrayLike | None = None,
    second_classes: ArrayLike | None = None,
    *,
    label_map: Mapping[Hashable, Hashable] | None = None,
) -> Comparison:
    """Tests whether one of two models is better on the same rows, and for which classes. Gives a `Comparison`.

    Parameters
    ----------
    y : the true label of each row.
    first, second : each model's predicted labels, or its probabilities as rows by classes. The first is the older.
    classes : as for `evaluate`.
    second_classes : those of the second model, if they differ.
    label_map : as for `AutoClassifier.fit`. It applies to `y` and to the classes of both models.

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
    return compare_predictions(one, other, not is_bare, LabelMap.of(label_map))


def compare_predictions(
    first: Predictions, second: Predictions, are_classes_known: bool = True, label_map: LabelMap | None = None
) -> PairedComparison:
    """`compare` for validated predictions."""
    given = list(dict.fromkeys([*first.names, *second.names]))
    name_of, kept, n_given = {}, np.arange(len(first)), len(first)
    if label_map:
        mapped, is_dropped = label_map.applied(np.array(given))
        name_of, kept = dict(zip(given, mapped.tolist(), strict=True)), np.flatnonzero(~is_dropped[first.outcomes.true])
        if not len(kept):
            raise InputError("The label map drops every class of these rows. Give rows of other classes.")
    first, second = (own.take(kept).renamed(name_of) for own in (first, second))
    apparent: dict[Hashable, Hashable] = {}
    later = set(second.names[: second.n_classes])
    if are_classes_known and not later.isdisjoint(first.names[: first.n_classes]):
        # A new class that takes rows from one that the second model still has is a mistake.
        apparent = {old: new for old, new in _apparent_merges(second, first).items() if new not in later}
        apparent |= _apparent_merges(first, second)
    merges = {old: new for old, new in apparent.items() if not label_map or label_map(str(old)) != DROPPED}
    names = list(dict.fromkeys(merges.get(name, name) for name in (*first.names, *second.names)))
    code_of = {name: code for code, name in enumerate(names)}
    first, second = first.renamed(merges), second.renamed(merges)
    (one, in_first), (other, in_second) = (_recoded(own, code_of) for own in (first, second))
    if not are_classes_known:
        in_first = in_second = np.ones(len(names), bool)
    is_shared = (in_first == in_second)[one.true]
    if (in_first != in_second).any() and not in_first[one.true[is_shared]].any():
        raise InputError(
            f"No row has a class that both models know: one has {listed(first.names[: first.n_classes], 4)}, and the "
            f"other {listed(second.names[: second.n_classes], 4)}. Give models of the same labels."
        )
    shared, (fixed, broken) = [own.take(is_shared) for own in (one, other)], _discordant(one, other)
    matrices = [sp.csr_array((np.ones(len(kept), int), (o.true, o.predicted)), (len(names),) * 2) for o in (one, other)]
    return PairedComparison(
        rows=len(kept),
        accuracy=_change_of_accuracy(one, other),
        macro_f1=change_of(*(macro_f1(*outcomes.class_totals(len(names))) for outcomes in (one, other))),
        log_loss=None if first.likely is None or second.likely is None else _change_of_loss(*shared),
        fixed=fixed,
        broken=broken,
        p_value=(p_value := min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))),
        is_worse=broken > fixed and p_value < 1 - CONFIDENCE,
        per_class=_class_changes(one, other, names),
        classes=names,
        matrix=matrices[1] - matrices[0],
        only_first=[names[code] for code in np.flatnonzero(in_first > in_second)],
        only_second=[names[code] for code in np.flatnonzero(in_first < in_second)],
        left_out=n_given - len(kept),
        unknown_labels=[names[code] for code in np.flatnonzero(~in_first & ~in_second)],
        shared_accuracy=None if is_shared.all() else _change_of_accuracy(*shared),
        assumed_merges=merges,
        kept=kept,
        outcomes=(one, other),
    )


def _apparent_merges(first: Predictions, second: Predictions) -> dict[Hashable, Hashable]:
    """For each class of `first` that neither `second` nor any row has, the label of most rows predicted as it.

    Files that were relabelled by hand would otherwise count all those rows against that model.
    """
    outcomes, later = first.outcomes, set(second.names[: second.n_classes])
    size = len(first.names)
    counts = sp.csr_array((np.ones(len(first)), (outcomes.predicted, outcomes.true)), (size, size))
    totals, is_present, most, commonest = counts.sum(1), counts.sum(0) > 0, counts.max(1).toarray(), counts.argmax(1)
    found = np.flatnonzero(~is_present & (most > totals / 2) & (most >= _MIN_MERGED_ROWS))
    pairs = ((first.names[code], first.names[commonest[code]]) for code in found)
    return {old: new for old, new in pairs if old not in later and new in later}


def _recoded(predictions: Predictions, code_of: dict[Hashable, int]) -> tuple[Outcomes, np.ndarray]:
    """The outcomes in these codes, and a mark on each code that is one of the model's classes."""
    codes, outcomes = np.array([code_of[name] for name in predictions.names]), predictions.outcomes
    is_class = np.bincount(codes[: predictions.n_classes], minlength=len(code_of)) > 0
    return replace(outcomes, true=codes[outcomes.true], predicted=codes[outcomes.predicted]), is_class


def _discordant(one: Outcomes, other: Outcomes) -> tuple[int, int]:
    """How many rows only the second gets right, and how many only the first."""
    return int((other.correct > one.correct).sum()), int((other.correct < one.correct).sum())


def _change_of_accuracy(one: Outcomes, other: Outcomes) -> Change:
    """The change in accuracy, with the adjusted Wald interval for paired proportions (Bonett and Price 2012)."""
    rows = len(one.true) + 2
    gained, lost = ((count + 1) / rows for count in _discordant(one, other))
    reach = Z * ((gained + lost - (gained - lost) ** 2) / rows) ** 0.5
    return change_of(
        one.accuracy(), other.accuracy(), max(gained - lost - reach, -1.0), min(gained - lost + reach, 1.0)
    )


def _change_of_loss(one: Outcomes, other: Outcomes) -> Change:
    rises = other.losses() - one.losses()
    reaches = Z * rises.std(ddof=1) / len(rises) ** 0.5 * np.array([-1, 1]) if len(rises) > 1 else np.zeros(0)
    return change_of(one.log_loss(), other.log_loss(), *(rises.mean() + reaches).tolist())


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
