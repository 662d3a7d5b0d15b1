"""The reasons for predictions, as columns of the output."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from manyclass.compute.sparse import entry_rows
from manyclass.data.table import Table
from manyclass.decision.decisions import Decisions
from manyclass.decision.label_policy import SetDecisions
from manyclass.runtime.output import Result, ranked_classes
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel

if TYPE_CHECKING:
    from manyclass.auto.classifier import AutoClassifier

_REASONS = 5

Explain = Callable[[Table, Result], dict[str, list[object]]]  # from rows and their decisions, to cells by column


def explaining(model: PipelineModel) -> Explain:
    """A function that explains this model's decisions. The model must not be loaded `for_prediction`."""
    return _of_sets(model) if isinstance(model, LabelSetPipeline) else _of_classes(cast("AutoClassifier", model))


def _of_classes(model: "AutoClassifier") -> Explain:
    """Explain each row's prediction by its lead over the runner-up."""
    explainer = model.explainer()

    def explain(table: Table, decisions: Result) -> dict[str, list[object]]:
        assert isinstance(decisions, Decisions)
        found = model.explain_contests(table, ranked_classes(decisions, 2), _REASONS, explainer)
        return {
            "runner_up": [own.runner_up for own in found],
            "explanation": [_worded(own.features) or " and ".join(own.path) or None for own in found],
        }

    return explain


def _of_sets(model: LabelSetPipeline) -> Explain:
    """Explain each of a row's labels by the features that raise its score most."""
    from manyclass.explanations.label_reasons import LabelExplainer

    explainer = LabelExplainer(model)

    def explain(table: Table, decisions: Result) -> dict[str, list[object]]:
        assert isinstance(decisions, SetDecisions)
        given = decisions.given
        found = explainer.explain(table, entry_rows(given), given.indices, _REASONS)
        parts = [
            f"{name}: {_worded(own) or 'common'}"
            for name, own in zip(model.classes_[given.indices], found, strict=True)
        ]
        return {"explanation": [" | ".join(parts[slice(*ends)]) or None for ends in pairwise(given.indptr.tolist())]}

    return explain


def _worded(features: list[tuple[str, float]]) -> str:
    return "; ".join(f"{name} ({strength:+.3g})" for name, strength in features)
