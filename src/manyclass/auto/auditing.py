"""Auditing a table's labels: the main job, with every row held out once and no last fit."""

from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.dependence.links import Links
from manyclass.auto.featurized import Featurized
from manyclass.auto.selection.halving import SuccessiveHalving
from manyclass.core.dask.collections import is_dask
from manyclass.metrics.auditing import Audit, audit_of, conflicting_copies
from manyclass.metrics.predictions import Predictions
from manyclass.models.linear.logistic import LogisticRegression
from manyclass.models.linear.svm import LinearSVM
from manyclass.utils.errors import InputError


def audit(X: Any, y: Any, sample_weight: Any = None, groups: Any = None, model: AutoClassifier | None = None) -> Audit:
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
    return _Auditor(**(model.get_params() if model else {})).fit(X, y, sample_weight, groups).found


class _Auditor(AutoClassifier):
    found: Audit

    def _candidates(self) -> list[Any]:
        """A hinge is content once a class is ruled out. Unlike softmax, it cannot tell the unlikely from the absurd."""
        models = super()._candidates()
        has_softmax = any(isinstance(model, LogisticRegression) for model in models)
        return [model for model in models if not (has_softmax and isinstance(model, LinearSVM))]

    def _conclude(self, halving: SuccessiveHalving, links: Links, featurised: Featurized, validate: Any = None) -> None:
        if not halving.folds.numbers:
            raise InputError("No row can be held out, so no label can be checked. Add more rows of each class.")
        halving.search_folds = None
        halving.choose()
        self._calibrate_on(halving.held_out(), halving, featurised, links._replace(contrasts=[]))
        dataset = halving.dataset
        assert self._out_of_fold is not None
        rows, parts = [np.flatnonzero(self._out_of_fold[0])], [self._out_of_fold[1]]
        for fold in sorted(set(halving.folds.numbers) - set(halving.folds.of_row[rows[0]].tolist())):
            unseen = self._unseen_of(halving.search.score_fold(halving.winner, fold), halving, featurised)
            shares = self._probabilities(unseen.scores.astype(np.float32, copy=False), unseen.columns)
            rows.append(unseen.rows)
            parts.append(Predictions.coded(parts[0].names, unseen.codes, shares, dataset.weights[unseen.rows]))
        members = np.flatnonzero(dataset.weights)
        copies = conflicting_copies(links.keys[members], dataset.target.codes[members])
        self.found = audit_of(Predictions.joined(parts), np.concatenate(rows), [members[at].tolist() for at in copies])
