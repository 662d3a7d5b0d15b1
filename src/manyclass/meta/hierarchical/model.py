"""The choices that lead down a taxonomy to each class."""

from collections import defaultdict
from typing import Self

import numpy as np
import scipy.sparse as sp

from manyclass.core.stored_matrix import StoredMatrix
from manyclass.core.targets.taxonomy import ROOT, Taxonomy
from manyclass.format.schema import Array, Nested, Schema, Serializable


class BranchNodes(Serializable):
    """A fork is a node with two or more options: its children that lead to a class, and a class that stops there.

    Fork n has the options `starts[n]` to `starts[n + 1]`. `ways` is classes by options, with 1 along each one's path.
    """

    schema = Schema("forks", 1, {"starts": Array(("int64",), ("forks and end",)), "ways": Nested(StoredMatrix)})

    def __init__(self, starts: np.ndarray, ways: sp.csr_array) -> None:
        self.starts, self.ways = starts.astype(np.int64), StoredMatrix(ways)

    @classmethod
    def of(cls, taxonomy: Taxonomy, nodes: np.ndarray) -> Self:
        """`nodes` has each class's node."""
        options: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for code, lineage in enumerate(taxonomy.lineages(nodes).tolist()):
            path = [node for node in lineage if node != ROOT]
            for node, option in zip([ROOT, *path], [*path, -1 - code], strict=True):
                options[node][option].append(code)
        forks = [list(own.values()) for own in options.values() if len(own) > 1]
        classes = [codes for fork in forks for codes in fork]
        cells = np.concatenate(classes), np.arange(len(classes)).repeat(list(map(len, classes)))
        ways = sp.csr_array((np.ones(len(cells[0]), np.float32), cells), (len(nodes), len(classes)))
        return cls(np.cumsum([0, *map(len, forks)]), ways)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def taken(self, codes: np.ndarray) -> tuple[sp.csr_array, sp.csr_array]:
        """For rows of these classes: rows by the forks that they pass, and rows by the options that they take."""
        options = self.ways.matrix[codes]
        forks = np.searchsorted(self.starts, options.indices, side="right") - 1
        return sp.csr_array((options.data, forks, options.indptr), (len(codes), len(self))), options

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Of each class, from the options' scores: a softmax at each fork, and the product along the path."""
        starts, sizes = self.starts[:-1], np.diff(self.starts)
        behind = scores - np.maximum.reduceat(scores, starts, axis=1).repeat(sizes, axis=1)
        behind -= np.log(np.add.reduceat(np.exp(behind), starts, axis=1)).repeat(sizes, axis=1)
        return behind @ self.ways.matrix.T

    def is_consistent(self) -> bool:
        are_starts = len(self.starts) > 1 and self.starts[0] == 0 and (np.diff(self.starts) > 1).all()
        return bool(are_starts and self.ways.offsets is not None and self.starts[-1] == self.ways.width)
