"""`Predictor`: a saved model, ready to answer rows."""

import os
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from manyclass.core.model import Input
from manyclass.decision.decisions import REVIEW
from manyclass.decision.options import DecisionOptions
from manyclass.features.embeddings.encoders import unusable_rows
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.output import output_columns
from manyclass.runtime.persistence import load_pipeline
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import InputError, check_count


class Predictor:
    """Loads a model once, and gives for each row the fields that `manyclass predict` writes.

    It imports neither scikit-learn nor SciPy, and its thresholds are worked out once.

    Parameters
    ----------
    path : a model file from `manyclass train`, or from `save` of an `AutoClassifier` of texts, images or tables.
    top : how many classes to give for each row.
    embeddings : as for `load`.
    n_jobs : how many threads to use. None is as in training.
    decision_options : those of `AutoClassifier.decide`, such as `min_precision`.

    Attributes
    ----------
    columns : the names of the columns that it reads.
    notes : the thresholds and what they promise, in sentences.

    Examples
    --------
    >>> import manyclass as mc, tempfile
    >>> model = mc.AutoClassifier().fit(["lost card", "my card", "new pin", "my pin"], ["card", "card", "pin", "pin"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mc.save(model, f"{folder}/my.model")
    ...     mc.Predictor(f"{folder}/my.model").predict_one("Where is the PIN?")["prediction"]
    'pin'
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        top: int = 1,
        embeddings: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        **decision_options: Input,
    ) -> None:
        check_count("top", top)
        self._model = model = load_pipeline(path, embeddings, n_jobs, for_prediction=True)
        self._top, self._options, self._policy = top, DecisionOptions(), None
        if isinstance(model, ClassifierPipeline):
            self._options = model.decision_options(**decision_options)
            if not isinstance(self._options.priors, str):  # those are estimated from the rows of each call
                self._policy = model.policy(self._options)
        elif decision_options or (top > 1 and not hasattr(model, "classes_")):
            raise InputError(
                f"{next(iter(decision_options), 'top')} is for classes, but {path} predicts {model.predicts}."
            )

    @property
    def columns(self) -> list[str]:
        return self._model.column_names

    @property
    def notes(self) -> list[str]:
        return [] if self._policy is None else self._policy.notes

    def predict_one(self, row: str | Mapping[str, object]) -> dict[str, Any]:
        """The fields for one `row`: a text, or a dict from column name to cell, with None for a missing value."""
        return self.predict([row])[0]

    def predict(self, rows: Input) -> list[dict[str, Any]]:
        """The fields for each of `rows`: texts, dicts, or anything else that `AutoClassifier` takes.

        A set is a list, likeliest first. A row whose image cannot be read has None in every field, and goes to review.
        """
        if isinstance(rows, Sized) and not isinstance(rows, str | Mapping) and not row_count(rows):
            return []
        table = (model := self._model).encoded(model.validate(rows))
        if isinstance(model, ClassifierPipeline):
            result: Any = model.decide_rows(table, self._options, self._policy)
        else:
            result = model.score_rows(table)
        columns = output_columns(model, result, self._options, self._top)
        cells = (own if isinstance(own, list) else own.tolist() for own in columns.values())
        answers = [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
        for row in np.flatnonzero(unusable_rows(table)):
            answers[row] = {name: REVIEW if name == "decision" else None for name in columns}
        return answers
