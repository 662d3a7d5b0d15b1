"""The fast path for a single row, which skips building a table and so scores it in microseconds."""

import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np

from manyclass.compute.sparse import Matrix, as_csr
from manyclass.decision.decisions import Scored
from manyclass.features.tabular.cell_values import mixed_bits, string_digests
from manyclass.features.tabular.feature_map import FeatureMap
from manyclass.features.tabular.one_record import RecordReader
from manyclass.features.text.one_text import TextScorer
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.utils.arrays import class_scores


class ScoredRow(NamedTuple):
    """`Scored` for one row, with all its scores. `is_outside` and `is_shifted` are None if nothing is marked."""

    probabilities: np.ndarray
    scores: np.ndarray
    centroid_distance: np.ndarray | None = None
    is_outside: np.ndarray | None = None
    is_shifted: np.ndarray | None = None
    digests: np.ndarray | None = None

    def as_batch(self) -> Scored:
        return Scored(self.probabilities, self.scores.max(axis=1), *self[2:])


_MAPPINGS = dict, Mapping  # the first is the quicker test

RowScorer = Callable[[object], ScoredRow | None]  # None for a row that must go as a batch


_KEPT = WeakKeyDictionary[ClassifierPipeline, tuple[list[object], dict[bool, RowScorer | None]]]()


def kept_row_scorer(model: ClassifierPipeline, with_distance: bool) -> RowScorer | None:
    """A `row_scorer` that suits any policy, cached until the model is fitted or calibrated again."""
    parts: list[object] = [model.features_, model.estimator_, model.calibrator_]
    if (kept := _KEPT.get(model)) is None or not all(map(operator.is_, kept[0], parts)):
        kept = _KEPT[model] = parts, {}
    if with_distance not in kept[1]:
        kept[1][with_distance] = row_scorer(proxy(model), model.tells_frequent_rows, with_distance)
    return kept[1][with_distance]


def row_scorer(model: ClassifierPipeline, with_digests: bool, with_distance: bool) -> RowScorer | None:
    """The scorer for a linear model of one text, or for any model of numbers, dates and categories."""
    if (features := model.features_) is None or not model.rows_are_independent:
        return None
    needs_digests = model.repeats_ is not None or with_digests
    if FeatureMap.suits(features):
        return _record_scorer(model, needs_digests, with_distance)
    if (text := features.only_text) and (linear := model.estimator_.scores_by_features()) and not model.shifts_:
        return _text_scorer(model, text.name, TextScorer(text.features, *linear), needs_digests)
    return None


def _text_scorer(model: ClassifierPipeline, name: str, scorer: TextScorer, needs_digests: bool) -> RowScorer:
    def score(row: object) -> ScoredRow | None:
        text = row.get(name) if type(row) is dict else row
        if not isinstance(text, str) or not text or text[0] == "[" or text.isspace():  # it may be a list, or missing
            return None
        scores = class_scores(scorer.scores(text))
        digests = mixed_bits(string_digests([text]), 0) if needs_digests else None
        return ScoredRow(model.probabilities_of(scores, digests), scores, None, None, None, digests)

    return score


def _record_scorer(model: ClassifierPipeline, needs_digests: bool, needs_distance: bool) -> RowScorer:
    assert model.features_ is not None
    reader, is_sparse = RecordReader(model.features_, model.checked_domain), model.features_.is_sparse_
    shifts = [(shift, model.checked_names.index(shift.column)) for shift in model.shifts_]
    centres = model.centres_ if needs_distance else None

    def score(row: object) -> ScoredRow | None:
        if not isinstance(row, _MAPPINGS) or (record := reader.read(row)) is None:
            return None

        def matrix_for(is_raw: bool) -> Matrix:
            matrix = record.raw if is_raw else reader.map.features_of(record.raw)
            return as_csr(matrix) if is_sparse and not is_raw else matrix

        scores, digests = model.scores_of(matrix_for), reader.digests(record) if needs_digests else None
        return ScoredRow(
            model.probabilities_of(scores, digests),
            scores,
            None if centres is None else centres.centroid_distance(matrix_for(False)),
            record.is_outside,
            _if_any(np.array([own.holds(record.cells[at]) for own, at in shifts]).T) if shifts else None,
            digests,
        )

    return score


def _if_any(marks: np.ndarray) -> np.ndarray | None:
    return marks if np.count_nonzero(marks) else None
