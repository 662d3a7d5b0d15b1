"""Small copies of the rows' pictures, which a page carries within itself."""

import base64
import io
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from manyclass.data.image_io import IMAGE, ImagePath, Unreadable, load_image
from manyclass.data.table import Column, Table, format_cell
from manyclass.features.embeddings.encoders import holds_pictures
from manyclass.features.tabular.model import TableEncoder

_SIDE = 96


def picture_column(table: Table) -> Column | None:
    """The first column of pictures. A text that merely names a file must not bring that file onto a page."""
    return next(filter(holds_pictures, table.columns), None)


def read_by(features: TableEncoder, table: Table) -> Table:
    """The columns that a model reads, with the paths of its pictures marked as such."""
    columns, types = features.used_columns(table, "Report"), features.types_
    for at, name in enumerate(features.used_names):
        if types[name] == IMAGE:
            cells = (ImagePath(cell) if isinstance(cell, str) else cell for cell in columns[at].cells.tolist())
            columns[at] = replace(columns[at], cells=np.fromiter(cells, object, len(table)))
    return Table(columns, has_names=True)


def caption(cell: object) -> str:
    """A picture's file and folder, and no more of its path, since a page may be shared."""
    return "/".join(PurePath(format_cell(cell)).parts[-2:]) if isinstance(cell, str | PurePath) else ""


def thumbnail(cell: object) -> str | None:
    """A small JPEG as a data URL, with none of the file's own bytes or tags."""
    try:
        image = load_image(cell, _SIDE)
    except Unreadable:
        return None
    image.thumbnail((_SIDE, _SIDE))
    image.info.clear()
    file = io.BytesIO()
    image.save(file, "JPEG", quality=70, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
