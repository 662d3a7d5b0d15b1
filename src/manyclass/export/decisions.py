"""What a policy adds to a graph: the class to predict, and the thresholds by which to act on it."""

import json

import numpy as np

from manyclass.decision.class_rule import ClassRule
from manyclass.decision.domain import UNSEEN
from manyclass.decision.novelty import ClassCentres, EmpiricalCdf, Familiarity
from manyclass.decision.policy import ROUNDING, Policy
from manyclass.export.columns import Inputs, spelled_column
from manyclass.export.graph import Tensor
from manyclass.export.operations import hstack, looked_up, narrowed, repeated, search, squared_distances, where
from manyclass.export.repeats import digests_of, found_among
from manyclass.features.tabular.cell_values import category_codes
from manyclass.features.tabular.encoders import Category
from manyclass.features.tabular.sparse import Sparse
from manyclass.runtime.classifier import ClassifierPipeline


def chosen(policy: Policy, rule: ClassRule | None, proba: Tensor) -> tuple[Tensor, Tensor]:
    """The probabilities under the policy's priors, and the place of the class to predict."""
    if policy.ratios is not None:
        masses = (proba + 1e-200) * policy.ratios
        proba = masses / masses.sum()
    if policy.options.costs is not None:
        expected = proba @ policy.options.costs
        return proba, where(expected <= expected.min() + 1e-12 * abs(expected.min()), proba, -1).argmax()
    if rule is None:
        return proba, proba.argmax()
    if rule.metric == "mean_absolute_error":
        order = np.argsort(rule.ranks, kind="stable")
        return proba, looked_up(order, (proba.take(order).cumsum() >= 0.5).astype(np.float64).argmax())
    statistic = proba @ rule.ranks[:, None] if rule.metric == "weighted_kappa" else proba
    return proba, where(proba > 0, statistic * rule.scales - rule.offsets, -np.inf).argmax()


def thresholds(model: ClassifierPipeline, policy: Policy, inputs: Inputs) -> Tensor:
    """The lowest probability at which each row is accepted: infinite for a row unlike the held-out ones."""
    limits, encoders = repeated(np.array([policy.threshold - ROUNDING]), inputs.raw), inputs.features.encoders_
    if len(policy.unreliable):
        limits = where(found_among(np.unique(policy.unreliable), digests_of(inputs))[1], np.inf, limits)
    if isinstance(encoders[0], Sparse):
        return limits
    cells = [
        inputs.by_spelling(own, category_codes(own, spelled_column(own)), UNSEEN)
        if isinstance(own, Category)
        else values
        for own, values in zip(encoders, inputs.values, strict=True)
    ]
    for shift, limit in zip(model.shifts_, policy.shift_thresholds, strict=False):
        values = cells[model.checked_names.index(shift.column)]
        if shift.latest is not None:
            is_shifted = values > shift.latest
        elif shift.known is None:
            is_shifted = ~(values >= 0)
        else:
            known = np.unique(np.append(shift.known, np.inf))
            is_shifted = ~looked_up(known, search(known, values)).equals(values)
        limits = where(is_shifted, limits.maximum(limit - ROUNDING), limits)
    if (domain := model.checked_domain) is None:
        return limits
    values = hstack(cells)
    is_outside = (values < domain.bounds[0]) | (values > domain.bounds[1]) | (values.is_nan() & ~domain.may_be_empty)
    return where(is_outside.astype(np.float64).max() > 0, np.inf, limits)


def centroid_distance(centres: ClassCentres, features: Tensor) -> Tensor:
    """As `ClassCentres.centroid_distance`."""
    rows = narrowed(((features - centres.origin) / centres.scales).maximum(-1e12).minimum(1e12))
    return squared_distances(rows, centres.centres).min().apply("Sqrt")


def familiarity(known: Familiarity | None, top_score: Tensor, distance: Tensor | None) -> Tensor:
    """As `Familiarity.of`. Without held-out rows, every row is familiar."""
    if known is None:
        return repeated(np.ones(1), top_score)
    by_score = _level(known.by_score, top_score)
    if known.by_distance is None or distance is None:
        return by_score
    return _level(known.by_both, by_score.minimum(_level(known.by_distance, -distance)))


def _level(cdf: EmpiricalCdf, values: Tensor) -> Tensor:
    below = np.append(np.nextafter(cdf.values.astype(np.float64), -np.inf), np.inf)  # so that an equal one counts
    return looked_up(cdf.levels, search(below, values.astype(cdf.values.dtype).astype(np.float64)))


def metadata(policy: Policy) -> dict[str, str]:
    """The options that were given and their thresholds, each as JSON, in which an infinite one is null."""
    options, facts = policy.options, dict[str, object](notes=policy.notes)
    if options.min_precision is not None:
        threshold = _finite(policy.threshold - ROUNDING)
        facts |= {"min_precision": options.min_precision, "confidence": options.confidence, "threshold": threshold}
    if policy.sets is not None:
        limits = np.max([rule.limits for rule in (policy.sets, *policy.shift_sets)], axis=0)
        facts |= {"set_coverage": options.set_coverage, "set_kind": options.set_kind}
        if options.set_kind == "adaptive":
            facts["set_mass"] = min(float(limits[0]), 1.0)
        else:
            facts["set_thresholds"] = (-limits - ROUNDING).clip(0).tolist()
    given = {"costs": options.costs, "review_cost": options.review_cost, "priors": options.priors}
    facts |= {name: own.tolist() for name, own in given.items() if isinstance(own, np.ndarray)}
    facts |= {"out_of_scope": options.out_of_scope} if options.out_of_scope is not None else {}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in facts.items()}


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
