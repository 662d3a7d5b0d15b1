"""Decisions on the batches of a data file."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from manyclass.decision.decisions import Decisions, Scored
from manyclass.decision.options import ESTIMATE, DecisionOptions, review_costs
from manyclass.decision.policy import Policy
from manyclass.io.class_tables import read_costs, read_priors
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.utils.spool import Place, Spool
from manyclass.workflows.options import DecisionFlags

Batch = TypeVar("Batch")  # whatever travels with a batch's scores


def decision_options(flags: DecisionFlags, classes: list[str]) -> DecisionOptions:
    """The options that the flags ask for, with their files read."""
    costs, review = (None, None) if flags.costs is None else read_costs(flags.costs, classes)
    priors = flags.priors
    return DecisionOptions(
        flags.min_precision,
        flags.confidence or DecisionOptions.confidence,
        flags.set_coverage,
        (flags.set_kind or DecisionOptions.set_kind).lower().replace("-", "_"),
        costs,
        review if flags.review_cost is None else review_costs(flags.review_cost, classes),
        flags.out_of_scope,
        None if priors is None else ESTIMATE if priors.lower() == ESTIMATE else read_priors(priors, classes),
    )


def decided(
    model: ClassifierPipeline, options: DecisionOptions, batches: Iterable[tuple[Batch, Scored]]
) -> tuple[Policy, Iterator[tuple[Batch, Decisions]]]:
    """The policy for these options, and each batch with its decisions.

    Estimated priors need every row first. A pipe cannot be read twice, so the scores are then spooled to disk.
    """
    probabilities: Iterable[np.ndarray] = []
    if isinstance(options.priors, str):
        spool = Spool()
        places = list(map(spool.put, batches))
        probabilities = (scored.probabilities for _, scored in map(spool.get, places))
        batches = _replayed(spool, places)
    policy = model.policy(options, probabilities)
    return policy, _decisions(model, policy, batches)


def _decisions(
    model: ClassifierPipeline, policy: Policy, batches: Iterable[tuple[Batch, Scored]]
) -> Iterator[tuple[Batch, Decisions]]:
    """Decide each batch, and at the end warn once of the columns with cells unlike those of the held-out rows."""
    n_outside, is_named = 0, np.zeros(len(model.checked_names), bool)
    for batch, scored in batches:
        if scored.is_outside is not None:
            n_outside += int(scored.is_outside.any(axis=1).sum())
            is_named |= scored.is_outside.any(axis=0)
        yield batch, policy.decide(scored)
    if n_outside:
        model.warn_of_outsiders(n_outside, is_named, policy.options)


def _replayed(spool: Spool, places: list[Place]) -> Iterator[Any]:
    with spool:
        yield from map(spool.get, places)
