"""Where the rows are in a JSON document: a list, one that an object wraps, or any layout that pandas writes."""

from collections.abc import Iterable
from typing import Any

from manyclass.data.table import name_key
from manyclass.io.readers.request import Request
from manyclass.utils import limits
from manyclass.utils.errors import InputError, listed


def rows_in(document: Any, request: Request, depth: int = 1) -> Iterable[Any]:
    limits.JSON_DEPTH.check(depth, request.name)
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values, keys = list(document.values()), request.expected.keys
    expected = {key: value for key, value in document.items() if name_key(key) in keys}
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if isinstance(names := document.get("columns"), list) and _is_list_of(list, document.get("data")):
        return [names, *document["data"]]
    if _is_list_of(dict, values) and not expected and _is_record(values[0], keys):
        return values
    parts = [key for key, value in document.items() if _holds_rows(value, keys, depth)]
    if not parts and (
        (depth == 1 and request.reading.sheet is not None) or all(_is_list_of(list, own) for own in lists.values())
    ):
        parts = list(lists)  # rows of cells, such as pairs of a text and a label
    if parts and not expected:
        if request.reading.sheet is not None:
            parts = [request.chosen_sheet(parts)]
        elif len(parts) > 1:
            parts = _with_expected(document, parts, request)
        return rows_in(document[parts[0]], request, depth + 1)
    are_columns = _is_list_of(list, list(expected.values())) and not any(
        f"{name_key(key)}[0]" in keys for key in expected
    )
    is_ragged = len({len(value) for value in values if isinstance(value, list)}) > 1
    if (are_columns and not is_ragged and dict not in map(type, values)) or _is_list_of(list, values):
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(f"{request.name}: the lists {listed(lists)} differ in length. Give each a value a row.")
        return (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    if not _is_list_of(dict, values):
        return [document]
    if not expected and (all(map(str.isdecimal, document)) or not all(map(str.isdecimal, values[0]))):
        return values
    rows: dict[str, dict[str, Any]] = {}
    for name, cells in document.items():
        for row, cell in cells.items():
            rows.setdefault(row, {})[name] = cell
    return rows.values()


def _is_record(value: dict[str, Any], keys: frozenset[str]) -> bool:
    return any(name_key(key) in keys and not isinstance(cell, list | dict) for key, cell in value.items())


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _holds_rows(value: Any, keys: frozenset[str], depth: int) -> bool:
    if isinstance(value, dict) and depth < 3:
        has_columns = any(name_key(key) in keys and isinstance(part, list | dict) for key, part in value.items())
        return has_columns or any(_holds_rows(part, keys, depth + 1) for part in value.values())
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _with_expected(document: dict[str, Any], parts: list[str], request: Request) -> list[str]:
    lists = [key for key in parts if isinstance(document[key], list)]
    likely = [key for key in lists if any(request.expected.has(str(name)) for name in document[key][0])] or lists
    if len(likely) != 1:
        raise InputError(f"{request.name} has records under {listed(likely or parts)}. Choose one with --sheet.")
    return likely
