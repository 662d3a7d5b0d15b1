"""Checking a model's new rows for drift, a batch at a time."""

from itertools import compress

import numpy as np

from manyclass.core.model import Input
from manyclass.core.rows import take_rows
from manyclass.data.table import Table
from manyclass.decision.decisions import Scored
from manyclass.decision.options import DecisionOptions
from manyclass.decision.share_tests import FALSE_ALARMS
from manyclass.features.embeddings.encoders import skipped_for_images, unusable_rows
from manyclass.features.tabular.date_encoders import Date
from manyclass.meta.calibrated.model import CalibratedModel
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.drift.columns import ColumnCounts
from manyclass.runtime.drift.predictions import PredictionSums
from manyclass.runtime.drift.result import Drift
from manyclass.utils.errors import InputError, collecting_warnings, counted, listed, warn

_USUAL_PRECISION = 0.95
_FEW_ROWS = 200  # among which a tenth of the rows can change unnoticed
_WORTH_A_NOTE = 0.01  # of the rows


class DriftMonitor:
    """Accumulates batches of new rows and their scores in constant memory, and then tests them for drift."""

    def __init__(self, model: CalibratedModel, min_precision: float | None = None) -> None:
        if (evidence := model.evidence) is None:
            raise InputError(
                "The model has no held-out rows to set new ones beside, since it was trained on too few. "
                "Calibrate it on labelled rows."
            )
        self._model, self._precision = model, _USUAL_PRECISION if min_precision is None else min_precision
        with collecting_warnings() as warnings:
            policy = model.policy(DecisionOptions(self._precision))
        for message in warnings if min_precision is not None else ():
            warn(message)
        pipeline = model if isinstance(model, ClassifierPipeline) else None
        self._profile, features = (pipeline.profile_, pipeline.features_) if pipeline else (None, None)
        reads_dates = bool((self._profile and self._profile.timed) or (features and features.has_encoder(Date)))
        self.predictions = PredictionSums(evidence, policy, reads_dates)
        self._columns = None if features is None else ColumnCounts(features, self._profile)
        self._untested = self._profile.untested if self._profile else 0.0
        self._n_rows = self._n_unread = self._n_outside = 0
        self._n_shifted, self._has_outsiders = np.zeros(len(model.shifts_)), np.zeros(len(model.checked_names), bool)

    def add(self, X: Input, scored: Scored) -> None:
        """Count some rows, as the model has validated and encoded them. One with an unreadable picture is skipped."""
        if isinstance(X, Table) and (is_unread := unusable_rows(X)).any():
            self._n_unread += int(is_unread.sum())
            X, scored = take_rows(X, kept := np.flatnonzero(~is_unread)), scored.take(kept)
        if not len(scored.top_score):
            return
        self._n_rows += len(scored.top_score)
        self.predictions.add(scored)
        if self._columns is not None:
            self._columns.add(X)
        if scored.is_outside is not None:
            self._n_outside += int(scored.is_outside.any(axis=1).sum())
            self._has_outsiders |= scored.is_outside.any(axis=0)
        if scored.is_shifted is not None:
            self._n_shifted += scored.is_shifted.sum(axis=0)

    def result(self) -> Drift:
        """Test all the rows so far. The columns and the predictions each take half of the risk of a false alarm."""
        if self._n_unread and not self._n_rows:
            raise InputError("None of the images can be read. Check their paths.")
        if not self._n_rows:
            raise InputError("There are no rows to check for drift. Give some hundreds.")
        if self._n_unread:
            warn(skipped_for_images(self._n_unread))
        log_risk = float(np.log(FALSE_ALARMS / 2))
        return Drift(
            rows=self._n_rows,
            reference_rows=self._profile.n_rows if self._profile else len(self.predictions.reference.labels),
            columns=self._columns.tested(self._n_rows, log_risk) if self._columns else [],
            min_precision=self._precision,
            notes=self._notes(),
            **self.predictions.tested(self._n_rows, log_risk, self._untested)._asdict(),
        )

    def _notes(self) -> list[str]:
        """What could not be checked, and why rows go to review."""
        notes, n_rows, n_held_out = [], self._n_rows, len(self.predictions.reference.labels)
        if self._columns is None:
            notes.append("Only the predictions were checked, since the model does not read a table's columns itself.")
        elif self._profile is None:
            notes.append(
                "Only the predictions were checked, not the columns or the words: the model keeps no profile of its "
                "rows. Train or calibrate it again to add one, and allow more bytes if it has a maximum size."
            )
        elif timed := self._profile.timed:
            notes.append(f"New rows are expected to be later, so only the empty cells of {listed(timed)} count.")
        if min(n_rows, n_held_out) < _FEW_ROWS:
            amount = counted(n_rows, "row") if n_rows <= n_held_out else counted(n_held_out, "held-out row")
            notes.append(f"With {amount}, only a large change can be told from chance.")
        if self.predictions.reference.trials is not None:
            notes.append("The model's rows came in groups, so a change must exceed the differences between groups.")
        if self._untested >= _WORTH_A_NOTE:
            notes.append(
                f"The held-out rows misrepresent {self._untested:.0%} of the training rows, for small classes or "
                "frequent copies. The predictions must move by that much more, and the estimate may be off by as much."
            )
        if (outside := self._n_outside / n_rows) >= _WORTH_A_NOTE:
            names = listed(compress(self._model.checked_names, self._has_outsiders))
            notes.append(
                f"{outside:.0%} of the rows cannot be accepted, for a far-out value, an empty cell or a new category "
                f"in {names}."
            )
        for shift, share in zip(self._model.shifts_, self._n_shifted / n_rows, strict=True):
            if share >= _WORTH_A_NOTE:
                notes.append(
                    f"{share:.0%} are {shift.rows}. They are accepted more strictly, and may be less accurate than "
                    "the estimate says."
                )
        return notes
