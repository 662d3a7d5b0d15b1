"""A folder of text files, each a row. A file's label is the subfolder that it lies in."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from manyclass.core.errors import InputError, counted, listed, quoted, warn
from manyclass.features.table_input import Column
from manyclass.files import limits
from manyclass.files.file_table import LABEL, TEXT, FileTable
from manyclass.files.readers import grid
from manyclass.files.readers.formats import format_by_name
from manyclass.files.readers.streams import decoded, encoding_of, is_litter, opened
from manyclass.files.source import Reading

FILE = "file"


def data_files_in(folder: Path) -> list[str]:
    """If it holds tables and no subfolders, as the parts of an export are, then those."""
    entries = [path for path in sorted(folder.iterdir()) if not is_litter(path.name)]
    tables = [str(path) for path in entries if format_by_name(path.name)]
    others = [path for path in entries if not format_by_name(path.name) and not path.name.startswith("_")]
    if any(path.is_dir() for path in entries) or len(others) > len(tables):
        return []
    if others:
        warn(f"{folder}: skipped {listed((path.name for path in others), 3)} among its tables. To read one, name it.")
    return tables


def with_file_names(kept: list[str], paths: list[str]) -> list[str]:
    """A row of output for a folder would mean nothing without its file's name."""
    are_texts = bool(paths) and all(Path(path).is_dir() and not data_files_in(Path(path)) for path in paths)
    return [FILE, *kept] if are_texts else kept


def read_folder(folder: Path, reading: Reading, is_one_of_several: bool) -> Iterator[FileTable]:
    """Of several folders, one without subfolders is itself a class."""
    is_class = is_one_of_several and not any(path.is_dir() and not is_litter(path.name) for path in folder.iterdir())
    unread, top = list[str](), f"{folder.resolve().name}/" * is_class
    for batch in grid.batches(_rows(folder, top, reading, unread), 3, lambda row: len(row[2])):
        if not batch:
            raise InputError(
                f"{folder} holds no text file. Give each class a subfolder of texts, or name the tables in it."
            )
        cells = zip((FILE, LABEL, TEXT), zip(*batch, strict=True), strict=True)
        columns = [Column(name, np.array(own, dtype=object), range(len(batch))) for name, own in cells]
        is_deep = (deep := max((row[0] for row in batch), key=lambda name: name.count("/"))).count("/") > 1
        doubt = f"Only the top folders are classes, so {quoted(deep)} is of {quoted(deep.split('/')[0])}."
        yield FileTable(columns, has_names=False, label=LABEL, aside=(FILE, LABEL), doubt=doubt if is_deep else None)
    if unread:
        warn(f"{folder}: skipped {counted(len(unread), 'file')} without text: {listed(unread, 3)}.")


def _rows(folder: Path, top: str, reading: Reading, unread: list[str]) -> Iterator[tuple[str, str, str]]:
    for path in _files(folder, ()):
        name = os.fsencode(top + path.relative_to(folder).as_posix()).decode(errors="replace")
        if (text := _text_of(path, reading)) is None:
            unread.append(name)
        else:
            yield name, name.split("/")[0] if "/" in name else "", text


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, but not in circles."""
    if (real := folder.resolve()) not in above:
        for path in sorted(path for path in folder.iterdir() if not is_litter(path.name)):
            yield from _files(path, (*above, real)) if path.is_dir() else [path]


def _text_of(path: Path, reading: Reading) -> str | None:
    if not path.is_file() or zipfile.is_zipfile(path):
        return None
    with opened(str(path)) as (head, stream):
        is_plain = head.isascii() and b"\0" not in head  # which is ten times quicker to see than to ask
        if (encoding := reading.encoding or ("utf-8" if is_plain else encoding_of(head, str(path)))) is None:
            return None
        text = decoded(stream, encoding).read(limits.CHARACTERS.most + 1)
    limits.CHARACTERS.check(len(text), str(path))
    return text
