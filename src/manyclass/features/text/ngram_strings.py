"""How n-grams are spelled, for people to read: UTF-8, one to a line."""

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.features.text.tokens import SPACE

NEWLINE = 10


def lines_of(source: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The bytes of each span, on a line of its own."""
    lines = np.empty(int((spans[:, 1] - spans[:, 0]).sum()) + len(spans), np.uint8)
    _copy_spans(source, spans, lines)
    return lines


def strings_of(lines: np.ndarray) -> list[str]:
    return lines.tobytes().decode(errors="replace").split("\n")[:-1]


def blanked_lines(lines: np.ndarray, is_blanked: np.ndarray) -> np.ndarray:
    """The lines, with only the spaces left of those marked. The spaces tell how many words an n-gram has."""
    is_end = lines == NEWLINE
    is_kept = np.repeat(~is_blanked, np.diff(np.flatnonzero(is_end), prepend=-1))
    return lines[is_kept | is_end | (lines == SPACE)]


def chosen_lines(lines: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    stops = np.flatnonzero(lines == NEWLINE)
    return lines_of(lines, np.column_stack([np.where(chosen > 0, stops[chosen - 1] + 1, 0), stops[chosen]]))


@compiled
def _copy_spans(source: np.ndarray, spans: np.ndarray, lines: np.ndarray) -> None:
    size = 0
    for span in range(len(spans)):
        for at in range(spans[span, 0], spans[span, 1]):
            lines[size] = source[at]
            size += 1
        lines[size] = NEWLINE
        size += 1
