"""Small copies of the rows' pictures, which a page carries within itself."""

import base64
import io
from pathlib import PurePath
from typing import Any

from manyclass.features.embedded import EncodedColumn, holds_pictures
from manyclass.features.pictures import Unreadable, upright
from manyclass.features.table_input import Column, Table, spelled

_SIDE = 96


def picture_column(table: Table) -> Column | None:
    """The first."""
    for column in table.columns:
        if (
            column.are_pictures
            if isinstance(column, EncodedColumn)
            else holds_pictures(column, len(table.columns) == 1)
        ):
            return column
    return None


def caption(cell: Any) -> str:
    """A page is passed on, so it tells only a file's name and its folder's."""
    return "/".join(PurePath(spelled(cell)).parts[-2:]) if isinstance(cell, str | PurePath) else ""


def thumbnail(cell: Any) -> str | None:
    """As a data address. None of the file's own bytes or tags get into it."""
    try:
        image = upright(cell, _SIDE)
    except Unreadable:
        return None
    image.thumbnail((_SIDE, _SIDE))
    image.info.clear()
    image.save(file := io.BytesIO(), "JPEG", quality=70, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
