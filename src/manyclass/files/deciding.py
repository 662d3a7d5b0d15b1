"""Deciding on the rows of a data file, and calibrating a model on them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.compute.spool import Place, Spool
from manyclass.features.table_input import Table
from manyclass.files.class_spelling import class_names
from manyclass.files.scoring import fresh_rows, labelled_batches
from manyclass.files.source import Source
from manyclass.files.structure import Structure
from manyclass.metrics.delivery import Delivery, Promise
from manyclass.metrics.evaluation import Evaluation, evaluate_batches
from manyclass.metrics.measures import true_ranks
from manyclass.probability.policy import Decisions, Policy, Scored
from manyclass.probability.wishes import Wishes

Batches = Iterable[tuple[Any, Scored]]


def decided(model: AutoClassifier, wishes: Wishes, batches: Batches) -> tuple[Policy, Iterator[tuple[Any, Decisions]]]:
    """Priors that are estimated need every row before the first decision. A pipe cannot be read twice, and the scores
    may not fit in memory, so they wait in a file that has no name."""
    probabilities: Iterable[np.ndarray] = []
    if isinstance(wishes.priors, str):
        spool = Spool()
        places = list(map(spool.put, batches))
        probabilities, batches = (
            (scored.probabilities for _, scored in map(spool.get, places)),
            _replayed(spool, places),
        )
    policy = Policy(wishes, model.classes_, model._held_out, probabilities, model._paths)
    return policy, ((extras, policy.decide(scored)) for extras, scored in batches)


def _replayed(spool: Spool, places: list[Place]) -> Iterator[Any]:
    with spool:
        yield from map(spool.get, places)


def evaluate_decisions(
    model: AutoClassifier,
    source: Source,
    label: str | None,
    wishes: Wishes,
    top: int | None,
    watch: Callable[[list[str], Table, np.ndarray], None] | None = None,
) -> tuple[Evaluation, dict[str, Any], dict[str, Promise], list[str]]:
    """The measures; those of a tree or of sequences; the promises, and with `top` the accuracy of that many guesses;
    and the policy's notes. `watch` is shown each batch's labels, features and probabilities.
    """
    names, in_top = class_names(model), np.zeros(1)
    scored = labelled_batches([model], source, label, wishes.needs_remoteness)
    policy, batches = decided(
        model,
        wishes,
        (
            ((labels, table if watch or not model._rows_are_independent else None), output)
            for (labels, table), (output,) in scored
        ),
    )
    structure = Structure(model)
    delivery, code_of = Delivery(policy), {name: code for code, name in enumerate(names)}

    def tallied() -> Iterator[tuple[list[str], np.ndarray, np.ndarray]]:
        for (labels, table), decisions in batches:
            if watch:
                watch(labels, table, decisions.probabilities)
            true = np.array([code_of.get(name, len(names)) for name in labels], np.intp)
            delivery.add(true, decisions)
            structure.add(labels, table, decisions._codes == true, decisions)
            in_top[0] += np.count_nonzero(true_ranks(true, decisions.probabilities) < top) if top else 0
            yield labels, decisions.probabilities, np.ones(len(labels))

    evaluation, promises = evaluate_batches(tallied(), names), delivery.promises()
    if top:
        promises["top_k_accuracy"] = Promise(None, float(in_top[0] / evaluation.rows), evaluation.rows)
    return evaluation, structure.measures(), promises, policy.notes


def calibrate_on_file(
    model: AutoClassifier, source: Source, label: str | None, weight: str | None, method: str
) -> None:
    features, labels, weights = fresh_rows(model, source, label, weight)
    # Labels are matched as a text file would spell them, so the model takes its classes' spellings for the while.
    classes, class_weight, names = model.classes_, model.class_weight, class_names(model)
    if isinstance(class_weight, dict):
        model.class_weight = {name: class_weight.get(key, 1) for name, key in zip(names, classes.tolist(), strict=True)}
    model.classes_ = np.array(names, dtype=object)
    try:
        with source.blamed():
            model.calibrate(features, labels, weights, method)
    finally:
        model.classes_, model.class_weight = classes, class_weight
