"""A tree in words: for each leaf, what its rows have in common and what they are taken for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from manyclass.features.tabular.raw import RawColumns
from manyclass.models.tree.model import Tree
from manyclass.solvers.tree.splits import ALL_KNOWN
from manyclass.utils.errors import listed, quoted, shortened

_MAX_LISTED = 20


@dataclass(frozen=True)
class _Allowed:
    """The values of one feature that reach a node."""

    low: float = -ALL_KNOWN
    high: float = ALL_KNOWN
    among: frozenset[float] | None = None
    barred: frozenset[float] = frozenset()
    missing: bool = True


def rules(tree: Tree, labels: np.ndarray, columns: RawColumns, has_missing: np.ndarray, most: int | None) -> list[str]:
    """A line for each leaf, the heaviest first."""
    leaves = np.flatnonzero(tree.right == 0)
    lines = []
    for leaf in leaves[np.argsort(-tree.weights[leaves], kind="stable")][:most]:
        tests = conditions(tree, leaf, columns, has_missing)
        (fractions,) = tree.fractions(np.array([leaf]), 1e-9)
        verdict = f"{quoted(labels[fractions.argmax()])} ({fractions.max():.0%} of {tree.weights[leaf]:,.0f})"
        lines.append(f"if {' and '.join(tests)}: {verdict}" if tests else f"always: {verdict}")
    return lines


def conditions(tree: Tree, leaf: int, columns: RawColumns, has_missing: np.ndarray) -> list[str]:
    """A condition for each feature on the way to the leaf, from the root down."""
    allowed: dict[int, _Allowed] = {}
    for node, goes_left in reversed(list(_ancestors(tree, leaf))):
        feature = int(tree.feature[node])
        allowed[feature] = _narrowed(allowed.get(feature, _Allowed()), tree, node, goes_left)
    return [_worded(values, columns, feature, has_missing[feature]) for feature, values in allowed.items()]


def _ancestors(tree: Tree, node: int) -> Iterator[tuple[int, bool]]:
    while node:
        yield tree.parents[node], tree.parents[node] + 1 == node
        node = tree.parents[node]


def _narrowed(values: _Allowed, tree: Tree, node: int, goes_left: bool) -> _Allowed:
    """Those of the `values` that take this side of the node."""
    values = replace(values, missing=values.missing and tree.missing_left[node] == goes_left)
    if not tree.is_category[tree.feature[node]]:
        cut = float(tree.threshold[node])
        return replace(values, high=min(values.high, cut)) if goes_left else replace(values, low=max(values.low, cut))
    left = frozenset(tree.listed[tree.listed_starts[node] : tree.listed_starts[node + 1]].tolist())
    if goes_left:
        return replace(values, among=left)
    if values.among is None:
        return replace(values, barred=values.barred | left)
    return replace(values, among=values.among - left)


def _worded(values: _Allowed, columns: RawColumns, feature: int, has_missing: bool) -> str:
    """The condition that a feature has one of these values."""
    name = shortened(columns.names[feature], 100)
    named = values.barred if values.among is None else values.among
    if values.low >= values.high or values.among == frozenset():
        return f"{name} is missing"
    if named:
        words = listed([columns.format_value(feature, value) for value in sorted(named)], _MAX_LISTED)
        test = f"{name} is {'not ' * (values.among is None)}{'one of ' * (len(named) > 1)}{words}"
    elif columns.is_boolean(feature) and (values.high < 1 or values.low > 0):
        test = f"{name} is {'true' if values.low > 0 else 'false'}"
    elif values.high < ALL_KNOWN:
        test = f"{name} <= {columns.format_value(feature, values.high)}"
        test = f"{columns.format_value(feature, values.low)} < {test}" if values.low > -ALL_KNOWN else test
    elif values.low > -ALL_KNOWN:
        test = f"{name} > {columns.format_value(feature, values.low)}"
    else:
        return f"{name} is not missing"
    return f"({test} or missing)" if values.missing and has_missing else test
