"""Growing a tree from histograms that are summed over parts, in as few rounds of requests as it has levels.

The grower splits the leaf that gains most, and then searches its children: two nodes a round. Here a round asks for
the children of every split that the tree would have if no unsearched node gained anything. Some of those are later
displaced by better ones, so that work is lost, but the tree is the grower's.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from manyclass.solvers.ensemble.boosting import Plan
from manyclass.solvers.ensemble.grower import LIGHT, Columns, Limits
from manyclass.solvers.ensemble.summed_histograms import NodeSums, Request


@dataclass(eq=False, slots=True)
class _Node:
    """A node is searched while it has `untried` columns. If it can be split, it gets a rule and two children."""

    parent: "_Node | None"
    depth: int
    untried: np.ndarray
    gain: float = 0.0
    rule: tuple[int, ...] = ()  # the COLUMN, LOW and SPAN
    children: tuple["_Node", ...] = ()


class SummedGrowth:
    """One tree: answer its `request` by `learn` until there is none, and then take the `result`."""

    def __init__(self, plan: Plan, columns: Columns, limits: Limits) -> None:
        self._plan, self._columns, self._limits = plan, columns, limits
        self._random, self._entries = np.random.default_rng(plan.draw.seed), np.bincount(plan.pool)
        self._root, self._asked = self._node(None), list[_Node]()

    def request(self, max_nodes: int) -> Request | None:
        """The histograms that it needs next, of at most so many nodes."""
        split, unsearched = self._best_first()
        self._asked, on_path = unsearched[:max_nodes], set[_Node]()
        if not self._asked:
            return None
        for node in self._asked:
            while node.parent is not None and node.parent not in on_path:
                on_path.add(node := node.parent)
        splits, leaf_of = self._numbered([node for node in split if node in on_path])
        columns = [node.untried.take(range(self._limits.max_features), mode="wrap") for node in self._asked]
        return Request(splits, np.array([leaf_of[node] for node in self._asked]), np.array(columns))

    def learn(self, request: Request, sums: NodeSums) -> None:
        """Search the nodes. As in the grower, one that finds no split tries more columns, unless it is light."""
        limits = self._limits
        rules, gains = sums.best_splits(request, self._columns, limits, int(self._random.integers(2**62)))
        goes_on = (gains == 0) & (sums.masses >= LIGHT * limits.min_mass)
        for node, rule, gain, more in zip(self._asked, rules.tolist(), gains.tolist(), goes_on, strict=True):
            node.untried = node.untried[limits.max_features :] if more else node.untried[:0].copy()
            if gain:
                node.gain, node.rule, node.children = gain, tuple(rule), (self._node(node), self._node(node))

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        """The splits and their gains, as from `Grower.grow`."""
        split = self._best_first()[0]
        return self._numbered(split)[0], np.array([node.gain for node in split], np.float32)

    def _node(self, parent: _Node | None) -> _Node:
        """A new node, with the columns in the order in which it would draw them from the pool."""
        depth = 0 if parent is None else parent.depth + 1
        order = np.argsort(self._random.exponential(size=len(self._entries)) / self._entries)
        return _Node(parent, depth, order if depth < self._limits.max_depth else order[:0])

    def _best_first(self) -> tuple[list[_Node], list[_Node]]:
        """The nodes that the grower would split, in its order, as far as gains are known; and the unsearched leaves."""
        split, unsearched, heap = list[_Node](), list[_Node](), list[tuple[float, int, _Node]]()
        new = [(0, self._root)]
        while len(split) + 1 < self._plan.n_leaves:
            for leaf, node in new:
                if len(node.untried):
                    unsearched.append(node)
                elif node.gain:
                    heapq.heappush(heap, (-node.gain, leaf, node))
            if not heap:
                break
            _, leaf, node = heapq.heappop(heap)
            split.append(node)
            new = [(leaf, node.children[0]), (len(split), node.children[1])]
        return split, unsearched

    def _numbered(self, split: list[_Node]) -> tuple[np.ndarray, dict[_Node, int]]:
        """The splits of a tree in which these nodes are split in turn, and the leaf that each node is or was."""
        leaf_of = {self._root: 0}
        for number, node in enumerate(split, 1):
            leaf_of[node.children[0]], leaf_of[node.children[1]] = leaf_of[node], number
        return np.array([(leaf_of[node], *node.rule) for node in split], np.int32).reshape(-1, 4), leaf_of
