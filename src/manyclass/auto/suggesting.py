"""Active learning: which rows of a pool to label next.

One pass keeps a shortlist that favours doubtful rows (`decision/shortlist.py`). From it, `diversity.py` chooses the
rows that best stand for the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from manyclass.auto.diversity import MAX_COMPARED, diverse_rows, points_of
from manyclass.core.dask.collections import is_dask
from manyclass.core.model import Input
from manyclass.core.rows import take_rows
from manyclass.data.results import texts_in
from manyclass.data.table import Column, Table
from manyclass.decision.decisions import Scored, top_classes
from manyclass.decision.novelty import Familiarity
from manyclass.decision.shortlist import UNFAMILIAR, class_doubt, label_set_doubt, sampling_keys, shortlisted
from manyclass.decision.trained_rows import TrainedRows, copy_numbers
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.features.tabular.cell_values import table_cells
from manyclass.io.file_table import LABEL
from manyclass.runtime.classifier import ClassifierPipeline, SequencePipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel, Scores, scoring_blocks
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import InputError, check_count, listed
from manyclass.utils.tensors import on_host

_CANDIDATES_A_ROW = 5  # on the shortlist, for each that is asked for
_COMPARED_CLASSES, _SHOWN_CLASSES = 8, 3


@dataclass(frozen=True)
class Suggestions:
    """The rows to label, the most useful first. Each array has an entry for each of them.

    Attributes
    ----------
    rows : their places in the pool, counting from 0.
    classes, probabilities : the three likeliest classes of each row, likeliest first, and their probabilities.
    is_unfamiliar : whether the row looks like none of the known classes.
    codes : the places of those `classes` among the model's.
    """

    rows: np.ndarray
    classes: np.ndarray
    probabilities: np.ndarray
    is_unfamiliar: np.ndarray
    codes: np.ndarray = field(repr=False)


def suggest(model: PipelineModel, X: Input, count: int = 100, *, exclude: Input = None) -> Suggestions:
    """The rows of a pool whose labels would improve a model most, as `Suggestions`.

    They are rows that the model is unsure of or finds unlike any class, that are typical of many such rows, and that
    differ from each other. None is empty, or a copy of another or of a training row, so there may be under `count`.
    The same model and pool give the same rows.

    One pass keeps a random sample of 4,000 rows, or five times `count`, which favours small margins and unfamiliar
    rows. Greedy facility location then picks those that best represent the sample. For multi-label data, a row is as
    uncertain as its most uncertain label.

    Parameters
    ----------
    model : a fitted `AutoClassifier`, or a model of classes or sets of labels from `load`.
    X : the pool, in any form that the model predicts. If it has the label's column, rows with a label are passed over.
    count : how many rows to choose.
    exclude : further rows not to choose, such as validation rows. Give the training rows too if there were over
        100,000, if the model was shrunk, or if its columns allow so few different rows that they repeat by chance.

    Examples
    --------
    >>> import manyclass as mc
    >>> model = mc.AutoClassifier().fit(["lost card", "my card", "new pin", "my pin"], ["card", "card", "pin", "pin"])
    >>> mc.suggest(model, ["lost card", "my lost card", "a refund"], 1).rows.tolist()
    [2]
    """
    suggester = Suggester(model, count)
    for block in () if exclude is None else _blocks(suggester.model, exclude):
        suggester.exclude(block)
    for block in _blocks(suggester.model, X):
        is_labelled = has_label(block, label_names(model)) if isinstance(block, Table) else None
        suggester.offer(block, model.score_rows(block, with_distance=True), is_labelled)
    return suggester.choose()


def _blocks(model: ClassifierPipeline | LabelSetPipeline, X: Input) -> Iterator[Input]:
    """The rows in blocks, validated and with any embeddings."""
    X = model.validate(on_host(X.compute() if is_dask(X) else X))
    return map(model.encoded, scoring_blocks(X, len(model.classes_)))


def label_names(model: PipelineModel) -> list[str]:
    """The columns for the model's label: one for each level of a tree, or else one, by its name in training."""
    schema = model.input_schema_
    names = (name for name in (schema.label_name, LABEL) if name and name not in model.column_names)
    return schema.level_names or [next(names, "class")]


def has_label(table: Table, names: list[str]) -> np.ndarray:
    """Mark the rows with anything in those of the label's columns that the table has."""
    is_labelled = np.zeros(len(table), bool)
    for name in names:
        if (column := table.find(name)) is not None:
            is_labelled |= np.array([bool(cell.strip()) for cell in texts_in(column)], bool)
    return is_labelled


class _Candidates(NamedTuple):
    """What is known of some rows of the pool, with an entry for each in every array."""

    rows: np.ndarray
    keys: np.ndarray
    digests: np.ndarray
    doubt: np.ndarray
    familiarity: np.ndarray
    top_codes: np.ndarray
    top_probabilities: np.ndarray

    def take(self, places: np.ndarray) -> "_Candidates":
        return _Candidates(*(own[places] for own in self))


class _Part(NamedTuple):
    """The shortlisted rows of one batch, with what the model reads of them, and the cells that the caller will show."""

    candidates: _Candidates
    X: Input
    cells: Sequence[Column]

    def take(self, places: np.ndarray) -> "_Part":
        cells = [column.take(places) for column in self.cells]
        return _Part(self.candidates.take(places), take_rows(self.X, places), cells)


class Suggester:
    """Takes a pool a batch at a time, holding only a shortlist of its rows, and then chooses."""

    def __init__(self, model: object, count: int) -> None:
        check_count("count", count)
        self.model, self._count = _checked(model), count
        self.trained_rows: TrainedRows | None = getattr(model, "trained_rows_", None)
        self.n_rows = self.n_labelled = 0
        self._size, self._bar = max(MAX_COMPARED, _CANDIDATES_A_ROW * count), np.inf
        self._parts, self._n_fresh = list[_Part](), 0  # the rows taken in since the last pruning
        self._excluded, self._random = np.zeros(0, np.uint64), np.random.default_rng(0)
        self._labelled = [np.zeros(0, np.uint64)]  # digests, since a copy of such a row may have come before it
        summary = self.model.summary_ if isinstance(self.model, ClassifierPipeline) else None
        self._familiarity = None if summary is None else Familiarity(summary)

    def exclude(self, X: Input) -> None:
        """Skip the duplicates of these rows in all later batches."""
        self._excluded = np.r_[self._excluded, self.model.digests(X)]

    def offer(self, X: Input, scores: Scores, is_labelled: np.ndarray | None, cells: Sequence[Column] = ()) -> None:
        """Take the pool's next rows, with their scores. `cells` are further columns of them, for `cells_of`."""
        proba, familiarity = (scores.probabilities if isinstance(scores, Scored) else scores), np.ones(row_count(X))
        if isinstance(scores, Scored) and self._familiarity is not None:
            familiarity = self._familiarity.of(scores.top_score, scores.centroid_distance)
        doubt = class_doubt(_top(proba, 2)[1], familiarity) if isinstance(scores, Scored) else label_set_doubt(proba)
        keys, first = sampling_keys(doubt, self._random), self.n_rows
        self.n_rows += len(keys)
        if is_labelled is not None and is_labelled.any():
            keys[is_labelled] = np.inf
            self._labelled.append(self.model.digests(take_rows(X, np.flatnonzero(is_labelled))))
            self.n_labelled += int(is_labelled.sum())
        if not len(places := np.flatnonzero(keys < self._bar)):
            return
        X, cells = take_rows(X, places), [column.take(places) for column in cells]
        known = first + places, keys[places], self.model.digests(X), doubt[places], familiarity[places]
        part = _Part(_Candidates(*known, *_top(proba[places], _COMPARED_CLASSES)), X, cells)
        if len(places := np.flatnonzero(~self._is_passed_over(part))):
            self._parts.append(part.take(places))
            self._n_fresh += len(places)
        if self._n_fresh > self._size:
            self._prune()

    def _is_passed_over(self, part: _Part) -> np.ndarray:
        """Mark the duplicates of training rows and of excluded ones, and the rows with nothing to label."""
        digests, trained, features = part.candidates.digests, self.trained_rows, self.model.features_
        is_passed = np.isin(digests, self._excluded) | (trained is not None and trained.holds(digests))
        if features is not None:
            n_empty = sum(np.isnan(own.values).sum(axis=0) for own in table_cells(features, part.X))
            is_passed |= (n_empty == len(features.used_names)) | unusable_rows(part.X)
        return is_passed

    def _candidates(self) -> _Candidates:
        return _Candidates(*map(np.concatenate, zip(*(part.candidates for part in self._parts), strict=True)))

    def _prune(self) -> None:
        """Keep only the shortlist, and lower the bar for later rows."""
        found = self._candidates()
        is_kept, bar = shortlisted(found.keys, found.digests, self._size)
        self._bar, self._n_fresh = min(self._bar, bar), 0
        self._keep(is_kept)

    def _keep(self, is_kept: np.ndarray) -> None:
        ends = np.cumsum([len(part.candidates.rows) for part in self._parts])
        pairs = zip(self._parts, np.split(is_kept, ends[:-1]), strict=True)
        self._parts = [part.take(np.flatnonzero(own)) for part, own in pairs if own.any()]

    def choose(self) -> Suggestions:
        """The best rows of all that were offered."""
        if self.n_labelled == self.n_rows > 0:
            names = listed(label_names(self.model))
            raise InputError(f"Every row has a label in {names}. Give unlabelled rows, or remove that column.")
        if self._parts:
            self._prune()
            self._keep(~np.isin(self._candidates().digests, np.concatenate(self._labelled)))
        if not self._parts:
            codes, proba = _top(np.zeros((0, len(self.model.classes_))), _SHOWN_CLASSES)
            return Suggestions(np.zeros(0, np.intp), self.model.classes_[codes], proba, np.zeros(0, bool), codes)
        digests = self._candidates().digests
        _, of_row, counts = np.unique(digests, return_inverse=True, return_counts=True)
        self._keep(is_first := copy_numbers(digests) == 0)
        found, points = self._candidates(), points_of(self.model.features_, [part.X for part in self._parts])
        weights = (found.doubt * counts[of_row[is_first]]).astype(np.float32)
        found = found.take(diverse_rows(points, found.top_codes, found.top_probabilities, weights, self._count))
        codes, proba = (own[:, :_SHOWN_CLASSES] for own in (found.top_codes, found.top_probabilities))
        return Suggestions(found.rows, self.model.classes_[codes], proba, found.familiarity <= UNFAMILIAR, codes)

    def cells_of(self, rows: np.ndarray) -> tuple[list[Sequence[Column]], np.ndarray]:
        """The cells that were offered with the chosen `rows`, in the pool's order; and each row's place among them."""
        self._keep(np.isin(self._candidates().rows, rows))
        return [part.cells for part in self._parts], np.searchsorted(np.sort(rows), rows)


def _top(probabilities: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` likeliest classes, and their probabilities."""
    codes = top_classes(probabilities, count)
    return codes, np.take_along_axis(probabilities, codes, axis=1)


def _checked(model: object) -> ClassifierPipeline | LabelSetPipeline:
    """The model, if rows can be suggested for it."""
    if not isinstance(model, PipelineModel):
        raise InputError(
            f"The model must be an AutoClassifier, not a {type(model).__name__}. For one family, fit "
            'AutoClassifier("logistic") or the like.'
        )
    if isinstance(model, SequencePipeline) or not isinstance(model, ClassifierPipeline | LabelSetPipeline):
        kind = "labels whole sequences" if isinstance(model, SequencePipeline) else f"predicts {model.predicts}"
        raise InputError(f"Rows are suggested for classes and for sets of labels, but this model {kind}.")
    model.check_fitted()
    return model
