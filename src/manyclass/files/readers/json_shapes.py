"""Where the rows are in a JSON document: a list, one that an object wraps, or any layout that pandas writes."""

from collections.abc import Iterable
from typing import Any

from manyclass.core.errors import InputError, listed
from manyclass.features.table_input import name_key
from manyclass.files import limits
from manyclass.files.readers.request import Request


def rows_in(document: Any, request: Request, depth: int = 1) -> Iterable[Any]:
    limits.JSON_DEPTH.check(depth, request.name)
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    has_expected = bool(request.expected.keys.intersection(map(name_key, document)))
    if isinstance(names := document.get("columns"), list) and _is_list_of(list, document.get("data")):
        return [names, *document["data"]]
    parts = [key for key, value in document.items() if _holds_records(value, depth)]
    if parts and not has_expected:
        if request.reading.sheet is not None:
            parts = [request.chosen_sheet(parts)]
        elif len(parts) > 1:
            parts = _with_expected(document, parts, request)
        return rows_in(document[parts[0]], request, depth + 1)
    if _is_list_of(list, values):
        if len(set(map(len, values))) > 1:
            raise InputError(f"{request.name}: the lists {listed(document)} differ in length. Give each a value a row.")
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if _is_list_of(dict, values):
        if not has_expected:
            return values
        rows: dict[str, dict[str, Any]] = {}
        for name, cells in document.items():
            for row, cell in cells.items():
                rows.setdefault(row, {})[name] = cell
        return rows.values()
    return [document]


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _holds_records(value: Any, depth: int) -> bool:
    if isinstance(value, dict) and depth < 3:
        return any(_holds_records(part, depth + 1) for part in value.values())
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _with_expected(document: dict[str, Any], parts: list[str], request: Request) -> list[str]:
    lists = [key for key in parts if isinstance(document[key], list)]
    likely = [key for key in lists if request.expected.keys.intersection(map(name_key, document[key][0]))] or lists
    if len(likely) != 1:
        raise InputError(f"{request.name} has records under {listed(likely or parts)}. Choose one with --sheet.")
    return likely
