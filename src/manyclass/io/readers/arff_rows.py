"""A line of an ARFF file's data, dense or sparse."""

import re
from typing import NamedTuple

from manyclass.io.readers.arff_header import QUOTED, unquoted
from manyclass.utils.errors import quoted

_WORD = re.compile(rf"""{QUOTED}|[,{{}}%]|[^\s,{{}}%'"](?:[^\s,}}%]|\}}++(?=[^\s,{{%]))*+|\S""")
_SPECIAL = re.compile(r"""['"{}%]""")


class Malformed(Exception):
    pass


class Row(NamedTuple):
    """A dense row has no `places`. A missing cell is the empty string."""

    places: list[int] | None
    cells: list[str]
    weight: float = 1.0


def parse_row(line: str, width: int) -> Row:
    if line[0] == "{" and line[-1] == "}" and not _SPECIAL.search(line, 1, len(line) - 1):
        words = line[1:-1].replace(",", " ").split()
        return _sparse([word if word != "?" else "" for word in words] if "?" in line else words, width, 1.0)
    if not _SPECIAL.search(line) and len(cells := line.split(",")) == width:
        return Row(None, ["" if cell == "?" else cell for cell in map(str.strip, cells)])
    words, weight = _words(line), 1.0
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
        words, weight = words[:-3], _weight(words[-2])
    while words and words[-1] == ",":
        words.pop()
    if is_sparse := words[:1] == ["{"]:
        if words[-1] != "}":
            raise Malformed("the row has no closing brace, or the file is cut short.")
        words = words[1:-1]
    if "{" in words or "}" in words:
        raise Malformed("a brace stands within the row. Put quotation marks around a value that holds one.")
    cells = ["" if word == "?" else unquoted(word) for word in words if word != ","]
    if is_sparse:
        return _sparse(cells, width, weight)
    if len(cells) != width:
        raise Malformed(
            f"{len(cells)} values, but the header has {width} attributes. "
            "Write ? for a missing value, and put quotation marks around one with spaces or commas."
        )
    return Row(None, cells, weight)


def _words(line: str) -> list[str]:
    """Up to a comment."""
    words = []
    for match in _WORD.finditer(line):
        if (word := match[0]) == "%":
            break
        if word in ("'", '"'):
            raise Malformed("a quotation mark is never closed. Within a quoted value, write \\ before one.")
        words.append(word)
    return words


def _weight(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise Malformed(f"the row's weight is {quoted(word)}. Write a number between the braces.") from None


def _sparse(words: list[str], width: int, weight: float) -> Row:
    try:
        places = list(map(int, words[::2]))
    except ValueError:
        places = [-1]
    if len(words) % 2 or (places and not 0 <= min(places) <= max(places) < width):
        raise Malformed(
            f"a sparse row needs pairs of an index, from 0 to {width - 1}, and a value, as in {{0 2, 3 a}}."
        )
    if len(set(places)) < len(places):
        raise Malformed("an index occurs twice. Keep one value.")
    return Row(places, words[1::2], weight)
