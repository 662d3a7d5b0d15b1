from manyclass.data.sparse_column import SparseColumn
from manyclass.io.readers.request import ReadHints
from manyclass.io.source import ReadOptions, Source
from manyclass.io.tables import read_table


def table_of(path, content=None, expected=("label",), **reading):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Source([str(path)], ReadOptions(**reading)), ReadHints(expected))


def cells_of(*arguments, **options):
    """Each column as a text file would spell it. Lists stay lists, and sparse features are dense rows."""

    def cells(column):
        if isinstance(column, SparseColumn):
            return column.cells.toarray().tolist()
        return column.cells.tolist() if column.is_nested else column.strings()

    return {column.name: cells(column) for column in table_of(*arguments, **options).columns}
