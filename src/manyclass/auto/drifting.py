"""`drift`: whether rows in memory are still like those that a model was tested on."""

from manyclass.core.dask.collections import is_dask
from manyclass.core.model import Input
from manyclass.meta.calibrated.model import CalibratedModel
from manyclass.runtime.drift.monitor import DriftMonitor
from manyclass.runtime.drift.result import Drift
from manyclass.runtime.pipeline import PipelineModel, scoring_blocks
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import InputError


def drift(model: CalibratedModel, X: Input, *, min_precision: float | None = None) -> Drift:
    """Tests new, unlabelled rows for drift from those that the model was tested on, and reports what has moved.

    On rows like those, of any number, at most 1 check in 20 finds drift. A share has `what` it is of, a `name` if that
    is one class, value or word, its size `before` and `now`, and whether it `moved` by enough to matter.

    It tests the share of the rows:

    - that are empty, in any column;
    - on either side of seven quantiles of each number, or three past 1,000 columns;
    - with each category, or a new one;
    - by a text's length, its common words and its unknown words;
    - by a sequence's length, a sparse row's entries, and a picture's distance from the mean;
    - of each class, by mean probability; and as unfamiliar as the strangest 5% of the held-out rows.

    It also tests for a fall in mean confidence. Dates are shown but not tested, since new rows are expected to be
    later. A column counts whether or not the model relies on it. A share must move by two points, by 0.15 in Cohen's h
    (from 1% to 3%, or from 50% to 57.5%), and significantly after a Bonferroni correction. The estimated accuracy is
    the held-out accuracy plus the change in mean confidence.

    The reference is up to 10,000 training rows; or the latest rows, the validation rows or those of `calibrate`, if the
    model had any. So calibrating on changed traffic ends the alarm. With `max_size` the profile gets at most 2.5% of
    the file. A model without a profile, such as one of a sparse matrix, has only its predictions checked.

    Parameters
    ----------
    model : a fitted `AutoClassifier`; or a `Calibrated`, of which only the predictions can be checked.
    X : the new rows, in any form that the model takes.
    min_precision : the precision at which rows count as accepted, as for `decide`. The default is 0.95.

    Returns
    -------
    drifted, findings, verdict : whether there is drift that matters; where; and both in a sentence.
    columns, moved_columns : each with its `name`, the shares that moved as `changes`, its distribution as `shares`,
        any `unknown_words`, and its commonest `new_values`; and the names of those that moved.
    classes, moved_classes : the share of each class, by its mean probability; and those that moved.
    confidence, unfamiliar, accepted : the mean probability of the predictions; the share of rows that look like no
        class; and the share accepted at `min_precision`, or None if the model cannot vouch for that.
    accuracy, reference_accuracy, caveat : an estimate with its `value`, `low` and `high`; the held-out accuracy; and
        the estimate's limits in a sentence.
    rows, reference_rows, notes : the sizes of the two samples, and what could not be checked.

    Examples
    --------
    >>> import manyclass as mc
    >>> texts = [f"{words} {n}" for words in ("lost my card", "forgot my pin") for n in range(100)]
    >>> model = mc.AutoClassifier().fit(texts, ["card"] * 100 + ["pin"] * 100)
    >>> drift(model, texts).drifted, drift(model, ["close the account"] * 200).moved_columns
    (False, ['text'])
    """
    if not isinstance(model, CalibratedModel):
        kind = f"predicts {model.predicts}" if isinstance(model, PipelineModel) else f"is a {type(model).__name__}"
        raise InputError(f"The model {kind}. For drift, give an AutoClassifier or a Calibrated, of one class a row.")
    model.check_fitted()
    monitor, X = DriftMonitor(model, min_precision), model.validate(X.compute() if is_dask(X) else X)
    for block in scoring_blocks(X, len(model.classes_)) if model.rows_are_independent or not row_count(X) else [X]:
        rows = model.encoded(block)
        monitor.add(rows, model.score_rows(rows, monitor.predictions.needs_distance))
    return monitor.result()
