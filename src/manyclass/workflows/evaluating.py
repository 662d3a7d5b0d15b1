"""Measuring a model on the labelled rows of a file, a batch at a time."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from manyclass.core.sequences import sequences_of
from manyclass.core.targets.class_spelling import ClassNames
from manyclass.data.table import Table
from manyclass.decision.decisions import ACCEPT, Decisions
from manyclass.io.labels import Label
from manyclass.io.source import Source
from manyclass.metrics.delivery import Delivery, Promise, SetDelivery
from manyclass.metrics.evaluation import Batch, Evaluation, RegressionErrors, evaluate_batches
from manyclass.metrics.label_sets import RANKS, SetAccumulator, SetEvaluation, outcomes_of, true_sets
from manyclass.metrics.measures import true_ranks
from manyclass.metrics.paths import PathAccumulator
from manyclass.runtime.classifier import ClassifierPipeline, SequencePipeline
from manyclass.runtime.pipeline import LabelSetPipeline
from manyclass.utils.errors import counted, listed
from manyclass.workflows.deciding import decided, decision_options
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.options import NO_CHANGES, NO_DECISIONS, DecisionFlags, LabelChanges, Page
from manyclass.workflows.scoring import ModelFile, labelled_batches, own_label


class Measures(NamedTuple):
    """The result of `evaluate`."""

    evaluation: Evaluation | SetEvaluation | RegressionErrors
    more: dict[str, Any]  # those of a tree or of sequences, or the precision of the `top` labels
    promises: dict[str, Promise]
    notes: list[str]
    top: int = 1

    def as_dict(self) -> dict[str, Any]:
        """All of them, for JSON."""
        promises = {name: vars(promise) for name, promise in self.promises.items()}
        return asdict(self.evaluation) | self.more | ({"decisions": promises} if promises else {})


def evaluate(
    saved: ModelFile,
    source: Source,
    name: str | None = None,
    flags: DecisionFlags = NO_DECISIONS,
    top: int = 1,
    page: Page | None = None,
    changes: LabelChanges = NO_CHANGES,
) -> Measures:
    """Measure the model, whether its decisions keep their promises, and its top-k accuracy. Write any `page`."""
    label = own_label(saved, name, changes)
    if isinstance(model := saved.model, ClassifierPipeline):
        return _evaluate_classes(saved, model, source, label, flags, min(top, len(model.classes_)), page)
    if isinstance(model, LabelSetPipeline):
        saved.refuse_class_flags(top, flags)
        return _evaluate_sets(saved, model, source, label, flags, top, page)
    saved.refuse(top=top != 1, report=page, **flags.given)
    batches = ((true, predicted) for true, _, (predicted,) in labelled_batches([model], source, label))
    return Measures(RegressionErrors.of(*map(np.concatenate, zip(*batches, strict=True))), {}, {}, [])


def _evaluate_classes(
    saved: ModelFile,
    model: ClassifierPipeline,
    source: Source,
    label: Label,
    flags: DecisionFlags,
    top: int,
    page: Page | None,
) -> Measures:
    names, n_in_top = class_names(model), 0
    options, code_of = decision_options(flags, names), {name: code for code, name in enumerate(names)}
    if page:
        from manyclass.workflows.reports import ClassReport

        report = ClassReport(saved, source, page, label)
    needs_features = page or not model.rows_are_independent
    scored = (
        ((labels, features if needs_features else Table([], True), scores if page else model.no_scores()), scores)
        for labels, features, (scores,) in labelled_batches([model], source, label, options.needs_distance)
    )
    policy, batches = decided(model, options, scored)
    structure, delivery = _StructureMeasures(model), Delivery(policy)

    def accumulated() -> Iterator[Batch]:
        nonlocal n_in_top
        for (labels, features, scores), decisions in batches:
            predicted = model.chosen_classes(decisions.probabilities)
            if page:
                report.add(labels, features, scores, decisions.probabilities, predicted)
            true = np.array([code_of.get(name, len(names)) for name in labels], np.intp)
            delivery.add(true, decisions)
            structure.add(labels, features, decisions.codes == true, decisions)
            if top > 1:
                n_in_top += int(np.count_nonzero(true_ranks(true, decisions.probabilities) < top))
            yield labels, decisions.probabilities, np.ones(len(labels)), predicted

    evaluation = evaluate_batches(accumulated(), names, model.order_)
    promises, more = delivery.promises(), structure.measures()
    if top > 1:
        promises["top_k_accuracy"] = Promise(None, n_in_top / evaluation.rows, evaluation.rows)
    if page:
        report.save(more)
    return Measures(evaluation, more, promises, policy.notes + _unknown_notes(evaluation), top)


class _StructureMeasures:
    """Accumulates the measures of a tree and of sequences. A row that is not accepted has an empty path."""

    def __init__(self, model: ClassifierPipeline) -> None:
        self._model, self._paths, self._sequences = model, PathAccumulator(), np.zeros(2, np.int64)

    def add(self, labels: list[str], table: Table, is_right: np.ndarray, decisions: Decisions) -> None:
        if self._model.paths_ is not None and decisions.nodes is not None:
            taxonomy, nodes = self._model.paths_.taxonomy, decisions.nodes * (decisions.decision == ACCEPT)
            for label, node in zip(labels, nodes.tolist(), strict=True):
                self._paths.add(taxonomy.path_of(label), taxonomy.paths[node])
        if isinstance(self._model, SequencePipeline):
            mistakes = np.bincount(sequences_of(self._model.sequence_names(table), len(table))[0], ~is_right)
            self._sequences += np.array([len(mistakes), np.count_nonzero(mistakes == 0)])

    def measures(self) -> dict[str, Any]:
        count, right = self._sequences.tolist()
        of_sequences = {"sequences": count, "sequence_accuracy": right / count} if count else {}
        return of_sequences | (asdict(self._paths.result()) if self._model.paths_ else {})


def _evaluate_sets(
    saved: ModelFile,
    model: LabelSetPipeline,
    source: Source,
    label: Label,
    flags: DecisionFlags,
    top: int,
    page: Page | None,
) -> Measures:
    names, accumulator = model.classes_.tolist(), SetAccumulator()
    delivery = SetDelivery(policy := model.policy(decision_options(flags, names)))
    ranks, spelling = max(min(top, len(names)), RANKS), ClassNames(names)
    code_of = {name: code for code, name in enumerate(names)}  # it gains the labels that the model lacks
    if page:
        from manyclass.workflows.reports import SetReport

        report = SetReport(saved, source, page, label)
    for cells, features, (proba,) in labelled_batches([model], source, label):
        true = true_sets(model.sets_in(cells, spelling), len(cells), code_of)
        accumulator.add(outcomes := outcomes_of(true, proba, model.estimator_.rule_, np.ones(len(cells)), ranks))
        delivery.add(true, proba)
        if page:
            report.add(features, outcomes)
    if page:
        report.save(list(code_of))
    evaluation, top = accumulator.evaluation(list(code_of), len(names)), min(top, ranks)
    more = {f"precision_at_{top}": accumulator.precision_at(top)}
    return Measures(evaluation, more, delivery.promises(), policy.notes + _unknown_notes(evaluation))


def _unknown_notes(evaluation: Evaluation | SetEvaluation) -> list[str]:
    unknown = evaluation.unknown_labels
    warning = f"Warning: {counted(len(unknown), 'label')} unknown to the model, counted as errors: {listed(unknown)}."
    return [warning] * bool(unknown)
