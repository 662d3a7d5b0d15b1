"""Labelled rows that a model was not fitted to: what calibration and promises rest on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from manyclass.core.model import Input
from manyclass.core.outcomes import RowScorer
from manyclass.core.targets.class_spelling import ClassNames
from manyclass.core.targets.multiclass import Target
from manyclass.utils.errors import InputError, listed
from manyclass.utils.threads import Result, map_blocks

FREQUENT = 10  # copies of a row
_MANY_COPIES = 0.01  # of the rows
_BLOCK_CELLS, _MIN_BLOCK_ROWS = 2**20, 32


class Fresh(NamedTuple):
    """Checked rows for `calibrate`. One that the model was trained on has no weight. `copies` are equal for copies."""

    X: Input
    target: Target
    weights: np.ndarray
    groups: np.ndarray | None
    copies: np.ndarray | None

    def codes_among(self, classes: np.ndarray) -> np.ndarray:
        """Each row's place among `classes`, or -1. Raises `InputError` if no row with weight has one."""
        code_of = {name: code for code, name in enumerate(classes.tolist())}
        names = ClassNames(name for name in code_of if isinstance(name, str))
        labels = (names.canonical(own) if isinstance(own, str) else own for own in self.target.classes.tolist())
        codes = np.array([code_of.get(label, -1) for label in labels])[self.target.codes]
        if (codes[self.weights > 0] < 0).all():
            raise InputError(
                f"The model knows none of the labels, such as {self.target.classes.tolist()[0]!r}. "
                f"Its classes are {listed(code_of)}, of type {type(next(iter(code_of))).__name__}."
            )
        return codes


class Sampling(NamedTuple):
    """The `places`, ascending, of the rows whose scores are held in memory, and the scorer of the other rows."""

    places: np.ndarray
    score: RowScorer


@dataclass(frozen=True)
class CalibrationSet:
    """Rows that the model was not fitted to, with scores for the classes in `columns`, which `codes` index.

    A label that the model lacks has the code -1. Probabilities are fitted by `weights`, which include those of the
    classes; promises go by `given_weights`. `rows` are their places in X. `copies` and `groups` are equal for rows that
    are no independent evidence.

    With a `sampling`, the rows times the classes are too many to hold, so `scores` are those of a sample. Everything is
    then fitted to that sample, and judged on all rows, which are scored a block at a time.
    """

    rows: np.ndarray
    scores: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    given_weights: np.ndarray
    folds: np.ndarray | None = None
    copies: np.ndarray | None = None
    groups: np.ndarray | None = None
    digests: np.ndarray | None = None  # if the model remembers the labels of rows
    sampling: Sampling | None = None

    @property
    def sampled(self) -> np.ndarray:
        """The places of the rows that `scores` are for."""
        return np.arange(len(self.rows)) if self.sampling is None else self.sampling.places

    def sample(self) -> Self:
        """The set of just those rows."""
        if self.sampling is None:
            return self
        names = "rows", "codes", "weights", "given_weights", "folds", "copies", "groups", "digests"
        parts = {name: own[self.sampled] for name in names if (own := getattr(self, name)) is not None}
        return replace(self, **parts, sampling=None)

    def scores_at(self, places: np.ndarray) -> np.ndarray:
        """The scores of the rows at these ascending `places`."""
        if self.sampling is None:
            return self.scores if len(places) == len(self.scores) else self.scores[places]
        slots = np.searchsorted(self.sampled, places).clip(max=len(self.sampled) - 1)
        if not (is_held := self.sampled[slots] == places).any():
            return self.sampling.score(self.rows[places]).astype(self.scores.dtype, copy=False)
        scores = self.scores[slots]
        if not is_held.all():
            scores[~is_held] = self.sampling.score(self.rows[places[~is_held]])
        return scores

    @property
    def are_trained(self) -> bool:
        """Whether the last fit has these rows, which were only held out of a fold."""
        return self.folds is not None

    def independent(self) -> np.ndarray:
        """The places of one row from each set of copies, drawn in a way that the rows' order has no say in."""
        if self.copies is None:
            return np.arange(len(self.rows))
        order = np.lexsort((self.codes, self.copies))
        _, starts, counts = np.unique(self.copies[order], return_index=True, return_counts=True)
        return np.sort(order[starts + np.random.default_rng(0).integers(counts)])

    def copy_counts(self) -> np.ndarray | None:
        """How often each row occurs; or None if too few rows repeat for that to matter."""
        if self.copies is None:
            return None
        _, copy_of, counts = np.unique(self.copies, return_inverse=True, return_counts=True)
        return counts[copy_of] if len(counts) <= (1 - _MANY_COPIES) * len(copy_of) else None

    def units(self) -> np.ndarray:
        """Equal for the rows that an interval must count as one trial."""
        return next(own for own in (self.groups, self.copies, self.rows) if own is not None)


def in_blocks(work: Callable[[np.ndarray], Result], n_rows: int, n_classes: int) -> list[Result]:
    """The results of `work` on the numbers below `n_rows`, so few at a time that their scores take little memory."""
    step = max(_BLOCK_CELLS // n_classes, _MIN_BLOCK_ROWS)
    return map_blocks(lambda block: work(np.arange(block.start, block.stop)), n_rows, step)


def by_fold(scorers: Mapping[int, RowScorer], fold_of: np.ndarray) -> RowScorer:
    """A scorer that has each row scored by the model which held it out."""

    def score(rows: np.ndarray) -> np.ndarray:
        folds = fold_of[rows]
        parts = [scorers[fold](rows[folds == fold]) for fold in np.unique(folds).tolist()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]

    return score
