"""`Predictor`: a saved model, ready to answer rows."""

import os
from collections.abc import Mapping

from manyclass.core.model import Input
from manyclass.decision.label_policy import SET_OPTIONS
from manyclass.decision.options import DecisionOptions
from manyclass.runtime.answers import Answerer, Fields
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.persistence import load_pipeline
from manyclass.runtime.pipeline import LabelSetPipeline
from manyclass.utils.errors import InputError, check_count


class Predictor:
    """Loads a model once, and gives for each row the fields that `manyclass predict` writes.

    It imports neither scikit-learn nor SciPy, its thresholds are worked out once, and threads may share it.

    A single text, or a record of numbers, dates and categories, takes tens to hundreds of microseconds. Text beside
    other columns, multi-label and sequence models and `priors="estimate"` take about a millisecond a call, so send
    those in batches. For a bare estimator, or a model of sparse matrices, use `load`.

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
        model = load_pipeline(path, embeddings, n_jobs, for_prediction=True)
        if isinstance(model, ClassifierPipeline):
            options = model.decision_options(**decision_options)
        else:
            usable = ("top", *SET_OPTIONS) if isinstance(model, LabelSetPipeline) else ()
            for name in [*decision_options, "top"] if top > 1 else decision_options:
                if name not in usable:
                    raise InputError(f"{name} is for classes, but {path} predicts {model.predicts}.")
            options = DecisionOptions(**decision_options)
        self._answers = Answerer(model, options, top)

    @property
    def columns(self) -> list[str]:
        return self._answers.model.column_names

    @property
    def notes(self) -> list[str]:
        return self._answers.notes

    def predict_one(self, row: str | Mapping[str, object]) -> Fields:
        """The fields for one `row`: a text, or a dict from column name to cell, with None for a missing value."""
        return self._answers.for_row(row)

    def predict(self, rows: Input) -> list[Fields]:
        """The fields for each of `rows`: texts, dicts, or anything else that `AutoClassifier` takes.

        A set is a list, likeliest first. A row whose image cannot be read has None in every field, and goes to review.
        """
        return self._answers.for_rows(rows)
