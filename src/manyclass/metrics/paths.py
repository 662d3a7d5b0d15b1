"""Measures for labels in a hierarchy (Kiritchenko et al. 2006): a prediction earns each node on the true path."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manyclass.core.targets.multiclass import checked_labels
from manyclass.core.targets.taxonomy import Path, Taxonomy
from manyclass.core.validation import sample_weights
from manyclass.utils.errors import InputError


@dataclass(frozen=True)
class DepthResult:
    """`answered` is the share of rows whose prediction is at least this deep; `precision`, of those right so far."""

    depth: int
    answered: float
    precision: float


@dataclass(frozen=True)
class PathEvaluation:
    """The result of `evaluate_paths`.

    Attributes
    ----------
    hierarchical_precision : the share of the predicted nodes that lie on the true paths.
    hierarchical_recall : the share of the true nodes that were predicted.
    hierarchical_f1 : their harmonic mean.
    by_depth : for each `depth`, the share of rows `answered` that deep, and the `precision` of those answers so far.
    """

    hierarchical_precision: float
    hierarchical_recall: float
    hierarchical_f1: float
    by_depth: list[DepthResult]


def evaluate_paths(
    y: ArrayLike, predicted: ArrayLike, path_separator: str = "/", sample_weight: ArrayLike | None = None
) -> PathEvaluation:
    """Measures paths in a tree of classes by the nodes that they share with the true ones, as a `PathEvaluation`.

    Parameters
    ----------
    y : the true path of each row.
    predicted : a path for each row, which may stop early or be empty.
    path_separator : what stands between the levels.
    sample_weight : a weight for each row, of zero or more. By default all are 1.

    Examples
    --------
    >>> result = evaluate_paths(["pet/cat", "pet/dog"], ["pet/cat", "pet"])
    >>> result.hierarchical_precision, result.hierarchical_recall, result.by_depth[1]
    (1.0, 0.75, DepthResult(depth=2, answered=0.5, precision=1.0))
    """
    true, given = (list(map(str, checked_labels(labels).tolist())) for labels in (y, predicted))
    if len(true) != len(given) or not true or not path_separator:
        raise InputError(
            f"There are {len(true):,} paths and {len(given):,} predictions. Give one for each, and a separator."
        )
    counts, path_of = PathAccumulator(), Taxonomy.from_paths([], path_separator).path_of
    for label, answer, weight in zip(true, given, sample_weights(sample_weight, len(true)).tolist(), strict=True):
        counts.add(path_of(label), path_of(answer), weight)
    return counts.result()


class PathAccumulator:
    """Sums the weight of rows by the lengths of their true path, their predicted path and the common part."""

    def __init__(self) -> None:
        self._lengths: dict[tuple[int, int, int], float] = Counter()  # type: ignore[assignment]

    def add(self, true: Path, predicted: Path, weight: float = 1.0) -> None:
        partings = (depth for depth, (own, other) in enumerate(zip(true, predicted, strict=False)) if own != other)
        self._lengths[len(true), len(predicted), next(partings, min(len(true), len(predicted)))] += weight

    def result(self) -> PathEvaluation:
        true, predicted, shared = np.array(list(self._lengths)).T
        weights = np.array(list(self._lengths.values()))
        n_true, n_predicted, n_shared = (float(weights @ lengths) for lengths in (true, predicted, shared))
        by_depth = [
            DepthResult(depth, answered / float(weights.sum()), float(weights @ (shared >= depth)) / answered)
            for depth in range(1, predicted.max() + 1)
            if (answered := float(weights @ (predicted >= depth)))
        ]
        f1 = 2 * n_shared / (n_true + n_predicted or 1)
        return PathEvaluation(n_shared / (n_predicted or 1), n_shared / (n_true or 1), f1, by_depth)
