"""Auditing a table's labels: the main job, with every row held out once and no last fit."""

import itertools
import sys
from collections.abc import Hashable, Iterable

import numpy as np
from sklearn.base import clone

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.featurized import Featurized
from manyclass.auto.job import Job
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.auto.selection.result import Selection
from manyclass.auto.whole_folds import fold_scorer
from manyclass.core.dask.collections import is_dask
from manyclass.core.model import Input
from manyclass.data.table import Column
from manyclass.decision.class_rule import RULED_METRICS
from manyclass.meta.calibrated.calibration_set import in_blocks
from manyclass.metrics.auditing import Audit, audit_of, audit_of_sets, conflicting_copies
from manyclass.metrics.predictions import Predictions
from manyclass.models.base import Learner
from manyclass.utils.errors import InputError

_SEPARATOR = "\x1f"


def audit(
    X: Input, y: Input, sample_weight: Input = None, groups: Input = None, model: AutoClassifier | None = None
) -> Audit:
    """The rows whose label is disputed by a model that never saw them, and the copies that differ in their labels.

    Takes what `AutoClassifier.fit` takes. `model` is one whose settings to use; it is left as it is. `y` may also have
    a list of labels for each row; the audit's `labels` and `suggested` are then lists of strings.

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
    if isinstance(next(iter(y), None) if isinstance(y, Iterable) else None, list | tuple | set | frozenset):
        joined = Column("label", np.array([_SEPARATOR.join(map(str, own)) for own in y], object), range(len(y)))
        shared = {name: value for name, value in params.items() if name in AutoLabelSets().get_params()}
        return audit_sets(X, joined, sample_weight, groups, AutoLabelSets(label_separator=_SEPARATOR, **shared))
    return _Auditor(**params).fit(X, y, sample_weight, groups).found


def audit_sets(X: Input, y: Column, sample_weight: Input, groups: Input, model: AutoLabelSets) -> Audit:
    """`audit` for sets of labels, which `y` joins by the `model`'s separator."""
    return _SetAuditor(**model.get_params(deep=False)).fit_rows(X, y, sample_weight, groups).found


def _selection_of(job: Job) -> Selection:
    if job.selection is None:
        raise InputError("No row can be held out, so no label can be checked. Add more rows of each class.")
    return job.selection


def _other_folds(job: Job, scored: np.ndarray) -> list[int]:
    """The folds that have none of the `scored` rows."""
    folds = job.halving.folds
    return sorted(set(folds.numbers) - set(folds.of_row[scored].tolist()))


def _conflicts(job: Job, codes: np.ndarray) -> list[list[int]]:
    members = np.flatnonzero(job.halving.dataset.weights)
    return [members[at].tolist() for at in conflicting_copies(job.links.keys[members], codes[members])]


class _Auditor(AutoClassifier):
    """An `AutoClassifier` whose `fit` leaves an audit in `found`."""

    found: Audit
    _may_sample = False

    @property
    def _judged_rows(self) -> int:
        return sys.maxsize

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
        halving, dataset, selection = job.halving, job.halving.dataset, _selection_of(job)
        self.calibrate_winner(job, selection.winner, halving.out_of_fold_scores(selection))
        assert self.out_of_fold_ is not None
        rows, parts = [np.flatnonzero(self.out_of_fold_[0])], [self.out_of_fold_[1]]
        for fold in _other_folds(job, rows[0]):
            rows.append(halving.folds.held_out(fold))
            parts += self._predictions(job, selection, fold, parts[0].names)
        copies = _conflicts(job, dataset.target.codes)
        self.found = audit_of(Predictions.joined(parts), np.concatenate(rows), copies)

    def _predictions(self, job: Job, selection: Selection, fold: int, names: list[Hashable]) -> list[Predictions]:
        """How all the rows of a fold fare, in blocks."""
        dataset, rows, winner = job.halving.dataset, job.halving.folds.held_out(fold), selection.winner
        if not selection.search.split(fold).is_sample:
            scores_at = self._held_out_set(job, selection.search.score_fold(winner, fold)).scores_at
        else:
            score = fold_scorer(job.halving, winner.space, winner.params, fold)

            def scores_at(places: np.ndarray) -> np.ndarray:
                return score(rows[places])

        def judge(block: np.ndarray) -> Predictions:
            proba = self._probabilities(scores_at(block).astype(np.float32, copy=False), dataset.present)
            return Predictions.coded(names, dataset.target.codes[rows[block]], proba, dataset.weights[rows[block]])

        return in_blocks(judge, len(rows), len(self.classes_))


class _SetAuditor(AutoLabelSets):
    """As `_Auditor`, for sets of labels."""

    found: Audit
    _may_sample = False

    def refit(self, job: Job) -> None:
        selection, dataset = _selection_of(job), job.halving.dataset
        first, members = job.halving.out_of_fold_scores(selection), dataset.target.members
        model = clone(job.halving.models[selection.winner.space])
        model.fit_calibration(first.scores, members[first.rows], dataset.weights[first.rows])
        others = (selection.search.score_fold(selection.winner, fold) for fold in _other_folds(job, first.rows))
        batches = (
            (own.rows, members[own.rows], model.sigmoids_.probabilities(own.scores))
            for own in itertools.chain([first], others)
        )
        self.found = audit_of_sets(batches, model.rule_, dataset.classes, _conflicts(job, dataset.target.set_keys()))
