"""The reader of ARFF. The label is the last attribute, unless Mulan or MEKA names several."""

import itertools
from collections.abc import Iterator

import numpy as np

from manyclass.data.cells import strings
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Column
from manyclass.io.file_table import FEATURES, LABEL, FileTable
from manyclass.io.readers.arff.cells import Cells, strptime_pattern
from manyclass.io.readers.arff.header import DATE, NOMINAL, NUMERIC, ArffHeader, read_header
from manyclass.io.readers.request import Request, batched
from manyclass.utils import limits
from manyclass.utils.errors import quoted


def read(request: Request) -> Iterator[FileTable]:
    """Yield the file's batches. If the first row is sparse, the numbers and flags stay so, in one column."""
    stripped = enumerate(map(str.strip, filter(None, request.lines())), 1)
    lines = ((number, line) for number, line in stripped if line and line[0] != "%")
    header, first = read_header(lines, request), list(itertools.islice(lines, 1))
    plan = _ColumnPlan(header, bool(first) and first[0][1][0] == "{", request)
    for batch in batched(itertools.chain(first, lines), len(plan.dense), lambda line: len(line[1])):
        yield plan.table(batch)


class _ColumnPlan:
    """Which attributes become which columns."""

    def __init__(self, header: ArffHeader, is_sparse: bool, request: Request) -> None:
        self._header, self._request, self._locale = header, request, request.locale()
        attributes, labels = header.attributes, set(header.labels)
        taken = labels or {header.label % len(attributes)}
        may_be_sparse = (own.kind == NUMERIC or (own.is_flag and own.zero == "0") for own in attributes)
        self.sparse = [at for at, may in enumerate(may_be_sparse) if is_sparse and may and at not in taken]
        self.dense = sorted(set(range(len(attributes))) - set(self.sparse) - labels)
        limits.COLUMNS.check(len(self.dense), request.name)
        self._sparse_names = tuple(attributes[at].name for at in self.sparse)
        self._label, self._weight, self._features = map(self._unused, (LABEL, "instance weight", FEATURES))
        # A label that is asked for by name also gets a column of its own.
        self._named_labels = [at for at in header.labels if request.expected.has(attributes[at].name)]

    def _unused(self, name: str) -> str:
        """The name, with underscores added until no attribute has it."""
        taken = {attribute.name.casefold() for attribute in self._header.attributes}
        return next(own for count in itertools.count() if (own := name + "_" * count) not in taken)

    def table(self, batch: list[tuple[int, str]]) -> FileTable:
        """Parse numbered lines into a batch."""
        attributes, labels = self._header.attributes, self._header.labels
        cells = Cells(batch, attributes, self._request)
        columns = [self._column(cells, at) for at in (*self.dense, *self._named_labels)]
        if self.sparse:
            matrix = cells.matrix(self.sparse)
            columns.append(SparseColumn(self._features, matrix, cells.rows, names=self._sparse_names))
        columns.append(Column(self._weight, cells.weights, cells.rows))
        aside = (self._weight, *(attributes[at].name for at in self._named_labels))
        if not labels:
            label = None if self._header.label_warning else attributes[self._header.label].name
            warning = self._header.label_warning or self._header.hint
            return FileTable(columns, True, label, weight=self._weight, aside=aside, label_warning=warning)
        columns.append(Column(self._label, self._label_lists(cells), cells.rows, is_nested=True))
        return FileTable(columns, True, self._label, weight=self._weight, aside=(*aside, self._label))

    def _label_lists(self, cells: Cells) -> np.ndarray:
        """Each row's list of labels, or NaN where one is unknown, which is not the same as having none."""
        names = np.array([self._header.attributes[at].name for at in self._header.labels], dtype=object)
        flags = cells.matrix(self._header.labels)
        if (is_wrong := (flags.data != 1) & ~np.isnan(flags.data)).any():
            entry = is_wrong.argmax()
            row, name = np.searchsorted(flags.indptr, entry, "right") - 1, names[flags.indices[entry]]
            raise cells.error(row, f"the label {quoted(name)} is {flags.data[entry]:g}. Write 0 or 1.")
        rows = (slice(*ends) for ends in itertools.pairwise(flags.indptr))
        lists = (np.nan if np.isnan(flags.data[row]).any() else names[flags.indices[row]].tolist() for row in rows)
        return np.fromiter(lists, object, flags.shape[0])

    def _column(self, cells: Cells, place: int) -> Column:
        """One attribute as a dense column of its declared type."""
        attribute = self._header.attributes[place]
        if attribute.kind == NUMERIC:
            return Column(attribute.name, cells.numbers(place), cells.rows)
        if attribute.kind == DATE and (pattern := strptime_pattern(attribute.detail[0])):
            return Column(attribute.name, cells.dates(place, pattern), cells.rows)
        own = strings(cells.column(place))
        return Column(attribute.name, own, cells.rows, is_categorical=attribute.kind == NOMINAL, locale=self._locale)
