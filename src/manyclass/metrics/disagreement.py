"""Where two models disagree, on rows that need no labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manyclass.utils.errors import InputError

_EXAMPLES = 5


@dataclass(frozen=True)
class DisagreeingPair:
    """The number of `rows` that one model takes for `first` and the other for `second`, and the first `examples`."""

    first: Hashable
    second: Hashable
    rows: int
    examples: list[int]


@dataclass(frozen=True)
class Disagreement:
    """The result of `disagreement`.

    Attributes
    ----------
    rows, differing : how many rows there are, and on how many the predictions differ.
    pairs : the `first` model's prediction, the `second`'s, their number of `rows` and the numbers of a few `examples`,
        commonest first. Of sets of labels, each prediction is a tuple of the labels that the other lacks.
    """

    rows: int
    differing: int
    pairs: list[DisagreeingPair]


def disagreement(first: ArrayLike, second: ArrayLike) -> Disagreement:
    """Finds where two models' predictions for the same rows differ, as a `Disagreement`.

    `first` and `second` have a label, or a list of labels, for each row.

    >>> disagreement(list("aabb"), list("abbb")).pairs
    [DisagreeingPair(first='a', second='b', rows=1, examples=[1])]
    """
    one, other = (own if isinstance(own, list) else np.asarray(own).tolist() for own in (first, second))
    if not (isinstance(one, list) and isinstance(other, list) and len(one) == len(other)):
        raise InputError("Give a prediction of each model for each row.")
    (counter := DisagreementCounter()).add(one, other, range(len(one)))
    return counter.result()


class DisagreementCounter:
    """Counts the pairs of differing predictions, a batch at a time."""

    def __init__(self) -> None:
        self.n_rows, self._counts = 0, Counter[tuple[Hashable, Hashable]]()
        self._examples = defaultdict[tuple[Hashable, Hashable], list[int]](list)

    def add(self, first: Collection[object], second: Iterable[object], row_numbers: Iterable[int]) -> None:
        self.n_rows += len(first)
        for one, other, number in zip(first, second, row_numbers, strict=True):
            if one != other and (pair := (_difference(one, other), _difference(other, one))) != ((), ()):
                self._counts[pair] += 1
                if self._counts[pair] <= _EXAMPLES:
                    self._examples[pair].append(number)

    def result(self) -> Disagreement:
        pairs = [DisagreeingPair(*pair, count, self._examples[pair]) for pair, count in self._counts.most_common()]
        return Disagreement(self.n_rows, self._counts.total(), pairs)


def _difference(own: object, other: object) -> Hashable:
    """A class as it is; or those labels of a set that the `other` lacks."""
    if isinstance(own, list | tuple | set | frozenset) and isinstance(other, list | tuple | set | frozenset):
        return tuple(sorted(set(own) - set(other), key=str))
    return own
