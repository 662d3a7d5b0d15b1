"""`TableFeatures`: typing the columns of a table, and fitting their encoders."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from manyclass.compute.sparse import Matrix, is_sparse
from manyclass.core.estimator import Constraints, Estimator
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy, sample_weights
from manyclass.data.frames import table_of
from manyclass.data.image_io import IMAGE
from manyclass.data.lists import with_lists_spread
from manyclass.data.sparse_column import SPARSE
from manyclass.data.table import Column, Table
from manyclass.features.bio.sequences import sequence_type
from manyclass.features.embeddings.encoders import EncodedColumn, TextEmbeddingEncoder, hint_at_images, holds_pictures
from manyclass.features.embeddings.estimators import ENCODER, embed_columns
from manyclass.features.tabular.column_types import CONSTANT, ENCODERS, ID, guess_type
from manyclass.features.tabular.encoders import Category, Encoder, Scaled, SparseEncoder, Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.text.model import TextVectorizer
from manyclass.utils.errors import InputError, listed, quoted, suggestion
from manyclass.utils.threads import map_blocks

_MAX_DENSE_FLAGS = 200
_SORTED_ENTRIES = 2**17  # at a time


@dataclass(eq=False, repr=False, kw_only=True)
class TableFeatures(TransformerMixin, Estimator, TableEncoder):
    """Turns numbers, categories, booleans, dates, text, proteins, DNA, images and missing cells into a float32 matrix.

    Takes a pandas, Polars or Arrow frame, whose columns are later matched by name, or an array. Id and constant
    columns are dropped. The matrix is sparse if there is text or a sequence, or more than 200 category values.

    Rows go by position, never by index. Each column's type is guessed from its values, and then holds at prediction:

    - number: also as `1,234.5`, `1.234,5`, `$20`, `20 EUR`, `(20)`, `20-` or `25%`, or with one unit throughout. An
      ambiguous `1,234` follows the rest of its column, or else the point is the decimal sign. A few words among numbers
      count as missing, with a warning. Infinity is refused, and so is a unit other than training's.
    - date: with or without a time and a zone, which is converted to UTC. Under a name like `order_date`, also
      `20251231`, Excel's day numbers and JSON's milliseconds. A two-digit year lies from 1950 to 2049. `CST` is
      Chicago's, `IST` India's and `BST` Britain's; an unknown zone counts as UTC.
    - category: short values that repeat, codes with leading zeros, and whole numbers that repeat in a column named like
      `store_id`. Values that differ only in case stay apart, with a warning; at prediction, an unseen spelling takes
      the seen one. Any other unseen value sets no flag.
    - text: four words or more on average, long values, many distinct values, or a tenth of the rows with a unique one.
    - protein, dna: text of which 97% fits that alphabet. Case, spaces, FASTA titles and alignment gaps are ignored, and
      RNA is read as DNA. Cross-validation keeps only exact duplicates together, so pass families as `groups`.
    - id: a counter, or mostly distinct values that look like codes or are named like an id.

    A missing number, boolean, date or time (empty, `NA`, `null`, `-` and so on) becomes the mean, with a flag if
    training had any. Beside text, the standardised columns together are scaled to the length of one text. A table with
    only ids and constants is refused, but a lone column of codes such as `AB-1234` is read as text. Numbers with
    several units are read as words, with a warning. Lists, vectors and records in cells become columns, as in a file.
    In a table with both texts and images, `embeddings` serves the columns of its own kind.

    Parameters
    ----------
    types : a dict from column name to "text", "category", "number", "boolean", "date", "time", "protein", "dna",
        "image" or "calendar", which is a date's weekday, hour and month alone, in place of the guess. "date-dmy" and
        "date-mdy" also settle dates such as 01/02/2025. An array's columns are named "x0", "x1"...
    embeddings : a pretrained encoder, as for `SentenceEmbeddings` or `ImageFeatures`. Its vectors join the n-grams of
        each text, or take the place of each image's pixels.
    prompt : what an encoder of texts reads before each text, as for `SentenceEmbeddings`.
    n_jobs : how many threads encode texts and images. None is all cores.

    Attributes
    ----------
    types_ : the type of every column, or "id" or "constant" if it was dropped.

    Examples
    --------
    >>> TableFeatures().fit([["red", 1.5, "2025-01-31"], ["blue", None, "2025-02-01"]]).types_
    {'x0': 'category', 'x1': 'number', 'x2': 'date'}
    """

    types: dict[str, str] | None = None
    embeddings: str | os.PathLike[str] | None = None
    prompt: str | None = None
    n_jobs: int | None = None

    _fitted_attribute = "n_features_in_"
    _parameter_constraints: ClassVar[Constraints] = {
        "types": [dict, None],
        "embeddings": [*ENCODER, None],
        "prompt": [str, None],
        "n_jobs": [Integral, None],
    }

    def fit(self, X: Input, y: Input = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the type of each column, and its scale or vocabulary. A `sample_weight` of k counts as k rows."""
        return self.fit_table(*self._checked(X, sample_weight))

    def fit_table(self, table: Table, types: list[str], weights: np.ndarray, is_sample: bool = False) -> Self:
        """Fit to a table whose columns have these `types`. A sample raises no warning of words among numbers."""
        for encoder, column in (used := _encoders_for(table, types)):
            encoder.warns = not is_sample
            encoder.fit(column, weights)
        self.adopt(table, types, [encoder for encoder, _ in used])
        return self

    def fit_transform(self, X: Input, y: Input = None, sample_weight: ArrayLike | None = None) -> Matrix:
        """`fit` and `transform` in one pass."""
        return self.fit_encode(*self._checked(X, sample_weight))

    def _checked(self, X: object, sample_weight: object) -> tuple[Table, list[str], np.ndarray]:
        """The table to fit to, its columns' types, and its rows' weights."""
        self.check_params()
        table = with_lists_spread(table_of(X), self.types)
        weights = sample_weights(sample_weight, len(table))
        return *self.type_columns(table, weights), weights

    def type_columns(self, table: Table, weights: np.ndarray) -> tuple[Table, list[str]]:
        """The table with the vectors of its pictures and texts, and its columns' types."""
        types = self.choose_types(table if weights.all() else table.take(np.flatnonzero(weights)))
        if table.has_names and (self.embeddings is None or {IMAGE, "text"} & set(types)):
            hint_at_images(table, types, self.types or {})
        return embed_columns(table, types, self.embeddings, self.prompt, self.n_jobs), types

    def fit_encode(
        self,
        table: Table,
        types: list[str],
        weights: np.ndarray,
        text_settings: Callable[[Column], dict[str, Any]] | None = None,
    ) -> Matrix:
        """Fit to a table whose columns have these `types`, and return its features."""
        used = _encoders_for(table, types)
        for encoder, column in used:
            if text_settings and isinstance(encoder, Text):
                encoder.features = TextVectorizer(**text_settings(column))
        blocks = [encoder.fit_encode(column, weights) for encoder, column in used]
        self.adopt(table, types, [encoder for encoder, _ in used])
        if is_sparse(matrix := as_scipy(self._stacked(blocks))):
            _sort_indices(matrix)  # every pass of every fit then reads the weights in order
        return matrix

    def adopt(self, table: Table, types: list[str], encoders: list[Encoder]) -> None:
        """Keep these fitted encoders, and settle whether the matrix is sparse."""
        has_bag = any(isinstance(encoder, SparseEncoder) for encoder in encoders)
        flags = sum(encoder.width for encoder in encoders if isinstance(encoder, Category))
        n_scaled = sum(isinstance(encoder, Scaled) for encoder in encoders)
        self.input_names_, self.input_types_, self.encoders_ = table.names, types, encoders
        self.is_sparse_ = has_bag or flags > _MAX_DENSE_FLAGS
        # Beside a text of unit length, all the numbers together get unit length too, or they would drown it.
        self.number_weight_ = n_scaled**-0.5 if has_bag and n_scaled else 1.0
        self.n_features_in_ = len(table.columns)
        self._forget("feature_names_in_")
        if table.has_names:
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def transform(self, X: Input) -> Matrix:
        """The float32 features, which are sparse if a column is text. Columns are matched by name, if they have one."""
        self.check_fitted()
        return as_scipy(self.encode(self.as_table(X), type(self).__name__))

    def shrink_numbers(self, matrix: Matrix) -> None:
        """Gives a dense matrix's numbers about unit length together, as a text has, in place and from now on.

        A flag's two values are first put as far apart as a coin's: a pixel that is seldom set must not outweigh others.
        """
        numbers = [(own, block.start) for own, block in self.blocks if isinstance(own, Scaled)]
        for encoder, place in [] if self.is_sparse_ else numbers:
            values = np.unique(matrix[:, place])
            factor = len(numbers) ** 0.5 * (float(values[1] - values[0]) / 2 if len(values) == 2 else 1)
            encoder.scale *= factor
            matrix[:, place] /= factor

    def get_feature_names_out(self, input_features: Input = None) -> np.ndarray:
        """A name for each feature, which starts with that of its column."""
        self.check_fitted()
        return np.array([name for encoder in self.encoders_ for name in encoder.feature_names()], dtype=object)

    def choose_types(self, table: Table, counters: Collection[str] = ()) -> list[str]:
        """Each column's given type, or a guess. `counters` are known to be ids, which a sample would not show."""
        given = {}
        for name, kind in (self.types or {}).items():
            if (named := table.find(str(name))) is None:
                hint = suggestion(str(name), table.names)
                raise InputError(f"A type is given for {quoted(name)}, which is no feature column. {hint}")
            if kind not in (choices := [key for key in ENCODERS if (key == SPARSE) == (named.kind == SPARSE)]):
                raise InputError(
                    f"{quoted(kind)} is not a column type for {quoted(name)}. Choose from {listed(choices, 10)}."
                )
            given[named.name] = kind
        if table.names == ["text"] and not table.has_names:
            if not given and holds_pictures(table.columns[0], is_alone=True):
                return [IMAGE]
            sample = table.columns[0].take(np.arange(0, len(table), 1 + len(table) // 500)).strings()
            return [given.get("text") or sequence_type(sorted(set(sample))) or "text"]
        guesses = [
            given.get(own.name) or (ID if own.name in counters else guess_type(own, may_be_id=True))
            for own in table.columns
        ]
        if not set(guesses) - {ID, CONSTANT}:  # with nothing else to learn from, what looks like an id may be a code
            guesses = [guess_type(column, may_be_id=False) for column in table.columns]
        if not set(guesses) - {CONSTANT}:  # the model will be the class priors
            return ["category"] * len(guesses)
        if [kind for kind in guesses if kind not in (ID, CONSTANT)] == ["category"]:
            at = guesses.index("category")
            if table.names[at] not in given and _has_phrases(table.columns[at]):
                guesses[at] = "text"
        return guesses

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _encoders_for(table: Table, types: list[str]) -> list[tuple[Encoder, Column]]:
    """Unfitted encoders, each with its column."""
    used: list[tuple[Encoder, Column]] = []
    for column, kind in zip(table.columns, types, strict=True):
        if kind in ENCODERS:
            used.append((ENCODERS[kind](column.name), column))
        if kind == "text" and isinstance(column, EncodedColumn):
            used.append((TextEmbeddingEncoder(column.name), column))
    return used


def _sort_indices(matrix: sp.csr_array) -> None:
    """Sort each row's columns in place. Transposing twice is a counting sort, and takes half the time of SciPy's."""

    def sort(rows: slice) -> None:
        block, entries = matrix[rows].tocsc().tocsr(), slice(matrix.indptr[rows.start], matrix.indptr[rows.stop])
        matrix.indices[entries], matrix.data[entries] = block.indices, block.data

    n_rows, n_columns = matrix.shape
    map_blocks(sort, n_rows, n_rows * max(_SORTED_ENTRIES, 2 * n_columns) // max(matrix.nnz, 1))
    matrix.has_sorted_indices = True


def _has_phrases(column: Column) -> bool:
    """Whether a column holds phrases. Alone it is text however they repeat, since new ones will share their words."""
    return any((" " in cell or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in column.distinct[0])
