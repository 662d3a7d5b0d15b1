"""Predicting rows as dicts of output fields, for both `Predictor` and the server."""

from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np

from manyclass.core.model import Input
from manyclass.decision.decisions import REVIEW, Decisions, Scored
from manyclass.decision.options import DecisionOptions
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.one_row import row_scorer
from manyclass.runtime.output import Result, output_columns, ranked_names
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel
from manyclass.utils.arrays import row_count

Fields = dict[str, Any]


class Answerer:
    """Predicts rows with a model and fixed decision options, whose thresholds it computes once. Thread-safe.

    `note_outside` is called with a mask, (n_samples, n_columns), of any cells outside the model's domain.
    """

    def __init__(
        self,
        model: PipelineModel,
        options: DecisionOptions,
        top: int,
        note_outside: Callable[[np.ndarray], object] | None = None,
    ) -> None:
        self.model, self.options, self.top, self._note_outside = model, options, top, note_outside
        self._policy = self._score_row = None
        self._label_policy = model.policy(options) if isinstance(model, LabelSetPipeline) else None
        # Estimated priors vary by batch.
        if isinstance(model, ClassifierPipeline) and not isinstance(options.priors, str):
            self._policy = model.policy(options)
            self._score_row = row_scorer(model, len(self._policy.unreliable) > 0, options.needs_distance)
            self._is_plain = self._policy.is_plain
            self._labels, self._may_abstain = model.classes_.tolist(), options.may_abstain
            self._ranks = list(map(ranked_names, range(1, 1 + min(top, len(self._labels)))))

    @property
    def notes(self) -> list[str]:
        return [] if (policy := self._policy or self._label_policy) is None else policy.notes

    def for_row(self, row: object) -> Fields:
        """The fields for one row."""
        if self._score_row is None or (scored := self._score_row(row)) is None:
            return self.for_batch([row])[1][0]
        assert self._policy is not None
        if not self._is_plain or scored.is_outside is not None or scored.is_shifted is not None:
            return self._fields(self._decided(scored.as_batch()))[0]
        proba, fields = scored.probabilities, {}
        codes = [proba.argmax()] if self.top == 1 else (-proba[0]).argsort(kind="stable")[: self.top].tolist()
        for (label, probability), code in zip(self._ranks, codes):  # noqa: B905 (a keyword slows the call)
            fields[label], fields[probability] = self._labels[code], proba.item(code)
        if self._may_abstain:
            fields["decision"] = self._policy.verdict(fields["probability"])
        return fields

    def for_rows(self, rows: Input) -> list[Fields]:
        """The fields for each of any number of rows."""
        if isinstance(rows, list) and len(rows) == 1:
            return [self.for_row(rows[0])]
        is_empty = isinstance(rows, Sized) and not isinstance(rows, str | Mapping) and not row_count(rows)
        return [] if is_empty else self.for_batch(rows)[1]

    def for_batch(self, rows: Input) -> tuple[Result, list[Fields]]:
        """The decisions or scores for at least one row, and each row's fields."""
        table = (model := self.model).encoded(model.validate(rows))
        scores = model.score_rows(table, self.options.needs_distance)
        result: Result
        if isinstance(scores, Scored):
            result = self._decided(scores)
        else:
            result = scores if self._label_policy is None else self._label_policy.decide(scores)
        answers = self._fields(result)
        for row in np.flatnonzero(unusable_rows(table)):
            answers[row] = {name: REVIEW if name == "decision" else None for name in answers[row]}
        return result, answers

    def _decided(self, scored: Scored) -> Decisions:
        assert isinstance(self.model, ClassifierPipeline)
        if self._note_outside and scored.is_outside is not None:
            self._note_outside(scored.is_outside)
        return self.model.decide_scored(scored, self.options, self._policy)

    def _fields(self, result: Result) -> list[Fields]:
        columns = output_columns(self.model, result, self.options, self.top)
        cells = (own if isinstance(own, list) else own.tolist() for own in columns.values())
        return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
