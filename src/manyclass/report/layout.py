"""The classes in the order of their clusters, as the page's matrix has them."""

from collections.abc import Hashable
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import scipy.sparse as sp

from manyclass.data.table import format_cell
from manyclass.metrics.clusters import cluster
from manyclass.metrics.confusions import Confusion, mistakes_in

_MAX_CELLS, _MAX_GROUPS = 100_000, 50
_NAMES_WIDTH = 80


class Group(NamedTuple):
    """The classes at `size` places from `start`. `mistakes` is the share of all mistakes that stay among them."""

    start: int
    size: int
    most_confused: list[str]
    mistakes: float


class Layout:
    """The classes' order. `places` has each code's place, or -1 for a class with neither rows nor predictions."""

    def __init__(self, confusion: Confusion, ranks: np.ndarray | None = None) -> None:
        """Classes with `ranks` stand in that order, as one cluster, before any labels that have none."""
        counts = confusion.matrix
        is_used = counts.sum(axis=0) + counts.sum(axis=1) > 0
        if ranks is None:
            groups = cluster(counts)[1]
        else:
            groups = [np.r_[np.argsort(ranks, kind="stable"), len(ranks) : len(is_used)]]
        members = [kept for group in groups if len(kept := group[is_used[group]])]
        self.codes, self.places = np.concatenate(members), np.full(len(is_used), -1)
        self.places[self.codes] = np.arange(len(self.codes))
        self.names = [format_cell(confusion.classes[code]) for code in self.codes.tolist()]
        self.place_of = {confusion.classes[code]: place for place, code in enumerate(self.codes.tolist())}
        self.sizes = np.array([len(group) for group in members])
        self.groups = self._worst_groups(self.arranged(mistakes_in(counts))) if ranks is None else []

    def _worst_groups(self, cells: sp.coo_array) -> list[Group]:
        """The clusters with the most mistakes within them for each class that they have."""
        group_of = np.arange(len(self.sizes)).repeat(self.sizes)
        starts = self.sizes.cumsum() - self.sizes
        inside = cells.data * (group_of[cells.row] == group_of[cells.col])
        of_class = np.bincount(np.r_[cells.row, cells.col], np.tile(inside, 2), len(self.codes))
        totals = np.bincount(group_of[cells.row], inside, len(self.sizes))
        order, groups = np.argsort(-totals / self.sizes, kind="stable"), []
        for at in order[: min(_MAX_GROUPS, np.count_nonzero(totals))].tolist():
            start, size = int(starts[at]), int(self.sizes[at])
            worst = np.argsort(-of_class[start : start + size], kind="stable")
            named = _first_few([self.names[start + place] for place in worst])
            groups.append(Group(start, size, named, totals[at] / cells.sum()))
        return groups

    @staticmethod
    def address(view: str, *labels: Hashable) -> str:
        """The link to a view of these classes, such as their cell. See `navigation.js`."""
        return "#" + urlencode([(view, format_cell(label)) for label in labels], errors="replace")

    def arranged(self, matrix: sp.csr_array) -> sp.coo_array:
        return sp.coo_array(matrix[self.codes][:, self.codes])

    def matrix_data(self, counts: sp.csr_array, totals: np.ndarray) -> dict[str, Any]:
        """The matrix for the page's script. Of too many cells, the emptiest are left out."""
        cells = self.arranged(counts)
        kept = np.sort(np.argsort(-np.abs(cells.data), kind="stable")[: min(_MAX_CELLS, np.count_nonzero(cells.data))])
        return {
            "sizes": self.sizes.tolist(),
            "totals": compact(totals[self.codes]),
            "down": cells.row[kept].tolist(),
            "across": cells.col[kept].tolist(),
            "counts": compact(cells.data[kept]),
            "omitted": int(np.count_nonzero(cells.data) - len(kept)),
        }


def _first_few(names: list[str]) -> list[str]:
    """The first three names, or more if they are short, and never all but one."""
    count = max(3, int(np.searchsorted(np.cumsum([len(name) + 4 for name in names]), _NAMES_WIDTH)))
    return names[: count + (count + 1 == len(names))]


def compact(values: np.ndarray) -> list[Any]:
    """Whole numbers as they are, and others to four digits."""
    return [int(value) if value == int(value) else float(f"{value:.4g}") for value in values.tolist()]
