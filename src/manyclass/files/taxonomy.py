"""A child-parent file."""

from manyclass.core.errors import InputError, listed
from manyclass.core.taxonomy import Taxonomy
from manyclass.features.table_input import Column, name_key
from manyclass.files.streams import blaming, display_name
from manyclass.files.tables import read_table

_NO_PARENT = ("", "null", "none", "nan", "na", "n/a", "-")


def read_taxonomy(source: str, separator: str | None) -> dict[str, str]:
    """From each child to its parent. Without a header that names the parent, children come first."""
    table = read_table(source, ["child", "parent"])
    columns = [column for column in table.columns if any(column.distinct[0]) or _is_parent(column)]
    parents = [column for column in columns if _is_parent(column) and column.name not in _cells(columns)]
    children = [column for column in columns if column is not next(iter(parents), None)]
    if parents and len(children) > 1:
        children = [column for column in children if name_key(column.name) == "child"]
    if len(parents) > 1 or len(children) + len(parents) != 2:
        raise InputError(
            f'{display_name(source)} has the columns {listed(table.names)}. Give it two, named "child" and "parent".'
        )
    pair = [*children, *parents]
    links = [(child.strip(), parent.strip()) for child, parent in zip(*(c.strings() for c in pair), strict=True)]
    if not parents:  # if the first line was a header after all, its link leads to no label
        links.append((pair[0].name, "" if pair[1].name == "unnamed 2" else pair[1].name))
    named = {child for child, _ in links}
    links = [(c, "" if p.lower() in _NO_PARENT and p not in named else p) for c, p in links if c]
    with blaming(source):
        tree = Taxonomy.from_links(links, separator)
    return {name: tree.names[parent] for name, parent in zip(tree.names[1:], tree.parents[1:].tolist(), strict=True)}


def _is_parent(column: Column) -> bool:
    return "parent" in name_key(column.name).replace("_", " ").replace("-", " ").split() or name_key(column.name) in (
        "parents",
        "parentid",
    )


def _cells(columns: list[Column]) -> set[str]:
    return {cell for column in columns for cell in column.distinct[0]}
