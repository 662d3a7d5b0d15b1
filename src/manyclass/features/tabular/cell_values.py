"""A table's cells as one number each: to check them against a `Domain`, and to tell copies of a row."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.data.numbers import is_missing_word
from manyclass.data.table import Column, Table
from manyclass.decision.domain import UNSEEN, Cells
from manyclass.features.embeddings.encoders import EncodedColumn, ImageEncoder, TextEmbeddingEncoder
from manyclass.features.tabular.encoders import Boolean, Category, Encoder, Scaled, Text, value_groups
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.sparse import Sparse
from manyclass.utils.arrays import in_one_fold

MIX = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_CELLS = 2**20


def used_columns(features: TableEncoder, table: Table) -> list[tuple[Encoder, Column]]:
    """Each column that the features read, once, with its encoder."""
    pairs = zip(features.encoders_, features.match_columns(table, "The model"), strict=True)
    return [(encoder, column) for encoder, column in pairs if not isinstance(encoder, TextEmbeddingEncoder)]


def table_cells(features: TableEncoder, table: Table, fold_of: np.ndarray | None = None) -> Iterator[Cells]:
    """The cells of the used columns. With `fold_of`, a category that only one fold has counts as unseen."""
    pairs = used_columns(features, table)
    yield from _ordered_cells(pairs)
    for place, (encoder, column) in enumerate(pairs):
        if not (is_ordered(encoder) or isinstance(encoder, Sparse)):
            yield Cells(np.array([place]), column_cells(encoder, column, fold_of)[None], are_ordered=False)


def is_ordered(encoder: Encoder) -> bool:
    """Whether it is of numbers, dates or times."""
    return isinstance(encoder, Scaled) and not isinstance(encoder, Boolean)


def column_cells(encoder: Encoder, column: Column, fold_of: np.ndarray | None = None) -> np.ndarray:
    """One column's cells. A text or a picture is 0, unless it is missing."""
    if isinstance(encoder, Category):
        return category_codes(encoder, column, fold_of)
    if isinstance(encoder, Scaled):
        return encoder.values(column, learn=False)
    if isinstance(encoder, ImageEncoder):
        return np.where(EncodedColumn.of(column, encoder.features).lacks_vector, np.nan, 0)
    return np.where([not text or text.isspace() for text in column.strings()], np.nan, 0)


def _ordered_cells(pairs: list[tuple[Any, Column]]) -> Iterator[Cells]:
    places = [at for at, (own, _) in enumerate(pairs) if is_ordered(own)]
    for group, values in value_groups([pairs[at][0] for at in places], [pairs[at][1] for at in places]):
        yield Cells(np.array(places[group]), values, are_ordered=True)


def category_codes(encoder: Category, column: Column, fold_of: np.ndarray | None = None) -> np.ndarray:
    """Each row's level, `UNSEEN` or NaN. With `fold_of`, a level that only one fold has counts as unseen."""
    cells, places = column.distinct
    # "None" may be a category like any other, and is then not missing.
    pairs = zip(cells, encoder.distinct_codes(column), strict=True)
    codes = np.array(
        [np.nan if (code < 0 or not cell) and is_missing_word(cell) else code for cell, code in pairs], "f8"
    )
    if fold_of is None:
        return codes[places]
    unseen = np.array([np.nan if is_missing_word(cell) else UNSEEN for cell in cells])
    return np.where(in_one_fold(places, fold_of, np.ones(len(places), bool)), unseen[places], codes[places])


def group_values(encoder: Category | Scaled | Text, column: Column) -> np.ndarray:
    """A number for each row, equal for rows with one value, and NaN for none. An unseen category's is negative."""
    if isinstance(encoder, Text):
        cells, places = column.distinct
        return np.where(list(map(bool, cells)), string_digests(cells) >> np.uint64(12), np.nan)[places]
    if not isinstance(encoder, Category):
        return encoder.values(column, learn=False)
    codes = category_codes(encoder, column)
    return np.where(codes == UNSEEN, UNSEEN - column.distinct[1], codes)


def matrix_cells(points: np.ndarray) -> Iterator[Cells]:
    """The cells of a dense matrix of numbers."""
    step = max(1, _BLOCK_CELLS // len(points))
    for places in np.split(np.arange(points.shape[1]), range(step, points.shape[1], step)):
        yield Cells(places, points[:, places].T.astype(np.float64), are_ordered=True)


def table_digests(features: TableEncoder, table: Table) -> np.ndarray:
    """64 bits for each row, equal for rows whose used cells are equal. The version of `TrainedRows` covers the hash."""
    pairs = used_columns(features, table)
    origins = np.array([digest_origin(own) for own, _ in pairs])
    digests = np.zeros(len(table), np.uint64)
    for cells in _ordered_cells(pairs):
        digests += ordered_digests(cells, origins)
    for place, (encoder, column) in enumerate(pairs):
        if not is_ordered(encoder):
            digests += column_digests(encoder, column, place)
    return digests


def ordered_digests(cells: Cells, origins: np.ndarray) -> np.ndarray:
    """What some columns of numbers add to each row's digest. `origins` has each column's `digest_origin`."""
    narrowed = (cells.values - origins[cells.places, None]).astype(np.float32)
    return _summed_terms(cells._replace(values=narrowed))


def column_digests(encoder: Encoder, column: Column, place: int) -> np.ndarray:
    """What any other column adds."""
    if isinstance(encoder, Boolean):
        return _terms(encoder.values(column, learn=False), np.array([place]))
    if isinstance(encoder, Sparse):
        return mixed_bits(matrix_digests(encoder.encode(column)), place)
    if isinstance(encoder, ImageEncoder):  # an encoder's last digits depend on the batch
        vectors = EncodedColumn.of(column, encoder.features).vectors
        parts = np.array_split(vectors, min(8, vectors.shape[1]), axis=1)
        return mixed_bits(matrix_digests(np.column_stack([own.sum(axis=1) for own in parts]).round(3)), place)
    if isinstance(encoder, Category):
        cells, places = column.distinct
        return mixed_bits(string_digests(cells), place)[places]
    return mixed_bits(string_digests(column.strings()), place)


def digest_origin(encoder: Encoder) -> float:
    """What a number is centred on. As float32, in which rows wait on disk, it would otherwise lose its digits."""
    return encoder.mean if isinstance(encoder, Scaled) and abs(encoder.mean) > 1e3 * encoder.scale else 0.0


def string_digests(strings: Iterable[str]) -> np.ndarray:
    """64 bits for each string, which its case and the spaces around it have no say in."""
    encoded = [string.strip().casefold().encode(errors="replace") for string in strings]
    return mixed_bits(np.array([zlib.crc32(own) | len(own) << 32 for own in encoded], np.uint64), 0)


def matrix_digests(matrix: Matrix) -> np.ndarray:
    """64 bits for each row of numbers, whether it is stored densely or sparsely."""
    if not is_sparse(matrix):
        return sum(map(_summed_terms, matrix_cells(matrix)), np.zeros(len(matrix), np.uint64))
    terms = np.cumsum(np.r_[np.uint64(0), _terms(matrix.data, matrix.indices)], dtype=np.uint64)
    return np.diff(terms[matrix.indptr])


def _summed_terms(cells: Cells) -> np.ndarray:
    return _terms(cells.values, cells.places[:, None]).sum(axis=0, dtype=np.uint64)


def _terms(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What each cell adds to its row's digest: nothing for a zero. A last digit lost in a file has no say."""
    bits = np.nan_to_num(values.astype(np.float64), nan=np.inf).view(np.uint64)
    return mixed_bits((bits + np.uint64(1 << 11)) >> np.uint64(12), places) * (values != 0)


def mixed_bits(bits: np.ndarray, places: int | np.ndarray) -> np.ndarray:
    bits = (bits + np.atleast_1d(places + 1).astype(np.uint64) * MIX) * MIX
    bits = (bits ^ bits >> np.uint64(32)) * MIX
    return bits ^ bits >> np.uint64(32)
