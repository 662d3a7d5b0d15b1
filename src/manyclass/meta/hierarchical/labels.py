"""Validation of hierarchical labels: whatever form the tree comes in, each class becomes a node."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from manyclass.core.model import Input
from manyclass.core.targets.multiclass import Target
from manyclass.core.targets.taxonomy import Taxonomy
from manyclass.data.table import format_cell
from manyclass.decision.paths import ClassPaths
from manyclass.utils.errors import InputError

TREE_CONSTRAINTS: dict[str, list[Any]] = {"taxonomy": [dict, list, tuple, None], "path_separator": [str, None]}


def class_paths(classes: np.ndarray, taxonomy: Input, separator: str | None) -> ClassPaths | None:
    """The node of each class, or None if no tree is given. Labels and nodes are matched as a text file has them."""
    if separator == "":
        raise InputError('The path separator is empty. Give what stands between the levels, such as "/".')
    names = [format_cell(label) for label in classes.tolist()]
    if taxonomy is not None:
        links = list(taxonomy.items() if isinstance(taxonomy, Mapping) else taxonomy)
        if not all(isinstance(link, list | tuple | np.ndarray) and len(link) == 2 for link in links):
            raise InputError("taxonomy must be a dict from child to parent, or a list of such pairs.")
        named = ((format_cell(child).strip(), format_cell(parent).strip()) for child, parent in links)
        tree = Taxonomy.from_links(((child, parent) for child, parent in named if child), separator)
    elif separator is not None:
        tree = Taxonomy.from_paths(names, separator)
    else:
        return None
    return ClassPaths(tree, tree.nodes_of(names))


def with_one_class_a_node(target: Target, paths: ClassPaths) -> tuple[Target, ClassPaths]:
    """Merge labels that spell one path differently, as "a > b" and "a>b" do, into the first of them."""
    _, first, place = np.unique(paths.nodes, return_index=True, return_inverse=True)
    kept = np.sort(first)
    codes = np.searchsorted(kept, first[place])[target.codes]
    return Target(target.classes[kept], codes), ClassPaths(paths.taxonomy, paths.nodes[kept])


def levels_in(y: Input) -> list[list[str]] | None:
    """The cells of a `y` that has several columns, or a list of levels for each row."""
    rows = y if isinstance(y, list | tuple) or y is None or sp.issparse(y) else np.asarray(y, dtype=object)
    if not isinstance(rows, list | tuple | np.ndarray) or not len(rows) or np.ndim(rows[0]) != 1:
        return None
    levels = [[format_cell(cell) for cell in (row if np.ndim(row) else [row])] for row in rows]
    return levels if max(map(len, levels)) > 1 else None
