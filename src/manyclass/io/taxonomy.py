"""Reading a taxonomy from a file of children and their parents."""

import re

from manyclass.core.targets.taxonomy import Taxonomy
from manyclass.data.table import Column, label_key, name_key
from manyclass.io.source import Source, display_name
from manyclass.io.tables import read_small_table
from manyclass.utils.errors import InputError, listed

_NO_PARENT = ("", "null", "none", "nan", "na", "n/a", "-")
_PARENT = re.compile(r"(?<![a-z])parent")


def read_taxonomy(source: str, separator: str | None) -> dict[str, str]:
    """A mapping from each child to its parent."""
    links = [(child.strip(), parent.strip()) for child, parent in _links_in(source) if child.strip()]
    children = {child for child, _ in links}
    # A parent that is spelled a little differently would otherwise become a root of its own, unnoticed.
    spelling = {label_key(name): name for name in [*(p for _, p in reversed(links)), *(c for c, _ in reversed(links))]}
    spelling |= dict.fromkeys(map(label_key, _NO_PARENT), "")
    with Source([source]).errors_with_location():
        tree = Taxonomy.from_links(((c, p if p in children else spelling[label_key(p)]) for c, p in links), separator)
    return {name: tree.names[parent] for name, parent in zip(tree.names[1:], tree.parents[1:].tolist(), strict=True)}


def _links_in(source: str) -> list[tuple[str, str]]:
    """The file's (child, parent) pairs. Without a header that names the parent, children come first."""
    table = read_small_table(source, ["child", "parent"])
    columns = [column for column in table.columns if any(column.distinct[0]) or _is_parent(column)]
    cells = {cell for column in columns for cell in column.distinct[0]}
    parents = [column for column in columns if _is_parent(column) and column.name not in cells]
    others = [column for column in columns if column.name not in (parent.name for parent in parents)]
    if parents and len(others) > 1:
        others = [column for column in others if name_key(column.name) == "child"]
    if len(parents) > 1 or len(others) + len(parents) != 2:
        raise InputError(
            f"{display_name(source)} has the columns {listed(table.names)}. "
            'Give it two, named "child" and "parent", and fill them in.'
        )
    child, parent = *others, *parents
    # If the first line was a header after all, its link leads to no label.
    first = [] if parents else [(child.name, "" if parent.name == "unnamed 2" else parent.name)]
    return [*first, *zip(child.strings(), parent.strings(), strict=True)]


def _is_parent(column: Column) -> bool:
    return bool(_PARENT.search(name_key(column.name)))
