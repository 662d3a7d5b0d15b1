"""What the library does not tell of a workbook: that it will not fit, or that its formulas were never worked out.

The library takes room for every cell up to the farthest, and ends the process if it cannot.
"""

import re
import zipfile
from collections.abc import Iterable
from typing import IO

from manyclass.format.archive import opened_zip
from manyclass.utils import limits
from manyclass.utils.errors import warn
from manyclass.utils.memory import check_memory

_STATED = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_NO_RESULT = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>[^<]*+</f>(?:<v ?/>|<v></v>|</c>)')
_CELL_BYTES, _FEW_CELLS, _BLOCK_BYTES = 64, 10**7, 2**22


def check_workbook(file: IO[bytes], name: str) -> None:
    if zipfile.is_zipfile(file):
        archive = opened_zip(file)
        size = sum(entry.file_size for entry in archive.infolist())
        limits.WORKBOOK_BYTES.check(size, name)
        check_memory(3 * size, name, limits.WORKBOOK_BYTES.remedy)
        for sheet in (entry for entry in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry)):
            if _NO_RESULT.search(archive.open(sheet).read(_BLOCK_BYTES)):
                warn(
                    f"{name} has formulas without results, which count as empty. Open it in a spreadsheet, and save it."
                )
            cells = _cells_spanned(archive.open(sheet))
            limits.SHEET_CELLS.check(cells, name)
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
