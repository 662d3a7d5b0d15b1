"""A folder of texts or of images, each a row. A file's label is the subfolder that it lies in."""

import itertools
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from manyclass.data.image_io import IMAGE, ImagePath, has_image_suffix
from manyclass.data.table import Column
from manyclass.io.file_table import LABEL, TEXT, FileTable
from manyclass.io.readers.formats import format_by_name
from manyclass.io.readers.request import ReadHints, batched
from manyclass.io.readers.streams import is_litter, opened
from manyclass.io.readers.text_encoding import decoded, detected_encoding, is_binary, is_unicode
from manyclass.io.source import ReadOptions
from manyclass.utils import limits
from manyclass.utils.errors import InputError, counted, listed, quoted, warn

FILE = "file"
FOLDER_FORMATS = "images", "texts"
_PARTITION, _NO_PARTITION = re.compile(r"([^=]+)=(.*)"), "__HIVE_DEFAULT_PARTITION__"
_IMAGE_START = re.compile(rb"(?s)\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(?:avif|hei|mif1)")


def data_files_in(folder: Path) -> list[str]:
    """The parts of an export: the tables in a folder that has no subfolders, or only ones named like `region=eu`."""
    entries = [path for path in sorted(folder.iterdir()) if not is_litter(path.name)]
    if folders := [path for path in entries if path.is_dir()]:
        if not all(_PARTITION.fullmatch(path.name) or path.name.startswith("_") for path in folders):
            return []
        if (folder / "_delta_log").is_dir():
            raise InputError(f"{folder} is a Delta table, whose files hold deleted rows too. Export it as Parquet.")
        inner = (own for path in folders if _PARTITION.fullmatch(path.name) for own in _files(path, ()))
        entries = [*(path for path in entries if not path.is_dir()), *inner]
    tables = [str(path) for path in entries if format_by_name(path.name)]
    others = [path for path in entries if not format_by_name(path.name) and not path.name.startswith("_")]
    if len(others) > len(tables):
        return []
    if others:
        warn(f"{folder}: skipped {listed((path.name for path in others), 3)} among its tables. To read one, name it.")
    return tables


def with_partition_columns(table: FileTable, path: str) -> FileTable:
    """Add a column for each folder such as `region=eu` above the file, as Hive, Spark and pandas partition."""
    matches = itertools.takewhile(bool, (_PARTITION.fullmatch(own.name) for own in Path(path).absolute().parents))
    values = {unquote(match[1]): unquote(match[2]) for match in reversed(list(matches)) if match}
    columns = [
        Column(name, np.full(len(table), "" if value == _NO_PARTITION else value, "T"), range(len(table)))
        for name, value in values.items()
        if table.has_names and table.find(name) is None
    ]
    return table.with_columns([*table.columns, *columns])


def with_file_names(kept: list[str], paths: list[str]) -> list[str]:
    """Add `file` to the kept columns if every row is a file, as its output would mean nothing without the name."""
    are_rows = (not data_files_in(path) if path.is_dir() else is_image(path) for path in map(Path, paths))
    return [FILE, *kept] if paths and all(are_rows) else kept


def is_image(path: Path) -> bool:
    """Whether a file is an image, by its extension or, for want of one, its first bytes."""
    if path.suffix[1:].isalpha() or has_image_suffix(path.name) or not path.is_file():
        return has_image_suffix(path.name)
    with path.open("rb") as file:
        return _IMAGE_START.match(file.read(16)) is not None


def read_folder(
    folder: Path, reading: ReadOptions, expected: ReadHints, is_one_of_several: bool
) -> Iterator[FileTable]:
    """Yield batches with a row for each file. Of several folders, one without subfolders is itself a class."""
    is_class = is_one_of_several and not any(path.is_dir() and not is_litter(path.name) for path in folder.iterdir())
    top = f"{folder.resolve().name}/" * is_class
    paths = list(_files(folder, ()))
    depth, skipped = len(folder.parts), list[str]()
    are_images = _holds_images(paths, reading, expected)

    def rows() -> Iterator[tuple[str, str, str]]:
        for path in paths:
            name = _printable(top + "/".join(path.parts[depth:]))
            cell = (ImagePath(path) if is_image(path) else None) if are_images else _text_of(path, reading)
            if cell is None:
                skipped.append(name)
            else:
                yield name, name.split("/")[0] if "/" in name else "", cell

    for batch in batched(rows(), 3, lambda row: len(row[2])):
        if not batch and are_images:
            raise InputError(f"{folder} holds no image. Give a folder of images, or a table of their paths.")
        if not batch:
            remedy = "Give each class a subfolder of texts, or name the tables in it."
            raise InputError(f"{folder} holds no text file. {remedy}")
        is_deep = (deep := max((row[0] for row in batch), key=lambda name: name.count("/"))).count("/") > 1
        label_warning = f"Only the top folders are classes, so {quoted(deep)} is of {quoted(deep.split('/')[0])}."
        yield _table(batch, IMAGE if are_images else TEXT, label_warning if is_deep else None)
    if skipped:
        lacking = "an image" if are_images else "text"
        warn(f"{folder}: skipped {counted(len(skipped), 'file')} without {lacking}: {listed(skipped, 3)}.")


def read_images(paths: list[str], expected: ReadHints) -> Iterator[FileTable]:
    """Yield batches of images that are named one by one. Each one's label is its folder."""
    if expected.images is False:
        raise InputError(f"{paths[0]} is an image, and the model was not trained on images. Give it rows like its own.")
    rows = ((_printable(path), _printable(Path(path).absolute().parent.name), ImagePath(path)) for path in paths)
    return (_table(batch, IMAGE, None) for batch in batched(rows, 3))


def _holds_images(paths: list[Path], reading: ReadOptions, expected: ReadHints) -> bool:
    """Whether the folder is one of images. A third suffices: each may have a caption and tags beside it."""
    if reading.format in FOLDER_FORMATS:
        return reading.format == "images" and expected.images is not False
    if expected.images is not None:
        return expected.images
    return 3 * sum(map(is_image, paths)) >= len(paths) > 0


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _table(rows: list[tuple[str, str, str]], content: str, label_warning: str | None) -> FileTable:
    cells = zip((FILE, LABEL, content), zip(*rows, strict=True), strict=True)
    columns = [Column(name, np.fromiter(own, object), range(len(rows))) for name, own in cells]
    return FileTable(columns, has_names=False, label=LABEL, aside=(FILE, LABEL), label_warning=label_warning)


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Yield the files below a folder in order of name. Links are followed, but not in circles."""
    if (real := folder.resolve()) not in above:
        for path in sorted((own for own in folder.iterdir() if not is_litter(own.name)), key=lambda own: own.name):
            yield from _files(path, (*above, real)) if path.is_dir() else [path]


def _text_of(path: Path, reading: ReadOptions) -> str | None:
    """A file's text, or None if it holds none."""
    if not path.is_file() or zipfile.is_zipfile(path):
        return None
    with opened(str(path)) as (head, stream, _):
        if (encoding := reading.encoding or detected_encoding(head)) is None:
            return None
        text = decoded(stream, encoding).read(limits.CHARACTERS.maximum + 1)
    if is_binary(text):
        return None
    if not (reading.encoding or is_unicode(encoding)):
        warn("Some files are not Unicode, so each one's encoding is guessed. If they share one, give it as --encoding.")
    limits.CHARACTERS.check(len(text), str(path))
    return text
