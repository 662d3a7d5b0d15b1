"""One model file, loaded, warmed up and ready to answer requests."""

from collections.abc import Callable
from typing import Any

import numpy as np

from manyclass.decision.decisions import Decisions
from manyclass.decision.options import DecisionOptions
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.runtime.answers import Answerer, Fields
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.output import ranked_classes
from manyclass.serving.columns import keys_of
from manyclass.serving.rows import RowChecker, bad_cell
from manyclass.serving.settings import MAX_PROBABILITIES, MAX_RANKS, MAX_ROWS, Settings
from manyclass.utils.errors import InputError, collecting_warnings
from manyclass.workflows.deciding import decision_options
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.predicting import REASONS
from manyclass.workflows.scoring import ModelFile
from manyclass.workflows.tables import worded

OutsideListener = Callable[[list[str], np.ndarray], object]  # the columns' names, and the marks of their cells


class ServedModel:
    """Loads the settings' model. Raises `InputError` or `OSError` unless it can answer its example rows."""

    def __init__(self, settings: Settings, note_outside: OutsideListener | None = None) -> None:
        saved = ModelFile.load(settings.model_path, settings.embeddings, settings.n_jobs)
        model: Any = saved.model
        self.model, self.keys, names = saved.model, keys_of(model), class_names(model)
        self._checker, self._note_outside, options = RowChecker(self.keys), None, DecisionOptions()
        self._explainer = None
        if isinstance(saved.model, ClassifierPipeline):
            options, self._explainer = decision_options(settings.decisions, names), model.explainer()
        else:
            saved.refuse_class_flags(settings.top, settings.decisions)
        self._answerer = Answerer(model, options, settings.top, self._outside)
        width = max(len(names), 1)
        self.max_rows = min(MAX_ROWS, MAX_PROBABILITIES // width, MAX_RANKS // min(settings.top, width))
        self.is_quick = not (self._checker.needs_table or model.features_.embedded)  # for one row
        self.example = {key.name: key.example for key in self.keys}
        with collecting_warnings():
            self.example_answer = self._warm_up()
        self._note_outside = note_outside

    @property
    def notes(self) -> list[str]:
        return self._answerer.notes

    @property
    def can_explain(self) -> bool:
        return self._explainer is not None

    def answer_one(self, row: object) -> Fields:
        """The fields for a single row, if the model `is_quick`."""
        return self._answerer.for_row(self._checker.record(row, 0))

    def answer(self, rows: list[Any], explain: bool = False) -> list[Fields]:
        """The fields for each row, on request with the runner-up and why it lost."""
        if explain and self._explainer is None:
            raise InputError(f"Explanations are for classes, but the model predicts {self.model.predicts}.")
        if not rows:
            return []
        table = self.model.encoded(self.model.validate(self._checker.table(rows)))
        for name in self._checker.images:
            is_unusable = unusable_rows(table) & table.find(name).lacks_vector
            for row in np.flatnonzero(is_unusable)[:1].tolist():
                raise bad_cell(row, name, "since it holds no image that can be read.")
        result, answers = self._answerer.for_batch(table)
        if explain:
            assert isinstance(result, Decisions)
            found = self.model.explain_contests(table, ranked_classes(result, 2), REASONS, self._explainer)  # type: ignore[attr-defined]
            for fields, own in zip(answers, found, strict=True):
                fields |= {"runner_up": own.runner_up, "explanation": worded(own) or None}
        return answers

    def _outside(self, marks: np.ndarray) -> None:
        if self._note_outside and isinstance(self.model, ClassifierPipeline):
            self._note_outside(self.model.checked_names, marks)

    def _warm_up(self) -> Fields:
        """Load or compile the kernels of each way that a request can take. Returns the example's fields."""
        if self.is_quick:
            self.answer_one(self.example)
        if self.is_quick and self.model.features_ and self.model.features_.only_text:  # many are scored by words
            self.answer([self.example] * self.max_rows)
        self.answer([self.example] * 2, self.can_explain)
        return self.answer([self.example])[0]
