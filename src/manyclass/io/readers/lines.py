"""One text a line, with no header. An empty line is an empty text."""

from collections.abc import Iterator

import numpy as np

from manyclass.data.table import Column
from manyclass.io.file_table import TEXT, FileTable
from manyclass.io.readers.request import PAUSE, Request, batched


def read(request: Request) -> Iterator[FileTable]:
    return tables_of_lines(request.lines())


def tables_of_lines(lines: Iterator[str]) -> Iterator[FileTable]:
    """Yield batches with one column of texts. An empty string among the lines is a pause."""
    for batch in batched((line.rstrip("\r\n") if line else PAUSE for line in lines), 1, len):
        yield FileTable([Column(TEXT, np.array(batch, "T"), range(len(batch)))], has_names=False)
