"""What the compiled readers share. They walk over UTF-8 lines, and the newline that ends each one stops every loop."""

import numpy as np

from manyclass.compute.compile import inline

NEWLINE, SPACE, _TAB = b"\n \t"


@inline
def is_gap(byte: int) -> bool:
    return (byte == SPACE) | (byte == _TAB)


def lines_in(data: np.ndarray) -> np.ndarray:
    if len(data) and data.max() == NEWLINE and data.min() == NEWLINE:
        return np.full(len(data), "", dtype=object)
    lines = str(data.data, "utf-8").split("\n")
    return np.fromiter(lines, object, len(lines) - 1)
