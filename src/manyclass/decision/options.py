"""What a user asks of decisions, checked once."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np

from manyclass.decision.conformal import KINDS
from manyclass.utils.errors import InputError, listed, quoted, suggestion

ESTIMATE = "estimate"


@dataclass(frozen=True)
class DecisionOptions:
    """The arguments of `decide`, but with arrays in the order of the classes. Costs are true by predicted."""

    min_precision: float | None = None
    confidence: float = 0.95
    set_coverage: float | None = None
    set_kind: str = KINDS[0]
    costs: np.ndarray | None = None
    review_cost: np.ndarray | None = None
    out_of_scope: float | None = None
    priors: np.ndarray | str | None = None

    def __post_init__(self) -> None:
        for name in ("min_precision", "confidence", "set_coverage", "out_of_scope"):
            if getattr(self, name) is not None or name == "confidence":
                _check_fraction(name, getattr(self, name))
        if self.set_kind not in KINDS:
            raise InputError(f"There is no set_kind {quoted(self.set_kind)}. {suggestion(str(self.set_kind), KINDS)}")

    @property
    def key(self) -> Hashable:
        """A value that is equal for equal options."""
        return tuple(own.tobytes() if isinstance(own, np.ndarray) else own for own in vars(self).values())

    @property
    def has_costs(self) -> bool:
        return self.costs is not None or self.review_cost is not None

    @property
    def needs_distance(self) -> bool:
        return self.out_of_scope is not None

    @property
    def may_abstain(self) -> bool:
        return any(option is not None for option in (self.min_precision, self.review_cost, self.out_of_scope))


def _check_fraction(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        reason = " No number of rows can vouch for 1." if value == 1 else ""
        example = 0.05 if "scope" in name else 0.95
        raise InputError(f"{name} got {value}. Give a number above 0 and below 1, such as {example}.{reason}")


def check_classes(given: Iterable[Any], classes: list[Any], what: str) -> None:
    """Refuse `given` unless it names every class, and nothing else."""
    names, known = dict.fromkeys(given), set(classes)
    unknown, missing = [name for name in names if name not in known], [name for name in classes if name not in names]
    faults = [f"names {listed(unknown, 20)}, which the model does not know"] * bool(unknown)
    faults += [f"lacks {listed(missing, 20)}"] * bool(missing)
    if faults:
        is_retyped = unknown and missing and type(unknown[0]) is not type(missing[0])
        kind = f", as a {type(missing[0]).__name__}" if is_retyped else ""
        raise InputError(f"{what} {', and '.join(faults)}. Name each of the model's classes once{kind}.")


def _in_class_order(values: object, classes: list[Any], what: str) -> object:
    if not (hasattr(values, "keys") and hasattr(values, "__getitem__")):  # a pandas Series is no Mapping
        return values
    check_classes(values.keys(), classes, what)
    return [values[name] for name in classes]


def _checked_numbers(values: object, shape: tuple[int, ...], what: str) -> np.ndarray:
    """`values` as finite floats of this shape."""
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.shape != shape or not (np.abs(numbers) <= 1e30).all():
        raise InputError(f"{what} must be finite numbers: a dict by class, or an array of shape {shape}.")
    return numbers


def cost_matrix(costs: object, classes: list[Any]) -> np.ndarray | None:
    """The user's costs as an array, true by predicted, from a nested dict, a data frame or an array."""
    if costs is None:
        return None
    is_frame = hasattr(costs, "iloc")
    rows = _in_class_order(cast(Any, costs).to_dict("index") if is_frame else costs, classes, "costs")
    if isinstance(rows, list) and len(rows) == len(classes) and isinstance(rows[0], Mapping):
        rows = [_in_class_order(row, classes, f"costs[{name!r}]") for name, row in zip(classes, rows, strict=True)]
    return _checked_numbers(rows, (len(classes), len(classes)), "costs")


def review_costs(cost: object, classes: list[Any]) -> np.ndarray | None:
    if cost is None:
        return None
    costs = [cost] * len(classes) if isinstance(cost, Real) else _in_class_order(cost, classes, "review_cost")
    return _checked_numbers(costs, (len(classes),), "review_cost")


def checked_priors(priors: object, classes: list[Any], what: str = "priors") -> np.ndarray | str | None:
    """The user's priors as an array that sums to 1. None and "estimate" pass through."""
    if priors is None or (isinstance(priors, str) and priors == ESTIMATE):
        return priors
    if isinstance(priors, str):
        raise InputError(f'{what} got {quoted(priors)}. Give a share for each class, or "{ESTIMATE}".')
    fractions = _checked_numbers(_in_class_order(priors, classes, what), (len(classes),), what)
    if fractions.min() < 0 or not fractions.any():
        raise InputError(f"{what} must hold shares or counts of zero or more, and not all zero.")
    return fractions / fractions.sum()
