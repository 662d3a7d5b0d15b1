"""Whether a workbook will fit. The library takes room for every cell up to the farthest, and dies if it cannot."""

import re
import zipfile
from collections.abc import Iterable
from typing import IO

from manyclass.core.inputs import check_memory
from manyclass.files import limits

_STATED = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_CELL_BYTES, _FEW_CELLS, _BLOCK_BYTES = 64, 10**7, 2**22


def check_size(file: IO[bytes], name: str) -> None:
    if zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        size = sum(entry.file_size for entry in archive.infolist())
        limits.WORKBOOK_BYTES.check(size, name)
        check_memory(3 * size, name, limits.WORKBOOK_BYTES.remedy)
        for sheet in (entry for entry in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry)):
            limits.SHEET_CELLS.check(cells := _cells_spanned(archive.open(sheet)), name)
            check_memory(_CELL_BYTES * cells, f"A sheet of {cells:,} cells in {name}", limits.SHEET_CELLS.remedy)
    file.seek(0)


def _cells_spanned(sheet: IO[bytes]) -> int:
    """The stated size counts cells that only have a style, so a large one is checked against those that are filled."""
    block = sheet.read(_BLOCK_BYTES)
    width, height = _corner(_STATED.findall(block, 0, 2**12))
    if 0 < width * height <= _FEW_CELLS:
        return width * height
    width = height = 0
    while block:
        width, height = map(max, (width, height), _corner(_FILLED.findall(block)))
        block = (more := sheet.read(_BLOCK_BYTES)) and block[-200:] + more
    return width * height


def _corner(cells: Iterable[tuple[bytes, bytes]]) -> tuple[int, int]:
    letters, rows = zip((b"", b"0"), *cells, strict=True)
    last = max(set(letters), key=lambda column: (len(column), column))
    return sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1])), max(map(int, set(rows)))
