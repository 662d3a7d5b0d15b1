"""Checking, before the work starts, that an output can be written and would destroy nothing."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from manyclass.format.packing import starts_as_model
from manyclass.utils.errors import InputError

MODEL, TABLE, PAGE, GRAPH = "model", "table", "report", "graph"

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson", ".json", ".xlsx")
_OWN_COLUMNS = (b"prediction", b"suggested_probability", b"why_suggested")
_HEAD_BYTES = 2**16


def check_writable(output: Path, kind: str, inputs: Iterable[str | Path]) -> None:
    """Refuse an `output` that cannot be written, or that would replace an input or a file of another `kind`."""
    if output.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder. Name a file.")
    if output.is_file():
        _check_replaceable(output, kind, [Path(path) for path in inputs if Path(path).exists()])
    if output.exists() and not os.access(output, os.W_OK):
        raise InputError(f"Cannot write {output}: it is read-only. Choose another name.")
    if output.is_file() or not output.exists():
        try:
            tempfile.TemporaryFile(dir=output.resolve().parent).close()
        except OSError as error:
            remedy = "Choose a folder that exists and is writable."
            raise InputError(f"Cannot write {output}: {error.strerror}. {remedy}") from error


def _check_replaceable(output: Path, kind: str, inputs: list[Path]) -> None:
    """Refuse to replace an input, anything in an input folder, or a file of another `kind`."""
    places = output.resolve(), output.parent.resolve() / output.name  # it may be a link
    for path in inputs:
        if output.samefile(path):
            raise InputError(f"Cannot write {output}: it is also an input. Choose another name.")
        if path.is_dir() and any(place.is_relative_to(path.resolve()) for place in places):
            raise InputError(f"Cannot write {output}: it is also an input, in the folder {path}. Choose another name.")
    if output.stat().st_size and (found := _kind_of(output)) != kind:
        held = f"a {found}, not a {kind}" if found else f"something other than a {kind}"
        raise InputError(f"Cannot write {output}: it holds {held}. Choose another name, or delete it first.")


def _kind_of(path: Path) -> str | None:
    """Whether a file holds a model, a report, a graph or a table, by its first bytes and its name."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if starts_as_model(head):
        return MODEL
    if head.lower().startswith(b"<!doctype html") or path.suffix.lower() in (".html", ".htm"):
        return PAGE
    if path.suffix.lower() == ".onnx":
        return GRAPH
    is_named = path.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)
    return TABLE if is_named or set(_OWN_COLUMNS) & set(head.partition(b"\n")[0].strip().split(b",")) else None
