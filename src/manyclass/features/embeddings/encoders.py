"""Columns whose cells become vectors: pictures, and the meaning of texts."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from manyclass.compute.sparse import Matrix
from manyclass.data.image_io import IMAGE, has_image_suffix, is_picture
from manyclass.data.table import Column, Table
from manyclass.features.embeddings.embedder import Embedder
from manyclass.features.embeddings.images import ImageEmbedder, is_blank
from manyclass.features.embeddings.sentences import SentenceEmbedder
from manyclass.features.tabular.encoders import Encoder
from manyclass.format.schema import Array, Field, Nested, Schema, Value
from manyclass.utils.errors import InputError, counted, quoted, warn

_JUDGED_CELLS = 100


@dataclass(frozen=True)
class EncodedColumn(Column):
    """A column with its cells' `vectors`, or NaN, so that no search, explanation or check encodes them again."""

    vectors: np.ndarray = field(kw_only=True)
    made_by: Embedder = field(kw_only=True)

    @classmethod
    def of(cls, column: Column, embedder: Embedder) -> "EncodedColumn":
        """The column with the vectors of `embedder`, which it may have already."""
        if isinstance(column, cls) and column.made_by is embedder:
            return column
        column.refuse_nested()
        if isinstance(embedder, ImageEmbedder):
            vectors = embedder.vectors(column.cells.tolist())
        else:
            texts = column.strings()
            vectors = embedder.vectors(texts)
            vectors[[not text.strip() for text in texts]] = np.nan
        return cls(
            column.name, column.cells, column.row_numbers, locale=column.locale, vectors=vectors, made_by=embedder
        )

    @property
    def are_pictures(self) -> bool:
        return isinstance(self.made_by, ImageEmbedder)

    @property
    def lacks_vector(self) -> np.ndarray:
        return np.isnan(self.vectors[:, 0])

    def take(self, rows: np.ndarray) -> "Column":
        return replace(super().take(rows), vectors=self.vectors[rows])  # type: ignore[call-arg]


def unusable_rows(table: Table) -> np.ndarray:
    """Marks the rows with an unreadable picture, or with none and nothing else. Training gives them no weight."""
    unusable = np.zeros(len(table), bool)
    for column in (own for own in table.columns if isinstance(own, EncodedColumn) and own.are_pictures):
        for row in np.flatnonzero(column.lacks_vector):
            unusable[row] |= len(table.columns) == 1 or not is_blank(column.cells[row])
    return unusable


def skipped_for_images(count: int) -> str:
    return f"Skipped {counted(count, 'row')} without an image that can be read."


_FIELDS: dict[str, Field] = {"name": Value(str), "centre": Array(("float32",), ("features",)), "scale": Value(float)}


class Embedded(Encoder):
    """The vectors less their mean, at a length of 1 on average until they are weighed. A missing one is the mean."""

    features: Embedder

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        assert isinstance(column, EncodedColumn)
        self.features, weights = column.made_by, weights * ~column.lacks_vector
        if not weights.any():
            raise InputError(f"Column {quoted(self.name)} has no {self.type_name} that can be read. Check its cells.")
        fractions = (weights / weights.sum()).astype(np.float32)
        self.centre, self.scale = fractions @ np.nan_to_num(column.vectors), 1.0
        matrix = self.encode(column)
        spread = float(fractions @ np.einsum("ij,ij->i", matrix, matrix)) ** 0.5
        self.scale = 1 / spread if spread > 1e-4 * np.linalg.norm(self.centre) else 1.0
        matrix *= np.float32(self.scale)
        return matrix

    def encode(self, column: Column) -> Matrix:
        matrix = np.nan_to_num(EncodedColumn.of(column, self.features).vectors - self.centre, copy=False)
        matrix *= np.float32(self.scale)
        return matrix

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {name}" for name in self.features.feature_names()]

    @property
    def width(self) -> int:
        return len(self.centre)

    def is_consistent(self) -> bool:
        return self.width == self.features.width_ and 0 < self.scale < 1e30


class ImageEncoder(Embedded):
    type_name = IMAGE
    schema = Schema("image-column", 1, _FIELDS | {"features": Nested(ImageEmbedder)})


class TextEmbeddingEncoder(Embedded):
    """The vectors of a text, which follow the n-grams of the same column."""

    type_name = "text"
    schema = Schema("embedded-text-column", 1, _FIELDS | {"features": Nested(SentenceEmbedder)})


def holds_pictures(column: Column, is_alone: bool = False) -> bool:
    """Whether a column holds pictures. Strings count only in a list that `is_alone`, if they name existing images."""
    if column.kind == "O" and any(map(is_picture, column.cells[:_JUDGED_CELLS])):
        return True
    return is_alone and names_images(column) and any(Path(cell).is_file() for cell in _first_strings(column))


def _first_strings(column: Column) -> list[str]:
    cells = column.cells[:_JUDGED_CELLS].tolist() if column.kind in "OUT" else []
    return [cell for cell in cells if isinstance(cell, str) and cell]


def names_images(column: Column) -> bool:
    cells = _first_strings(column)
    return bool(cells) and all(len(cell) < 255 and has_image_suffix(cell) for cell in cells)


def hint_at_images(table: Table, types: list[str], given: dict[str, str]) -> None:
    """Warn of a column that names image files, but has another type."""
    for column, kind in zip(table.columns, types, strict=True):
        if kind != IMAGE and column.name not in given and names_images(column):
            warn(
                f"Column {quoted(column.name)} names image files. "
                "To learn from the pictures, give it the type image (--type)."
            )
