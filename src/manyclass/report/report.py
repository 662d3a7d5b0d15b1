"""`Report`: a page made from Python."""

import html
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from manyclass.auto.classifier import AutoClassifier
from manyclass.core.model import Input
from manyclass.data.frames import table_of
from manyclass.data.table import Table
from manyclass.metrics.comparison import Comparison, PairedComparison
from manyclass.metrics.predictions import Predictions, checked_predictions
from manyclass.report.advice import Advice
from manyclass.report.automation import DeliveredLevels, Level
from manyclass.report.comparison_page import changes, comparison_page
from manyclass.report.drift_page import drift_page
from manyclass.report.examples import Examples
from manyclass.report.model_page import model_page
from manyclass.report.thumbnails import read_by
from manyclass.runtime.drift.result import Drift
from manyclass.utils.atomic import replacing
from manyclass.utils.errors import InputError

_TITLE = "Classification report"


class Report:
    """One HTML page that works offline, and shows itself in a notebook. Make it with one of the `from_` methods.

    Given `X`, the page holds some of its rows, and shows them when a cell of the matrix is clicked.

    To stay small, a page keeps at most 100,000 cells of the matrix, and 20,000 rows or 2.2 MB of them, each cut to 400
    characters (800 for several columns). It keeps 1,000 thumbnails, and up to 500 suspect labels: rows where the model
    is at least 80% sure of another class. "A taken for B" means labelled A and predicted as B. The gain shown for a
    merge is that on today's predictions, so a refit may differ.

    The summary's automated share is what `min_precision` accepts. The slider shows what happened on the page's own
    rows, without the margin that a promise needs, so it usually accepts more.

    Links such as `page.html#merges`, `#class=card`, `#cell=card&cell=pin` and `#pair=card&pair=pin` open a section, a
    class, a cell and a pair's mistakes; in a comparison, `#worse` and `#better` open the classes that lost or gained.
    In the matrix, the arrow keys move, and `+` and `-` zoom.

    Parameters
    ----------
    html : the page, which is also the attribute of this name.

    Examples
    --------
    >>> report = Report.from_predictions(["cat", "dog", "dog", "fish"], ["cat", "cat", "dog", "fish"])
    >>> "75.0%" in report.html
    True
    """

    def __init__(self, html: str) -> None:
        self.html = html

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        predicted: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        X: Input = None,
        title: str = _TITLE,
    ) -> Self:
        """Reports on any model's answers.

        Parameters
        ----------
        y, classes, sample_weight : as for `metrics.evaluate`.
        predicted : a label for each row, or probabilities as rows by classes.
        X : the rows, if the page is to show some of them.
        title : the page's heading.
        """
        predictions = checked_predictions(y, predicted, classes, sample_weight)
        examples = _examples(_table(X, len(predictions)), predictions)
        return cls(model_page(predictions, examples, title, "", None))

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: Input,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        show_rows: bool = True,
        title: str = _TITLE,
    ) -> Self:
        """Reports on any fitted classifier.

        Parameters
        ----------
        model : the classifier. Its probabilities are used, if it has any.
        X, y : rows that it was not fitted to, and their labels.
        sample_weight, title : as for `from_predictions`.
        show_rows : whether the page may hold some of the rows.
        """
        own = model if isinstance(model, AutoClassifier) else None
        if own is None:
            predicted = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
            predictions, levels = (
                checked_predictions(y, predicted, getattr(model, "classes_", None), sample_weight),
                None,
            )
        else:
            predictions, levels = _outcomes_of(own, X, y, sample_weight)
        examples = _examples(_table(X if show_rows else None, len(predictions), own), predictions)
        return cls(model_page(predictions, examples, title, "", own, levels=levels))

    @classmethod
    def from_training(cls, model: AutoClassifier, X: Input = None, *, title: str = _TITLE) -> Self:
        """Reports on the rows that were held out in training.

        Parameters
        ----------
        model : an `AutoClassifier` that has been fitted, not loaded from a file.
        X : the rows that it was fitted to, if the page is to show some of them.
        title : the page's heading.
        """
        return cls(training_page(model, X, True, title, ""))

    @classmethod
    def from_comparison(
        cls,
        comparison: Comparison,
        X: Input = None,
        *,
        names: Sequence[str] = ("first", "second"),
        title: str = "Two models compared",
    ) -> Self:
        """Reports on where two models differ.

        Parameters
        ----------
        comparison : the result of `metrics.compare`.
        X, title : as for `from_predictions`.
        names : those of the two models.
        """
        if not isinstance(comparison, PairedComparison) or isinstance(names, str) or len(names) != 2:
            raise InputError("Give the result of manyclass.metrics.compare, and as names one for each of its models.")
        table, kept = _table(X, comparison.rows + comparison.left_out), comparison.kept
        examples = Examples(show_rows=table is not None)
        first, second = comparison.outcomes
        examples.add(table and table.take(kept), changes(first, second, first.predicted != second.predicted), kept)
        return cls(comparison_page(comparison, examples, title, "", (str(names[0]), str(names[1]))))

    @classmethod
    def from_drift(cls, drift: Drift, *, title: str = "Drift") -> Self:
        """Reports on what moved. `drift` is the result of `manyclass.drift`, and `title` heads the page."""
        if not isinstance(drift, Drift):
            raise InputError("Give the result of manyclass.drift.")
        return cls(drift_page(drift, [], title, ""))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to `path`. An existing file is replaced only once the new one is whole."""
        with replacing(Path(path)) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" title="Report" style="width: 100%; height: 860px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def _outcomes_of(
    model: AutoClassifier, X: Input, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Predictions, list[Level]]:
    """Our own model's predictions for new rows, and what its decisions deliver on those that have any weight."""
    model.check_fitted()
    scored, delivered = model.score_rows(model.encoded(X)), DeliveredLevels(model)
    predictions = checked_predictions(y, scored.probabilities, model.classes_, sample_weight)
    predictions = predictions.predicting(scored.probabilities, model.chosen_classes(scored.probabilities))
    used = np.flatnonzero(predictions.outcomes.weights)
    delivered.add(predictions.outcomes.true[used], scored.take(used))
    return predictions, delivered.levels()


def training_page(
    model: object, X: Input, show_rows: bool, title: str, source: str, advice: Advice | None = None
) -> str:
    """The page on the rows of `X` that the model held out."""
    if not isinstance(model, AutoClassifier):
        raise InputError(
            "Only an AutoClassifier holds rows out as it is fitted. Use Report.from_estimator, on other rows."
        )
    check_is_fitted(model)
    if model.out_of_fold_ is None:
        raise InputError(
            "This model has no held-out rows to report on: it was loaded from a file, or had too few rows. "
            "Report on other labelled rows."
        )
    is_held, predictions = model.out_of_fold_
    table, rows = _table(X, len(is_held), model), np.flatnonzero(is_held)
    examples = Examples(show_rows and table is not None, predictions.n_classes)
    numbers = rows if table is None else table.row_numbers[rows]
    examples.add(table and table.take(rows), predictions.outcomes, numbers)
    return model_page(predictions, examples, title, source, model, are_held_out=True, advice=advice)


def _table(X: Input, n_rows: int, model: AutoClassifier | None = None) -> Table | None:
    """The rows to show, as the model reads them; None for a sparse matrix, which cannot be shown."""
    if X is None or sp.issparse(X):
        return None
    if len(table := table_of(X)) != n_rows:
        raise InputError(f"X has {len(table):,} rows, where there should be {n_rows:,}. Give the same rows.")
    return read_by(model.features_, model.features_.as_table(table)) if model and model.features_ else table


def _examples(table: Table | None, predictions: Predictions) -> Examples:
    examples = Examples(table is not None, predictions.n_classes)
    examples.add(table, predictions.outcomes, np.arange(len(predictions)))
    return examples
