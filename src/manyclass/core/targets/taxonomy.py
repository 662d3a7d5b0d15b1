"""A tree of named nodes, any of which may be a label: read from paths or from child-parent links."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np

from manyclass.format.schema import Array, Cached, Schema, Strings, Value
from manyclass.utils.errors import InputError, counted, listed, quoted

ROOT = 0
MAX_DEPTH = 100
_SEPARATORS = ("/", " > ", " :: ")

Path = tuple[str, ...]
_composed = partial(unicodedata.normalize, "NFC")


class Taxonomy(Cached):
    """A tree of classes. Node 0 is a nameless root, and a parent comes before its children.

    `names` are the nodes as labels spell them: whole paths if `has_paths`, and otherwise bare names.
    """

    schema = Schema(
        "taxonomy",
        1,
        {
            "names": Strings("nodes"),
            "parents": Array(("int64",), ("nodes",), below="nodes"),
            "separator": Value(str),
            "has_paths": Value(bool),
        },
    )

    def __init__(self, names: list[str], parents: list[int], separator: str, has_paths: bool) -> None:
        self.names, self.parents = names, np.array(parents, np.int64)
        self.separator, self.has_paths = separator, has_paths
        if self.depths.max() > MAX_DEPTH:
            raise _too_deep(names[self.depths.argmax()])

    @classmethod
    def from_paths(cls, labels: Iterable[str], separator: str) -> Self:
        """Build the tree from paths, ignoring empty steps and outer spaces. A node keeps its first spelling."""
        names, parents, child_of = [""], [ROOT], dict[tuple[int, str], int]()
        for label in labels:
            node, steps = ROOT, label.split(separator)
            if len(steps) > 2 * MAX_DEPTH:
                raise _too_deep(label)
            for count, step in enumerate(steps, 1):
                if key := _composed(step.strip()):
                    if (node, key) not in child_of:
                        child_of[node, key] = len(names)
                        names.append(separator.join(steps[:count]).strip())
                        parents.append(node)
                    node = child_of[node, key]
            if node == ROOT:
                raise InputError(f"The label {quoted(label)} has nothing but separators. Give it a name.")
        return cls(names, parents, separator, has_paths=True)

    @classmethod
    def from_links(cls, links: Iterable[tuple[str, str]], separator: str | None = None) -> Self:
        """Build the tree from (child, parent) links. A node with no parent, or an empty one, is at the top."""
        parent_of: dict[str, str] = {}
        for child, parent in links:
            if (known := parent_of.get(child)) and parent and known != parent:
                raise InputError(
                    f"{quoted(child)} has two parents, {quoted(known)} and {quoted(parent)}. "
                    "Keep one of them, or give the two nodes different names."
                )
            parent_of[child] = parent or known or ""
        node_of, parents = {"": ROOT}, [ROOT]
        for name in parent_of:
            waiting: dict[str, None] = {}
            while name not in node_of:
                if name in waiting:
                    cycle = [*list(waiting)[list(waiting).index(name) :], name]
                    raise InputError(
                        f"The taxonomy has a cycle, in which each is a child of the next: {listed(cycle)}. "
                        "Remove one of those links; a node at the top has an empty parent."
                    )
                waiting[name], name = None, parent_of.get(name, "")
            for child in reversed(waiting):
                parents.append(node_of[name])
                node_of[child] = len(node_of)
                name = child
        return cls(list(node_of), parents, separator or unused_separator(node_of), has_paths=False)

    @cached_property
    def depths(self) -> np.ndarray:
        depths = [0]
        for parent in self.parents[1:].tolist():
            depths.append(depths[parent] + 1)
        return np.array(depths)

    @cached_property
    def paths(self) -> list[Path]:
        paths: list[Path] = [()]
        for name, parent in zip(self.names[1:], self.parents[1:].tolist(), strict=True):
            paths.append(self._steps(name) if self.has_paths else (*paths[parent], name))
        return paths

    @cached_property
    def path_strings(self) -> list[str]:
        return self.names if self.has_paths else [self.separator.join(path) for path in self.paths]

    @cached_property
    def _node_of(self) -> dict[Path | str, int]:
        """The nodes by their names as they are, and failing that in Unicode's composed form."""
        forms = (_composed, str)
        return {self._key(form(name)): node for form in forms for node, name in enumerate(self.names) if node != ROOT}

    def _key(self, label: str) -> Path | str:
        return self._steps(label) if self.has_paths else label.strip()

    def _steps(self, label: str) -> Path:
        return tuple(filter(None, map(str.strip, label.split(self.separator))))

    def find(self, label: str) -> int | None:
        return self._node_of.get(self._key(label)) or self._node_of.get(self._key(_composed(label)))

    def path_of(self, label: str) -> Path:
        """The path of a label, even of one that is no node."""
        if (node := self.find(label)) is not None:
            return self.paths[node]
        return self._steps(label) if self.has_paths else (label,)

    def nodes_of(self, labels: Sequence[str]) -> np.ndarray:
        """The node of each label. Raises `InputError` if some have none."""
        nodes = [self.find(label) for label in labels]
        if missing := [label for label, node in zip(labels, nodes, strict=True) if node is None]:
            raise InputError(
                f"The taxonomy lacks {counted(len(missing), 'label')}: {listed(missing)}. "
                "Add each as a child, with its parent, or with an empty one to put it at the top."
            )
        return np.array(nodes, np.int64)

    def lineages(self, nodes: np.ndarray) -> np.ndarray:
        """For each node, its ancestors from the top down and then itself; filled up with the root."""
        lineages = np.full((len(nodes), self.depths[nodes].max(initial=1)), ROOT)
        nodes = nodes.copy()
        while len(rows := np.flatnonzero(nodes != ROOT)):
            lineages[rows, self.depths[nodes[rows]] - 1] = nodes[rows]
            nodes = self.parents[nodes]
        return lineages

    def is_consistent(self) -> bool:
        is_ordered = self.parents[0] == ROOT and (self.parents[1:] < np.arange(1, len(self.parents))).all()
        return bool(is_ordered and self.separator and self.depths.max() <= MAX_DEPTH)


def unused_separator(names: Iterable[str]) -> str:
    """A separator that no name holds, so that a path can be read back."""
    whole = "\n".join(names)
    if free := [separator for separator in _SEPARATORS if separator not in whole]:
        return free[0]
    raise InputError(f"The labels hold {listed(_SEPARATORS)}, so none can part their levels. Give a path separator.")


def joined_levels(levels: Sequence[Sequence[str]], separator: str, row_numbers: Iterable[int]) -> list[str]:
    """A path for each row of `levels`, whose last cells may be empty."""
    paths = []
    for number, cells in zip(row_numbers, levels, strict=True):
        steps = [cell.strip() for cell in cells]
        if "" in steps[: len(steps) - steps.count("")]:
            raise InputError(
                f"Row {number} has the label {quoted(next(filter(None, reversed(steps))))} under an empty level. "
                "Fill in its parent, or move it up."
            )
        paths.append(separator.join(filter(None, steps)))
    return paths


def _too_deep(label: str) -> InputError:
    return InputError(f"{quoted(label)} lies more than {MAX_DEPTH} levels deep, which is the limit. Check the tree.")
