from manyclass.features.sparse import SparseColumn
from manyclass.files.readers.request import Expected
from manyclass.files.source import Reading, Source
from manyclass.files.tables import read_table


def table_of(path, content=None, expected=("label",), **reading):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Source([str(path)], Reading(**reading)), Expected(expected))


def cells_of(*arguments, **options):
    """Each column as a text file would spell it. Lists stay lists, and sparse features are dense rows."""

    def cells(column):
        if isinstance(column, SparseColumn):
            return column.cells.toarray().tolist()
        return column.cells.tolist() if column.is_nested else column.strings()

    return {column.name: cells(column) for column in table_of(*arguments, **options).columns}
