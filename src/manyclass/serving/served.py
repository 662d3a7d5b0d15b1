"""One model file, loaded, warmed up and ready to answer requests."""

from collections.abc import Callable
from typing import Any

import numpy as np

from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.runtime.answers import Answerer, Fields
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.serving.columns import keys_of
from manyclass.serving.rows import RowChecker, bad_cell
from manyclass.serving.settings import MAX_PROBABILITIES, MAX_RANKS, MAX_ROWS, Settings
from manyclass.utils.errors import InputError, collecting_warnings
from manyclass.workflows.deciding import decision_options
from manyclass.workflows.explaining import explaining
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.scoring import ModelFile

OutsideListener = Callable[[list[str], np.ndarray], object]  # the columns' names, and the marks of their cells


class ServedModel:
    """Loads the settings' model. Raises `InputError` or `OSError` unless it can answer its example rows."""

    def __init__(self, settings: Settings, note_outside: OutsideListener | None = None) -> None:
        saved = ModelFile.load(settings.model_path, settings.embeddings, settings.n_jobs)
        model: Any = saved.model
        self.model, self.keys, names = saved.model, keys_of(model), class_names(model)
        self._checker, self._note_outside = RowChecker(self.keys), None
        if not isinstance(saved.model, ClassifierPipeline):
            saved.refuse_class_flags(settings.top, settings.decisions)
        options, self._explain = decision_options(settings.decisions, names), explaining(model) if names else None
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
        return self._explain is not None

    def answer_one(self, row: object) -> Fields:
        """The fields for a single row, if the model `is_quick`."""
        return self._answerer.for_row(self._checker.record(row, 0))

    def answer(self, rows: list[Any], explain: bool = False) -> list[Fields]:
        """The fields for each row, on request with the runner-up and why it lost."""
        if explain and self._explain is None:
            raise InputError(f"Explanations are for classes, but the model predicts {self.model.predicts}.")
        if not rows:
            return []
        table = self.model.encoded(self.model.validate(self._checker.table(rows)))
        for name in self._checker.images:
            is_unusable = unusable_rows(table) & table.find(name).lacks_vector
            if is_unusable.any():
                raise bad_cell(int(is_unusable.argmax()), name, "since it holds no image that can be read.")
        result, answers = self._answerer.for_batch(table)
        for name, cells in self._explain(table, result).items() if explain and self._explain else ():
            for fields, cell in zip(answers, cells, strict=True):
                fields[name] = cell
        return answers

    def _outside(self, marks: np.ndarray) -> None:
        if self._note_outside and isinstance(self.model, ClassifierPipeline):
            self._note_outside(self.model.checked_names, marks)

    def _warm_up(self) -> Fields:
        """Load or compile the kernels of every path that a request can take. Returns the example's fields."""
        if self.is_quick:
            self.answer_one(self.example)
        if self.is_quick and self.model.features_ and self.model.features_.only_text:  # many are scored by words
            self.answer([self.example] * self.max_rows)
        explained, fields = self.answer([self.example] * 2, self.can_explain)[0], self.answer([self.example])[0]
        self.reason_names = [name for name in explained if name not in fields]
        return fields
