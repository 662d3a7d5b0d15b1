"""Deciding on the rows of a data file, measuring how they fared, and calibrating a model on them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.label_sets import AutoLabelSets
from manyclass.core.sequences import sequences_of
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.multiclass import Target
from manyclass.data.table import Table
from manyclass.decision.decisions import ACCEPT, Decisions, Scored
from manyclass.decision.options import DecisionOptions
from manyclass.decision.policy import Policy
from manyclass.io.labelled import Roles
from manyclass.io.source import LocatedError, Source
from manyclass.metrics.delivery import Delivery, Promise
from manyclass.metrics.evaluation import Evaluation, evaluate_batches
from manyclass.metrics.label_sets import SetAccumulator, outcomes_of, true_sets
from manyclass.metrics.measures import true_ranks
from manyclass.metrics.paths import PathAccumulator
from manyclass.runtime.classifier import ClassifierPipeline, SequencePipeline
from manyclass.utils.errors import InputError
from manyclass.utils.spool import Place, Spool
from manyclass.workflows.matching.labels import class_names
from manyclass.workflows.scoring import fresh_rows, labelled_batches

Batches = Iterable[tuple[Any, Scored]]


def decided(
    model: ClassifierPipeline, options: DecisionOptions, batches: Batches
) -> tuple[Policy, Iterator[tuple[Any, Decisions]]]:
    """Priors that are estimated need every row before the first decision. A pipe cannot be read twice, and the scores
    may not fit in memory, so they wait in a file that has no name."""
    probabilities: Iterable[np.ndarray] = []
    if isinstance(options.priors, str):
        spool = Spool()
        places = list(map(spool.put, batches))
        probabilities, batches = (
            (scored.probabilities for _, scored in map(spool.get, places)),
            _replayed(spool, places),
        )
    policy = model.policy(options, probabilities)
    return policy, _decisions(model, policy, batches)


def _decisions(model: ClassifierPipeline, policy: Policy, batches: Batches) -> Iterator[tuple[Any, Decisions]]:
    """After the last batch, one warning names the columns that had cells unlike those of the held-out rows."""
    n_outside, is_named = 0, np.zeros(len(model.checked_names), bool)
    for extras, scored in batches:
        if scored.is_outside is not None:
            n_outside += int(scored.is_outside.any(axis=1).sum())
            is_named |= scored.is_outside.any(axis=0)
        yield extras, policy.decide(scored)
    if n_outside:
        model.warn_of_outsiders(n_outside, is_named, policy.options)


def _replayed(spool: Spool, places: list[Place]) -> Iterator[Any]:
    with spool:
        yield from map(spool.get, places)


def evaluate_decisions(
    model: ClassifierPipeline,
    source: Source,
    label: str | None,
    options: DecisionOptions,
    top: int | None,
    watch: Callable[[list[str], Table, np.ndarray], None] | None = None,
) -> tuple[Evaluation, dict[str, Any], dict[str, Promise], list[str]]:
    """The measures; those of a tree or of sequences; the promises, and with `top` the accuracy of that many guesses;
    and the policy's notes. `watch` is shown each batch's labels, features and probabilities.
    """
    names, in_top = class_names(model), np.zeros(1)
    scored = labelled_batches([model], source, label, options.needs_distance)
    policy, batches = decided(
        model,
        options,
        (
            ((labels, table if watch or not model.rows_are_independent else None), output)
            for (labels, table), (output,) in scored
        ),
    )
    structure = StructureMeasures(model)
    delivery, code_of = Delivery(policy), {name: code for code, name in enumerate(names)}

    def tallied() -> Iterator[tuple[list[str], np.ndarray, np.ndarray]]:
        for (labels, table), decisions in batches:
            if watch:
                watch(labels, table, decisions.probabilities)
            true = np.array([code_of.get(name, len(names)) for name in labels], np.intp)
            delivery.add(true, decisions)
            structure.add(labels, table, decisions.codes == true, decisions)
            in_top[0] += np.count_nonzero(true_ranks(true, decisions.probabilities) < top) if top else 0
            yield labels, decisions.probabilities, np.ones(len(labels))

    evaluation, promises = evaluate_batches(tallied(), names), delivery.promises()
    if top:
        promises["top_k_accuracy"] = Promise(None, float(in_top[0] / evaluation.rows), evaluation.rows)
    return evaluation, structure.measures(), promises, policy.notes


def fresh_classes(
    model: ClassifierPipeline, source: Source, label: str | None, asked: Roles, usual_weight: str | None = None
) -> tuple[Table, Target, np.ndarray | None, list[str | None] | None]:
    """As `fresh_rows`, with each label as the class that a text file would spell so, if there is one."""
    features, labels, weights, groups = fresh_rows(model, source, label, asked, usual_weight)
    target = Target.from_labels(labels, len(labels))
    class_of = dict(zip(class_names(model), model.classes_.tolist(), strict=True))
    classes = np.array([class_of.get(name, name) for name in target.classes.tolist()], dtype=object)
    return features, Target(classes, target.codes), weights, groups


class StructureMeasures:
    """Is shown each batch, and gives the measures by name. A row that is not accepted has an empty path."""

    def __init__(self, model: ClassifierPipeline) -> None:
        self._model, self.paths_, self._sequences = model, PathAccumulator(), np.zeros(2, np.int64)

    def add(self, labels: list[str], table: Table, is_right: np.ndarray, decisions: Decisions) -> None:
        if self._model.paths_ is not None and decisions.nodes is not None:
            taxonomy, nodes = self._model.paths_.taxonomy, decisions.nodes * (decisions.decision == ACCEPT)
            for label, node in zip(labels, nodes.tolist(), strict=True):
                self.paths_.add(taxonomy.path_of(label), taxonomy.paths[node])
        if isinstance(self._model, SequencePipeline):
            mistakes = np.bincount(sequences_of(self._model.sequence_names(table), len(table))[0], ~is_right)
            self._sequences += np.array([len(mistakes), np.count_nonzero(mistakes == 0)])

    def measures(self) -> dict[str, Any]:
        count, right = self._sequences.tolist()
        of_sequences = {"sequences": count, "sequence_accuracy": right / count} if count else {}
        return of_sequences | (asdict(self.paths_.result()) if self._model.paths_ else {})


def set_tally(
    model: AutoLabelSets,
    source: Source,
    label: str | None,
    ranks: int,
    watch: Callable[[Table, SetOutcomes], None] | None = None,
) -> tuple[SetAccumulator, list[str]]:
    """How the file's rows fared, and the model's labels followed by any others that it has."""
    code_of, tally = {name: code for code, name in enumerate(model.classes_.tolist())}, SetAccumulator()
    for (cells, features), (shares,) in labelled_batches([model], source, label):
        true = true_sets(model.sets_in(cells), len(cells), code_of)
        tally.add(outcomes := outcomes_of(true, shares, model.estimator_.rule_, np.ones(len(cells)), ranks))
        if watch:
            watch(features, outcomes)
    return tally, list(code_of)


@dataclass
class ValidationFile:
    """It is matched to the model as `evaluate` would match it, and may have training's weights and groups."""

    model: AutoClassifier
    source: Source
    weight: str | None
    features: Table = field(init=False)

    def read(self) -> tuple[Table, Target, np.ndarray | None, list[str | None] | None]:
        """Its features, labels, weights and groups. A fault in them is not the training file's."""
        try:
            rows = fresh_classes(self.model, self.source, None, Roles(), self.weight)
        except InputError as error:
            raise LocatedError(str(error)) from error
        self.features = rows[0]
        with self.source.errors_with_location():
            self.model.digests(self.features)  # which reads every cell
        return rows
