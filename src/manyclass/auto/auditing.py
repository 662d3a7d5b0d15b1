"""Auditing a table's labels: the main job, with every row held out once and no last fit."""

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.featurized import Featurized
from manyclass.auto.job import Job
from manyclass.core.dask.collections import is_dask
from manyclass.core.model import Input
from manyclass.decision.class_rule import RULED_METRICS
from manyclass.metrics.auditing import Audit, audit_of, conflicting_copies
from manyclass.metrics.predictions import Predictions
from manyclass.models.base import Learner
from manyclass.utils.errors import InputError


def audit(
    X: Input, y: Input, sample_weight: Input = None, groups: Input = None, model: AutoClassifier | None = None
) -> Audit:
    """The rows whose label is disputed by a model that never saw them, and the copies that differ in their labels.

    Takes what `AutoClassifier.fit` takes. `model` is one whose settings to use; it is left as it is.

    >>> texts = [f"{words} {n}" for words in ("lost my card", "forgot my pin") for n in range(20)]
    >>> found = audit(texts, ["pin"] + ["card"] * 19 + ["pin"] * 20)
    >>> found.rows.tolist(), found.suggested.tolist()
    ([0], ['card'])
    """
    if not isinstance(model, AutoClassifier | None):
        raise InputError("model must be an AutoClassifier. For another's held-out probabilities, use metrics.audit.")
    X, y, sample_weight, groups = (own.compute() if is_dask(own) else own for own in (X, y, sample_weight, groups))
    params = model.get_params(deep=False) if model else {}
    if params.get("metric") in RULED_METRICS:  # a label is disputed by the likeliest class
        params["metric"] = "log_loss"
    return _Auditor(**params).fit(X, y, sample_weight, groups).found


class _Auditor(AutoClassifier):
    """An `AutoClassifier` whose `fit` leaves an audit in `found`."""

    found: Audit

    def models_to_try(self) -> list[Learner]:
        """Leave out linear hinge losses beside softmax: they cannot tell an unlikely class from an absurd one."""
        models = super().models_to_try()
        has_softmax = any(model.family.is_softmax for model in models)
        return [own for own in models if not (has_softmax and own.family.is_linear and not own.has_log_scores)]

    def _plan(self, candidates: list[Learner], rows: Featurized, deadline: float) -> Job:
        job = super()._plan(candidates, rows, deadline)
        job.halving.search_folds, job.links = None, job.links._replace(contrasts=[])
        return job

    def refit(self, job: Job) -> None:
        """In place of a last fit, score the folds that calibration left out."""
        if (selection := job.selection) is None:
            raise InputError("No row can be held out, so no label can be checked. Add more rows of each class.")
        halving, dataset = job.halving, job.halving.dataset
        self.calibrate_winner(job, selection.winner, halving.out_of_fold_scores(selection))
        assert self.out_of_fold_ is not None
        rows, parts = [np.flatnonzero(self.out_of_fold_[0])], [self.out_of_fold_[1]]
        for fold in sorted(set(halving.folds.numbers) - set(halving.folds.of_row[rows[0]].tolist())):
            held = self._held_out_set(job, selection.search.score_fold(selection.winner, fold))
            proba = self._probabilities(held.scores.astype(np.float32, copy=False), held.columns)
            rows.append(held.rows)
            parts.append(Predictions.coded(parts[0].names, held.codes, proba, dataset.weights[held.rows]))
        members = np.flatnonzero(dataset.weights)
        copies = conflicting_copies(job.links.keys[members], dataset.target.codes[members])
        self.found = audit_of(Predictions.joined(parts), np.concatenate(rows), [members[at].tolist() for at in copies])
