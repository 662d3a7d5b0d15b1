"""Resolving a table's paths to images, which are relative to the table or, failing that, to the working folder."""

from collections.abc import Iterable
from dataclasses import replace
from os.path import isfile
from pathlib import Path

import numpy as np

from manyclass.data.image_io import ImagePath
from manyclass.data.table import Column, Table
from manyclass.io.source import Source


def with_images_located(table: Table, names: Iterable[str], source: Source) -> Table:
    """The table with the paths in the named columns resolved."""
    wanted = {id(table.find(name)) for name in names}
    return replace(table, columns=[_located(own, source) if id(own) in wanted else own for own in table.columns])


def _located(column: Column, source: Source) -> Column:
    """Resolve each path in a column against the folder of the file that its row came from."""
    if column.kind not in "OUT" or column.is_nested:
        return column
    folders = [Path(path).parent for _, path in source.starts]
    files = np.searchsorted([start for start, _ in source.starts], column.row_numbers, side="right") - 1
    cells = (
        _path(cell, folders[file]) if type(cell) is str and cell.strip() else cell
        for cell, file in zip(column.cells.tolist(), files, strict=True)
    )
    return replace(column, cells=np.fromiter(cells, object, len(column)))


def _path(cell: str, folder: Path) -> ImagePath:
    """The first existing file that a cell may mean, or else the cell. The table may have been written on Windows."""
    spellings = dict.fromkeys([cell, cell.strip().replace("\\", "/")])
    paths = (str(base / spelling) for spelling in spellings for base in (folder, Path()))
    return ImagePath(next(filter(isfile, paths), cell))
