"""Small tables with a row for each class: costs, priors, and parents."""

import re

import numpy as np

from manyclass.core.targets.class_spelling import ClassNames
from manyclass.core.targets.taxonomy import Taxonomy
from manyclass.data.numbers import parse_numbers
from manyclass.data.table import Column, Table, label_key, name_key
from manyclass.decision.options import check_classes, checked_priors
from manyclass.io.source import Source, display_name
from manyclass.io.tables import read_small_table
from manyclass.utils.errors import InputError, listed

_REVIEW = "review"
_NO_PARENT = ("", "null", "none", "nan", "na", "n/a", "-")
_PARENT = re.compile(r"(?<![a-z])parent")


def read_costs(source: str, classes: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """The (n_classes, n_classes) costs, with true classes in rows; and those of review, if a column gives them."""
    (side, columns), name = _parts(read_small_table(source, classes), classes), display_name(source)
    headed = dict(zip(_as_classes([column.name for column in columns], classes, name), columns, strict=True))
    extra = next((key for key in headed if name_key(key) == _REVIEW and key not in classes), None)
    review = None if extra is None else headed.pop(extra)
    rows = _as_classes(side.strings(), classes, name)
    if set(rows) != set(headed):
        check_classes(headed, classes, f"The header of {name}, after its first column,")
    check_classes(rows, classes, name if set(rows) == set(headed) else f"The first column of {name}")
    order = _places(rows, classes)
    with Source([source]).errors_with_location():
        numbers = _numbers([*(headed[key] for key in classes), *([review] if review else [])], order, True)
    return numbers[:, : len(classes)], None if review is None else numbers[:, -1]


def read_priors(source: str, classes: list[str]) -> np.ndarray:
    """The (n_classes,) priors, from a column of classes and one of fractions or counts."""
    (side, columns), name = _parts(read_small_table(source, []), classes), display_name(source)
    if len(columns) != 1:
        raise InputError(
            f"{name} needs a column of classes, and one of shares or counts. It has {len(columns)} of numbers."
        )
    rows, priors = _as_classes(side.strings(), classes, name), columns[0]
    if (first := _as_classes([side.name], classes, name)[0]) in classes and first not in rows:  # there was no header
        rows = [first, *rows]
        priors = Column("2", np.array([priors.name, *priors.strings()], dtype=object), range(1, len(rows) + 1))
    check_classes(rows, classes, name)
    with Source([source]).errors_with_location():
        numbers = _numbers([priors], _places(rows, classes), False)[:, 0]
    return np.asarray(checked_priors(numbers, classes, name))


def _parts(table: Table, classes: list[str]) -> tuple[Column, list[Column]]:
    """Split a table into the column that names the classes and the columns of numbers. Remarks are dropped."""
    keys = set(map(name_key, classes))
    filled = [column for column in table.columns if any(column.distinct[0])] or table.columns
    side = max(filled, key=lambda column: len(keys.intersection(map(name_key, column.distinct[0]))))

    def is_wanted(column: Column) -> bool:
        is_named = name_key(column.name) in keys or name_key(column.name) == _REVIEW
        return is_named or not np.isnan(parse_numbers(column.distinct[0], decimal_comma=False)[0]).all()

    return side, [column for column in table.columns if column is not side and is_wanted(column)]


def _as_classes(cells: list[str], classes: list[str], name: str) -> list[str]:
    """Each cell as the model's class that it names, ignoring case and spacing. Refuses a class named twice."""
    known, loose = ClassNames(classes), dict[str, list[str]]()
    for label in classes:
        loose.setdefault(name_key(label), []).append(label)
    matches = ([own] if own in known.names else loose.get(name_key(own), []) for own in map(known.canonical, cells))
    names = [found[0] if len(found) == 1 else cell.strip() for cell, found in zip(cells, matches, strict=True)]
    if len(set(names)) < len(names):
        repeated = [label for label, count in zip(*np.unique(names, return_counts=True), strict=True) if count > 1]
        raise InputError(f"{name} names {listed(repeated)} more than once. Name each of the model's classes once.")
    return names


def _places(rows: list[str], classes: list[str]) -> np.ndarray:
    place_of = {label: place for place, label in enumerate(rows)}
    return np.array([place_of[label] for label in classes])


def _numbers(columns: list[Column], order: np.ndarray, has_free_diagonal: bool) -> np.ndarray:
    """The columns as a matrix with rows in `order`. All cells are parsed together, to agree on the decimal sign."""
    cells = np.array([column.strings() for column in columns], dtype=object).T[order]
    distinct, places = np.unique(cells.ravel(), return_inverse=True)
    values, is_word, _ = parse_numbers([cell.strip() for cell in distinct], decimal_comma=False)
    numbers = values[places].reshape(cells.shape)
    if has_free_diagonal:
        numbers[(np.eye(len(cells), len(columns)) > 0) & np.isnan(numbers) & ~is_word[places].reshape(cells.shape)] = 0
    if (wrong := ~(np.abs(numbers) <= 1e30)).any():
        row, column = np.argwhere(wrong)[0]
        raise columns[column].error(order[row], "which is not a number. Write one there.")
    return numbers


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
